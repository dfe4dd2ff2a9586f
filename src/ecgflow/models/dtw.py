"""Nearest neighbours under dynamic time warping (Sakoe and Chiba 1978,
doi:10.1109/TASSP.1978.1163055), with every step of a warp weighted alike.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ecgflow.kernels import njit

# References compared at once: a few vector registers wide, with their costs still in L1 cache.
_LANES = 64
_QUERIES = 1024


def dtw_distances(
    queries: np.ndarray, references: np.ndarray, band: int, curves: int = 1
) -> np.ndarray:
    """Least summed squared difference over warps of at most `band` samples, for every pair.

    A row holds `curves` curves end to end; each is warped alone and their costs are added.
    """
    if band < 0 or queries.shape[1] % curves:
        raise ValueError(f"cannot warp {queries.shape[1]} values as {curves} curves, band {band}")
    length = queries.shape[1] // curves
    padded = np.pad(references.astype(np.float32), ((0, -len(references) % _LANES), (0, 0)))
    tiles = np.ascontiguousarray(padded.reshape(-1, _LANES, curves, length).transpose(0, 2, 3, 1))
    rows = np.ascontiguousarray(queries, np.float32).reshape(-1, curves, length)
    return _warp(rows, tiles, min(band, length))[:, : len(references)]


@njit(cache=True, nogil=True, fastmath=True)
def _warp(queries: np.ndarray, tiles: np.ndarray, band: int) -> np.ndarray:
    count, curves, length = queries.shape
    totals = np.zeros((count, len(tiles), _LANES), np.float32)
    far = np.float32(1e30)
    # One row of the band, updated in place: slot k + 1 is column i - band + k of row i.
    costs = np.empty((2 * band + 3) * _LANES, np.float32)
    for tile in range(len(tiles)):
        for curve in range(curves):
            for query in range(count):
                costs[:] = far
                costs[(band + 1) * _LANES : (band + 2) * _LANES] = 0
                for i in range(length):
                    value = queries[query, curve, i]
                    for j in range(max(0, i - band), min(length, i + band + 1)):
                        others = tiles[tile, curve, j]
                        near = costs[(j - i + band) * _LANES :]
                        for lane in range(_LANES):
                            step = value - others[lane]
                            best = min(near[lane], near[lane + _LANES], near[lane + 2 * _LANES])
                            near[lane + _LANES] = step * step + best
                totals[query, tile] += costs[(band + 1) * _LANES : (band + 2) * _LANES]
    return totals.reshape(count, -1)


@dataclass(eq=False, repr=False)
class DtwNeighbours(ClassifierMixin, BaseEstimator):
    """Exact k-nearest neighbours under `dtw_distances`, which explains `band` and `curves`."""

    n_neighbors: int = 5
    band: int = 4
    curves: int = 1

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.references_, labels = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(labels)
        self.classes_, self.labels_ = np.unique(labels, return_inverse=True)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        queries = validate_data(self, X, reset=False, dtype=np.float32)
        neighbours = min(self.n_neighbors, len(self.labels_))
        votes = np.eye(len(self.classes_))[self.labels_]
        probabilities = []
        for part in np.split(queries, range(_QUERIES, len(queries), _QUERIES)):
            distances = dtw_distances(part, self.references_, self.band, self.curves)
            nearest = distances.argpartition(neighbours - 1)[:, :neighbours]
            probabilities.append(votes[nearest].mean(1))
        return np.concatenate(probabilities)

    def predict(self, X: ArrayLike) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]
