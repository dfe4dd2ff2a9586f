"""The beat study's metrics, all from confusion matrices but for the calibration error."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ecgflow.config.beats import Scoring
from ecgflow.evaluation import scores
from ecgflow.evaluation.calibration import expected_calibration_error, fit_line
from ecgflow.evaluation.comparison import Scorer
from ecgflow.evaluation.intervals import Metrics, patient_weights
from ecgflow.evaluation.metrics import classification_metrics, confusion, confusion_by_patient
from ecgflow.evaluation.predictions import read_predictions
from ecgflow.evaluation.scores import MAIN, Cell, Repeat, Score
from ecgflow.learning.runs import Run
from ecgflow.studies.beats.confusions import CALIBRATED, Confusions

HEADLINE = {
    "detection": ["balanced_accuracy"],
    "typing": ["balanced_accuracy"],
    "aami": ["f1_V", "f1_S", "f1_F"],
}
# In fitting calibration, no patient counts for more calls than this.
_CALLS_A_PATIENT = 50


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


def fitting_calibration(folds: list[Run]) -> dict[str, list[float]]:
    """A `calibration` setting, from one method's cross-validated runs."""
    rows = pd.concat(read_predictions(run.folder, variant=MAIN) for run in folds)
    lines = {}
    for name, calls in rows.query("confidence > 0").groupby("predicted"):
        right = (calls["label"] == name).to_numpy()
        if min(right.sum(), (~right).sum()) >= _CALLS_A_PATIENT:
            sizes = calls.groupby("patient")["label"].transform("size").to_numpy()
            line = fit_line(
                calls[f"p_{name}"].to_numpy(), right, (_CALLS_A_PATIENT / sizes).clip(max=1)
            )
            lines[str(name)] = [round(value, 2) for value in line]
    return lines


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
    for a, b in scoring.compare:
        if a in methods and b in methods:
            gaps = {r: scores.difference(methods[a][r], methods[b][r]) for r in methods[a]}
            methods[difference_name((a, b))] = gaps
    for method, runs in methods.items():
        yield from scores.scores_of((method, variant, partition), scores.with_mean(runs))
