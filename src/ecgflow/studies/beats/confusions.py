"""Saved predictions, counted by patient so that patients can be resampled."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ecgflow.config.beats import Scoring
from ecgflow.evaluation.calibration import calibration_sums
from ecgflow.evaluation.metrics import confusion_by_patient
from ecgflow.evaluation.predictions import read_predictions
from ecgflow.evaluation.scores import ALL, MAIN, Cell, Repeat, select
from ecgflow.learning.runs import RESULT, Run
from ecgflow.storage import read_json

# In the `detected` variant, a missed beat is predicted as NO_BEAT, and a false one labelled so.
DETECTED, NO_BEAT = "detected", "O"
BANDS = ("rate-slow", "rate-usual", "rate-fast")
CALIBRATED = ("S", "V")
Cells = dict[Cell, dict[Repeat, np.ndarray]]
"""A patient is the first axis of each array."""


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
    for band, part in tested.groupby(
        np.searchsorted(scoring.heart_rate_edges, tested["heart_rate"])
    ):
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
