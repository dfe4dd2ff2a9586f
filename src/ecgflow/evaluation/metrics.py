"""Classification metrics from confusion matrices. A metric that is undefined is NaN."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def confusion_by_patient(
    predictions: pd.DataFrame, classes: Sequence[str], patient: np.ndarray, patients: int
) -> np.ndarray:
    """Counts as `(patient, true class, predicted class)`; `patient` has each row's number."""
    shape = (patients, len(classes), len(classes))
    codes = [pd.Index(classes).get_indexer(predictions[side]) for side in ("label", "predicted")]
    cells = np.ravel_multi_index([patient, *codes], shape)
    return np.bincount(cells, minlength=np.prod(shape)).reshape(shape)


def confusion(predictions: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    return confusion_by_patient(predictions, classes, np.zeros(len(predictions), int), 1).sum(0)


def classification_metrics(counts: np.ndarray, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """Metrics of `(..., true class, predicted class)` counts, keeping the leading axes.

    Balanced accuracy is the mean sensitivity of the classes that occur.
    """
    hits = np.diagonal(counts, axis1=-2, axis2=-1)
    true, called = counts.sum(-1), counts.sum(-2)
    sensitivity = _ratio(hits, true)
    metrics = {
        "balanced_accuracy": defined_mean(sensitivity, axis=-1),
        "accuracy": _ratio(hits.sum(-1), true.sum(-1)),
    }
    by_class = {
        "f1": _ratio(2 * hits, true + called),
        "sensitivity": sensitivity,
        "predictivity": _ratio(hits, called),
    }
    for metric, values in by_class.items():
        metrics |= {f"{metric}_{name}": values[..., i] for i, name in enumerate(classes)}
    return metrics


def defined_mean(values: ArrayLike, axis: int = 0) -> np.ndarray:
    """The mean of what is not NaN; NaN if all is."""
    values = np.asarray(values)
    return _ratio(np.nansum(values, axis), np.isfinite(values).sum(axis))


def weighted_ratio(
    part: ArrayLike, whole: ArrayLike | None, unit: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """One sum over another, for each row of `weights`; `unit` is each example's column.

    With no `whole`, this is the mean of `part`.
    """
    above, below = (weights @ np.bincount(unit, x, weights.shape[1]) for x in (part, whole))
    return _ratio(above, below)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))
