"""From a run's predictions to its AUC on each task after each stage."""

import numpy as np
import pandas as pd

from ecgflow.evaluation.forgetting import defined_mean
from ecgflow.evaluation.ranking import weighted_auc

PAIR_SCORED = "pair-scored"


def auc_matrices(
    predictions: pd.DataFrame, tasks: int, weights: pd.DataFrame | None = None
) -> dict[tuple[str, str], np.ndarray]:
    """By variant and partition, macro AUCs as stages by tasks by resamples; NaN where unscored.

    Args:
        predictions: As a run saves them.
        tasks: How many there are.
        weights: A row for each patient id and a column for each resample; by default, one of ones.
    """
    ids = predictions["patient"].cat
    counts = np.ones((1, 1)) if weights is None else np.ascontiguousarray(weights)
    place = np.zeros(len(ids.categories), int)
    patient = (place if weights is None else weights.index.get_indexer(ids.categories))[ids.codes]
    score, label = predictions["score"].to_numpy(), predictions["label"].to_numpy()
    cells: dict[tuple[str, str, int, int], list[np.ndarray]] = {}
    blocks = predictions.groupby(["variant", "partition", "stage", "task", "class"]).indices
    for key, rows in blocks.items():
        auc = weighted_auc(score[rows], label[rows], patient[rows], counts.T)
        cells.setdefault(key[:4], []).append(auc)
    matrices = {key[:2]: np.full((tasks, tasks, counts.shape[1]), np.nan) for key in cells}
    for (variant, partition, stage, task), by_class in cells.items():
        matrices[variant, partition][stage, task] = defined_mean(np.array(by_class))
    return matrices
