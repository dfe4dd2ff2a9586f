"""Files of RR intervals and beat times, in the shapes that apps export."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest
import wfdb
from project import browser_page
from scipy.signal import lfilter
from typer.testing import CliRunner

import ecgflow
from ecgflow.cli.main import app
from ecgflow.data.formats.beat_times import open_beat_times
from ecgflow.data.recording import RecordError
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError
from ecgflow.learning import beat_times
from ecgflow.signal.filters import rate_ratio, resample

RANDOM = np.random.default_rng(0)
RR = np.rint(920 + 70 * np.sin(np.arange(600) / 0.7) + RANDOM.normal(0, 25, 600)).astype(int)
RR[[40, 41, 333, 334]] = 560, 1250, 600, 1190
ENDS = RR.cumsum()
# A phone gets each beat up to a second late. These pass midnight.
ARRIVALS = np.maximum.accumulate(ENDS + RANDOM.integers(0, 1000, len(RR)))
STAMPS = pd.Timestamp("2024-03-01 23:57") + pd.to_timedelta(ARRIVALS, "ms")


def table(titles, row, skip=()):
    beats = zip(RR, ENDS, STAMPS, strict=True)
    return titles + "".join(f"{row(*beat)}\n" for n, beat in enumerate(beats) if n not in skip)


def opened(tmp_path, text, fs=None):
    (path := tmp_path / "rr.txt").write_text(text, "utf-8")
    return open_beat_times(path, fs)


def comma(number):
    return f"{number:g}".replace(".", ",")


STAMPED = {
    "Polar Sensor Logger": (
        "Phone timestamp;RR-interval [ms]\n",
        lambda rr, end, at: f"{at.isoformat(timespec='milliseconds')};{rr}",
    ),
    "with times of day": (
        "Phone timestamp;RR-interval [ms]\n",
        lambda rr, end, at: f"{at:%H:%M:%S.%f};{rr}",
    ),
    "HRV Logger": (
        "date,rr,since start\n",
        lambda rr, end, at: f"{at:%Y-%m-%d %H:%M:%S} +0100,{rr},{end}",
    ),
    "epoch": (
        "timestamp, rr, since_start \n",
        lambda rr, end, at: f"{at.value // 10**6}, {rr}, {end}",
    ),
    "Empatica": ("1495437325.000000, IBI\n", lambda rr, end, at: f"{9 + end / 1e3},{rr / 1e3}"),
    "untitled": ("", lambda rr, end, at: f"{end / 1e3}\t{rr / 1e3}"),
    "by onset": ("t (s);RR (s)\n", lambda rr, end, at: f"{(end - rr) / 1e3};{comma(rr / 1e3)}"),
}
EXPORTS = {name: table(*export) for name, export in STAMPED.items()} | {
    "bare ms": table("", lambda rr, *_: rr),
    "bare s": table("", lambda rr, *_: rr / 1e3),
    "decimal commas": table("", lambda rr, *_: comma(rr / 1e3)),
    "thousands": table("RR interval (ms)\n", lambda rr, *_: f"{rr:,}"),
    "heading": table("Export of 2024\nSubject,7\n\nRR\n", lambda rr, *_: rr) + "Total,600\n",
    "spaced thousands": table("RR\n", lambda rr, *_: f"{rr:,} ms".replace(",", "\u202f")),
    "a row of units": table("Time;RR\n;ms\n", lambda rr, end, at: f"{at:%H:%M:%S.%f};{rr}"),
    "only a unit": table("ms\n", lambda rr, *_: rr),
    "one row": ",".join(map(str, RR)),
    "numbered": "".join(f"{number},{rr}\n" for number, rr in enumerate(RR)),
    "Polar Flow": table("duration,offline\n", lambda rr, *_: f"{rr},false"),
    "Movesense": "average,rrData\n" + "".join(f"65.2,{a},{b}\n" for a, b in RR.reshape(-1, 2)),
    "FIT lists": "rr\n" + "".join(f"{a}|{b}|65.535\n" for a, b in RR.reshape(-1, 2) / 1e3),
    "times in s": table("0\n", lambda rr, end, at: end / 1e3),
    "times in ms": table("0\n", lambda rr, end, at: end),
    "labelled times": table("time (ms),label\n0,N\n", lambda rr, end, at: f"{end},N"),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_same_beats(tmp_path, export):
    beats = opened(tmp_path, EXPORTS[export])
    np.testing.assert_allclose(beats.times, np.r_[0, ENDS] / 1e3, atol=1e-6)
    np.testing.assert_allclose(beats.intervals, np.r_[np.nan, RR] / 1e3, atol=1e-6)
    assert not len(beats.unreadable)


def test_however_it_is_saved(tmp_path):
    text = EXPORTS["Polar Sensor Logger"]
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "a.txt").write_text(text, "utf-16")
    pd.DataFrame({"RR": RR}).to_excel(tmp_path / "a.xlsx")
    for file in tmp_path.iterdir():
        np.testing.assert_allclose(open_beat_times(file, fs=250).intervals[1:], RR / 1e3)


@pytest.mark.parametrize("export", STAMPED)
def test_stamps_show_where_beats_were_lost(tmp_path, export):
    beats = opened(tmp_path, table(*STAMPED[export], skip=range(200, 205)))
    np.testing.assert_allclose(beats.unreadable, [ENDS[[199, 204]] / 1e3], atol=0.5)
    np.testing.assert_allclose(beats.intervals[1:201], RR[:200] / 1e3)
    np.testing.assert_allclose(beats.intervals[201:], np.r_[np.nan, RR[205:] / 1e3])


def test_impossible_intervals_are_unreadable_but_a_pause_is_kept(tmp_path):
    cells = ["800", "90", "710", "800", "3000", "30000", "800", "NaN", "800", "0", "800"]
    rows = [f"{cell},false" for cell in ["800", *cells]] + ["900,true", "800,false"]
    beats = opened(tmp_path, "\n".join(["duration,offline", *rows]))
    assert np.nan_to_num(beats.intervals).tolist() == [0, 0.8, 0, 0.8, 3, *[0, 0.8] * 4]
    assert beats.reasons == ("noise", *["missing"] * 4)
    np.testing.assert_allclose(beats.unreadable[:2], [[0.8, 2.4], [6.2, 36.2]], atol=0.002)


def test_sample_numbers_need_their_rate(tmp_path):
    text = table("", lambda rr, end, at: round(end * 0.36))
    np.testing.assert_allclose(opened(tmp_path, text, 360).times, ENDS / 1e3, atol=0.002)
    with pytest.raises(RecordError, match="samples or milliseconds"):
        opened(tmp_path, text)


def test_wfdb_annotations_without_their_signal(tmp_path):
    write_record(tmp_path / "a", record := simulate_record(0, 1, 30))
    with pytest.raises(RecordError, match="give --beats atr"):
        open_beat_times(tmp_path / "a.atr")
    assert open_beat_times(tmp_path / "a", annotator="atr") is None
    (tmp_path / "a.dat").unlink()
    expected = [mark[0] / record.fs for mark in record.marks if mark[1] != "+"]
    for named in (("a.atr", None), ("a", "atr"), ("a.hea", "atr")):
        assert open_beat_times(tmp_path / named[0], None, named[1]).times.tolist() == expected


@pytest.mark.parametrize("fs", [100, 250, 1000])
@pytest.mark.parametrize(("level", "gain"), [(512, 100), (800, 200), (2048, 400), (1.65, 0.3)])
def test_an_ecgs_bare_samples_are_never_intervals(tmp_path, fs, level, gain):
    record = simulate_record(0, 15, 20)
    samples = level + gain * resample(record.signals, rate_ratio(record.fs, fs))[:, 0]
    text = "\n".join(map(str, samples.round(0 if gain > 1 else 3)))
    assert opened(tmp_path, text) is None
    assert opened(tmp_path, text, fs) is None


@pytest.mark.parametrize("colour", [0, 0.7, 0.95])
def test_an_ecg_drowned_in_noise_is_not_intervals_but_fibrillation_is(tmp_path, colour):
    rng, ecg = np.random.default_rng(0), simulate_record(0, 1, 20).signals[:, 0]
    noise = lfilter([1], [1, -colour], rng.normal(size=len(ecg)))
    text = "\n".join(f"{x:.0f}" for x in 800 + 30 * ecg / ecg.std() + 120 * noise / noise.std())
    with pytest.raises(RecordError, match="could be RR intervals or"):
        opened(tmp_path, text)
    assert opened(tmp_path, text, 250) is None
    fibrillation = "\n".join(f"{x:.0f}" for x in 350 + rng.gamma(4, 90, 3000))
    assert len(opened(tmp_path, fibrillation).times) == 3001


@pytest.mark.parametrize(
    "text",
    [
        table("time,ecg,hr,rr\n", lambda rr, end, at: f"{end},0.1,65,{rr}"),
        table("ECG\n", lambda rr, *_: rr),
        table("", lambda rr, *_: 60_000 // rr),
        "".join(f"{number / 250},{rr}\n" for number, rr in enumerate(RR)),
        "\n".join(map(str, range(100))),
    ],
    ids=["beside an ECG", "titled ECG", "bare rates", "a signal's clock", "a count"],
)
def test_other_tables_are_left_to_the_readers_of_signals(tmp_path, text):
    assert opened(tmp_path, text) is None


@pytest.mark.parametrize(
    ("text", "fs", "cause"),
    [
        (EXPORTS["bare ms"], 250, "look like RR intervals, yet --fs"),
        ("\n".join(map(str, RANDOM.integers(505, 520, 2000))), None, "could be RR intervals or"),
        (
            table("Time;HR [bpm];HRV [ms]\n", lambda rr, end, at: f"{at};65;{rr}"),
            None,
            "heart rates",
        ),
        (table("RR\n", lambda rr, *_: rr // 60), None, "no heart's RR intervals"),
        ("time,rr\n" + "".join(f"{n},{rr - 300}\n" for n, rr in enumerate(RR)), None, "add up"),
        (EXPORTS["times in s"] + "1.5\n", None, "backwards at beat 602"),
    ],
    ids=["--fs", "lead off", "rates", "breaths", "a row a second", "disorder"],
)
def test_a_refusal_names_the_cause(tmp_path, text, fs, cause):
    with pytest.raises(RecordError, match=cause):
        opened(tmp_path, text, fs)


@pytest.fixture
def timing_model(monkeypatch):
    """Calls each short interval's beat S, and all from 400 s on fibrillation."""

    def label(classifier, intervals):
        times = np.nancumsum(intervals)
        labels = np.where(intervals < 0.65, "S", "N")
        called = {"predicted": labels, "confidence": np.full(len(times), 0.9)}
        called |= {f"p_{name}": 1.0 * (labels == name) for name in "NSVFQ"}
        return called, np.where(times > 400, "AFIB", "N")

    monkeypatch.setattr(beat_times, "label_beat_times", label)


@pytest.mark.usefixtures("timing_model")
def test_the_command_writes_the_same_four_files(tmp_path):
    text = table(*STAMPED["Empatica"], skip=range(500, 520))
    (tmp_path / "IBI.csv").write_text(text)
    result = CliRunner().invoke(app, ["annotate", f"{tmp_path}/IBI.csv", "--out", str(tmp_path)])
    assert result.exit_code == 0, result.output
    assert "2 S" in result.output and "AF for" in result.output
    beats = pd.read_csv(tmp_path / "IBI.beats.csv")
    assert beats.query("label == 'S'")["sample"].tolist() == ENDS[[40, 333]].tolist()
    marks = wfdb.read_annotations(tmp_path / "IBI.ecgflow")
    assert (marks.fs, marks.symbol.count("~")) == (1000, 2)
    summary = json.loads((tmp_path / "IBI.summary.json").read_text())
    assert [episode["resumes"] for episode in summary["episodes"]] == [False, True]
    assert not summary["events"]
    with browser_page() as page:
        page.goto((tmp_path / "IBI.html").as_uri())
        assert "cannot tell S from V" in page.locator("body").inner_text()
        assert page.locator(".poincare .dots.S").bounding_box()["width"] > 0
        assert page.locator(".tachogram circle.S").count() > 0
        assert page.locator("svg.strip").count() == 0


@pytest.mark.usefixtures("timing_model")
def test_arrays():
    times = np.r_[0, ENDS]
    for given in (
        {"rr": list(RR)},
        {"rr": RR / 1e3},
        {"times": times},
        {"times": times * 2, "fs": 2000},
    ):
        np.testing.assert_allclose(ecgflow.annotate(**given).beats["time_s"], times / 1e3)
    with pytest.raises(EcgflowError, match="give RR intervals as `rr`"):
        ecgflow.annotate(RR)
    with pytest.raises(EcgflowError, match="not spaced like heartbeats"):
        ecgflow.annotate(rr=60_000 / RR)
    with pytest.raises(EcgflowError, match="needs an ECG"):
        _ = ecgflow.annotate(rr=RR).recording
