"""The quadratic programme behind both the SVM and the reduced-set density.

Minimise `w·Kw/2 - targets·w` for `low <= w <= high`, keeping the sum of `w`. Pairs of weights are
moved as in LIBSVM (Fan, Chen and Lin, 2005). That crawls where `K` is nearly singular, as it is in
much of a wide search, so as much work again goes into Newton steps on the weights between bounds.
"""

import numpy as np

from ecgflow.kernels import njit

_PAIRS_A_ROUND = 50
_MOST_ROUNDS = 4000
_RIDGE = 1e-11
_compiled = njit(cache=True, fastmath={"reassoc", "contract"})


@njit(cache=True)
def minimise(
    kernel: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    tolerance: float,
) -> float:
    """Improve feasible `weights` and their `gradient` in place.

    Returns:
        The multiplier of the fixed sum, which is an SVM's intercept. It is infinite if the weights
        can move one way only.
    """
    count = len(weights)
    diagonal = np.empty(count)
    for k in range(count):
        diagonal[k] = kernel[k, k]
    credit, least, most = 0.0, 0.0, 0.0
    for pair in range(1, _PAIRS_A_ROUND * _MOST_ROUNDS):
        rising, least = 0, np.inf
        for k in range(count):
            slope = gradient[k] if weights[k] < high[k] else np.inf
            if slope < least:
                rising, least = k, slope
        falling, most, gain, curvature = 0, -np.inf, 0.0, 1.0
        row = kernel[rising]
        for k in range(count):
            slope = gradient[k] if weights[k] > low[k] else -np.inf
            most = max(most, slope)
            gap = max(slope - least, 0.0)
            bend = max(diagonal[rising] + diagonal[k] - 2 * row[k], 1e-12)
            if gap * gap > gain * bend:
                falling, gain, curvature = k, gap * gap / bend, bend
        if not most - least >= tolerance:
            break
        up, down = high[rising] - weights[rising], weights[falling] - low[falling]
        step = min((gradient[falling] - least) / curvature, up, down)
        weights[rising] = high[rising] if step == up else weights[rising] + step
        weights[falling] = low[falling] if step == down else weights[falling] - step
        other = kernel[falling]
        for k in range(count):
            gradient[k] += step * (row[k] - other[k])
        credit += count
        if pair % _PAIRS_A_ROUND == 0:
            credit -= _newton_steps(kernel, weights, gradient, low, high, credit)
    return -(least + most) / 2


@_compiled
def _newton_steps(
    kernel: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    credit: float,
) -> float:
    """Step until no bound is in the way, if `credit` pays for a start. Returns the work done."""
    free, size = np.empty(len(weights), np.int64), 0
    for m in range(len(weights)):
        if low[m] < weights[m] < high[m]:
            free[size] = m
            size += 1
    free, work = free[:size], size**3 / 60
    if size < 3 or work > credit:
        return 0.0
    factor = _cholesky(kernel, free)
    while len(factor):
        work += size * len(weights) / 10
        direction = _newton_direction(factor, gradient, free)
        step, blocking = 1.0, -1
        for a, k in enumerate(free):
            room = (high[k] if direction[a] > 0 else low[k]) - weights[k]
            if abs(room) < step * abs(direction[a]):
                step, blocking = room / direction[a], a
        for a, k in enumerate(free):
            if direction[a]:
                change, row = step * direction[a], kernel[k]
                moved = min(max(weights[k] + change, low[k]), high[k])
                weights[k] = (high[k] if direction[a] > 0 else low[k]) if a == blocking else moved
                for m in range(len(weights)):
                    gradient[m] += change * row[m]
        if blocking in (-1, size - 1):
            break
        _strike_out(factor, blocking)
    return work


@_compiled
def _cholesky(kernel: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The upper factor of the curvature, when the last weight makes up the others' sum.

    It is empty if the kernel is indefinite. Numba takes far longer to compile a call to LAPACK.
    """
    size, last = len(free) - 1, free[-1]
    factor = np.zeros((size, size))
    for a in range(size):
        i, row = free[a], factor[a, a:]
        for b, j in enumerate(free[a:size]):
            row[b] = kernel[i, j] - kernel[i, last] - kernel[last, j] + kernel[last, last]
        row[0] += _RIDGE * (abs(kernel[i, i]) + abs(kernel[last, last]))
        for c in range(a):
            above = factor[c, a:]
            lead = above[0]
            for b in range(len(row)):
                row[b] -= lead * above[b]
        if row[0] <= 0:
            return np.zeros((0, 0))
        scale = 1 / np.sqrt(row[0])
        for b in range(len(row)):
            row[b] *= scale
    return factor


@_compiled
def _strike_out(factor: np.ndarray, gone: int) -> None:
    """Rotate a weight's row into those below it. Its diagonal becomes zero, which marks it."""
    for a in range(gone + 1, len(factor)):
        row, spare = factor[a, a:], factor[gone, a:]
        if row[0]:
            length = np.hypot(row[0], spare[0])
            cosine, sine = row[0] / length, spare[0] / length
            for b in range(len(row)):
                row[b], spare[b] = (
                    cosine * row[b] + sine * spare[b],
                    cosine * spare[b] - sine * row[b],
                )
    for a in range(len(factor)):
        factor[a, gone] = factor[gone, a] = 0


@_compiled
def _newton_direction(factor: np.ndarray, gradient: np.ndarray, free: np.ndarray) -> np.ndarray:
    size = len(factor)
    direction = np.zeros(size + 1)
    for a in range(size):
        direction[a] = gradient[free[-1]] - gradient[free[a]]
    for a in range(size):
        row, rest = factor[a, a:], direction[a:]
        rest[0] = lead = rest[0] / row[0] if row[0] else 0.0
        for b in range(1, len(row)):
            rest[b] -= lead * row[b]
    for a in range(size - 1, -1, -1):
        row, rest = factor[a, a:], direction[a:]
        if row[0]:
            value = rest[0]
            for b in range(1, len(row)):
                value -= row[b] * rest[b]
            rest[0] = value / row[0]
            direction[size] -= rest[0]
    return direction
