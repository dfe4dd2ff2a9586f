"""Windows around beats, and their statistics and spectra."""

import numpy as np
from scipy.fft import rfft
from scipy.special import entr

from ecgflow.kernels import njit

ENTROPY_BINS = 16


def beat_edges(intervals: np.ndarray, beats: int) -> np.ndarray:
    """Where each beat's window starts, where the beat starts and ends, and where the window ends.

    In seconds from its R peak, for `rr_intervals`. A window holds an odd number of `beats`;
    each reaches halfway to its neighbours.
    """
    side = beats // 2
    spans = np.lib.stride_tricks.sliding_window_view(np.pad(intervals, side, "edge"), beats + 1)
    weights = np.r_[0.5, np.ones(side)]
    return np.column_stack(
        [
            -spans[:, : side + 1] @ weights,
            -intervals[:-1] / 2,
            intervals[1:] / 2,
            spans[:, side + 1 :] @ weights[::-1],
        ]
    )


def window_offsets(edges: np.ndarray, points: int, warp: float = 1.0) -> np.ndarray:
    """The times of each window's points, in seconds from its R peak.

    `warp` widens the central beat by that factor, as far as 90% of the window, and its neighbours
    give way. The window keeps its ends and all its turning points.
    """
    even = np.linspace(0, 1, points)
    length = edges[:, 3:] - edges[:, :1]
    if warp == 1:
        return np.asarray(edges[:, :1] + length * even)
    before, central, after = np.diff(edges, axis=1).T / length.T
    width = np.minimum(central * warp, np.maximum(central, 0.9))
    start = (1 - width) * before / np.maximum(before + after, 1e-9)
    knots = np.column_stack([np.zeros_like(start), start, start + width, np.ones_like(start)])
    return np.array([np.interp(even, k, e) for k, e in zip(knots, edges, strict=True)])


@njit(cache=True, nogil=True)
def sample_around(signal: np.ndarray, peaks: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Interpolate one lead at `peaks[i] + offsets[i, j]` samples; the end values continue."""
    values = np.empty(offsets.shape, np.float32)
    last = len(signal) - 1
    for i in range(offsets.shape[0]):
        for j in range(offsets.shape[1]):
            at = min(max(peaks[i] + offsets[i, j], 0.0), last)
            left = int(at)
            right = min(left + 1, last)
            values[i, j] = signal[left] + (at - left) * (signal[right] - signal[left])
    return values


def to_unit_range(windows: np.ndarray) -> np.ndarray:
    """Scale each window to [0, 1]. One that varies by less than a microvolt stays near zero."""
    low = windows.min(axis=1, keepdims=True)
    return np.asarray((windows - low) / np.maximum(windows.max(axis=1, keepdims=True) - low, 1e-3))


def spectrum(unit: np.ndarray, bins: int) -> np.ndarray:
    """ln(1 + magnitude) at 1 to `bins` cycles a window, for windows from `to_unit_range`."""
    return np.asarray(np.log1p(np.abs(rfft(unit)[:, 1 : bins + 1])))


def window_statistics(windows: np.ndarray, unit: np.ndarray) -> dict[str, np.ndarray]:
    """Extrema in mV; moments, entropy and crossings of the mean from the scaled window."""
    mean = unit.mean(axis=1)
    centred = unit - mean[:, None]
    squares = centred * centred
    points = unit.shape[1]
    variance = squares.mean(axis=1) + 1e-9
    cells = np.minimum((unit * ENTROPY_BINS).astype(np.intp), ENTROPY_BINS - 1)
    cells += ENTROPY_BINS * np.arange(len(unit))[:, None]
    frequencies = np.bincount(cells.ravel(), minlength=ENTROPY_BINS * len(unit)) / points
    return {
        "maximum": windows.max(axis=1),
        "minimum": windows.min(axis=1),
        "mean": mean,
        "deviation": np.sqrt(variance),
        "skewness": np.vecdot(squares, centred) / points / variance**1.5,
        "log_kurtosis": np.log1p(np.vecdot(squares, squares) / points / variance**2),
        "entropy": entr(frequencies).reshape(-1, ENTROPY_BINS).sum(axis=1),
        "log_crossings": np.log1p(np.count_nonzero(np.diff(centred > 0), axis=1)),
    }
