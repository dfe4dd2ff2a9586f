"""Cut a recording's beats into overlapping sequences, and join what a network makes of them."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ecgflow.signal.rhythm import rr_intervals
from ecgflow.signal.stretches import no_stretches
from ecgflow.signal.witnesses import witnesses_around

_BEATS_AT_ONCE = 2048  # More would not stay in a CPU's cache.
_ANCHOR_SECONDS = 150


@dataclass(frozen=True)
class Reading:
    """What a model makes of the beats that it is shown."""

    probabilities: np.ndarray
    is_beat: np.ndarray
    """False for a detection that the model rejects. Beats that the caller gave are all kept."""
    rhythm: np.ndarray | None = None
    noise: np.ndarray = field(default_factory=no_stretches)
    """Rows of start and end in seconds, in any order, that the model cannot read."""
    flutter: np.ndarray = field(default_factory=no_stretches)


def without_breaks(intervals: np.ndarray) -> np.ndarray:
    """The intervals around each beat, with a usual one in place of each that is unknown."""
    known = np.flatnonzero(np.isfinite(intervals))
    filled = intervals.copy()
    for beat in np.flatnonzero(np.isnan(intervals)):
        at = np.searchsorted(known, beat)
        near = known[max(0, at - 5) : at + 5]
        filled[beat] = np.median(intervals[near]) if len(near) else 1.0
    around = rr_intervals(filled.cumsum())
    return np.column_stack([around[:-1], around[1:]]).astype(np.float32)


def read_sequences(
    network: Callable[[Mapping[str, np.ndarray]], np.ndarray],
    length: int,
    segments: np.ndarray,
    intervals: np.ndarray,
    times: np.ndarray,
    threads: int,
    with_witnesses: bool = False,
) -> np.ndarray:
    """The network's values for each beat, faded from each sequence of `length` into the next."""
    count, around = len(segments), without_breaks(intervals)
    length = min(count, length)
    beats = _sequence_starts(times, length)[:, None] + np.arange(length)
    at_once = math.ceil(_BEATS_AT_ONCE / length)
    groups = np.split(beats, range(at_once, len(beats), at_once))

    def read(group: np.ndarray) -> np.ndarray:
        if with_witnesses:
            group = np.hstack([group, witnesses_around(around[:, 0], group[:, length // 2])])
        return network({"segment": segments[group], "interval": around[group]})

    fade = np.minimum(np.arange(1, length + 1), np.arange(length, 0, -1)).astype(np.float32)
    with ThreadPoolExecutor(threads) as pool:
        values = [own for group in pool.map(read, groups) for own in group]
    totals, weights = (np.zeros((count, size), np.float32) for size in (values[0].shape[-1], 1))
    for start, own in zip(beats[:, 0], values, strict=True):
        totals[start : start + length] += own * fade[:, None]
        weights[start : start + length, 0] += fade
    return np.asarray(totals / weights)


def _sequence_starts(times: np.ndarray, length: int) -> np.ndarray:
    """Tied to the clock, not to the count of beats, so that a gap moves no distant sequence."""
    anchors = np.searchsorted(times, np.arange(times[0], times[-1] + 1, _ANCHOR_SECONDS))
    starts = [
        np.linspace(first, after, math.ceil((after - first) / (0.8 * length)), endpoint=False)
        for first, after in pairwise([*anchors, len(times)])
    ]
    last = len(times) - length
    return np.unique(np.r_[*starts, last].astype(int).clip(max=last))
