"""Beat times without a signal, built from a series of intervals or of times."""

from dataclasses import dataclass
from datetime import time
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ecgflow.data.recording import LONGEST_DAYS, RecordError
from ecgflow.signal.sliding import runs

# In seconds. A strap cannot tell a longer pause from lost contact, which is far more common.
SHORTEST, LONGEST = 0.2, 5.0
_USUAL = (0.25, 2.5)
MILLISECONDS = 1000.0
_DAY = 86_400


@dataclass(frozen=True)
class BeatTimes:
    path: Path
    fs: float
    """The rate by which positions are counted: the file's own, or else milliseconds."""
    seconds: float
    times: np.ndarray
    intervals: np.ndarray
    """NaN at the first beat, and after an unreadable stretch."""
    unreadable: np.ndarray
    reasons: tuple[str, ...]
    notes: list[str]
    start: time | None = None
    """The time of day at 0 s, if the file tells."""


def seconds_per_unit(intervals: np.ndarray) -> float | None:
    """1 or 0.001, whichever makes these a heart's intervals."""
    known = intervals[intervals > 0]
    fitting = (unit for unit in (1.0, 1e-3) if len(known) and are_plausible(known * unit))
    return next(fitting, None)


def are_plausible(intervals: np.ndarray) -> bool:
    known = intervals[intervals > 0]
    return bool(len(known)) and bool(_USUAL[0] <= np.median(known) <= _USUAL[1])


def from_intervals(
    path: Path, intervals: np.ndarray, notes: list[str], lost: np.ndarray | None = None
) -> BeatTimes:
    """From seconds. The first beat is at 0. `lost` marks what lasted so long but is no interval."""
    unknown = ~np.isfinite(intervals) | (intervals <= 0)
    # Something must stand for a missing value, or the gap would have no place on the clock.
    steps = np.where(unknown, np.median(intervals[~unknown]), intervals)
    lost = unknown if lost is None else unknown | lost
    return _checked(path, MILLISECONDS, np.r_[0, steps.cumsum()], lost, notes)


def from_times(
    path: Path, times: np.ndarray, notes: list[str], fs: float = MILLISECONDS
) -> BeatTimes:
    """From seconds, with NaN for a beat whose time is lost. A date's clock restarts at 0."""
    known = np.flatnonzero(np.isfinite(times))
    known = known[np.diff(times[known], prepend=np.nan) != 0]
    steps = np.diff(times[known])
    if np.any(steps < 0):
        raise RecordError(f"its beat times go backwards at beat {known[1:][steps < 0][0] + 1:,}")
    if not are_plausible(steps):
        raise RecordError("its times are not spaced like heartbeats; check their unit, or --fs")
    lost = np.diff(np.cumsum(~np.isfinite(times))[known]) > 0
    origin = 0 if 0 <= times[known[0]] < _DAY else times[known[0]]
    return _checked(path, fs, times[known] - origin, lost, notes)


def from_array(values: ArrayLike, are_times: bool, fs: float | None) -> BeatTimes:
    """Intervals or times, in seconds or milliseconds; with `fs`, in samples."""
    series = np.atleast_1d(np.squeeze(values))
    if series.ndim != 1 or series.dtype.kind not in "fiu":
        raise RecordError(f"expected one series of numbers, not {series.shape}")
    if fs is not None and not fs > 0:
        raise RecordError("`fs` must be above 0")
    series = series.astype(float)
    steps = np.diff(series) if are_times else series
    unit = 1 / fs if fs else seconds_per_unit(steps)
    if unit is None or not are_plausible(steps * unit):
        units = "samples at that rate" if fs else "seconds or milliseconds"
        raise RecordError(f"these numbers are not spaced like heartbeats, in {units}")
    if are_times:
        return from_times(Path(), series * unit, [], fs or MILLISECONDS)
    return from_intervals(Path(), series * unit, [])


def _checked(
    path: Path, fs: float, times: np.ndarray, lost: np.ndarray, notes: list[str]
) -> BeatTimes:
    """Turn what cannot be an interval into an unreadable stretch, and drop the beats inside."""
    if times[-1] > LONGEST_DAYS * _DAY:
        raise RecordError(f"it spans over {LONGEST_DAYS} days; check its values, or split it")
    steps = np.diff(times).round(6)
    # Either end of too short an interval may be the false beat, which spoils those beside it too.
    short = (steps < SHORTEST) & ~lost
    noise = short | np.r_[short[1:], False] | np.r_[False, short[:-1]]
    bad = noise | lost | (steps > LONGEST)
    if bad.all():
        raise RecordError("none of its intervals can be a heart's")
    first, last = runs(bad).T
    edges = np.rint(np.column_stack([times[first], times[last]]) * fs)
    # The beats at both ends lie outside the stretch.
    edges[:, 0] += 1
    edges[:, 1] = np.maximum(edges[:, 1], edges[:, 0])
    noisy = np.r_[0, noise.cumsum()]
    reasons = np.where(noisy[last] > noisy[first], "noise", "missing").tolist()
    if times[0] > LONGEST:
        edges, reasons = np.vstack([[0, np.rint(times[0] * fs)], edges]), ["missing", *reasons]
    kept = np.r_[True, ~(bad[:-1] & bad[1:]), True]
    intervals = np.r_[np.nan, np.where(bad, np.nan, steps)]
    seconds = float(np.rint(times[-1] * fs) + 1) / fs
    return BeatTimes(
        path, fs, seconds, times[kept], intervals[kept], edges / fs, tuple(reasons), notes
    )
