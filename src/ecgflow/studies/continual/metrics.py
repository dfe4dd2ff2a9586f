"""Every score of a scenario, from its runs' predictions, with intervals over patients."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.evaluation.forgetting import defined_mean, transfer_metrics
from ecgflow.evaluation.intervals import estimate_with_interval, patient_weights
from ecgflow.learning.runs import PREDICTIONS, Run
from ecgflow.studies.continual.matrices import auc_matrices

ALL = "all"
COMPARED = (("best", "clops"), ("best", "finetune"), ("clops", "finetune"), ("clops", "replay"))

Matrices = dict[tuple[int, int], np.ndarray]
"""By split and seed."""


def method_of(run: Run) -> str:
    return run.method.removesuffix(f".{run.settings['variant']}")


def score_scenario(runs: list[Run], resamples: int) -> pd.DataFrame:
    """One draw of patients serves all runs, so differences are paired, and a patient who is tested
    in several splits still counts as one."""
    name, tasks = runs[0].experiment, len(runs[0].settings["scenario"].tasks)
    firsts = {run.split: run for run in runs}.values()
    ids = [pd.read_parquet(r.folder / PREDICTIONS, columns=["patient"])["patient"] for r in firsts]
    patients = sorted({patient for column in ids for patient in column.unique()})
    draws = np.ascontiguousarray(patient_weights(len(patients), resamples).T)
    weights = pd.DataFrame(draws, patients, copy=False)

    groups: dict[tuple[str, str, str], Matrices] = defaultdict(dict)
    for run in runs:
        predictions, own = pd.read_parquet(run.folder / PREDICTIONS), run.settings["variant"]
        for (variant, partition), auc in auc_matrices(predictions, tasks, weights).items():
            shown = variant if own == "main" else f"{own}-{variant}".removesuffix("-main")
            groups[method_of(run), shown, partition][run.split, run.seed] = auc

    rows: list[dict[str, Any]] = []
    for key, matrices in groups.items():
        for (split, seed), auc in matrices.items():
            rows += _rows(key, split, seed, transfer_metrics(auc))
        rows += _rows(key, ALL, ALL, _mean(matrices, list(matrices)))
    for first, second in _comparisons(list(groups)):
        shared = [one for one in groups[first] if one in groups[second]]
        ours, theirs = _mean(groups[first], shared), _mean(groups[second], shared)
        gains = {metric: ours[metric] - theirs[metric] for metric in ours if metric in theirs}
        rows += _rows((f"{first[0]} minus {second[0]}", *first[1:]), ALL, ALL, gains)
    return pd.DataFrame(rows).assign(study="continual", experiment=name)


def lacking_classes(run: Run) -> Iterator[tuple[str, int, list[str]]]:
    """Each partition and task number that has classes with no positive or no negative."""
    table = pd.read_parquet(run.folder / PREDICTIONS, filters=[("variant", "==", "main")])
    kinds = table.groupby(["partition", "task", "class"])["label"].nunique().reset_index()
    for (partition, task), rows in kinds[kinds["label"] < 2].groupby(["partition", "task"]):
        yield partition, task, [name.partition(":")[2] for name in rows["class"]]


def _comparisons(keys: list[tuple[str, str, str]]) -> Iterator[tuple[Any, Any]]:
    """`COMPARED`, and each ablation against CLOPS itself."""
    for key in keys:
        method, variant, partition = key
        rivals = [second for first, second in COMPARED if (first, "main") == (method, variant)]
        for rival in [method] if method == "clops" and variant != "main" else rivals:
            if (rival, "main", partition) in keys:
                yield key, (rival, "main", partition)


def _mean(matrices: Matrices, chosen: list[tuple[int, int]]) -> dict[str, np.ndarray]:
    """Averaged cell by cell, so that a resample that lacks a rare class in one split keeps the
    task."""
    return transfer_metrics(defined_mean(np.array([matrices[one] for one in chosen])))


def _rows(
    key: tuple[str, ...], split: int | str, seed: int | str, metrics: dict[str, np.ndarray]
) -> Iterator[dict[str, Any]]:
    about = dict(zip(("method", "variant", "partition"), key, strict=True))
    for metric, values in metrics.items():
        if np.isfinite(values[0]):
            value, low, high = estimate_with_interval(values)
            figures = {"value": value, "ci_low": low, "ci_high": high}
            yield about | {"split": split, "seed": seed, "metric": metric} | figures
