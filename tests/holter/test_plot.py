"""A result's `plot()` and repr."""

import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import ecgflow
from ecgflow.data.readers import open_array
from ecgflow.data.simulate import simulate_record
from ecgflow.errors import EcgflowError
from ecgflow.holter.plot import plot_stretch

RECORD = simulate_record(0, 15, 90)
FS, LEAD = RECORD.fs, RECORD.signals[:, 0]


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def result():
    gappy = LEAD.copy()
    gappy[24 * FS : 26 * FS] = np.nan
    return ecgflow.annotate(gappy, fs=FS)


def test_the_repr_is_one_short_line(result):
    assert repr(result).startswith(f"<Annotation signal, 0:01:30: {len(result.beats)} beats (")
    assert len(repr(result)) < 120


def test_a_stretch_shows_the_samples_their_labels_and_a_gap(result, ax):
    replace(result, name=r"$\no$ math").plot(20, ax=ax).figure.savefig(io.BytesIO())
    times, values = ax.lines[0].get_data()
    np.testing.assert_allclose(times, np.arange(20 * FS, 30 * FS) / FS)
    assert np.isnan(values).sum() == 2 * FS
    assert np.nanstd(values - LEAD[20 * FS : 30 * FS]) < 1e-9
    beats = result.beats.query("20 <= time_s <= 30")
    texts = {text.get_position()[0]: text.get_text() for text in ax.texts}
    assert [texts[time] for time in beats["time_s"]] == beats["label"].tolist()
    assert "missing" in texts.values()


def test_a_long_stretch_has_ticks_and_ends_with_the_recording(result, ax):
    result.plot(seconds=np.inf, ax=ax)
    ticks = {line.get_label(): len(line.get_xdata()) for line in ax.lines[1:]}
    assert ticks == result.beats["label"].value_counts().to_dict()
    assert ax.get_xlim() == (0, 90)


@pytest.mark.parametrize(("start", "seconds"), [(-1, 10), (90, 10), (0, 0), (np.nan, 10)])
def test_a_stretch_outside_the_recording_is_refused(result, ax, start, seconds):
    with pytest.raises(EcgflowError, match="from 0 to below 90 s"):
        result.plot(start, seconds, ax)


def test_a_stretch_with_no_sample_is_drawn_empty(result, ax):
    assert np.isnan(result.plot(24.5, 1, ax).lines[0].get_ydata()).all()


def test_samples_keep_the_files_clock_after_a_shortened_gap(ax):
    recording = replace(open_array(LEAD, FS), skips={10 * FS: 5000 * FS})
    values = plot_stretch("", recording, 5090, 5008, 4, ax).lines[0].get_ydata()
    assert np.isnan(values[: 2 * FS]).all()
    assert np.std(values[2 * FS :] - LEAD[10 * FS : 12 * FS]) < 1e-9


def test_beat_times_alone_are_drawn_as_intervals(ax):
    intervals = np.tile([0.8, 0.82, 0.79, 0.5, 1.1], 30)
    result = ecgflow.annotate(rr=intervals)
    drawn = result.plot(ax=ax).lines[0].get_ydata()
    np.testing.assert_allclose(drawn[1:], intervals, atol=1e-3)
    assert sum(len(line.get_xdata()) for line in ax.lines[1:]) == len(result.beats)
    assert len(repr(result)) < 120
