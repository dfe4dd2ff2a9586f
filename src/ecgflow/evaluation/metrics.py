"""Classification metrics from confusion matrices. A metric that is undefined is NaN."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def confusion_by_patient(
    predictions: pd.DataFrame, classes: Sequence[str], patients: Sequence[str]
) -> np.ndarray:
    """Counts as `(patient, true class, predicted class)`."""
    shape = (len(patients), len(classes), len(classes))
    axes = {"patient": patients, "label": classes, "predicted": classes}
    codes = [pd.Index(names).get_indexer(predictions[column]) for column, names in axes.items()]
    cells = np.ravel_multi_index(codes, shape)
    return np.bincount(cells, minlength=np.prod(shape)).reshape(shape)


def confusion(predictions: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    return np.asarray(confusion_by_patient(predictions.assign(patient=""), classes, [""])[0])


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


def defined_mean(values: np.ndarray, axis: int) -> np.ndarray:
    return _ratio(np.nansum(values, axis), np.isfinite(values).sum(axis))


def weighted_ratio(
    part: ArrayLike, whole: ArrayLike, unit: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """One sum over another, for each row of `weights`; `unit` is each example's column."""
    above, below = (weights @ np.bincount(unit, x, weights.shape[1]) for x in (part, whole))
    return _ratio(above, below)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))
