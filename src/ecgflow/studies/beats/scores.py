"""Scores with intervals, computed from the runs' saved predictions alone."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecgflow.config.schema import Scoring
from ecgflow.learning.runs import PREDICTIONS, RESULT, Run
from ecgflow.stats.intervals import estimate_with_interval, patient_weights
from ecgflow.stats.metrics import classification_metrics, confusion_by_patient, defined_mean
from ecgflow.storage import read_json

ALL = "all"
HEADLINE = {
    "detection": ["balanced_accuracy"],
    "typing": ["balanced_accuracy"],
    "aami": ["f1_V", "f1_S", "f1_F"],
}
BANDS = ("rate-slow", "rate-usual", "rate-fast")
COLUMNS = ["method", "variant", "partition", "split", "seed", "metric"]


@dataclass(frozen=True)
class Tally:
    """One experiment's confusion counts by patient."""

    experiment: str
    task: str
    classes: list[str]
    patients: list[str]
    counts: dict[tuple[str, str, str], dict[tuple[str, str], np.ndarray]]
    """By method, variant and partition; then by split and seed."""

    def tested(self, method: str) -> np.ndarray:
        """A method's test counts by patient, summed over its runs."""
        return np.sum(list(self.counts[method, "main", "test"].values()), axis=0)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for method, _, _ in self.counts))


def tally(runs: list[Run], scoring: Scoring) -> Tally:
    experiment = runs[0].settings["experiment"]
    classes = read_json(runs[0].folder / RESULT)["classes"]
    patients = sorted({entry.patient for entry in runs[0].entries})
    counts: dict[tuple[str, str, str], dict[tuple[str, str], np.ndarray]] = defaultdict(dict)
    for run in runs:
        columns = ["patient", "heart_rate", "label", "predicted", "variant", "partition"]
        rows = pd.read_parquet(run.folder / PREDICTIONS, columns=columns)
        tested = rows.query("variant == 'main' and partition == 'test'")
        bands = np.array(BANDS)[np.searchsorted(scoring.heart_rate_edges, tested["heart_rate"])]
        # Folds are pooled: one alone may lack a class.
        repeat = (ALL if experiment.cross_validate else str(run.split), str(run.seed))
        parts = pd.concat([rows, tested.assign(variant=bands)]).groupby(["variant", "partition"])
        for (variant, partition), part in parts:
            cell = counts[run.method, variant, partition]
            cell[repeat] = cell.get(repeat, 0) + confusion_by_patient(part, classes, patients)
    return Tally(runs[0].experiment, experiment.task, classes, patients, dict(counts))


def difference_name(scoring: Scoring) -> str:
    return "-minus-".join(scoring.compare)


def score(tally: Tally, scoring: Scoring) -> pd.DataFrame:
    """A row for each run and metric, and their mean with `all` as its split and seed."""
    rows = []
    for variant, partition in dict.fromkeys(key[1:] for key in tally.counts):
        for method, repeats in _resampled(tally, variant, partition, scoring):
            for metric in next(iter(repeats.values())):
                values = {repeat: metrics[metric] for repeat, metrics in repeats.items()}
                values[ALL, ALL] = defined_mean(np.array(list(values.values())), axis=0)
                rows += [
                    (method, variant, partition, *repeat, metric, *estimate_with_interval(value))
                    for repeat, value in values.items()
                    if np.isfinite(value[0])
                ]
    table = pd.DataFrame(rows, columns=[*COLUMNS, "value", "ci_low", "ci_high"])
    table.insert(0, "experiment", tally.experiment)
    return table


def _resampled(
    tally: Tally, variant: str, partition: str, scoring: Scoring
) -> Iterator[tuple[str, dict[tuple[str, str], dict[str, np.ndarray]]]]:
    """Each method's metrics in every resample, then the paired difference.

    One draw of patients serves all methods, splits and seeds, so a patient who is tested in
    several splits counts as one person.
    """
    cells = {
        method: tally.counts[method, variant, partition]
        for method in tally.methods
        if (method, variant, partition) in tally.counts
    }
    present = sum(c.sum(axis=(1, 2)) for cell in cells.values() for c in cell.values()) > 0
    weights = patient_weights(int(np.sum(present)), scoring.resamples)

    def metrics_of(counts: np.ndarray) -> dict[str, np.ndarray]:
        metrics = classification_metrics(np.tensordot(weights, counts[present], 1), tally.classes)
        return metrics if variant == "main" else {m: metrics[m] for m in HEADLINE[tally.task]}

    scored = {m: {repeat: metrics_of(c) for repeat, c in cell.items()} for m, cell in cells.items()}
    yield from scored.items()
    if all(method in scored for method in scoring.compare):
        first, second = (scored[method] for method in scoring.compare)
        paired = {r: {m: first[r][m] - second[r][m] for m in first[r]} for r in first}
        yield difference_name(scoring), paired
