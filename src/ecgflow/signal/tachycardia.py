"""Supraventricular tachycardias that outlast a network's view of their onset."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from ecgflow.signal.sliding import runs

_SMOOTHING_BEATS = 9
_ABRUPT_RATIO = 1.2
"""Between the intervals four beats apart. The sinus node takes longer to change so much."""
_SLOWEST_INTERVAL = 0.6
_EDGE_BEATS, _FEWEST_EARLY = 16, 6


def sustained_tachycardia(intervals: np.ndarray, is_early: np.ndarray) -> np.ndarray:
    """Mark each fast stretch that starts and stops abruptly, with early beats at either edge.

    Args:
        intervals: Seconds before each beat.
        is_early: The beats that are called supraventricular so far.
    """
    pace = median_filter(intervals, _SMOOTHING_BEATS, mode="reflect")
    padded = np.pad(np.log(pace), 2, "edge")
    change = padded[4:] - padded[:-4]
    starts, stops = (runs(side * change > np.log(_ABRUPT_RATIO)).sum(1) // 2 for side in (-1, 1))
    # A recording may begin or end inside one, but not both.
    edges = sorted([*((at, "start") for at in starts), *((at, "stop") for at in stops)])
    marks = np.zeros(len(intervals), bool)
    for (first, opening), (after, closing) in pairwise([(0, ""), *edges, (len(marks), "")]):
        if after - first < 2 * _EDGE_BEATS or opening == "stop" or closing == "start":
            continue
        early = [
            is_early[at : at + _EDGE_BEATS].sum()
            for at, edge in ((first, opening), (after - _EDGE_BEATS, closing))
            if edge
        ]
        is_fast = pace[first + 2 : after - 2].max() < _SLOWEST_INTERVAL
        marks[first:after] = is_fast and max(early, default=0) >= _FEWEST_EARLY
    return marks & (intervals < _ABRUPT_RATIO * pace)
