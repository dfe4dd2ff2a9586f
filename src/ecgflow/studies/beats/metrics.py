"""Scores with intervals, computed from the runs' saved predictions alone."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ecgflow.config.beats import Scoring
from ecgflow.evaluation.calibration import expected_calibration_error, fit_line
from ecgflow.evaluation.intervals import estimate_with_interval, patient_weights
from ecgflow.evaluation.metrics import classification_metrics, defined_mean
from ecgflow.learning.runs import PREDICTIONS, Run
from ecgflow.studies.beats.confusions import ALL, CALIBRATED, Repeat, Tally

HEADLINE = {
    "detection": ["balanced_accuracy"],
    "typing": ["balanced_accuracy"],
    "aami": ["f1_V", "f1_S", "f1_F"],
}
COLUMNS = ["method", "variant", "partition", "split", "seed", "metric"]
# In fitting calibration, no patient counts for more calls than this.
_CALLS_A_PATIENT = 50


def difference_name(pair: tuple[str, str]) -> str:
    return "-minus-".join(pair)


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


def fitting_calibration(folds: list[Run]) -> dict[str, list[float]]:
    """A `calibration` setting, from one method's cross-validated runs."""
    rows = pd.concat(pd.read_parquet(run.folder / PREDICTIONS) for run in folds)
    lines = {}
    for name, calls in rows.query("variant == 'main' and confidence > 0").groupby("predicted"):
        right = (calls["label"] == name).to_numpy()
        if min(right.sum(), (~right).sum()) >= _CALLS_A_PATIENT:
            sizes = calls.groupby("patient")["label"].transform("size").to_numpy()
            line = fit_line(
                calls[f"p_{name}"].to_numpy(), right, (_CALLS_A_PATIENT / sizes).clip(max=1)
            )
            lines[str(name)] = [round(value, 2) for value in line]
    return lines


def _resampled(
    tally: Tally, variant: str, partition: str, scoring: Scoring
) -> Iterator[tuple[str, dict[Repeat, dict[str, np.ndarray]]]]:
    """Each method's metrics in every resample, then the paired differences.

    One draw of patients serves all methods, splits and seeds, so a patient who is tested in
    several splits counts as one person.
    """
    keys = [key for key in tally.counts if key[1:] == (variant, partition)]
    present = sum(c.sum(axis=(1, 2)) for key in keys for c in tally.counts[key].values()) > 0
    weights = patient_weights(int(np.sum(present)), scoring.resamples)

    def metrics_of(key: tuple[str, str, str], repeat: Repeat) -> dict[str, np.ndarray]:
        counts = np.tensordot(weights, tally.counts[key][repeat][present], 1)
        metrics = classification_metrics(counts, tally.classes)
        if variant != "main":
            metrics = {name: metrics[name] for name in HEADLINE[tally.task]}
        if key in tally.calibration:
            sums = np.tensordot(weights, tally.calibration[key][repeat][present], 1)
            errors = expected_calibration_error(sums)
            metrics |= {f"ece_{name}": errors[:, i] for i, name in enumerate(CALIBRATED)}
        return metrics

    scored = {key[0]: {r: metrics_of(key, r) for r in tally.counts[key]} for key in keys}
    yield from scored.items()
    for pair in scoring.compare:
        if all(method in scored for method in pair):
            first, second = (scored[method] for method in pair)
            paired = {r: {m: first[r][m] - second[r][m] for m in first[r]} for r in first}
            yield difference_name(pair), paired
