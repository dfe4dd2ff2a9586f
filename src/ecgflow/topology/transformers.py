"""Topological summaries as scikit-learn transformers: one signal a row in, one vector a row out.

`fit` lays `levels` even levels over the training values, or over `bounds`. With `superlevel`,
signals are negated first, and `bounds` refer to the negated values.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ecgflow.topology.betti import betti_curves
from ecgflow.topology.persistence import landscapes, silhouettes

Bounds = tuple[float, float] | None


@dataclass(eq=False, repr=False)
class _LevelTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    levels: int = 100
    bounds: Bounds = None
    superlevel: bool = False

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        signals = self._signals(X, reset=True)
        low, high = (signals.min(), signals.max()) if self.bounds is None else self.bounds
        self.grid_ = np.linspace(low, high, self.levels)
        self._n_features_out = self._summarise(signals[:1]).shape[1]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._summarise(self._signals(X, reset=False))

    def _signals(self, X: ArrayLike, reset: bool) -> np.ndarray:
        signals: np.ndarray = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32])
        return -signals if self.superlevel else signals

    def _summarise(self, signals: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class BettiCurves(_LevelTransformer):
    """The number of components at each level."""

    def _summarise(self, signals: np.ndarray) -> np.ndarray:
        return betti_curves(signals, self.grid_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


@dataclass(eq=False, repr=False)
class Landscapes(_LevelTransformer):
    """The first `layers` persistence landscapes, end to end."""

    layers: int = 3

    def _summarise(self, signals: np.ndarray) -> np.ndarray:
        return landscapes(signals, self.grid_, self.layers).reshape(len(signals), -1)


@dataclass(eq=False, repr=False)
class Silhouettes(_LevelTransformer):
    """The persistence silhouette, with bars weighted by their length to `power`."""

    power: float = 1.0

    def _summarise(self, signals: np.ndarray) -> np.ndarray:
        return silhouettes(signals, self.grid_, self.power)
