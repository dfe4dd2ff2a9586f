"""What the raw samples show and filtering hides: level, roughness and the converter's steps."""

import numpy as np

from ecgflow.kernels import njit

BLOCKS_A_SECOND = 8
LOW, HIGH, SMALLEST_STEP = range(3)


@njit(cache=True, nogil=True, fastmath=True)
def outline(values: np.ndarray, block: float, count: int) -> np.ndarray:
    """For `count` blocks of `block` finite samples, the columns named above.

    Each block includes the sample before it, so no step is lost. A flat block's step is 0.
    """
    rows = np.empty((count, 3), np.float32)
    for row in range(count):
        first = min(max(0, int(row * block) - 1), len(values) - 1)
        part = values[first : max(first + 1, int((row + 1) * block))]
        low, high, step = part[0], part[0], 1e300
        for i in range(1, len(part)):
            low, high = min(low, part[i]), max(high, part[i])
            change = abs(part[i] - part[i - 1])
            step = min(step, change if change > 0 else 1e300)
        rows[row, LOW], rows[row, HIGH] = low, high
        rows[row, SMALLEST_STEP] = min(step, high - low)
    return rows
