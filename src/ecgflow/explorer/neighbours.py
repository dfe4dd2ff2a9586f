"""Nearest neighbours, from distances that are computed some rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Distances:
    count: int
    rows: Callable[[np.ndarray], np.ndarray]
    """From some examples to all, as a new array."""

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> Self:
        return cls(len(matrix), lambda chosen: matrix[chosen])

    @classmethod
    def euclidean(cls, vectors: np.ndarray) -> Self:
        centred = vectors - vectors.mean(axis=0, dtype=np.float64)
        norms = np.vecdot(centred, centred)
        rounding = 1e-13 * norms.max()

        def rows(chosen: np.ndarray) -> np.ndarray:
            squares = (-2 * centred[chosen]) @ centred.T
            squares += norms
            squares += norms[chosen, None]
            squares[squares < rounding] = 0  # So that equal vectors tie.
            return np.asarray(np.sqrt(squares, out=squares))

        return cls(len(vectors), rows)

    def blocks(self, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(chosen), _ROWS_AT_ONCE):
            some = chosen[start : start + _ROWS_AT_ONCE]
            yield some, self.rows(some)


@dataclass(frozen=True)
class Neighbours:
    """For each example, the nearest others, the nearest first."""

    indices: np.ndarray
    distances: np.ndarray

    def first(self, count: int) -> "Neighbours":
        return Neighbours(self.indices[:, :count], self.distances[:, :count])


def nearest(distances: Distances, count: int) -> Neighbours:
    count = min(count, distances.count - 1)
    indices = np.empty((distances.count, count), np.intp)
    lengths = np.empty(indices.shape)
    for some, block in distances.blocks(np.arange(distances.count)):
        rows = np.arange(len(some))[:, None]
        block[rows, some[:, None]] = np.inf
        near = block.argpartition(count - 1, axis=1)[:, :count]
        indices[some] = near[rows, np.lexsort((near, block[rows, near]))]
        lengths[some] = block[rows, indices[some]]
    return Neighbours(indices, lengths)


def neighbour_votes(
    distances: Distances, labels: np.ndarray, patients: np.ndarray, count: int
) -> np.ndarray:
    """The commonest label among each example's nearest of other patients.

    All that tie with the last of the `count` vote too, so the examples' order decides nothing.
    """
    classes, targets = np.unique(labels, return_inverse=True)
    ballots = np.eye(len(classes), dtype=np.float32)[targets]
    people = np.unique(patients, return_inverse=True)[1]
    last = min(count, distances.count) - 1
    votes = np.empty(distances.count, np.intp)
    for some, block in distances.blocks(np.arange(distances.count)):
        others = people[some, None] != people
        block[~others] = np.inf
        reach = np.partition(block, last, axis=1)[:, last, None]
        votes[some] = ((others & (block <= reach * (1 + 1e-9))) @ ballots).argmax(axis=1)
    return np.asarray(classes[votes])
