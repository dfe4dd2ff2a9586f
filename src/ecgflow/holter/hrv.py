"""Heart-rate variability, as the 1996 Task Force defines it (doi:10.1161/01.CIR.93.5.1043)."""

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.signal import periodogram

from ecgflow.holter.rhythms import ATRIAL

# Each band's edges in Hz, and the fewest seconds that show it.
_BANDS = {"lf_ms2": (0.04, 0.15, 120), "hf_ms2": (0.15, 0.4, 60)}
_RATE, _WINDOW_SECONDS = 4, 150
_LEAST_COVERED = 0.8


def normal_intervals(beats: pd.DataFrame) -> np.ndarray:
    """For each beat, the ms since the last if both are N and outside AF and flutter; else NaN."""
    labels, rhythms = (beats[name].to_numpy("U4") for name in ("label", "rhythm"))
    normal = (labels == "N") & ~np.isin(rhythms, (*ATRIAL, "VFL", ""))
    return np.where(normal & np.r_[False, normal[:-1]], 1000 * beats["rr_s"].to_numpy(), np.nan)


def time_domain(intervals: np.ndarray) -> dict[str, float]:
    """Of `normal_intervals`. Only intervals that share a beat are successive."""
    known, steps = (x[np.isfinite(x)] for x in (intervals, np.diff(intervals)))
    # At 360 Hz many steps are exactly 50 ms, and a float's last bit must not decide.
    over_50 = np.sum(np.abs(steps).round(6) > 50)
    return {
        "nn_intervals": len(known),
        "sdnn_ms": known.std(ddof=1) if len(known) > 1 else np.nan,
        "rmssd_ms": np.sqrt(np.mean(steps**2)) if len(steps) else np.nan,
        "pnn50_percent": 100 * over_50 / (len(steps) + 1) if len(steps) else np.nan,
    }


def band_powers(times: np.ndarray, intervals: np.ndarray) -> dict[str, float]:
    """LF and HF power in ms², by Welch's method over the windows that NN intervals fill."""
    powers = dict.fromkeys(_BANDS, np.nan)
    beats = np.flatnonzero(np.isfinite(intervals) & (np.diff(times, prepend=-np.inf) > 0))
    # No window spans a longer gap, and time must not grow with its length.
    times = np.diff(times[beats], prepend=0).clip(max=_WINDOW_SECONDS).cumsum()
    intervals = intervals[beats]
    if len(beats) < 2 or times[-1] - times[0] < min(least for *_, least in _BANDS.values()):
        return powers
    clock = np.arange(times[0], times[-1], 1 / _RATE)
    covered = (np.diff(beats) == 1)[np.searchsorted(times[1:-1], clock, "right")]
    # A line would damp HF between beats, and a spline would swing across a gap.
    series = np.where(
        covered, CubicSpline(times, intervals)(clock), np.interp(clock, times, intervals)
    )
    size = min(len(clock), _WINDOW_SECONDS * _RATE)
    starts = np.linspace(0, len(clock) - size, -(-2 * len(clock) // size) - 1).astype(int)
    windows = starts[:, None] + np.arange(size)
    windows = windows[covered[windows].mean(1) >= _LEAST_COVERED]
    if len(windows):
        hertz, density = periodogram(series[windows], _RATE, "hann", detrend="linear")
        for name, (low, high, least) in _BANDS.items():
            if size >= least * _RATE:
                powers[name] = density[:, (hertz >= low) & (hertz < high)].mean(0).sum() * hertz[1]
    return powers
