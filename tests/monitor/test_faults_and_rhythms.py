"""Faults of the signal, rates and episodes, with the packaged model on simulated signals."""

import numpy as np
import pytest
from scipy.signal import butter, sosfilt, square

import ecgflow
from ecgflow.data.simulate import fibrillation
from ecgflow.monitor.atrial import AtrialRhythm

FS = 250
NARROW = [(-0.16, 0.02, 0.12), (0, 0.01, 1.1), (0.03, 0.01, -0.25), (0.27, 0.05, 0.3)]
WIDE = [(0, 0.03, -1.5), (0.06, 0.03, 0.4), (0.28, 0.06, 0.5)]


def white(length, seed=0):
    return np.random.default_rng(seed).normal(size=length)


def ecg(intervals, wide=(), fs=FS):
    """A beat after each interval; those numbered in `wide` are ventricular."""
    beats = np.cumsum(intervals)
    time = np.arange(round((beats[-1] + 0.5) * fs)) / fs
    samples = 0.01 * white(len(time))
    for number, (at, interval) in enumerate(zip(beats, intervals, strict=True)):
        for centre, width, height in WIDE if number in wide else NARROW:
            squeeze = min(interval, 1) ** 0.5 if abs(centre) > 0.1 else 1
            samples += height * np.exp(-0.5 * (((time - at) / squeeze - centre) / width) ** 2)
    return samples


def watch(samples, fs=FS, **limits):
    monitor = ecgflow.Monitor(fs, **limits)
    return monitor.feed(samples) + monitor.finish()


def kinds(alerts):
    return [alert.kind for alert in alerts if alert.kind != "episode_end"]


def ends(alerts, kind):
    return [alert for alert in alerts if getattr(alert, "episode", "") == kind]


def tone(time, hertz):
    return np.sin(2 * np.pi * hertz * time + 1)


SINUS = [0.8] * 30
FAULTS = {
    "hum": lambda t: 2 * tone(t, 50.1) + 0.01 * white(len(t)),
    "faint hum": lambda t: 0.1 * tone(t, 60),
    "clipped hum": lambda t: (5 * tone(t, 60)).clip(-2, 2),
    "breathing": lambda t: tone(t, 0.25) + 0.01 * white(len(t)),
    "noise": lambda t: 0.5 * white(len(t)),
    "rail": lambda t: np.full(len(t), 5.0),
    "both rails": lambda t: 5 * square(2 * np.pi * 3 * t),
    "recovery": lambda t: np.minimum(5, 12 * np.exp(-t / 3)) + 0.002 * white(len(t)),
    "last bit": lambda t: 0.005 * np.round(0.5 * white(len(t))).clip(-1, 1),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("fs", "after_beats"), [(100, True), (FS, True), (1000, True), (360, False)]
)
def test_a_fault_is_a_lost_signal_in_ten_seconds_and_never_urgent(fault, fs, after_beats):
    before = ecg(SINUS, fs=fs) if after_beats else []
    alerts = watch(np.r_[before, FAULTS[fault](np.arange(30 * fs) / fs)], fs)
    # The step at which a fault begins may pass for a beat.
    (lost,) = [alert for alert in alerts if alert.kind not in ("abnormal_beat", "episode_end")]
    assert lost.kind == "signal_lost"
    assert 0 < lost.time_s - len(before) / fs <= 10


@pytest.mark.parametrize(("noise", "wander", "hum"), [(0.003, 0, 0), (0.015, 0.1, 0), (0.01, 0, 1)])
def test_asystole_is_no_lost_signal(noise, wander, hum):
    samples = np.r_[ecg(SINUS), noise * white(90 * FS)]
    time = np.arange(len(samples)) / FS
    alerts = watch(samples + wander * tone(time, 0.2) + hum * tone(time, 50))
    assert kinds(alerts) == ["pause"]
    assert ends(alerts, "pause")[0].duration_s == pytest.approx(90, abs=1.5)


@pytest.mark.parametrize("before", [[], ecg(SINUS)], ids=["at once", "after beats"])
@pytest.mark.parametrize("seed", range(3))
def test_fibrillation_is_no_lost_signal_even_under_hum(before, seed):
    samples = np.r_[before, fibrillation(np.random.default_rng(seed), 30 * FS, FS)[:, 0]]
    found = kinds(watch(samples + seed * tone(np.arange(len(samples)) / FS, 60)))
    assert "ventricular_fibrillation" in found
    assert not {"signal_lost", "pause"} & set(found)


@pytest.mark.parametrize("fault", ["hum", "sentinel", "first sample", "spikes", "motion"])
def test_beats_under_a_fault_raise_nothing(fault):
    samples = ecg(SINUS * 2)
    if fault == "hum":
        samples += 2 * tone(np.arange(len(samples)) / FS, 50)
    elif fault == "motion":
        sections = butter(2, (1, 15), "bandpass", fs=FS, output="sos")
        samples[20 * FS : 22 * FS] += 1.5 * sosfilt(sections, white(2 * FS))
    else:
        at = [0] if fault == "first sample" else [300, 5050, 5150, 5250, 5251]
        samples[at] = 56 if fault == "spikes" else -9999
    assert set(kinds(watch(samples))) <= ({"abnormal_beat"} if fault == "motion" else set())


def test_chunks_change_nothing_among_faults():
    time = np.arange(12 * FS) / FS
    samples = np.concatenate([part for f in FAULTS.values() for part in (ecg(SINUS), f(time))])
    samples[::3001] = -9999
    monitor, cuts = ecgflow.Monitor(FS), np.random.default_rng(0).integers(len(samples), size=900)
    alerts = [alert for part in np.split(samples, np.sort(cuts)) for alert in monitor.feed(part)]
    assert alerts + monitor.finish() == watch(samples)


@pytest.mark.parametrize(
    ("rate", "limits", "expected"),
    [
        (25, {}, ["bradycardia"]),
        (38, {}, ["bradycardia"]),
        (42, {}, []),
        (42, {"bradycardia": 45}, ["bradycardia"]),
        (127, {}, []),
        (127, {"tachycardia": 120}, ["tachycardia"]),
        (145, {}, ["tachycardia"]),
        (240, {}, ["tachycardia"]),
    ],
)
def test_a_rate_beyond_its_limit_is_one_alert(rate, limits, expected):
    alerts = watch(ecg([0.4] + [60 / rate] * rate), **limits)
    assert kinds(alerts) == expected
    assert all(alert.score == pytest.approx(rate, rel=0.1) for alert in alerts)


@pytest.mark.parametrize(
    ("rate", "beats", "alerts"), [(158, 12, 0), (158, 20, 1), (180, 6, 0), (180, 10, 1)]
)
def test_tachycardia_takes_seventeen_beats_or_nine_far_faster(rate, beats, alerts):
    assert kinds(watch(ecg(SINUS + [60 / rate] * beats + SINUS))).count("tachycardia") == alerts


def test_missed_beats_do_not_cut_a_tachycardia_in_two():
    fast = [0.41] * 30
    alerts = watch(ecg(SINUS + fast + [0.41, 0.41, 0.41, 0.82] * 15 + fast))
    assert kinds(alerts).count("tachycardia") == 1


@pytest.mark.parametrize(("pattern", "alerts"), [("VV", 0), ("VVNVV", 0), ("VVV", 1)])
def test_a_run_takes_three_ventricular_beats_in_a_row(pattern, alerts):
    wide = [len(SINUS) + number for number, beat in enumerate(pattern) if beat == "V"]
    found = kinds(watch(ecg(SINUS + [0.45] * len(pattern) + [1.1] + SINUS, wide)))
    assert found.count("ventricular_tachycardia") == alerts


@pytest.mark.parametrize("band", [(0.5, 5), (1, 10), (2, 20)])
@pytest.mark.parametrize("size", [0.2, 0.5, 1.5])
def test_a_minute_of_motion_is_never_urgent(band, size):
    samples = ecg(SINUS * 4)
    motion = sosfilt(butter(2, band, "bandpass", fs=FS, output="sos"), white(60 * FS, 1))
    samples[24 * FS : 84 * FS] += size * motion / motion.std()
    assert "urgent" not in {alert.level for alert in watch(samples)}


def test_an_episode_ends_with_its_length_and_its_beats():
    alerts = watch(ecg(SINUS + [0.4] * 80 + SINUS, wide=range(30, 110)))
    (end,) = ends(alerts, "ventricular_tachycardia")
    assert (end.beats, end.level, end.cut_short) == (80, "notice", False)
    assert end.duration_s == pytest.approx(79 * 0.4, abs=1.5)

    alerts = watch(ecg(SINUS + [0.5, 1.1] * 80, wide=range(30, 190, 2)))
    assert kinds(alerts) == ["abnormal_beat"]
    assert [(end.beats, end.cut_short) for end in ends(alerts, "abnormal_beat")] == [(80, True)]


def test_atrial_fibrillation_is_noticed_and_ends():
    irregular = list(0.35 + np.random.default_rng(0).gamma(3, 0.12, 150))
    (end,) = ends(watch(ecg(SINUS * 2 + irregular + SINUS * 3)), "atrial_fibrillation")
    assert not end.cut_short
    assert end.onset_s == pytest.approx(48, abs=20)
    assert end.duration_s == pytest.approx(sum(irregular), abs=45)


@pytest.mark.parametrize(
    "intervals",
    [[0.5, 1.1] * 99, [0.8, 0.5, 1.1] * 66, 0.9 + 0.1 * np.sin(1.4 * np.arange(200))],
    ids=["bigeminy", "trigeminy", "breathing"],
)
def test_a_pattern_is_no_atrial_fibrillation(intervals):
    atria, times = AtrialRhythm(), np.cumsum(intervals + 0.01 * white(len(intervals)))
    assert not any(atria.add(time, False) for time in times)
