"""Sliding-window operations on one lead at the conditioned rate, all without delay."""

import numpy as np
from scipy.signal import firwin

from ecgflow.kernels import njit
from ecgflow.signal.conditioning import RATE
from ecgflow.signal.fast_filters import continued


def band_kernel(low: float, high: float, taps: int = 33) -> np.ndarray:
    kernel = firwin(taps, (low, high), pass_zero=False, fs=RATE)
    return np.asarray(kernel - kernel.mean(), np.float32)


def around(values: np.ndarray, at: np.ndarray, reach: int) -> np.ndarray:
    """One row for each position, from `reach` samples before it to as many after."""
    padded = continued(values, reach, reach)
    rows = np.ndarray((len(values), 2 * reach + 1), padded.dtype, padded, 0, padded.strides * 2)
    return np.asarray(rows[at])


def blocks(values: np.ndarray, size: int) -> np.ndarray:
    """Cut into rows of `size`; the end value fills the last."""
    return continued(values, 0, -len(values) % size).reshape(-1, size)


def block_maxima(values: np.ndarray, size: int) -> np.ndarray:
    # NumPy reduces many short rows far more slowly than a few long ones.
    return np.asarray(blocks(values, size).T.copy().max(axis=0))


def running_quantile(values: np.ndarray, count: int, quantile: float) -> np.ndarray:
    """Over about `count` values centred on each, mirrored at the ends; as float32."""
    size = min(count, len(values) - 1) | 1
    half = size // 2
    mirrored = np.concatenate([values[:half][::-1], values, values[::-1][:half]], dtype=np.float32)
    return _running_rank(mirrored, np.sort(mirrored[:size]), int(quantile * size))


@njit(cache=True, nogil=True)
def _running_rank(values: np.ndarray, window: np.ndarray, rank: int) -> np.ndarray:
    """Keep the first sorted `window` sorted as it slides, without a branch to mispredict."""
    size = len(window)
    result, rest = np.empty(len(values) - size + 1, np.float32), np.empty(size + 1, np.float32)
    result[0], rest[0], rest[size] = window[rank], -np.inf, np.inf
    for at in range(1, len(result)):
        leaving, entering = values[at - 1], values[at + size - 1]
        if leaving != entering:
            for i in range(size - 1):
                own, above = window[i], window[i + 1]
                rest[i + 1] = own if own < leaving else above
            for i in range(size):
                window[i] = max(rest[i], min(rest[i + 1], entering))
        result[at] = window[rank]
    return result


def runs(marks: np.ndarray) -> np.ndarray:
    """Rows of start and stop for each run of True."""
    return np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2)
