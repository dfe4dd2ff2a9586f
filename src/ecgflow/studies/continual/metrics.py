"""The continual study's metrics, from each run's AUC on each task after each stage."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from ecgflow.evaluation import scores
from ecgflow.evaluation.comparison import Scorer
from ecgflow.evaluation.intervals import Bootstrap, Metrics, without_resampling
from ecgflow.evaluation.metrics import defined_mean
from ecgflow.evaluation.predictions import read_predictions
from ecgflow.evaluation.ranking import weighted_auc
from ecgflow.evaluation.scores import MAIN, MEAN, Cell, Repeat, Score
from ecgflow.learning.runs import PREDICTIONS, Run

PAIR_SCORED = "pair-scored"
COMPARED = (("best", "clops"), ("best", "finetune"), ("clops", "finetune"), ("clops", "replay"))


def auc_matrices(
    rows: pd.DataFrame, unit: np.ndarray, weights: np.ndarray
) -> dict[tuple[str, str], np.ndarray]:
    """By variant and partition, macro AUCs as stages by tasks by resamples; NaN where unscored."""
    score, label = rows["score"].to_numpy(), rows["label"].to_numpy()
    tasks, cells = rows["stage"].max() + 1, defaultdict(list)
    for key, at in rows.groupby(["variant", "partition", "stage", "task", "class"]).indices.items():
        cells[key[:4]].append(weighted_auc(score[at], label[at], unit[at], weights))
    matrices = {key[:2]: np.full((tasks, tasks, len(weights)), np.nan) for key in cells}
    for (variant, partition, stage, task), by_class in cells.items():
        matrices[variant, partition][stage, task] = defined_mean(by_class)
    return matrices


def transfer_metrics(auc: np.ndarray) -> Metrics:
    """Average AUC, three kinds of backward transfer, and the mean AUC on a task just learned.

    The first four are those of Kiyasseh, Zhu and Clifton (2021), doi:10.1038/s41467-021-24483-0.

    `auc[i, j]` is the AUC on task j after learning task i; further axes are kept. If only its last
    row is known, as after joint training, there is an average alone.
    """
    metrics, last = {"average_auc": defined_mean(auc[-1])}, len(auc) - 1
    if np.isnan(auc[:-1]).all():
        return metrics
    changes = [auc[j + 1 :, j] - auc[j, j] for j in range(last)]
    return metrics | {
        "bwt": defined_mean([change[-1] for change in changes]),
        "bwt_t": defined_mean([change[0] for change in changes]),
        "bwt_lambda": defined_mean([defined_mean(change) for change in changes]),
        "learning_auc": defined_mean([auc[j, j] for j in range(len(auc))]),
    }


def run_metrics(rows: pd.DataFrame) -> dict[str, float]:
    matrices = without_resampling(auc_matrices, rows)
    return scores.point_estimates((*key, transfer_metrics(auc)) for key, auc in matrices.items())


def scorer(rows: pd.DataFrame, own_experiment: bool) -> Scorer:
    return Scorer(
        ["frame", "lead", "class", "label"],
        auc_matrices,
        "placement",
        by_example=_placements,
        mean=lambda runs: _mean(auc for run in runs for auc in run.values()),
    )


def score(runs: list[Run], resamples: int) -> pd.DataFrame:
    """The scores of one scenario's runs."""
    splits = {run.split: run.folder / PREDICTIONS for run in runs}.values()
    bootstrap = Bootstrap.over([pd.read_parquet(f, columns=["patient"]) for f in splits], resamples)
    cells: dict[Cell, dict[Repeat, np.ndarray]] = defaultdict(dict)
    for run in runs:
        own, rows = run.settings["variant"], read_predictions(run.folder)
        for (variant, partition), auc in bootstrap.apply(auc_matrices, rows).items():
            shown = variant if own == MAIN else f"{own}-{variant}".removesuffix("-main")
            cells[run.method.removesuffix(f".{own}"), shown, partition][run.split, run.seed] = auc
    return scores.score_table("continual", runs[0].experiment, _scores(cells))


def lacking_classes(run: Run) -> Iterator[tuple[str, int, list[str]]]:
    """Each partition and task number that has classes with no positive or no negative."""
    table = read_predictions(run.folder, variant=MAIN)
    kinds = table.groupby(["partition", "task", "class"])["label"].nunique().reset_index()
    for (partition, task), rows in kinds[kinds["label"] < 2].groupby(["partition", "task"]):
        yield partition, task, [name.partition(":")[2] for name in rows["class"]]


def _scores(cells: dict[Cell, dict[Repeat, np.ndarray]]) -> Iterator[Score]:
    """Each method's; then the differences of `COMPARED`, and of each ablation from CLOPS itself."""
    for cell, runs in cells.items():
        for repeat, auc in runs.items():
            yield from scores.scores_of(cell, {repeat: transfer_metrics(auc)})
        yield from scores.scores_of(cell, {MEAN: _mean(runs.values())})
    for (method, variant, partition), ours in cells.items():
        rivals = [second for first, second in COMPARED if (first, MAIN) == (method, variant)]
        for rival in [method] if method == "clops" and variant != MAIN else rivals:
            if theirs := cells.get((rival, MAIN, partition)):
                means = (_mean(side[r] for r in ours if r in theirs) for side in (ours, theirs))
                cell = (f"{method} minus {rival}", variant, partition)
                yield from scores.scores_of(cell, {MEAN: scores.difference(*means)})


def _mean(matrices: Iterable[np.ndarray]) -> Metrics:
    """Entry by entry, so that a resample that lacks a rare class in one split keeps the task."""
    return transfer_metrics(defined_mean(list(matrices)))


def _placements(rows: pd.DataFrame) -> pd.Series:
    """Few patients have an AUC of their own. A frame's placement is its part in the final one: the
    fraction of all frames with the other label that it is rightly ranked against."""
    last = rows[rows["stage"] == rows["stage"].max()]
    block, side = (last.groupby(["task", "class", *more])["score"] for more in ([], ["label"]))
    others = block.transform("size") - side.transform("size")
    below = (block.rank() - side.rank()) / others.where(others > 0)
    return below.where(last["label"], 1 - below).reindex(rows.index)
