"""Compiled equals of three SciPy and NumPy filters, for one float32 lead.

They are several times faster on a day, and on a strip they save designing each filter anew.
"""

from fractions import Fraction
from functools import lru_cache

import numpy as np
from scipy.signal import firwin

from ecgflow.kernels import njit

_LANES = 16
"""A dot product whose length is a multiple of this runs wholly in vector registers."""


def continued(values: np.ndarray, before: int, after: int) -> np.ndarray:
    """`np.pad(values, (before, after), "edge")`."""
    padded = np.empty(before + len(values) + after, values.dtype)
    padded[:before], padded[before + len(values) :] = values[0], values[-1]
    padded[before : before + len(values)] = values
    return padded


def resample_lead(values: np.ndarray, ratio: Fraction) -> np.ndarray:
    """`scipy.signal.resample_poly`, with the end values continued."""
    if ratio == 1:
        return values
    up, down = ratio.numerator, ratio.denominator
    phases, half = _phases(up, down)
    padded = continued(values, phases.shape[1] - 1, phases.shape[1])
    return _polyphase(padded, phases, half, down, -(-len(values) * up // down))


@lru_cache(16)
def _phases(up: int, down: int) -> tuple[np.ndarray, int]:
    half = 10 * max(up, down)
    kernel = up * firwin(2 * half + 1, 1 / max(up, down), window=("kaiser", 5.0))
    kernel = np.pad(kernel, (0, -len(kernel) % (up * _LANES)))
    return np.ascontiguousarray(kernel.reshape(-1, up).T[:, ::-1], np.float32), half


@njit(cache=True, nogil=True, fastmath=True)
def _polyphase(
    padded: np.ndarray, phases: np.ndarray, half: int, down: int, count: int
) -> np.ndarray:
    up, taps = phases.shape
    result = np.empty(count, np.float32)
    first, phase = divmod(half, up)
    stride, turn = divmod(down, up)
    for i in range(count):
        total = np.float32(0)
        for tap in range(taps):
            total += phases[np.uint64(phase), np.uint64(tap)] * padded[np.uint64(first + tap)]
        result[i] = total
        first, phase = first + stride, phase + turn
        if phase >= up:
            first, phase = first + 1, phase - up
    return result


def filter_both_ways(sections: np.ndarray, values: np.ndarray, pad: int) -> np.ndarray:
    """`scipy.signal.sosfiltfilt`, with `pad` samples mirrored at each end."""
    padded = np.concatenate([values[pad:0:-1], values, values[-2 : -pad - 2 : -1]], dtype=float)
    _there_and_back(sections, padded)
    return padded[pad : pad + len(values)]


@njit(cache=True, nogil=True, fastmath=True)
def _there_and_back(sections: np.ndarray, values: np.ndarray) -> None:
    state = np.empty((len(sections), 2))
    for first, stop, step in ((0, len(values), 1), (len(values) - 1, -1, -1)):
        # Each section starts as if the first value had always held.
        value = values[first]
        for s in range(len(sections)):
            b0, b1, b2, _, a1, a2 = sections[s]
            out = value * (b0 + b1 + b2) / (1 + a1 + a2)
            state[s, 0], state[s, 1], value = out - b0 * value, b2 * value - a2 * out, out
        for i in range(first, stop, step):
            value = values[i]
            for s in range(len(sections)):
                out = sections[s, 0] * value + state[s, 0]
                state[s, 0] = sections[s, 1] * value + state[s, 1] - sections[s, 4] * out
                state[s, 1] = sections[s, 2] * value - sections[s, 5] * out
                value = out
            values[i] = value


def convolve(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Apply a symmetric kernel of odd length; the end values continue."""
    return _convolve(continued(values, len(kernel) // 2, len(kernel) // 2), kernel)


@njit(cache=True, nogil=True)
def _convolve(padded: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    result = np.zeros(len(padded) - len(kernel) + 1, np.float32)
    # A tap at a time, over a part that stays in the processor's cache.
    for start in range(0, len(result), 2048):
        part = result[start : start + 2048]
        for tap in range(len(kernel)):
            shifted, weight = padded[start + tap :], kernel[tap]
            for i in range(len(part)):
                part[i] += weight * shifted[i]
    return result
