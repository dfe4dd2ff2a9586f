"""One-dimensional persistence of a triangulated region of the plane, with a cycle for each pair.

No matrix is reduced. Run backwards, a filtration removes edges, and each removal that joins two
regions of triangles opens the loop around the one with the lower peak: a union-find.
"""

from typing import NamedTuple

import numpy as np

from ecgflow.kernels import njit


class Loop(NamedTuple):
    birth: float
    death: float
    cycle: np.ndarray
    """Points of a walk that ends where it began, complete at `birth` and no sooner. Around a region
    with islands, one such walk follows another."""


def planar_loops(
    points: np.ndarray,
    triangles: np.ndarray,
    neighbours: np.ndarray,
    side_values: np.ndarray,
    triangle_values: np.ndarray,
    least: float = 0.0,
) -> list[Loop]:
    """The loops that last longer than `least`, the longest first.

    Side `k` of a triangle lies opposite its corner `k`. `neighbours` has the triangle beyond each
    side, or -1 at the border. No triangle's value may be below one of its sides'.
    """
    triangles, neighbours = (np.ascontiguousarray(a, np.int64) for a in (triangles, neighbours))
    sides = np.flatnonzero(neighbours < np.arange(len(triangles))[:, None])  # Each edge once.
    values = side_values.ravel()[sides]
    falling = np.argsort(-values, kind="stable")
    peaks = np.append(triangle_values, np.inf)  # At index -1, the outside.
    found = _pair(triangles, neighbours, sides[falling], values[falling], peaks, float(least))
    loops = [Loop(birth, death, points[walk]) for birth, death, walk in found]
    return sorted(loops, key=lambda loop: loop.birth - loop.death)


def diagram(loops: list[Loop]) -> np.ndarray:
    """The loops' `(birth, death)` rows."""
    return np.array([loop[:2] for loop in loops]).reshape(-1, 2)


@njit(cache=True)
def _root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return int(parents[node])


@njit(cache=True)
def _pair(
    triangles: np.ndarray,
    neighbours: np.ndarray,
    sides: np.ndarray,
    values: np.ndarray,
    peaks: np.ndarray,
    least: float,
) -> list[tuple[float, float, np.ndarray]]:
    parents = np.arange(len(peaks))
    ring = np.arange(len(peaks))  # The next triangle of the same region.
    found = []
    for i in range(len(sides)):
        triangle, side = sides[i] // 3, sides[i] % 3
        low, high = _root(parents, triangle), _root(parents, neighbours[triangle, side])
        if low == high:
            continue
        if peaks[low] > peaks[high]:
            low, high = high, low
        if peaks[low] - values[i] > least:
            walk = _walk(_boundary(triangles, neighbours, parents, ring, low))
            found.append((values[i], peaks[low], walk))
        parents[low] = high
        ring[low], ring[high] = ring[high], ring[low]
    return found


@njit(cache=True)
def _boundary(
    triangles: np.ndarray, neighbours: np.ndarray, parents: np.ndarray, ring: np.ndarray, root: int
) -> np.ndarray:
    """The ends of a region's outer edges: those of edge `e` are at `2e` and `2e + 1`."""
    ends = []
    triangle = root
    while True:
        for side in range(3):
            if _root(parents, neighbours[triangle, side]) != root:
                ends.append(triangles[triangle, side - 1])
                ends.append(triangles[triangle, side - 2])
        triangle = ring[triangle]
        if triangle == root:
            return np.array(ends)


@njit(cache=True)
def _walk(ends: np.ndarray) -> np.ndarray:
    """String edges into closed walks. An even number meet at each vertex, so none gets stuck."""
    first = np.empty(ends.max() + 1, np.int64)  # Heads of the lists of edge ends at each vertex.
    for vertex in ends:
        first[vertex] = -1
    following = np.empty(len(ends), np.int64)
    for end in range(len(ends)):
        following[end], first[ends[end]] = first[ends[end]], end
    walked = np.zeros(len(ends) // 2, np.bool_)
    walk = []
    for start in range(0, len(ends), 2):
        if walked[start // 2]:
            continue
        walk.append(ends[start])
        end = start
        while True:
            walked[end // 2] = True
            walk.append(ends[end ^ 1])
            if walk[-1] == ends[start]:
                break
            end = first[walk[-1]]
            while walked[end // 2]:
                end = following[end]
    return np.array(walk)
