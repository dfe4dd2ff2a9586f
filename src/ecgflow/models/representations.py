"""Boardman's scaling and his views of a wave, as transformers: one wave a row."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pywt
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

View = Literal["raw", "derivative", "second-derivative", "spectrum", "daubechies", "symlet"]
_WAVELETS = {"daubechies": "db4", "symlet": "sym4"}


class MagnitudeScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Centre each feature, and divide it by its greatest magnitude."""

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        values = validate_data(self, X, dtype=np.float64)
        self.mean_ = values.mean(0)
        self.scale_ = np.where(np.ptp(values, axis=0) > 0, np.abs(values - self.mean_).max(0), 1)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, dtype=np.float64)
        return (values - self.mean_) / self.scale_


@dataclass(eq=False, repr=False)
class Representation(TransformerMixin, BaseEstimator):
    """A wave, its differences, its power spectrum, or all its wavelet coefficients."""

    view: View = "raw"

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        self._of(validate_data(self, X, dtype=np.float64)[:1])
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._of(validate_data(self, X, reset=False, dtype=np.float64))

    def _of(self, waves: np.ndarray) -> np.ndarray:
        match self.view:
            case "raw":
                return waves
            case "derivative" | "second-derivative":
                order = 1 if self.view == "derivative" else 2
                # The first point is repeated, so a wave keeps its length.
                return np.diff(waves, order, prepend=waves[:, [0] * order])
            case "spectrum":
                return np.abs(np.fft.rfft(waves)) ** 2
            case "daubechies" | "symlet":
                return np.hstack(pywt.wavedec(waves.copy(), _WAVELETS[self.view], "periodization"))
        raise ValueError(f"unknown view {self.view!r}")
