"""HRV, and the figures by hour, day and night."""

from datetime import time

import numpy as np
import pandas as pd
import pytest

from ecgflow.holter.hrv import band_powers, normal_intervals, time_domain
from ecgflow.holter.periods import periods
from ecgflow.holter.timeline import Timeline


def swaying(seconds=300):
    """Beat times, and intervals in ms that sway by 40 ms at 0.1 Hz and by 20 ms at 0.25 Hz."""
    times = [0.0]
    while (now := times[-1]) < seconds:
        times.append(now + 0.8 + 0.04 * np.sin(0.2 * np.pi * now) + 0.02 * np.sin(np.pi * now / 2))
    return np.array(times), 1000 * np.diff(times, prepend=np.nan)


def test_hrv_is_neurokit_s():
    """The values are NeuroKit2 0.3.0's `hrv_time`, and `hrv_frequency` with `normalize=False`."""
    times, intervals = swaying()
    powers = band_powers(times, intervals)
    assert powers == pytest.approx({"lf_ms2": 799.4, "hf_ms2": 196.0}, rel=0.02)
    assert powers == pytest.approx({"lf_ms2": 40**2 / 2, "hf_ms2": 20**2 / 2}, rel=0.06)
    intervals[::7] += 45
    intervals[[50, 51, 200]] = np.nan
    expected = {"sdnn_ms": 35.31305, "rmssd_ms": 32.38544, "pnn50_percent": 11.05121}
    assert time_domain(intervals) == pytest.approx({"nn_intervals": 373, **expected})


def test_only_intervals_between_normal_beats_outside_af_count():
    rhythms = ["N"] * 8 + ["AFIB", "AFIB", "N", "N", "AFL"]
    beats = pd.DataFrame({"label": list("NNVNNSNNNNNNN"), "rhythm": rhythms, "rr_s": 0.8})
    beats.loc[7, "rr_s"] = np.nan
    assert np.flatnonzero(np.isfinite(normal_intervals(beats))).tolist() == [1, 4, 11]


def test_power_is_not_made_up_across_a_gap_or_from_too_little():
    times, intervals = swaying(900)
    whole = band_powers(times, intervals)
    intervals[(times > 300) & (times < 500)] = np.nan
    assert band_powers(times, intervals) == pytest.approx(whole, rel=0.05)
    short = band_powers(times[:100], intervals[:100])
    assert np.isnan(short["lf_ms2"]) and short["hf_ms2"] > 150
    intervals[::3] = np.nan
    assert np.isnan(list(band_powers(times, intervals).values())).all()


def test_hours_day_and_night_follow_the_start_time():
    times = np.r_[np.arange(0.25, 1800, 0.5), np.arange(1800.5, 7200)]
    labels = np.where((times < 1800) & (np.arange(len(times)) % 10 == 5), "V", "N")
    called = {"predicted": labels, "confidence": np.ones(len(times))}
    rhythms, intervals = np.where(times > 6300, "AFIB", "N"), np.diff(times, prepend=np.nan)
    line = Timeline(
        4, 7200, (4 * times).astype(int), intervals, called, rhythms, np.empty((0, 2)), ()
    )
    found = periods(line, time(21, 30))
    names = ["hours", "mean_hr", "v_burden_percent", "af_burden_percent"]
    hourly = pd.DataFrame(found["hourly"])[["hour", *names]]
    expected = [[21, 0.5, 120, 10, 0], [22, 1, 60, 0, 0], [23, 0.5, 60, 0, 50]]
    np.testing.assert_allclose(hourly, expected, atol=0.01)
    assert [found["day"][name] for name in names] == pytest.approx([0.5, 120, 10, 0])
    assert [found["night"][name] for name in names] == pytest.approx([1.5, 60, 0, 100 / 6], 1e-3)
    assert found["overall"]["v_burden_percent"] == pytest.approx(line.burden_percent["V"])
    without_start = periods(line, None)
    assert [hour["hours"] for hour in without_start["hourly"]] == [1, 1]
    assert without_start["day"] is without_start["night"] is None
