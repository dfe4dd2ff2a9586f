"""Beats from minutes around a sequence, which show what is usual even inside a long run."""

import numpy as np

WITNESSES = 9
CONTEXT_BEATS = 320
_CANDIDATES = np.arange(2 * WITNESSES + 1) * (5**0.5 - 1) / 2 % 1
"""Spread evenly, but not at equal steps, which could fall in step with a bigeminy."""


def choose_witnesses(intervals: np.ndarray) -> np.ndarray:
    """Indices along the last axis: of some beats from all over it, the half that came latest."""
    candidates = (_CANDIDATES * intervals.shape[-1]).astype(int)
    order = intervals[..., candidates].argsort(-1, "stable")
    return np.asarray(candidates[order[..., -WITNESSES:]])


def witnesses_around(intervals: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """A row of indices into a recording's `intervals` for each of the beats `middles`."""
    span = min(CONTEXT_BEATS, len(intervals))
    starts = (middles[:, None] - span // 2).clip(0, len(intervals) - span)
    return np.asarray(starts + choose_witnesses(intervals[starts + np.arange(span)]))
