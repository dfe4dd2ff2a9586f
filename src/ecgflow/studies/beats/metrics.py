"""The beat study's metrics, from predictions counted by patient so that these can be resampled."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ecgflow.config.beats import Scoring
from ecgflow.evaluation import scores
from ecgflow.evaluation.calibration import calibration_sums, expected_calibration_error
from ecgflow.evaluation.comparison import Scorer
from ecgflow.evaluation.intervals import Metrics, patient_weights
from ecgflow.evaluation.metrics import classification_metrics, confusion, confusion_by_patient
from ecgflow.evaluation.predictions import read_predictions
from ecgflow.evaluation.scores import ALL, MAIN, Cell, Repeat, Score, select
from ecgflow.learning.runs import RESULT, Run
from ecgflow.storage import read_json

# In the `detected` variant, a missed beat is predicted as NO_BEAT, and a false one labelled so.
DETECTED, NO_BEAT = "detected", "O"
BANDS = ("rate-slow", "rate-usual", "rate-fast")
CALIBRATED = ("S", "V")
Cells = dict[Cell, dict[Repeat, np.ndarray]]
"""A patient is the first axis of each array."""
HEADLINE = {
    "detection": ["balanced_accuracy"],
    "typing": ["balanced_accuracy"],
    "aami": ["f1_V", "f1_S", "f1_F"],
}


@dataclass(frozen=True)
class Confusions:
    experiment: str
    task: str
    classes: list[str]
    patients: list[str]
    counts: Cells
    """Confusion matrices."""
    calibration: Cells = field(default_factory=dict)
    """`calibration_sums` for each of `CALIBRATED`."""

    def tested(self, method: str) -> np.ndarray:
        """A method's test counts by patient, summed over its runs."""
        return np.sum(list(self.counts[method, MAIN, "test"].values()), axis=0)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for method, _, _ in self.counts))


def count_confusions(name: str, runs: list[Run], scoring: Scoring) -> Confusions:
    """Count the runs' predictions for the experiment `name`, their own or a further test."""
    experiment = runs[0].settings["experiment"]
    classes = read_json(runs[0].folder / RESULT)["classes"]
    patients = sorted({entry.patient for entry in runs[0].entries})
    without = [record for record in scoring.without if record in runs[0].tests.get(name, ())]
    counts: Cells = defaultdict(dict)
    calibration: Cells = defaultdict(dict)
    for run in runs:
        rows = read_predictions(run.folder, experiment=name)
        rows["unit"] = pd.Index(patients).get_indexer(rows["patient"])
        # Folds are pooled: one alone may lack a class.
        repeat = (ALL if experiment.cross_validate else run.split, run.seed)
        for variant, partition, part in _variants(rows, scoring, without):
            names = [*classes, NO_BEAT] if variant == DETECTED else classes
            matrices = confusion_by_patient(part, names, part["unit"].to_numpy(), len(patients))
            cell = counts[run.method, variant, partition]
            cell[repeat] = cell.get(repeat, 0) + matrices
            if experiment.task == "aami" and variant in (MAIN, "one-lead"):
                cell = calibration[run.method, variant, partition]
                cell[repeat] = cell.get(repeat, 0) + _calibration(part, len(patients))
    return Confusions(name, experiment.task, classes, patients, dict(counts), dict(calibration))


def _variants(
    rows: pd.DataFrame, scoring: Scoring, without: list[str]
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for (variant, partition), part in rows.groupby(["variant", "partition"]):
        yield variant, partition, part
    tested = select(rows, variant=MAIN, partition="test")
    bands = np.searchsorted(scoring.heart_rate_edges, tested["heart_rate"])
    for band, part in tested.groupby(bands):
        yield BANDS[band], "test", part
    for record in without:
        if len(rest := tested[tested["record"] != record]):
            yield f"without-{record.partition('/')[2]}", "test", rest


def _calibration(rows: pd.DataFrame, patients: int) -> np.ndarray:
    calls = (rows[rows["predicted"] == name] for name in CALIBRATED)
    sums = [
        calibration_sums(c["confidence"], c["label"] == c["predicted"], c["unit"], patients)
        for c in calls
    ]
    return np.stack(sums, 1)


def difference_name(pair: tuple[str, str]) -> str:
    return "-minus-".join(pair)


def run_metrics(rows: pd.DataFrame, classes: list[str], experiment: str) -> dict[str, float]:
    parts = scores.select(rows, variant=MAIN).groupby(["experiment", "partition"])
    found = [
        (test, partition, classification_metrics(confusion(part, classes), classes))
        for (test, partition), part in parts
    ]
    return scores.point_estimates(found, experiment)


def scorer(rows: pd.DataFrame, own_experiment: bool) -> Scorer:
    classes = [name[2:] for name in rows if name.startswith("p_")]

    def measure(rows: pd.DataFrame, unit: np.ndarray, weights: np.ndarray) -> Metrics:
        counts = confusion_by_patient(rows, classes, unit, weights.shape[1])
        return classification_metrics(np.tensordot(weights, counts, 1), classes)

    return Scorer(["record", "sample", "label"], measure, "accuracy")


def score(confusions: Confusions, scoring: Scoring) -> pd.DataFrame:
    parts = dict.fromkeys(cell[1:] for cell in confusions.counts)
    found = (one for part in parts for one in _scores(confusions, *part, scoring))
    return scores.score_table("beats", confusions.experiment, found)


def _scores(
    confusions: Confusions, variant: str, partition: str, scoring: Scoring
) -> Iterator[Score]:
    """Each method's, then the paired differences, from one draw of the patients who are scored."""
    cells = {c: runs for c, runs in confusions.counts.items() if c[1:] == (variant, partition)}
    present = sum(c.sum(axis=(1, 2)) for runs in cells.values() for c in runs.values()) > 0
    weights = patient_weights(int(np.sum(present)), scoring.resamples)

    def metrics_of(cell: Cell, repeat: Repeat) -> Metrics:
        counts = np.tensordot(weights, cells[cell][repeat][present], 1)
        metrics = classification_metrics(counts, confusions.classes)
        if variant != MAIN:
            metrics = {name: metrics[name] for name in HEADLINE[confusions.task]}
        if cell in confusions.calibration:
            sums = np.tensordot(weights, confusions.calibration[cell][repeat][present], 1)
            errors = expected_calibration_error(sums)
            metrics |= {f"ece_{name}": errors[:, i] for i, name in enumerate(CALIBRATED)}
        return metrics

    methods = {cell[0]: {r: metrics_of(cell, r) for r in runs} for cell, runs in cells.items()}
    return with_differences(methods, variant, partition, scoring)


def with_differences(
    methods: dict[str, dict[Repeat, Metrics]], variant: str, partition: str, scoring: Scoring
) -> Iterator[Score]:
    """Each method's runs and their mean, then those of the pairs that `scoring` compares."""
    for a, b in scoring.compare:
        if a in methods and b in methods:
            gaps = {r: scores.difference(methods[a][r], methods[b][r]) for r in methods[a]}
            methods[difference_name((a, b))] = gaps
    for method, runs in methods.items():
        yield from scores.scores_of((method, variant, partition), scores.with_mean(runs))
