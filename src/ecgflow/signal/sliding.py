"""Sliding-window operations on one lead at the conditioned rate, all without delay."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.signal import firwin

from ecgflow.signal.conditioning import RATE


def band_kernel(low: float, high: float, taps: int = 33) -> np.ndarray:
    kernel = firwin(taps, (low, high), pass_zero=False, fs=RATE)
    return np.asarray(kernel - kernel.mean(), np.float32)


def convolve(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Apply a symmetric kernel of odd length; the end values continue."""
    return np.convolve(np.pad(values, len(kernel) // 2, "edge"), kernel, "valid")


def around(values: np.ndarray, at: np.ndarray, reach: int) -> np.ndarray:
    """One row for each position, from `reach` samples before it to as many after."""
    return np.asarray(sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)[at])


def blocks(values: np.ndarray, size: int) -> np.ndarray:
    """Cut into rows of `size`; the end value fills the last."""
    return np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)


def block_maxima(values: np.ndarray, size: int) -> np.ndarray:
    # NumPy reduces many short rows far more slowly than a few long ones.
    return np.asarray(blocks(values, size).T.copy().max(axis=0))


def running_quantile(values: np.ndarray, count: int, quantile: float) -> np.ndarray:
    size = min(count, len(values) - 1) | 1
    return np.asarray(ndimage.rank_filter(values, int(quantile * size), size, mode="reflect"))


def runs(marks: np.ndarray) -> np.ndarray:
    """Rows of start and stop for each run of True."""
    return np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2)
