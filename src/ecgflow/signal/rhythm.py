"""RR intervals, and each beat's timing against the rhythm around it."""

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

# A longer interval is a pause or an unannotated stretch, and says no more than this one does.
RR_LIMITS_S = (0.15, 2.5)
LOCAL_BEATS, LONG_BEATS = 11, 101


def rr_intervals(times: np.ndarray) -> np.ndarray:
    """Seconds between beat `times`, and one more at each end: beat `i` ends interval `i`."""
    if len(times) < 2:
        return np.full(len(times) + 1, 1.0)
    intervals = np.clip(np.diff(times), *RR_LIMITS_S)
    return np.r_[np.median(intervals[:LOCAL_BEATS]), intervals, np.median(intervals[-LOCAL_BEATS:])]


def heart_rate(intervals: np.ndarray) -> np.ndarray:
    """Beats a minute around each beat."""
    return np.asarray(60 / uniform_filter1d(intervals, LOCAL_BEATS, mode="reflect")[:-1])


def rhythm_features(intervals: np.ndarray) -> dict[str, np.ndarray]:
    """Logarithms of intervals and their ratios. They use beat times alone, never labels."""
    logs = np.log(intervals)
    before, after = logs[:-1], logs[1:]
    local = np.log(60 / heart_rate(intervals))
    usual = median_filter(local, LONG_BEATS, mode="reflect")
    return {
        "rr_before": before,
        "rr_after": after,
        "rr_local": local,
        "rr_before_to_local": before - local,
        "rr_after_to_local": after - local,
        "rr_before_to_usual": before - usual,
        "rr_after_to_usual": after - usual,
        "rr_after_to_before": after - before,
        "rr_before_to_previous": np.diff(before, prepend=before[:1]),
        "rr_irregularity": median_filter(np.abs(after - before), 3 * LOCAL_BEATS, mode="reflect"),
    }
