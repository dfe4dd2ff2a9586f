"""Saved predictions, counted by patient so that patients can be resampled."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ecgflow.config.beats import Scoring
from ecgflow.evaluation.calibration import calibration_sums
from ecgflow.evaluation.metrics import confusion_by_patient
from ecgflow.learning.runs import PREDICTIONS, RESULT, Run
from ecgflow.storage import read_json
from ecgflow.studies.beats.tasks import DETECTED, NO_BEAT

ALL = "all"
BANDS = ("rate-slow", "rate-usual", "rate-fast")
CALIBRATED = ("S", "V")
Repeat = tuple[str, str]
"""A split and a seed."""
Cells = dict[tuple[str, str, str], dict[Repeat, np.ndarray]]
"""By method, variant and partition. A patient is the first axis of each array."""


@dataclass(frozen=True)
class Tally:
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
        return np.sum(list(self.counts[method, "main", "test"].values()), axis=0)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for method, _, _ in self.counts))


def tally(name: str, runs: list[Run], scoring: Scoring) -> Tally:
    """Count the runs' predictions for the experiment `name`, their own or a further test."""
    experiment = runs[0].settings["experiment"]
    classes = read_json(runs[0].folder / RESULT)["classes"]
    patients = sorted({entry.patient for entry in runs[0].entries})
    without = [record for record in scoring.without if record in runs[0].tests.get(name, ())]
    counts: Cells = defaultdict(dict)
    calibration: Cells = defaultdict(dict)
    for run in runs:
        rows = pd.read_parquet(run.folder / PREDICTIONS, filters=[("experiment", "==", name)])
        # Folds are pooled: one alone may lack a class.
        repeat = (ALL if experiment.cross_validate else str(run.split), str(run.seed))
        for variant, partition, part in _variants(rows, scoring, without):
            names = [*classes, NO_BEAT] if variant == DETECTED else classes
            cell = counts[run.method, variant, partition]
            cell[repeat] = cell.get(repeat, 0) + confusion_by_patient(part, names, patients)
            if experiment.task == "aami" and variant in ("main", "one-lead"):
                cell = calibration[run.method, variant, partition]
                cell[repeat] = cell.get(repeat, 0) + _calibration(part, patients)
    return Tally(name, experiment.task, classes, patients, dict(counts), dict(calibration))


def _variants(
    rows: pd.DataFrame, scoring: Scoring, without: list[str]
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for (variant, partition), part in rows.groupby(["variant", "partition"]):
        yield variant, partition, part
    tested = rows.query("variant == 'main' and partition == 'test'")
    for band, part in tested.groupby(
        np.searchsorted(scoring.heart_rate_edges, tested["heart_rate"])
    ):
        yield BANDS[band], "test", part
    for record in without:
        if len(rest := tested[tested["record"] != record]):
            yield f"without-{record.partition('/')[2]}", "test", rest


def _calibration(rows: pd.DataFrame, patients: list[str]) -> np.ndarray:
    sums = []
    for name in CALIBRATED:
        called = rows[rows["predicted"] == name]
        right = (called["label"] == name).to_numpy()
        patient = pd.Index(patients).get_indexer(called["patient"])
        sums.append(
            calibration_sums(called["confidence"].to_numpy(), right, patient, len(patients))
        )
    return np.stack(sums, 1)
