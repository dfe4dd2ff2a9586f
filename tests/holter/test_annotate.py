"""With the packaged model, on simulated signals."""

import json

import numpy as np
import pandas as pd
import pytest
import wfdb
from project import browser_page
from typer.testing import CliRunner
from wfdb.processing import compare_annotations

import ecgflow
from ecgflow.cli.main import app
from ecgflow.data.annotations import BEAT_SYMBOLS, read_annotations
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError
from ecgflow.holter.annotation import PACKAGED_MODEL
from ecgflow.holter.findings import findings
from ecgflow.signal.filters import rate_ratio, resample

RECORD = simulate_record(0, 15, 120)
FS, LEAD = RECORD.fs, RECORD.signals[:, 0]
TRUTH = pd.DataFrame([m[:2] for m in RECORD.marks if m[1] != "+"], columns=["sample", "symbol"])


def labels_of_true_beats(beats, fs=FS):
    """Requires no false beat, and 99% of the true ones."""
    samples = np.rint(beats["sample"].to_numpy() * FS / fs).astype(int)
    matched = compare_annotations(TRUTH["sample"].to_numpy(), samples, round(0.15 * FS))
    assert matched.fp == 0
    assert matched.sensitivity > 0.99
    return np.r_[beats["label"].to_numpy(), [""]][matched.matching_sample_nums]


@pytest.fixture(scope="module")
def plain():
    return ecgflow.annotate(LEAD, fs=FS).beats


@pytest.mark.parametrize("fs", [100, 360, 2000])
def test_beats_are_found_and_labelled_at_any_rate(fs):
    beats = ecgflow.annotate(resample(RECORD.signals, rate_ratio(FS, fs)), fs=fs).beats
    labels = labels_of_true_beats(beats, fs)
    for symbol in "NV":
        assert (labels[TRUTH["symbol"] == symbol] == symbol).mean() > 0.85
    assert beats["confidence"].between(0, 1).all()


@pytest.mark.parametrize("scale", [-1, 1e-3, 1e3])
def test_polarity_and_units_change_nothing(plain, scale):
    pd.testing.assert_frame_equal(ecgflow.annotate(LEAD * scale, fs=FS).beats, plain, atol=5e-3)


def test_a_dead_second_lead_changes_no_label(plain):
    beats = ecgflow.annotate(np.column_stack([LEAD, 0 * LEAD]), fs=FS).beats
    pd.testing.assert_frame_equal(beats, plain, atol=1e-3)


@pytest.mark.parametrize("gap", [slice(60 * FS, 60 * FS + 1), slice(60 * FS, 62 * FS)])
def test_a_gap_is_reported_and_no_interval_spans_it(gap):
    whole = np.tile(LEAD, 4)
    plain, gappy = ecgflow.annotate(whole, fs=FS).beats, whole.copy()
    gappy[gap] = np.nan
    result = ecgflow.annotate(gappy, fs=FS)
    (stretch,) = result.unreadable.itertuples()
    assert (stretch.start_s, stretch.end_s) == pytest.approx((60, gap.stop / FS), abs=0.02)
    away = [t.query("time_s < 58 or time_s > 64") for t in (result.beats, plain)]
    np.testing.assert_array_equal(*(table["sample"] for table in away))
    # Nearby beats are judged among other neighbours now; distant ones must not notice.
    distant = [table.query("time_s > 270").filter(like="p_") for table in away]
    np.testing.assert_allclose(*distant, atol=5e-3)
    assert np.isnan(result.beats.query("time_s > 60")["rr_s"].iloc[0])
    assert "pause" not in set(result.findings.events["kind"])


def test_a_missing_sample_on_or_before_each_beat_is_bridged(plain):
    gappy = LEAD.copy()
    gappy[plain["sample"][::2]] = gappy[plain["sample"][1::2] - 60] = np.nan
    result = ecgflow.annotate(gappy, fs=FS)
    assert len(result.unreadable) == len(plain)
    np.testing.assert_allclose(result.beats.filter(like="p_"), plain.filter(like="p_"), atol=0.1)
    np.testing.assert_allclose(result.beats["sample"], plain["sample"], atol=1)


def test_beats_in_noise_get_no_confident_label(tmp_path):
    noisy = RECORD.signals.copy()
    noisy[40 * FS : 80 * FS] = np.random.default_rng(0).normal(0, 1.5, (40 * FS, 2))
    write_record(tmp_path / "noisy", type(RECORD)(noisy, FS, RECORD.lead_names, RECORD.marks))
    beats = ecgflow.annotate(tmp_path / "noisy", beats="atr").beats
    assert beats["sample"].tolist() == TRUTH["sample"].tolist()
    drowned = beats.query("45 < time_s < 75")
    assert set(zip(drowned["label"], drowned["confidence"], strict=True)) == {("Q", 0)}


@pytest.mark.parametrize("count", [0, 1, 2])
def test_few_beats_give_valid_files_that_say_why(tmp_path, count):
    signal = LEAD[: TRUTH["sample"][count - 1] + FS // 3] if count else np.zeros(10 * FS)
    result = ecgflow.annotate(signal, fs=FS)
    assert f"too few beats ({count})" in result.write(tmp_path).read_text("utf-8")
    assert result.is_ecg
    assert len(pd.read_csv(tmp_path / "signal.beats.csv")) == count
    symbols = wfdb.read_annotations(tmp_path / "signal.ecgflow").symbol
    assert sum(symbol in BEAT_SYMBOLS for symbol in symbols) == count


@pytest.mark.parametrize(
    ("signal", "options", "message"),
    [
        (LEAD, {}, "needs its rate"),
        (LEAD, {"fs": 20}, "outside 100"),
        (RECORD.signals.T, {"fs": FS}, "samples by one or two leads"),
        (LEAD, {"fs": FS, "model": "nowhere"}, "holds no model.json"),
    ],
)
def test_bad_arguments_are_named(signal, options, message):
    with pytest.raises(EcgflowError, match=message):
        ecgflow.annotate(signal, **options)


def test_events_of_a_worked_example():
    labels = "NVVNSSSNVVVVN"
    intervals = np.array([np.nan, 0.5, 0.5, 3, 0.4, 0.4, 0.4, 1, 0.5, 0.5, np.nan, 0.5, 1])
    times = np.nan_to_num(intervals, nan=10).cumsum()
    found = findings(
        pd.DataFrame({"label": list(labels), "time_s": times, "rr_s": intervals, "confidence": 1})
    )
    assert found.events["kind"].tolist() == [
        "V couplet",
        "pause",
        "S run",
        "V couplet",
        "V couplet",
    ]
    assert found.events.iloc[2, 1:].tolist() == pytest.approx([14.4, 0.8, 3, 150])
    assert found.burden_percent["V"] == pytest.approx(600 / 13)


def test_a_batch_goes_on_past_bad_files_and_says_so(tmp_path, monkeypatch):
    name = "<img src=x onerror=alert(1)> é"
    write_record(tmp_path / "holter", RECORD)
    np.savetxt(tmp_path / f"{name}.csv", LEAD, "%.4f")
    np.savetxt(tmp_path / "holter.txt", LEAD[: 20 * FS], "%.4f")
    np.savetxt(tmp_path / "hiss.csv", np.random.default_rng(0).normal(size=30 * FS), "%.4f")
    (tmp_path / "empty.csv").touch()
    files = ("empty.csv", "holter.hea", "absent", "holter.txt", "hiss.csv", f"{name}.csv")
    monkeypatch.chdir(tmp_path)
    line = ["annotate", *files, "--fs", str(FS), "--out", "out"]
    result = CliRunner().invoke(app, line, catch_exceptions=False)
    assert result.exit_code == 1
    output = result.output
    for expected in ("empty.csv: the file is empty", "would replace", "is no ECG", "4 of 6 files"):
        assert expected in output
    assert "Traceback" not in output

    beats = pd.read_csv(tmp_path / "out" / "holter.beats.csv")
    assert list(beats)[:4] == ["sample", "time_s", "label", "confidence"]
    assert "V" in labels_of_true_beats(beats)
    marks = read_annotations(tmp_path / "out" / "holter", FS, len(LEAD), "ecgflow")
    assert marks.beat_samples.tolist() == list(beats["sample"])
    assert marks.beat_symbols.tolist() == list(beats["label"])
    summary = json.loads((tmp_path / "out" / "holter.summary.json").read_text())
    assert summary["beats"]["V"] == (beats["label"] == "V").sum()

    with browser_page() as page:
        problems, addresses = [], []
        page.on("console", problems.append)
        page.on("request", lambda request: addresses.append(request.url))
        page.goto((tmp_path / "out" / f"{name}.html").as_uri())
        assert page.locator("h1").inner_text() == name
        assert page.locator("img").count() == 0
        assert page.locator("svg.strip text.V").count() > 0
        assert page.locator("svg.chart").bounding_box()["height"] > 200
    assert not problems
    assert len(addresses) == 1


def test_the_packaged_model_is_small_real_and_credited():
    assert sum(file.stat().st_size for file in PACKAGED_MODEL.iterdir()) < 3e6
    assert not json.loads((PACKAGED_MODEL / "model.json").read_text())["simulated"]
    card = (PACKAGED_MODEL / "README.md").read_text("utf-8")
    assert all(words in card for words in ("Moody GB", "Greenwald SD", "not validated"))


def steady(beats_a_minute, irregularity=0.0, seconds=90):
    """Gaussian P, QRS and T waves. An irregular rhythm has no P wave."""
    rng, cycle = np.random.default_rng(0), 60 / beats_a_minute
    beats = (cycle * rng.lognormal(0, irregularity + 0.008, 400)).clip(min=0.3).cumsum()
    since = np.arange(seconds * FS)[:, None] / FS - beats
    waves = [
        (-0.14, 0.02, 0.15 * (not irregularity)),
        (0, 0.011, 1),
        (0.27 * cycle**0.5, 0.04, 0.25),
    ]
    signal = sum(
        size * np.exp(-0.5 * ((since - at) / width) ** 2).sum(1) for at, width, size in waves
    )
    return signal + rng.normal(0, 0.01, len(signal)), beats[beats < seconds]


@pytest.mark.parametrize("rate", [45, 105, 127, 140])
def test_steady_sinus_rhythm_is_normal_at_any_rate(rate):
    signal, times = steady(rate)
    for result in (ecgflow.annotate(signal, fs=FS), ecgflow.annotate(times=times)):
        assert set(result.beats["label"]) == set(result.beats["rhythm"]) == {"N"}
        assert result.burden_percent["AF"] == 0


def test_fibrillation_is_named_and_its_beats_are_normal():
    signal, times = steady(95, irregularity=0.22)
    for result in (ecgflow.annotate(signal, fs=FS), ecgflow.annotate(times=times)):
        assert result.burden_percent["AF"] > 95
        assert "S" not in set(result.beats["label"])


def test_early_beats_are_found_from_timing_alone():
    intervals = np.random.default_rng(0).normal(0.9, 0.01, 100)
    intervals[[20, 70]], intervals[[21, 71]] = 0.55, 1.05
    labels = ecgflow.annotate(rr=intervals).beats["label"]
    assert np.flatnonzero(labels != "N").tolist() == [21, 71]
