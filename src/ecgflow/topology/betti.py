"""Betti curves of signals, without computing a barcode.

On a path, a component of {x <= level} is born at each local minimum and two merge at each inner
local maximum. A curve is therefore a signed histogram of the turning points, summed.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ecgflow.kernels import njit


def betti_curves(
    signals: ArrayLike,
    grid: ArrayLike,
    convention: Literal["components", "paper"] = "components",
) -> np.ndarray:
    """Count the components of `{x <= level}` for each signal and level.

    Args:
        signals: Finite values of shape `(n, length)`. Pass `-signals` for superlevel sets.
        grid: Rising levels; or a number of even levels, laid over each signal's own range.
        convention: `components` counts the bars with birth <= level < death, the infinite one
            too, as GUDHI's `BettiCurve` does. `paper` follows Dindin et al. 2020
            (arXiv:1906.05795): finite bars with birth < level < death, and a signal's own range
            runs from their lowest birth to their highest death.

    Returns:
        Counts of shape `(n, levels)`, as int32.

    Example:
        >>> betti_curves([[0, 3, 1, 4, 2, 5]], np.arange(6)).tolist()
        [[1, 2, 3, 2, 1, 1]]
    """
    values = as_signals(signals)
    if convention not in ("components", "paper"):
        raise ValueError(f"convention must be 'components' or 'paper', not {convention!r}")
    own_range = isinstance(grid, int | np.integer)
    if isinstance(grid, int | np.integer):
        if grid < 2:
            raise ValueError("grid must be at least 2 levels")
        levels = np.empty(grid)
    else:
        levels = np.array(grid, dtype=np.float64)
        if levels.ndim != 1 or np.isnan(levels).any() or np.any(levels[1:] < levels[:-1]):
            raise ValueError("grid must be a one-dimensional array of rising levels")
    curves = np.zeros((len(values), len(levels)), np.int32)
    if len(levels):
        _count(values, levels, own_range, convention == "paper", curves)
    return curves


def as_signals(signals: ArrayLike) -> np.ndarray:
    values = np.asarray(signals)
    if values.ndim != 2 or values.shape[1] == 0:
        raise ValueError(f"signals must have the shape (n, length), not {values.shape}")
    values = np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)
    finite = np.isfinite(values)
    if not finite.all():
        raise ValueError(f"signal {finite.all(axis=1).argmin()} holds NaN or infinity")
    return values


@njit(cache=True, nogil=True)
def _turning_points(signal: np.ndarray, turns: np.ndarray) -> int:
    """Write minima and inner maxima in turn, a minimum first and last; a plateau counts once."""
    count, falling = 0, True
    # No branch depends on the data, so noise costs no mispredictions.
    for i in range(len(signal) - 1):
        here, after = signal[i], signal[i + 1]
        falls = (after < here) | ((after == here) & falling)
        turns[np.uintp(count)] = here
        count += falls != falling
        falling = falls
    turns[count] = signal[-1]
    return count + falling


@njit(cache=True, nogil=True, error_model="numpy")
def _count(
    signals: np.ndarray, levels: np.ndarray, own_range: bool, paper: bool, curves: np.ndarray
) -> None:
    size = len(levels)
    turns = np.empty(signals.shape[1] + 1)
    changes = np.empty(size + 1, np.int32)
    for row in range(len(signals)):
        count = _turning_points(signals[row], turns)
        if paper:
            if count == 1:
                continue
            # The infinite bar is the lowest minimum's: overwrite that with the last minimum.
            turns[2 * turns[:count:2].argmin()] = turns[count - 1]
            count -= 1
        if own_range:
            low = turns[:count].min()
            high = turns[:count].max()
            if not paper:
                high = max(high, signals[row, 0], signals[row, -1])
            step = (high - low) / (size - 1)
            for k in range(size):
                levels[k] = k * step + low
            levels[-1] = high
        density = (size - 1) / (levels[-1] - levels[0])
        changes[:] = 0
        for turn in range(count):
            value = turns[turn]
            # Even grids are guessed right; any other is searched.
            guess = (value - levels[0]) * density + 1
            first = int(min(guess, size)) if guess > 0 else 0
            if (first and levels[first - 1] >= value) or (first < size and levels[first] < value):
                first = np.searchsorted(levels, value)
            while paper and turn % 2 == 0 and first < size and levels[first] == value:
                first += 1
            changes[first] += 1 - 2 * (turn & 1)
        alive = 0
        for k in range(size):
            alive += changes[k]
            curves[row, k] = alive
