"""For `compare`: what makes an example the same in each study, and the study's own metrics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.evaluation.forgetting import defined_mean, transfer_metrics
from ecgflow.evaluation.intervals import patient_weights
from ecgflow.evaluation.metrics import classification_metrics, confusion_by_patient

Metrics = dict[str, np.ndarray]
_TO_BE_FOUND = ["event", "watched"]


@dataclass(frozen=True)
class Scorer:
    """Its functions take runs' rows, and the sorted ids of all their patients."""

    examples: Callable[[pd.DataFrame], pd.DataFrame]
    """What a run was asked, with the true answers."""
    resampled: Callable[[list[pd.DataFrame], pd.Index, int], Metrics]
    """The mean over the runs, for each row of `patient_weights`."""
    by_patient: Callable[[pd.DataFrame, pd.Index], Metrics]
    """One run's value for each patient. The first metric is shown by default."""


def scorer_of(about: dict[str, Any], experiment: str, rows: pd.DataFrame) -> Scorer:
    """A study is imported only when it is asked for."""
    match about["study"]:
        case "beats":
            return _beats([name[2:] for name in rows if name.startswith("p_")])
        case "anomaly" if "hit" in rows:
            from ecgflow.monitor.episodes import alert_metrics

            metrics = partial(alert_metrics, in_sinus=experiment == about["experiment"])
            return _weighing(_events, metrics, "false_urgent_per_hour")
        case "anomaly":
            from ecgflow.studies.anomaly.beats import detection_metrics

            return _weighing(_columns("record", "beat", "label"), detection_metrics, "auc")
        case "continual":
            return Scorer(_columns("frame", "lead", "class", "label"), _transfer, _placements)
    return _svm()


def mean_of(runs: Sequence[Metrics]) -> Metrics:
    return {name: defined_mean(np.array([run[name] for run in runs])) for name in runs[0]}


def _columns(*names: str) -> Callable[[pd.DataFrame], pd.DataFrame]:
    return lambda rows: rows.filter(["patient", *names])


def _events(rows: pd.DataFrame) -> pd.DataFrame:
    return _columns("record", "kind", "start_s", "end_s")(rows[rows["row"].isin(_TO_BE_FOUND)])


def _first(name: str, metrics: Metrics) -> Metrics:
    return {name: metrics[name]} | metrics


def _beats(classes: list[str]) -> Scorer:
    def resampled(runs: list[pd.DataFrame], patients: pd.Index, resamples: int) -> Metrics:
        weights = patient_weights(len(patients), resamples)
        counts = (
            np.tensordot(weights, confusion_by_patient(r, classes, patients), 1) for r in runs
        )
        return mean_of([classification_metrics(one, classes) for one in counts])

    def by_patient(rows: pd.DataFrame, patients: pd.Index) -> Metrics:
        counts = confusion_by_patient(rows, classes, patients)
        return _first("accuracy", classification_metrics(counts, classes))

    return Scorer(_columns("record", "sample", "label"), resampled, by_patient)


def _weighing(
    examples: Callable[[pd.DataFrame], pd.DataFrame],
    metrics: Callable[[pd.DataFrame, np.ndarray, np.ndarray], Metrics],
    shown: str,
) -> Scorer:
    def resampled(runs: list[pd.DataFrame], patients: pd.Index, resamples: int) -> Metrics:
        units, column = patients, "patient"
        if len(patients) == 1 and "beat" in runs[0]:
            units, column = pd.Index(np.unique(pd.concat(runs)["beat"])), "beat"
        weights = patient_weights(len(units), resamples)
        return mean_of([metrics(rows, units.get_indexer(rows[column]), weights) for rows in runs])

    def by_patient(rows: pd.DataFrame, patients: pd.Index) -> Metrics:
        unit = patients.get_indexer(rows["patient"])
        return _first(shown, metrics(rows, unit, np.eye(len(patients))))

    return Scorer(examples, resampled, by_patient)


def _transfer(runs: list[pd.DataFrame], patients: pd.Index, resamples: int) -> Metrics:
    from ecgflow.studies.continual.matrices import auc_matrices

    weights = pd.DataFrame(patient_weights(len(patients), resamples).T.copy(), patients)
    tasks = int(runs[0]["stage"].max()) + 1
    matrices = [auc for rows in runs for auc in auc_matrices(rows, tasks, weights).values()]
    return transfer_metrics(defined_mean(np.array(matrices)))


def _placements(rows: pd.DataFrame, patients: pd.Index) -> Metrics:
    """Few patients have an AUC of their own. A frame's placement is its part in the final one: the
    share of all frames with the other label that it is rightly ranked against."""
    rows = rows[rows["stage"] == rows["stage"].max()]
    block, side = (rows.groupby(["task", "class", *more])["score"] for more in ([], ["label"]))
    others = block.transform("size") - side.transform("size")
    below = (block.rank() - side.rank()) / others.where(others > 0)
    placement = below.where(rows["label"], 1 - below)
    return {"placement": _patient_means(placement, rows, patients)}


def _svm() -> Scorer:
    from ecgflow.studies.svm.metrics import MAIN, is_right, resampled_metrics

    def resampled(runs: list[pd.DataFrame], patients: pd.Index, resamples: int) -> Metrics:
        found = [resampled_metrics(rows, resamples).items() for rows in runs]
        return mean_of([{name: v for (kind, name), v in one if kind == MAIN} for one in found])

    def by_patient(rows: pd.DataFrame, patients: pd.Index) -> Metrics:
        return {"accuracy": _patient_means(is_right(rows), rows, patients)}

    return Scorer(_columns("example", "positive"), resampled, by_patient)


def _patient_means(values: Any, rows: pd.DataFrame, patients: pd.Index) -> np.ndarray:
    means = pd.Series(np.asarray(values, float)).groupby(rows["patient"].to_numpy(str)).mean()
    return np.asarray(means.reindex(patients))
