"""Where on a signal its bars begin and end, and the loops of its delay embedding."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import Delaunay

from ecgflow.kernels import njit
from ecgflow.topology.betti import as_signals
from ecgflow.topology.planar import Loop, planar_loops


def signal_pairs(signals: ArrayLike) -> list[np.ndarray]:
    """For each signal, the samples at which its finite sublevel bars are born and die.

    A row holds a minimum's position and a maximum's. The longest bar comes first.
    """
    values = as_signals(signals).astype(np.float64)
    found = []
    for signal, rising in zip(values, values.argsort(axis=1, kind="stable"), strict=True):
        pairs = _merge(signal, rising)
        found.append(pairs[np.argsort(signal[pairs[:, 0]] - signal[pairs[:, 1]], kind="stable")])
    return found


def delay_cloud(signal: ArrayLike, lag: int, points: int) -> np.ndarray:
    """That many `points`, evenly spaced along the curve `(x[t], x[t + lag])`; `lag` is in samples.

    The samples themselves would crowd the baseline, and leave gaps in a quick wave's loop.
    """
    signal = np.asarray(signal, np.float64)
    if not 0 < lag < len(signal):
        raise ValueError(f"lag must be between 1 and {len(signal) - 1}")
    now, later = signal[:-lag], signal[lag:]
    along = np.append(0, np.hypot(np.diff(now), np.diff(later)).cumsum())
    even = np.linspace(0, along[-1], points)
    return np.column_stack([np.interp(even, along, now), np.interp(even, along, later)])


def cloud_loops(cloud: ArrayLike, least: float = 0.0) -> list[Loop]:
    """The loops of growing discs around points in the plane, by radius, the longest first.

    Only those that last longer than `least` are given. The diagram is the alpha complex's: giving
    each Delaunay simplex the radius of its least enclosing disc leads to the same one, and stays
    finite where points lie in a line.
    """
    cloud = np.unique(np.asarray(cloud, np.float64), axis=0)
    if len(cloud) < 3 or not np.ptp(cloud, axis=0).all():
        return []
    # Qhull needs four points, and QJ has it nudge repeated or collinear ones apart.
    cloud = np.resize(cloud, (max(len(cloud), 4), 2))
    mesh = Delaunay(cloud, qhull_options="QJ Qbb")
    corners = cloud[mesh.simplices]
    edges = corners[:, [1, 2, 0]] - corners[:, [2, 0, 1]]
    squares = np.vecdot(edges, edges)
    sides = np.sqrt(squares) / 2
    radii = sides.max(axis=1)
    # Only an acute triangle needs a larger disc than its longest side does.
    acute = squares.sum(axis=1) > 2 * squares.max(axis=1) * (1 + 1e-9)
    enclosing = 4 * sides[acute].prod(axis=1) / np.abs(np.linalg.det(edges[acute, :2]))
    radii[acute] = np.maximum(radii[acute], enclosing)
    return planar_loops(cloud, mesh.simplices, mesh.neighbors, sides, radii, least)


@njit(cache=True)
def _merge(signal: np.ndarray, rising: np.ndarray) -> np.ndarray:
    """Flood the samples in rising order. A pool's ends know each other, and its lowest point."""
    other_end = np.full(len(signal) + 1, -1)  # The spare entry is beyond both of the signal's ends.
    lowest = np.empty(len(signal), np.int64)
    pairs = np.empty((len(signal) // 2, 2), np.int64)
    count = 0
    for sample in rising:
        start = stop = deepest = sample
        if other_end[sample - 1] >= 0:
            start, deepest = other_end[sample - 1], lowest[sample - 1]
        if other_end[sample + 1] >= 0:
            stop, shallow = other_end[sample + 1], lowest[sample + 1]
            if signal[shallow] < signal[deepest]:
                shallow, deepest = deepest, shallow
            if signal[shallow] < signal[sample]:
                pairs[count, 0], pairs[count, 1] = shallow, sample
                count += 1
        other_end[start], other_end[stop] = stop, start
        lowest[start] = lowest[stop] = deepest
    return pairs[:count]
