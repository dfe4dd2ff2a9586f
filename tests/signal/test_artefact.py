"""What is no heartbeat, and what is no pause: spikes, hum, motion, loose leads and flutter."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import ndimage
from scipy.signal import butter, resample_poly, sawtooth, sosfiltfilt

from ecgflow.signal.conditioning import band_pass, condition
from ecgflow.signal.detection import FoundBeats, find_beats
from ecgflow.signal.fast_filters import filter_both_ways, resample_lead
from ecgflow.signal.gaps import judge_gaps
from ecgflow.signal.sliding import running_quantile
from ecgflow.signal.stretches import merged, touched, within, without

# Centre (s), width (s) and height (mV) of each wave.
P_WAVE = [(-0.17, 0.022, 0.15)]
NORMAL = [*P_WAVE, (-0.028, 0.008, -0.12), (0, 0.01, 1.2), (0.03, 0.01, -0.28), (0.27, 0.05, 0.3)]
WIDE = [(0, 0.028, 1.5), (0.06, 0.028, -0.5), (0.19, 0.05, -0.5)]
SECONDS = 60
SINUS = np.arange(0.5, SECONDS - 0.4, 0.8)


def clock(fs):
    return np.arange(round(SECONDS * fs)) / fs


def draw(beats, fs=250, waves=NORMAL, noise=0.01, leads=1):
    away = clock(fs)[:, None] - np.asarray(beats)
    wave = sum(h * np.exp(-0.5 * ((away - c) / w) ** 2).sum(axis=1) for c, w, h in waves)
    hiss = np.random.default_rng(0).normal(0, noise, (len(wave), leads))
    return wave[:, None] * [1, -0.6][:leads] + hiss


def during(start, end, fs=250):
    return slice(round(start * fs), round(end * fs))


def apart(times, start, end):
    return times[(times < start) | (times > end)]


def conditioned(samples, fs):
    return condition(lambda start, stop: samples[start:stop], len(samples), fs)


def read(samples, fs=250, given=None):
    """The beats that count, the pauses between them, and all that was found."""
    signal = conditioned(samples, fs)
    found = find_beats(signal)
    times = found.positions / signal.rate if given is None else given
    found = judge_gaps(signal, found, times)
    times = times[~within(found.breaks, times)]
    is_pause = (np.diff(times) >= 2) & ~touched(found.breaks, times[:-1], times[1:])
    return times, np.diff(times)[is_pause], found


def assert_near(found, expected, tolerance=0.05):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def assert_only_unreadable(samples, start, end, fs=250, slack=1.1):
    times, pauses, found = read(samples, fs)
    assert (len(pauses), len(found.flutter)) == (0, 0)
    assert_near(merged(found.unreadable, gap=0.3), [[start, end]], slack)
    assert np.abs(times[:, None] - SINUS).min(axis=1).max() < 0.05
    wide = start - slack, end + slack
    assert_near(apart(times, *wide), apart(SINUS, *wide))


@pytest.mark.parametrize("fs", [100, 250, 1000])
@pytest.mark.parametrize("width", [1, 2, 4])
@pytest.mark.parametrize("value", [-9999, 2**31, 56, -8])
def test_spikes_change_nothing(value, width, fs):
    clean = draw(SINUS, fs, leads=2)
    spiked = clean.copy()
    for at in (0, round(4.9 * fs), round(20.25 * fs), len(clean) - width):
        spiked[at : at + width, 0] = value
    assert_near(conditioned(spiked, fs).samples, conditioned(clean, fs).samples, 0.1)
    times, _, found = read(spiked, fs)
    assert_near(times, SINUS)
    assert found.reasons == ()


def test_a_sentinel_every_second_in_a_converter_s_counts():
    samples = np.rint(1024 + 200 * draw(SINUS))
    samples[77::251] = -9999
    assert_near(read(samples)[0], SINUS)


@pytest.mark.parametrize("value", [-32768, np.finfo(float).max])
def test_a_sentinel_that_could_hide_a_beat_is_missing(value):
    samples = draw(SINUS)
    samples[during(20.3, 20.7)] = value
    times, _, found = read(samples)
    assert_near(times, apart(SINUS, 20.3, 20.7))
    assert_near(found.unreadable, [[20.3, 20.7]])
    assert found.reasons == ("missing",)


@pytest.mark.parametrize("paced", [SINUS, SINUS[20:28]])
def test_pacing_spikes_stay(paced):
    plain = draw(np.setdiff1d(SINUS, paced), 500) + draw(paced, 500, WIDE)
    samples = plain.copy()
    samples[np.rint((paced - 0.06) * 500).astype(int)] += 8
    kept = conditioned(samples, 500).samples - conditioned(plain, 500).samples
    assert (kept[np.rint((paced - 0.06) * 128).astype(int)] > 0.6).all()


def test_rare_sharp_beats_at_a_low_rate_stay():
    beats = np.arange(3, SECONDS, 6.0025)
    sharp = [(-0.02, 0.006, -0.2), (0, 0.006, 2), (0.02, 0.006, -0.4), (0.27, 0.05, 0.3)]
    assert_near(read(draw(beats, 100, sharp), 100)[0], beats)


@pytest.mark.parametrize("fs", [100, 128, 250, 500])
@pytest.mark.parametrize("hertz", [49.8, 50, 60, 60.2])
def test_beats_and_a_pause_under_strong_hum(hertz, fs):
    beats = apart(SINUS, 20, 23)
    hum = 4 * np.sin(2 * np.pi * hertz * clock(fs) + 1)[:, None]
    times, pauses, found = read(draw(beats, fs) + hum, fs)
    assert_near(times, beats)
    assert (len(pauses), found.reasons) == (1, ())
    assert not read(draw([], fs) + hum, fs)[2].is_ecg


@pytest.mark.parametrize("leads", [1, 2])
@pytest.mark.parametrize(("seconds", "size"), [(1.5, 1), (2, 0.6), (2, 5), (4, 1)])
@pytest.mark.parametrize("fs", [128, 360])
def test_brief_motion_is_unreadable(fs, seconds, size, leads):
    samples = draw(SINUS, fs, leads=leads)
    white = np.random.default_rng(2).normal(size=samples.shape)
    motion = sosfiltfilt(butter(2, (1, 10), "bandpass", fs=fs, output="sos"), white, axis=0)
    moving = during(30, 30 + seconds, fs)
    samples[moving] += size * motion[moving] / motion.std()
    assert_only_unreadable(samples, 30, 30 + seconds, fs, 0.6)


@pytest.mark.parametrize("seconds", [2, 5, 30])
@pytest.mark.parametrize("kind", ["one step", "one step, far off", "faint", "hum"])
def test_a_loose_lead_is_no_pause(kind, seconds):
    samples, off = np.rint(draw(SINUS, leads=2) * 200), during(20.1, 20.1 + seconds)
    steps = np.random.default_rng(3).integers(-1, 2, samples.shape)
    samples[off] = {
        "one step": steps,
        "one step, far off": steps + 250,
        "faint": draw([], noise=0.2, leads=2),
        "hum": steps + 25 * np.sin(2 * np.pi * 60 * clock(250))[:, None],
    }[kind][off]
    assert_only_unreadable(samples, 20.1, 20.1 + seconds)


@pytest.mark.parametrize("leads", [1, 2])
@pytest.mark.parametrize(("held", "decay"), [(0, 0.8), (0.5, 0.5), (0.5, 2), (2, 1)])
@pytest.mark.parametrize("rail", [-2.5, 10])
def test_saturation_and_its_decay_are_no_pause(rail, held, decay, leads):
    since = clock(250)[:, None] - 20.1
    end = 20.1 + held + 4 * decay
    samples = draw(apart(SINUS, 20, end), leads=leads)
    samples += rail * (since >= 0) * np.exp(-np.maximum(since - held, 0) / decay)
    samples[during(20.1, 20.1 + held)] = rail
    assert_only_unreadable(samples, 20.1, end, slack=1.3)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("seconds", [1.7, 4, 30])
@pytest.mark.parametrize("kind", ["bare", "P waves", "atrial flutter", "wander", "one lead off"])
def test_a_live_baseline_is_a_pause(kind, seconds, given):
    beats, time = apart(SINUS, 20, 20 + seconds), clock(250)[:, None]
    samples = draw(beats, leads=2)
    if kind == "P waves":
        samples += draw(np.setdiff1d(SINUS, beats), waves=P_WAVE, noise=0, leads=2)
    elif kind == "atrial flutter":
        samples += 0.12 * sawtooth(2 * np.pi * 5 * time, 0.6)
    elif kind == "wander":
        samples += 0.3 * np.sin(2 * np.pi * 0.25 * time)
    elif kind == "one lead off":
        samples[during(20, 20 + seconds), 0] = 0
    times, pauses, found = read(np.rint(samples * 200), given=beats if given else None)
    assert_near(times, beats)
    assert_near(pauses, [np.diff(beats).max()])
    assert len(found.breaks) == 0


def test_beats_that_a_file_leaves_out_are_no_pause():
    _, pauses, found = read(draw(SINUS), given=apart(SINUS, 20, 25))
    assert len(pauses) == 0
    assert_near(found.unreadable, [[20, 25]], 0.5)


def flutter(hertz, irregularity):
    wobble = ndimage.gaussian_filter1d(np.random.default_rng(4).normal(size=(2, SECONDS * 250)), 80)
    pace, size = 1 + irregularity * wobble / wobble.std()
    phase = 2 * np.pi * np.cumsum(hertz * pace) / 250
    return 0.5 * (size * (np.sin(phase) + 0.15 * np.sin(2 * phase)))[:, None]


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("leads", [1, 2])
@pytest.mark.parametrize("seconds", [5, 25])
@pytest.mark.parametrize(("hertz", "irregularity"), [(3.4, 0.03), (4.5, 0), (5.5, 0.15)])
def test_flutter_is_no_pause(hertz, irregularity, seconds, leads, given):
    beats, episode = apart(SINUS, 20, 20 + seconds), during(20, 20 + seconds)
    samples = draw(beats, leads=leads)
    samples[episode] += flutter(hertz, irregularity)[episode]
    times, pauses, found = read(samples, given=beats if given else None)
    assert_near(found.flutter, [[20, 20 + seconds]], 0.8)
    assert_near(apart(times, 19.9, 20.1 + seconds), beats)
    assert (len(pauses), found.reasons) == (0, ())


def test_fibrillation_throughout_is_an_ecg():
    found = read(flutter(5, 0.15))[2]
    assert found.is_ecg
    assert np.diff(found.flutter).sum() > 0.9 * SECONDS


def test_beats_in_another_lead_show_that_a_tremor_is_no_flutter():
    samples = draw(SINUS, leads=2)
    samples[during(20, 40), :1] = flutter(5, 0.1)[during(20, 40)]
    times, _, found = read(samples)
    assert_near(times, SINUS)
    assert len(found.breaks) == 0


@pytest.mark.parametrize("count", [4, 40])
@pytest.mark.parametrize("rate", [130, 180, 220])
def test_ventricular_tachycardia_keeps_its_beats(rate, count):
    run = 20.2 + np.arange(count) * 60 / rate
    sinus = apart(SINUS, 20, run[-1] + 0.6)
    times, _, found = read(draw(sinus) + draw(run, waves=WIDE))
    seen = np.abs(times[:, None] - run).min(axis=0) < 0.07
    assert (~seen).sum() <= 1  # The second beat falls where the first's T wave would.
    assert len(found.breaks) == 0


@pytest.mark.parametrize("rate", [250, 330, 450, 600, 750])
def test_a_rate_beyond_a_human_s_is_told(rate):
    found = read(draw(SINUS, leads=2), 250 * rate / 75)[2]
    if rate < 270:
        assert (found.racing_rate, len(found.positions)) == (None, len(SINUS))
    else:
        assert found.racing_rate == pytest.approx(rate, rel=0.04)


def test_missing_outranks_flutter_and_flutter_outranks_noise():
    found = FoundBeats(np.zeros(0), np.array([[2.0, 3], [5, 9]]), ("missing", "noise"), True)
    found = found.with_flutter(np.array([[1.0, 6]])).with_unreadable(np.array([[8, 10], [0, 4.0]]))
    assert found.flutter.tolist() == [[1, 2], [3, 6]]
    assert found.unreadable.tolist() == [[0, 1], [2, 3], [6, 10]]
    assert found.reasons == ("noise", "missing", "noise")
    assert without(found.breaks, found.flutter).tolist() == found.unreadable.tolist()


@pytest.mark.parametrize("length", [2, 37, 5000])
def test_compiled_filters_equal_scipy_s(length):
    values = np.random.default_rng(5).normal(size=length).astype(np.float32)
    for up, down in ((16, 45), (32, 25), (4, 625)):
        expected = resample_poly(values, up, down, padtype="edge")
        assert_near(resample_lead(values, Fraction(up, down)), expected, 1e-5)
    pad, band = min(length - 1, 128), band_pass(128)
    expected = sosfiltfilt(band, values, padtype="even", padlen=pad)
    assert_near(filter_both_ways(band, values, pad), expected, 1e-5)
    size, tied = min(25, length - 1) | 1, values.round(1)
    expected = ndimage.rank_filter(tied, int(0.4 * size), size, mode="reflect")
    np.testing.assert_array_equal(running_quantile(tied, 25, 0.4), expected)
