"""How often a class's call is right at each confidence."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd

BINS = 10
_MOST_CALLS_A_PATIENT, _FEWEST_OUTCOMES = 50, 10


def confidence(probability: np.ndarray, slope: ArrayLike, intercept: ArrayLike) -> np.ndarray:
    """Platt's map: a line through the logit of the called class's probability."""
    return np.asarray(1 / (1 + np.exp(-(_logit(probability) * slope + intercept))))


def fit_line(
    probability: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """The slope and intercept for `confidence`, from calls on patients unseen in training."""
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(C=100).fit(_logit(probability)[:, None], right, weights)
    return float(fitted.coef_[0, 0]), float(fitted.intercept_[0])


def fit_lines(calls: "pd.DataFrame") -> dict[str, tuple[float, float]]:
    """A line for each class that has enough right and wrong calls, from a table of predictions.

    One patient's errors come together, so no patient counts for more than a few calls.
    """
    lines = {}
    for name, own in calls[calls["confidence"] > 0].groupby("predicted"):
        right = (own["label"] == name).to_numpy()
        if min(right.sum(), (~right).sum()) >= _FEWEST_OUTCOMES:
            sizes = own.groupby("patient")["label"].transform("size").to_numpy()
            weights = (_MOST_CALLS_A_PATIENT / sizes).clip(max=1)
            slope, intercept = fit_line(own[f"p_{name}"].to_numpy(), right, weights)
            # A falling line is an accident of few patients.
            if slope > 0:
                lines[str(name)] = round(slope, 3), round(intercept, 3)
    return lines


def calibration_sums(
    confidences: ArrayLike, right: ArrayLike, patient: ArrayLike, patients: int
) -> np.ndarray:
    """By patient and confidence bin: the calls, and their summed overconfidence."""
    confidences, right, patient = map(np.asarray, (confidences, right, patient))
    cells = patient * BINS + np.minimum(confidences * BINS, BINS - 1).astype(int)
    sums = [np.bincount(cells, weight, patients * BINS) for weight in (None, confidences - right)]
    return np.stack(sums, -1).reshape(patients, BINS, 2)


def expected_calibration_error(sums: np.ndarray) -> np.ndarray:
    """As in Guo et al. (2017), arXiv:1706.04599, from `calibration_sums`; NaN without calls."""
    calls = sums[..., 0].sum(-1)
    return np.asarray(np.abs(sums[..., 1]).sum(-1) / np.where(calls > 0, calls, np.nan))


def _logit(probability: np.ndarray) -> np.ndarray:
    bounded = np.clip(probability.astype(np.float64), 1e-7, 1 - 1e-7)
    return np.asarray(np.log(bounded / (1 - bounded)))
