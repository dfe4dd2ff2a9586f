"""Put a record's beats in terms of its own usual shape and timing, without labels.

The usual beat is sought among the late ones, so ectopic beats may even be the majority.
"""

import numpy as np
from scipy.ndimage import percentile_filter

from ecgflow.signal.rhythm import rr_intervals
from ecgflow.signal.segments import CENTRE

# From before the P wave to the end of the QRS.
_PART = slice(CENTRE - 34, CENTRE + 16)
_QRS_FROM = 20
_BLOCK, _TEMPLATE_BEATS = 100, 200
_LEAST_SPREAD, _LEAST_IRREGULARITY, _MOST_EARLINESS = 0.02, 0.15, 0.4


def shapes_of(segments: np.ndarray) -> np.ndarray:
    """The part of `beat_segments` that is compared, less its mean."""
    shapes = segments[:, :, _PART].astype(np.float32)
    return np.asarray(shapes - shapes.mean(axis=2, keepdims=True))


def usual_shapes(shapes: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each beat, the median of the late ones near it; and those beats. `times` are in s."""
    intervals = np.log(rr_intervals(times))
    before, after = intervals[:-1], intervals[1:]
    late = (before > percentile_filter(before, 80, 31) - 0.08) & (after - before < 0.1)
    usual = np.flatnonzero(late if late.sum() >= 5 else np.ones_like(late))

    templates = np.empty_like(shapes)
    for start in range(0, len(shapes), _BLOCK):
        middle = int(np.searchsorted(usual, start + _BLOCK // 2))
        first = max(0, min(middle - _TEMPLATE_BEATS // 2, len(usual) - _TEMPLATE_BEATS))
        near = usual[first : first + _TEMPLATE_BEATS]
        templates[start : start + _BLOCK] = np.median(shapes[near], axis=0)
    return templates, usual


def adapt(shapes: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each shape less the usual one, in usual spreads; and how early it is, from `times` in s."""
    before = np.log(rr_intervals(times))[:-1]
    templates, usual = usual_shapes(shapes, times)
    residuals = shapes - templates
    residuals /= np.median(np.abs(residuals[usual]), axis=0) + _LEAST_SPREAD

    # The interval after an odd QRS is no sinus cycle.
    oddness = np.abs(residuals[:, :, _QRS_FROM:]).mean(axis=(1, 2))
    alike = oddness <= 4 * np.median(oddness[usual])
    cycles = np.flatnonzero(alike & np.r_[True, alike[:-1]])
    cycles = cycles if len(cycles) else usual
    changes = np.abs(np.diff(before[cycles], prepend=before[cycles[0]]))
    slow, irregularity = (
        np.interp(np.arange(len(before)), cycles, percentile_filter(values, percent, count))
        for values, percent, count in ((before[cycles], 90, 601), (changes, 35, 101))
    )
    earliness = (slow - before) * 0.175 / (_LEAST_IRREGULARITY + irregularity)
    return residuals, earliness.clip(0, _MOST_EARLINESS)
