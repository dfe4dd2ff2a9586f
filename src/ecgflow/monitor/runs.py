"""Weigh the evidence for a ventricular run, beat by beat."""

import math
from collections import deque

from ecgflow.monitor.alerts import RUN_BEATS, RUN_INTERVAL

_LONGEST_INTERVAL = 0.65
# A ventricular beat counts 1 for a run. One from above, and what is no beat, count against it.
_AGAINST, _NONE_AGAINST = 2, 0.5


class Run:
    """A cumulative sum: a few sure beats make a run, or more likely ones, but not two couplets."""

    def __init__(self) -> None:
        self._beats: deque[tuple[float, float]] = deque(maxlen=RUN_BEATS)
        self._evidence = self.onset = 0.0

    def clear(self) -> None:
        self._beats.clear()

    def add(self, time: float, ventricular: float, none: float) -> None:
        """Take a possible beat's probabilities."""
        last = self._beats[-1][0] if self._beats else -math.inf
        if self._evidence <= 0 or time - last > _LONGEST_INTERVAL:
            self._evidence, self.onset = 0.0, time
        weight = ventricular - _AGAINST * (1 - ventricular - none) - _NONE_AGAINST * none
        self._evidence = min(self._evidence + weight, RUN_BEATS + 1)
        self._beats.append((time, ventricular))

    def fast_chances(self) -> list[float]:
        """The last three beats' ventricular probabilities, if they came at over 100 a minute."""
        beats = self._beats
        is_fast = (
            len(beats) == RUN_BEATS and beats[-1][0] - beats[0][0] < (RUN_BEATS - 1) * RUN_INTERVAL
        )
        return [chance for _, chance in beats] if is_fast else []

    def is_as_sure_as(self, chance: float) -> bool:
        """Whether it weighs as much as three beats of that ventricular probability."""
        return self._evidence > RUN_BEATS * (chance - _AGAINST * (1 - chance))
