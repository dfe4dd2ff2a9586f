"""The area under the ROC curve, for each resample of patients."""

import numpy as np

from ecgflow.evaluation.metrics import defined_mean
from ecgflow.kernels import njit


def weighted_auc(
    scores: np.ndarray, positive: np.ndarray, patient: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """An AUC for each row of `weights`; NaN where a row lacks either class.

    Args:
        scores: Higher for positives. Ties count half.
        positive: Whether each example is one.
        patient: Each example's column of `weights`.
        weights: From `patient_weights`.
    """
    order = np.argsort(scores, kind="stable")
    ranked = np.asarray(scores)[order]
    ends_tie = np.append(ranked[1:] != ranked[:-1], True)
    cells = 2 * np.asarray(patient, np.int64)[order] + np.asarray(positive, bool)[order]
    return np.asarray(_sweep(cells, ends_tie, np.ascontiguousarray(weights.T, np.float64)))


def macro_auc(scores: np.ndarray, labels: np.ndarray) -> float:
    """The mean AUC of those columns that have both positives and negatives."""
    alike, once = np.zeros(len(scores), int), np.ones((1, 1))
    pairs = zip(scores.T, labels.T == 1, strict=True)
    return defined_mean([weighted_auc(s, y, alike, once) for s, y in pairs]).item()


@njit(cache=True)
def _sweep(cells: np.ndarray, ends_tie: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows = weights.shape[1]
    tied, negatives, positives = np.zeros((2, rows)), np.zeros(rows), np.zeros(rows)
    area = np.zeros(rows)
    for i, cell in enumerate(cells):
        for row in range(rows):
            tied[cell % 2, row] += weights[cell // 2, row]
        if ends_tie[i]:
            for row in range(rows):
                area[row] += tied[1, row] * (negatives[row] + tied[0, row] / 2)
                negatives[row] += tied[0, row]
                positives[row] += tied[1, row]
                tied[0, row] = tied[1, row] = 0
    pairs = negatives * positives
    return area / np.where(pairs > 0, pairs, np.nan)
