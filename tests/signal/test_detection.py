from itertools import product

import numpy as np
import pytest
from scipy.signal import butter, sawtooth, sosfilt, square

from ecgflow.data.annotations import BEAT_SYMBOLS, open_recording, read_labels
from ecgflow.data.simulate import simulate_record
from ecgflow.signal import detection
from ecgflow.signal.conditioning import condition

FS = 250
# Centre (s), width (s) and height of each wave.
P_WAVE = [(-0.17, 0.022, 0.15)]
QRS = [(-0.028, 0.008, -0.12), (0, 0.01, 1.2), (0.03, 0.01, -0.28)]
NORMAL = [*P_WAVE, *QRS, (0.27, 0.05, 0.3)]
WIDE = [(0, 0.028, 1.5), (0.06, 0.028, -0.5), (0.28, 0.07, -0.5)]
SHAPES = {
    "normal": NORMAL,
    "wide": WIDE,
    "paced": [(-0.05, 0.002, 3), *WIDE],
    "tall T": [*QRS, (0.27, 0.045, 2.2)],
}


def detect(samples, fs=FS, threads=1):
    """The beats' times, and the whole result."""
    leads = samples.reshape(len(samples), -1)
    signal = condition(lambda start, stop: leads[start:stop], len(leads), fs)
    found = detection.find_beats(signal, threads)
    return found.positions / signal.rate, found


def simulated(seconds, index=1):
    record = simulate_record(7, index, seconds)
    beats = [sample for sample, symbol, _ in record.marks if symbol in BEAT_SYMBOLS]
    return record.signals, np.array(beats) / record.fs, record.fs


def draw(times, seconds, waves=NORMAL, noise=0.01):
    time = np.arange(round(seconds * FS)) / FS
    samples = np.random.default_rng(0).normal(0, noise, len(time))
    for centre, width, height in waves:
        bumps = np.exp(-0.5 * ((time[:, None] - times - centre) / width) ** 2)
        samples += height * bumps.sum(axis=1)
    return samples


def other_signal(kind, seconds):
    time = np.arange(seconds * FS) / FS
    white = np.random.default_rng(1).normal(size=len(time))
    turns, cycle = 2 * np.pi * time, time % 0.8
    return {
        "white noise": white,
        "drift": np.cumsum(white) / 20,
        "motion": 3 * sosfilt(butter(2, (1, 10), "bandpass", fs=FS, output="sos"), white),
        "hum": np.sin(50 * turns) + 0.01 * white,
        "slow sine": np.sin(1.2 * turns),
        "fast sine": np.sin(5 * turns),
        "square": square(turns) + 0.01 * white,
        "sawtooth": sawtooth(turns),
        "breathing": np.sin(0.25 * turns) + 0.01 * white,
        "pulse": np.exp(-(((cycle - 0.25) / 0.1) ** 2))
        + np.exp(-(((cycle - 0.5) / 0.14) ** 2)) / 2,
        "pressure": (1 - np.exp(-((cycle / 0.05) ** 2))) * (np.exp(-cycle / 0.35) - np.exp(-2.3)),
    }[kind]


def assert_same(found, expected, tolerance=0.05):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def outside(times, start, end):
    return times[(times < start) | (times > end)]


@pytest.mark.parametrize("leads", [1, 2])
@pytest.mark.parametrize("index", range(6))
def test_simulated_patients(index, leads):
    samples, beats, fs = simulated(120, index)
    times, found = detect(samples[:, :leads], fs)
    seen = np.abs(times[:, None] - beats).min(axis=0) < 0.08
    assert_same(times, beats[seen], 0.08)
    assert (~seen).sum() <= 1  # A small, smooth ventricular beat can be lost.
    assert (found.is_ecg, found.unreadable.shape, found.reasons) == (True, (0, 2), ())


@pytest.mark.parametrize("factors", [(-1, -1), (1, -1), (-1, 1)])
def test_signs_change_nothing(factors):
    samples, _, fs = simulated(60)
    np.testing.assert_array_equal(detect(samples * factors, fs)[0], detect(samples, fs)[0])


@pytest.mark.parametrize("factors", [(1e-6, 1e-6), (1e6, 1e-3)])
def test_units_change_nothing(factors):
    samples, _, fs = simulated(60)
    assert_same(detect(samples * factors, fs)[0], detect(samples, fs)[0], 1e-6)


@pytest.mark.parametrize(
    ("rate", "shape"), [*product([30, 75, 180], SHAPES), (250, "normal"), (250, "wide")]
)
def test_rates_and_shapes(rate, shape):
    beats = np.arange(0.15, 19.9, 60 / rate)
    squeeze = min(1, np.sqrt(70 / rate))
    waves = [
        (c * squeeze, w * squeeze, h) if abs(c) > 0.1 else (c, w, h) for c, w, h in SHAPES[shape]
    ]
    times, found = detect(draw(beats, 20, waves))
    assert_same(times, beats, 0.07)
    assert found.reasons == ()


def test_an_early_wide_beat_is_no_t_wave():
    sinus = np.delete(np.arange(0.3, 20, 0.8), 11)
    early = [sinus[10] + 0.32]
    times, _ = detect(draw(sinus, 20) + draw(early, 20, WIDE))
    assert_same(times, np.sort(np.r_[sinus, early]))


def test_positions_are_finer_than_a_sample():
    beats = np.arange(0.5, 30, 0.8137)
    assert_same(detect(draw(beats, 30))[0], beats, 0.002)


def test_an_r_and_an_s_of_like_size_do_not_take_turns():
    beats = np.arange(0.5, 30, 0.8137)
    samples = draw(beats, 30, [(0, 0.012, 1), (0.04, 0.012, -1)], noise=0.04)
    assert_same(np.diff(detect(samples)[0]), np.diff(beats), 0.004)


@pytest.mark.parametrize("gain", [0.1, 10])
def test_a_sudden_change_of_size(gain):
    beats = np.arange(0.3, 60, 0.8)
    samples = draw(beats, 60)
    samples[round(30.4 * FS) :] *= gain
    assert_same(detect(samples)[0], beats)


@pytest.mark.parametrize("slot", [0, 1])
@pytest.mark.parametrize("kind", ["dead", "white noise", "motion", "hum", "square", "pulse"])
def test_a_useless_lead_does_no_harm(kind, slot):
    samples, beats, fs = simulated(60)
    useless = 0 if kind == "dead" else other_signal(kind, 60)
    times, found = detect(np.insert(samples[:, :1], slot, useless, axis=1), fs)
    assert_same(times, beats, 0.08)
    assert found.reasons == ()


def test_each_lead_stands_in_for_the_other():
    samples, beats, fs = simulated(90)
    samples[20 * fs : 35 * fs, 0] += other_signal("white noise", 15)
    samples[50 * fs : 60 * fs, 0] = samples[70 * fs : 80 * fs, 1] = np.nan
    times, found = detect(samples, fs)
    assert_same(times, beats, 0.08)
    assert found.reasons == ()


@pytest.mark.parametrize("length", [1, 2 * FS])
def test_a_gap_is_reported_and_leaves_other_beats_alone(length):
    samples, _, fs = simulated(40)
    before = detect(samples, fs)[0]
    samples[20 * fs : 20 * fs + length] = np.nan
    times, found = detect(samples, fs)
    end = 20 + length / fs
    assert_same(times, outside(before, 20, end), 0.001)
    assert_same(found.unreadable, [[20, end]], 0.01)
    assert found.reasons == ("missing",)


@pytest.mark.parametrize("kind", ["flat", "white noise", "motion", "hum"])
def test_ten_lost_minutes_are_reported_and_both_sides_kept(kind):
    beats = np.arange(0.3, 29.9, 0.8)
    side = draw(beats, 30)
    middle = np.zeros(600 * FS) if kind == "flat" else other_signal(kind, 600)
    times, found = detect(np.r_[side, middle, side])
    assert_same(outside(times, 29, 631), outside(np.r_[beats, 630 + beats], 29, 631))
    assert set(found.reasons) == {"missing" if kind == "flat" else "noise"}
    assert_same(found.unreadable[[0, -1], [0, 1]], [30, 630], 3)
    assert np.diff(found.unreadable).sum() > 585


def test_flat_before_the_ecg():
    samples, beats, fs = simulated(10)
    times, found = detect(np.r_[np.zeros((300 * fs, 2)), samples], fs)
    assert_same(times, 300 + beats)
    assert_same(found.unreadable, [[0, 300]])


@pytest.mark.parametrize("p_waves", [[], P_WAVE])
@pytest.mark.parametrize("seconds", [4, 12, 40])
def test_a_pause_is_readable_and_stays_empty(seconds, p_waves):
    sinus = np.arange(0.3, 60, 0.8)
    beats = outside(sinus, 8, 8 + seconds)
    times, found = detect(draw(beats, 60) + draw(np.setdiff1d(sinus, beats), 60, p_waves))
    assert_same(times, beats)
    assert found.reasons == ()


@pytest.mark.parametrize("seconds", [2, 20])
@pytest.mark.parametrize("beats", [[0.5], [0.5, 1.3]])
def test_one_or_two_beats(beats, seconds):
    times, found = detect(draw(beats, seconds))
    assert_same(times, beats)
    assert found.is_ecg


@pytest.mark.parametrize("length", [1, 5, 30 * FS])
@pytest.mark.parametrize("value", [0.0, 3.3, np.nan])
def test_nothing_at_all(value, length):
    times, found = detect(np.full(length, value))
    assert (len(times), found.is_ecg) == (0, False)
    assert_same(found.unreadable, [[0, length / FS]], 0.01)


@pytest.mark.parametrize(
    "kind",
    [
        "white noise",
        "drift",
        "motion",
        "hum",
        "slow sine",
        "fast sine",
        "square",
        "sawtooth",
        "breathing",
        "pulse",
        "pressure",
    ],
)
def test_other_signals_are_no_ecg(kind):
    times, found = detect(other_signal(kind, 30))
    assert (len(times), found.is_ecg) == (0, False)


def test_chunks_and_threads_change_nothing(monkeypatch):
    beats = np.arange(0.8, 120, 0.8)  # One lies on the seam at 40 s.
    samples = draw(beats, 120)
    samples[round(78.8 * FS) : round(81.2 * FS)] = np.nan
    whole, expected = detect(samples)
    monkeypatch.setattr(detection, "CHUNK_SECONDS", 40)
    times, found = detect(samples, threads=2)
    assert_same(times, whole, 1e-5)
    assert_same(times, outside(beats, 78.8, 81.2))
    np.testing.assert_array_equal(found.unreadable, expected.unreadable)


def test_hard_training_records(real_mirror):
    errors = 0
    for name in ("108", "119", "203", "208", "217"):
        path = real_mirror / "physionet.org/files/mitdb/1.0.0" / name
        recording = open_recording(path, [["MLII"], []])
        beats = read_labels(recording).beat_samples / recording.fs
        times, found = detect(recording.read(0, recording.length), recording.fs)
        near = np.abs(times[:, None] - beats) <= 0.15
        errors += len(times) + len(beats) - 2 * near.any(axis=0).sum()
        assert np.diff(found.unreadable).sum() < 9
    assert errors <= 70
