"""Three density estimates: a Gaussian, kernel smoothing, and Girolami and He's reduced set."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ecgflow.models.quadratic import minimise
from ecgflow.models.svm import kernel_matrix, pairwise

_ROWS_AT_ONCE = 1024
_FOLDS = 5


class _Mixture(DensityMixin, BaseEstimator):
    """Gaussians at `centres_` with `weights_`, whose one covariance is `root_ @ root_.T`."""

    centres_: np.ndarray
    weights_: np.ndarray
    root_: np.ndarray

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log of the density at each row."""
        check_is_fitted(self)
        whiten = np.linalg.inv(self.root_).T
        points = validate_data(self, X, reset=False, dtype=np.float64) @ whiten
        centres = self.centres_ @ whiten
        logs = [
            logsumexp(np.log(self.weights_) - pairwise(some, centres) / 2, axis=1)
            for some in np.split(points, range(_ROWS_AT_ONCE, len(points), _ROWS_AT_ONCE))
        ]
        return np.concatenate(logs) + np.linalg.slogdet(whiten / np.sqrt(2 * np.pi))[1]

    def score(self, X: ArrayLike, y: ArrayLike | None = None) -> float:
        return float(self.score_samples(X).sum())


def _spreads(points: np.ndarray) -> np.ndarray:
    return np.where(np.ptp(points, axis=0) > 0, points.std(0), 1.0)


class BestFitGaussian(_Mixture):
    """The Gaussian of greatest likelihood."""

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        points = validate_data(self, X, dtype=np.float64)
        self.centres_, self.weights_ = points.mean(0, keepdims=True), np.ones(1)
        covariance = np.cov(points.T, bias=True) + np.diag(1e-6 * _spreads(points) ** 2)
        self.root_ = np.linalg.cholesky(covariance)
        return self


@dataclass(eq=False, repr=False)
class KernelSmoothing(_Mixture):
    """A Gaussian on every point (Parzen 1962, doi:10.1214/aoms/1177704472).

    `bandwidth` is in standard deviations of each feature. By default it is the multiple of Scott's
    rule with the least cross-validated integrated squared error.
    """

    bandwidth: float | None = None
    _multiples = 2.0 ** np.arange(-2.5, 1.1, 0.25)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        if self.bandwidth is not None and not self.bandwidth > 0:
            raise ValueError("bandwidth must be positive")
        points = validate_data(self, X, dtype=np.float64)
        (count, dimensions), spreads = points.shape, _spreads(points)
        distances = pairwise(points / spreads, points / spreads)
        scott = count ** (-1 / (dimensions + 4))
        self.bandwidth_ = self.bandwidth or scott
        if self.bandwidth is None and count >= 2 * _FOLDS:
            widths = scott * self._multiples
            errors = [self._error(*_overlaps(distances, w, dimensions)) for w in widths]
            # Smoothed, since a lone dip in the curve is noise.
            curve = gaussian_filter1d(errors / self._multiples**dimensions, 0.7, mode="nearest")
            self.bandwidth_ = widths[curve.argmin()]
        weights = self._weights(*_overlaps(distances, self.bandwidth_, dimensions))
        self.centres_, self.weights_ = points[weights > 0], weights[weights > 0]
        self.root_ = np.diag(self.bandwidth_ * spreads)
        return self

    def _weights(self, overlaps: np.ndarray, heights: np.ndarray) -> np.ndarray:
        return np.full(len(overlaps), 1 / len(overlaps))

    def _error(self, overlaps: np.ndarray, heights: np.ndarray) -> float:
        count = len(overlaps)
        return float(overlaps.mean() - 2 * (heights.sum() - heights.trace()) / (count**2 - count))


class ReducedSetDensity(KernelSmoothing):
    """RSDE: the weights on the points that minimise the integrated squared error. Most are zero.

    Girolami and He 2003, IEEE TPAMI 25(10). Here the solver is the SVM's, started from one point,
    and the default `bandwidth` is cross-validated for the reduced set itself.
    """

    _multiples = 2.0 ** np.arange(-1.5, 2.1, 0.25)

    def _weights(
        self, overlaps: np.ndarray, heights: np.ndarray, used: np.ndarray | None = None
    ) -> np.ndarray:
        high = np.ones(len(overlaps)) if used is None else used * 1.0
        parzen = heights @ high / high.sum()
        # From one point, so that only those that are needed ever get a weight.
        first, weights = (parzen * high).argmax(), np.zeros(len(high))
        weights[first] = 1
        tolerance = 1e-4 * parzen[first]
        minimise(overlaps, weights, overlaps[first] - parzen, 0 * high, 2 * high, tolerance)
        return weights

    def _error(self, overlaps: np.ndarray, heights: np.ndarray) -> float:
        errors = []
        for held in np.arange(len(overlaps)) % _FOLDS == np.arange(_FOLDS)[:, None]:
            weights = self._weights(overlaps, heights, ~held)
            kept = np.flatnonzero(weights)
            square = weights[kept] @ overlaps[kept] @ weights
            errors.append(square - 2 * np.mean((weights[kept] @ heights[kept])[held]))
        return float(np.mean(errors))


def _overlaps(
    distances: np.ndarray, width: float, dimensions: int
) -> tuple[np.ndarray, np.ndarray]:
    """The integral of each two kernels' product, and each kernel's height at each point. Both are
    in units of that integral for a kernel with itself, which falls as `width ** dimensions`."""
    overlaps = kernel_matrix(distances, 1 / (4 * width**2))
    return overlaps, overlaps**2 * 2 ** (dimensions / 2)
