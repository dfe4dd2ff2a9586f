"""With the packaged model, on simulated signals."""

import json
import subprocess
import tracemalloc
from dataclasses import astuple
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from project import Project
from scipy import signal
from typer.testing import CliRunner

import ecgflow
from ecgflow.cli.main import app
from ecgflow.data.readers import open_file
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError
from ecgflow.monitor.api import PACKAGED_MONITOR
from ecgflow.monitor.conditioning import HISTORY, WAVE, LiveSignal
from ecgflow.monitor.features import FeatureExtractor
from ecgflow.monitor.inference import Predictor
from ecgflow.monitor.networks import MonitorModel
from ecgflow.signal.conditioning import RATE
from ecgflow.signal.filters import rate_ratio, resample

RECORDS = {name: simulate_record(0, 6, 90, name) for name in ("VT", "VF", "ASYS")}
FS = RECORDS["VT"].fs
KINDS = {"VT": "ventricular_tachycardia", "VF": "ventricular_fibrillation", "ASYS": "pause"}


def onset(name):
    marks = RECORDS[name].marks
    return next(at / FS for at, _, note in marks if note == f"({name}" and at > 45 * FS)


def alerts_of(samples, fs=FS, cuts=()):
    monitor = ecgflow.Monitor(fs)
    return [alert for part in np.split(samples, sorted(cuts)) for alert in monitor.feed(part)]


def urgent(alerts):
    return [alert for alert in alerts if alert.level == "urgent"]


@pytest.mark.parametrize("name", RECORDS)
@pytest.mark.parametrize(("fs", "leads"), [(100, 2), (FS, 1), (130.2, 1), (2000, 2)])
def test_an_emergency_gives_one_alert_in_time(name, fs, leads):
    ratio = rate_ratio(FS, fs)
    (alert,) = urgent(
        alerts_of(resample(RECORDS[name].signals[:, :leads], ratio), FS * float(ratio))
    )
    assert alert.kind == KINDS[name]
    assert 0 < alert.time_s - onset(name) < 7


@settings(max_examples=15)
@given(st.sampled_from(list(RECORDS)), st.lists(st.integers(0, 90 * FS), max_size=60))
def test_chunks_change_nothing(name, cuts):
    samples = RECORDS[name].signals.copy()
    samples[20 * FS : 23 * FS] = np.nan
    assert alerts_of(samples, cuts=cuts) == alerts_of(samples)


def test_each_alert_comes_with_the_sample_at_its_time_and_beats_are_classified_promptly():
    samples, monitor = RECORDS["VT"].signals[: 65 * FS, 0], ecgflow.Monitor(FS)
    raised = [(i / FS, alert) for i, value in enumerate(samples) for alert in monitor.feed(value)]
    assert [astuple(a)[:5] for _, a in raised] == [astuple(a)[:5] for a in alerts_of(samples)]
    assert all(abs(now - alert.time_s) < 0.01 for now, alert in raised)
    ectopic = np.array([at / FS for at, symbol, _ in RECORDS["VT"].marks if symbol in "AVF"])
    notices = [alert for _, alert in raised if alert.kind == "abnormal_beat"]
    assert notices
    assert all(((a.time_s - ectopic > 0) & (a.time_s - ectopic < 0.6)).any() for a in notices)
    assert KINDS["VT"] in [alert.kind for alert in monitor.active]


@pytest.mark.parametrize(("scale", "offset"), [(-1, 0), (1e-3, 0), (200, 1024)])
def test_polarity_and_units_change_nothing(scale, offset):
    samples = RECORDS["VF"].signals
    assert alerts_of(samples * scale + offset) == alerts_of(samples)


@pytest.mark.parametrize("value", [np.nan, 0.0, np.inf])
def test_lost_signal_is_a_notice_and_no_pause(value):
    samples = RECORDS["VT"].signals[: 45 * FS].copy()
    samples[20 * FS : 32 * FS] = value
    alerts = alerts_of(samples)
    assert not urgent(alerts)
    assert [20 < a.time_s <= 22 for a in alerts if a.kind == "signal_lost"] == [True]
    samples[:, 1] = RECORDS["VT"].signals[: 45 * FS, 1]
    assert {alert.kind for alert in alerts_of(samples)} <= {"abnormal_beat", "episode_end"}


@pytest.mark.parametrize(("beats_between", "count"), [(6, 1), (30, 2)])
def test_episodes_less_than_ten_seconds_apart_are_one(beats_between, count):
    record = RECORDS["ASYS"]
    beats = [at for at, symbol, _ in record.marks if symbol != "+"]
    before = max(range(len(beats) - 1), key=lambda i: beats[i + 1] - beats[i])
    start, stop = beats[before - beats_between + 1] - 40, beats[before + 1] - 40
    samples = np.vstack([record.signals[:stop], record.signals[start:]])
    assert [alert.kind for alert in urgent(alerts_of(samples))] == ["pause"] * count


@pytest.mark.parametrize("index", [0, 1, 2, 4])
def test_the_detector_finds_the_simulated_beats(index):
    record = simulate_record(0, index, 60)
    features = FeatureExtractor(record.fs, 2).extract(record.signals)
    true = np.array([at / record.fs for at, symbol, _ in record.marks if symbol != "+"])
    apart = np.abs(true[(true > 1) & (true < 59), None] - features.beat_times)
    assert (apart.min(axis=1) < 0.15).all()
    assert (~features.weak).sum() <= len(true) + 2


@given(st.sets(st.integers(1, 499), max_size=8))
def test_the_causal_filter_ignores_how_a_stream_is_cut(cuts):
    samples = 5 + np.sin(np.arange(500)[:, None] * [0.3, 0.2])
    stream = LiveSignal(RATE, 2)
    stretches = [stream.extend(piece) for piece in np.split(samples, sorted(cuts))]
    pieces = np.hstack([rows[WAVE, :, HISTORY:] for rows, _ in stretches]).T
    sections = signal.butter(2, (0.5, 40), "bandpass", fs=RATE, output="sos")
    np.testing.assert_array_equal(
        pieces, LiveSignal(RATE, 2).extend(samples)[0][WAVE, :, HISTORY:].T
    )
    # Once it knows the signal's size, the filters for spikes and hum change nothing.
    expected = signal.sosfilt(sections, samples, 0)
    np.testing.assert_allclose(pieces[-50:], expected[-50:], atol=0.01)


def test_the_stream_computes_what_was_trained():
    features = FeatureExtractor(FS, 2).extract(RECORDS["VT"].signals)
    inputs = features.beat_leads, features.beat_common
    network = MonitorModel.load(PACKAGED_MONITOR).beats.double().eval()
    expected = network(*map(torch.from_numpy, inputs)).softmax(1).detach()
    np.testing.assert_allclose(Predictor(network)(*inputs), expected, atol=1e-12)


def test_memory_does_not_grow():
    monitor, sizes = ecgflow.Monitor(FS), []
    tracemalloc.start()
    for _ in range(12):
        monitor.feed(RECORDS["VT"].signals)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[3] < 20_000


def test_bad_input_is_named(tmp_path):
    monitor = ecgflow.Monitor(FS)
    assert monitor.feed([]) == monitor.feed(np.zeros((5, 2))) == []
    for wrong in (np.zeros(5), np.zeros((2, 500)), [["a", "b"]]):
        with pytest.raises(EcgflowError, match="samples by 2 leads"):
            monitor.feed(wrong)
    with pytest.raises(EcgflowError, match="outside 100"):
        ecgflow.Monitor(50)
    with pytest.raises(EcgflowError, match="no saved monitor"):
        ecgflow.Monitor(FS, tmp_path)


def test_the_command_alerts_while_its_pipe_is_open_and_reads_files_alike(tmp_path, monkeypatch):
    project = Project(tmp_path)
    write_record(tmp_path / "a", RECORDS["VF"])
    monkeypatch.setattr("torch.set_num_threads", lambda count: None)  # Spares later tests.
    from_file = CliRunner().invoke(app, ["monitor", str(tmp_path / "a")])
    assert from_file.exit_code == 0
    expected = [json.loads(line) for line in from_file.output.splitlines()]
    assert {*expected[0]} == {"time_s", "level", "kind", "score", "onset_s"}
    assert all(a["time_s"] <= b["time_s"] for a, b in pairwise(expected))
    assert KINDS["VF"] in [alert["kind"] for alert in expected]

    rows = "".join(f"{a},{b}\n" for a, b in open_file(tmp_path / "a").read(0, 90 * FS))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with project.started("ecgflow", "monitor", "-", "--fs", str(FS), **pipes) as process:
        process.stdin.write("MLII,V1\n" + rows)
        process.stdin.flush()
        live = [alert for alert in expected if not alert.get("cut_short")]
        assert [json.loads(process.stdout.readline()) for _ in live] == live
        process.stdin.close()
        assert [json.loads(line) for line in process.stdout] == expected[len(live) :]
        assert process.wait(60) == 0


@pytest.mark.parametrize("seconds", [0, 10])
def test_a_pipe_that_stalls_is_a_lost_signal_by_the_clock(seconds, tmp_path):
    rows = "".join(f"{value}\n" for value in RECORDS["VF"].signals[: seconds * FS, 0])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with Project(tmp_path).started("ecgflow", "monitor", "-", "--fs", str(FS), **pipes) as process:
        process.stdin.write(rows)
        process.stdin.flush()
        lost = next(a for a in map(json.loads, process.stdout) if a["kind"] == "signal_lost")
        assert lost["time_s"] == seconds


def test_the_command_takes_limits_and_refuses_senseless_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.set_num_threads", lambda count: None)
    write_record(tmp_path / "a", simulate_record(0, 6, 40))
    call = ["monitor", str(tmp_path / "a"), "--bradycardia"]
    assert "bradycardia" not in CliRunner().invoke(app, call[:2]).output
    assert "bradycardia" in CliRunner().invoke(app, [*call, "100"]).output
    for limits in ({"bradycardia": 0}, {"tachycardia": np.nan}):
        with pytest.raises(EcgflowError, match=next(iter(limits))):
            ecgflow.Monitor(FS, **limits)
