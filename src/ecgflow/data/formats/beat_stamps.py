"""The time stamps beside RR intervals, which show where beats were lost."""

import numpy as np
import pandas as pd

from ecgflow.data.beat_times import SHORTEST
from ecgflow.data.formats.values import TIME_OF_DAY
from ecgflow.data.recording import RecordError

_DAY = 86_400
_UNITS = np.array([1, 1e-3, 1e-6, 1e-9, 60, _DAY])
# A phone stamps a beat when it arrives, in a message each second that may be held up.
_LATE_SECONDS, _CAUGHT_UP_ROWS = 1.5, 30


def clock_seconds(cells: list[str]) -> np.ndarray:
    """Seconds from ISO dates; or else from times of day, which may pass midnight."""
    text = pd.Series(cells, dtype=str)
    if text.str.match(r"\d{4}-\d\d-\d\d").mean() > 0.5:
        dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        if dates.notna().mean() > 0.5:
            return np.asarray((dates - dates.min()).dt.total_seconds(), float)
    parts = text.str.lower().str.replace(",", ".").str.extract(TIME_OF_DAY)
    hours, minutes, seconds = (parts[part].astype(float) for part in range(3))
    hours = hours.fillna(0).where(parts[3].isna(), hours % 12 + 12 * (parts[3] == "p"))
    times = np.array(3600 * hours + 60 * minutes + seconds)
    known = np.isfinite(times)
    if known.any():
        times[known] = np.unwrap(times[known], period=_DAY)
        times -= times[known].min()
    return times


def gaps_before(intervals: np.ndarray, stamps: np.ndarray, ends_row: np.ndarray) -> np.ndarray:
    """The seconds lost before each interval. `stamps`, in any unit, are those of their rows."""
    gaps = np.zeros(len(intervals))
    at = np.flatnonzero(ends_row & np.isfinite(stamps))
    # Stamps in whole minutes tell nothing of single beats.
    if len(at) < 3 or np.mean(np.diff(stamps[at]) > 0) < 0.2:
        return gaps
    summed = intervals.cumsum()[at]
    reach = min(8, len(at) - 1)
    pace = np.median(
        (stamps[at[reach:]] - stamps[at[:-reach]]) / (summed[reach:] - summed[:-reach])
    )
    unit = _UNITS[np.abs(np.log(max(pace, 1e-12) * _UNITS)).argmin()]
    times = (stamps[at] - stamps[at[0]]) * unit
    steps = np.diff(times)
    is_sampled = np.mean(np.isclose(steps, np.median(steps), 0.01)) > 0.95
    if pace * unit < 0.9 or (is_sampled and pace * unit > 1.1):
        raise RecordError(
            "its intervals do not add up to its time stamps, so it lacks a row for each beat; "
            "export the beat-to-beat intervals"
        )
    # A stamp may be that of an interval's end, or of its start.
    lags = times - summed, times - summed + intervals[at]
    lag = min(lags, key=lambda lag: np.abs(np.diff(lag)).clip(max=SHORTEST).mean())
    is_exact = np.median(np.abs(np.diff(lag))) < 0.005
    # A late message is made up for within a few more. A lost one never is.
    settled = pd.Series(lag[::-1]).rolling(_CAUGHT_UP_ROWS, min_periods=1).min().to_numpy()[::-1]
    before = np.flatnonzero(np.diff(settled) > (SHORTEST if is_exact else _LATE_SECONDS))
    since = np.maximum(before + 1 - _CAUGHT_UP_ROWS, np.r_[0, before + 1][:-1])
    gaps[at[before] + 1] = settled[before + 1] - settled[since]
    return gaps
