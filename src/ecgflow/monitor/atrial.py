"""Atrial fibrillation, from the intervals between the last beats alone."""

from collections import deque

import numpy as np

_INTERVALS = 48
_EVERY = 4
_SHORTEST, _LONGEST = 0.2, 2.5
_IRREGULAR, _STILL_IRREGULAR = 0.033, 0.018


class AtrialRhythm:
    """Fibrillation is irregular with no pattern, where bigeminy or breathing repeats itself."""

    def __init__(self) -> None:
        self._intervals: deque[float] = deque(maxlen=_INTERVALS)
        self._last, self._count, self._fibrillating = -np.inf, 0, False

    def add(self, time: float, ventricular: bool) -> bool:
        """Take the next beat, and say whether the atria fibrillate."""
        # An interval next to a ventricular beat says nothing of the atria.
        interval, self._last = time - self._last, -np.inf if ventricular else time
        if not ventricular and _SHORTEST < interval < _LONGEST:
            self._intervals.append(interval)
            self._count += 1
            if self._count >= _INTERVALS and self._count % _EVERY == 0:
                limit = _STILL_IRREGULAR if self._fibrillating else _IRREGULAR
                self._fibrillating = irregularity(np.array(self._intervals)) > limit
        return self._fibrillating

    @property
    def seconds(self) -> float:
        """How long the intervals that it judges lasted."""
        return sum(self._intervals)


def irregularity(intervals: np.ndarray) -> float:
    """The relative error of the best of a few simple ways to foretell each interval."""
    logs, best = np.log(intervals), np.inf
    for lag in range(1, 5):
        errors = np.sort(np.abs(logs[lag:] - logs[:-lag]))
        # Early beats spoil many intervals, but leave the smaller errors small.
        best = min(best, errors[: len(errors) * 4 // 10].mean())
    return float(best)
