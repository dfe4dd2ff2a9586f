"""Rhythms and episodes from known beat labels, and how each output gives them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import wfdb
from project import browser_page
from typer.testing import CliRunner

import ecgflow
from ecgflow.cli.main import app
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.holter import labelling
from ecgflow.holter.episodes import joined
from ecgflow.holter.files import as_wfdb
from ecgflow.holter.rhythms import beat_rhythms
from ecgflow.holter.timeline import Timeline
from ecgflow.signal.stretches import touched, within


def named(labels, intervals):
    return beat_rhythms(np.array(list(labels)), intervals, np.full(len(labels), "N"))


@pytest.mark.parametrize(
    ("labels", "interval", "expected"),
    [
        ("NVVNVVVN", 0.6, "N N N N VT VT VT N"),
        ("NVVVN", 0.61, "N IVR IVR IVR N"),
        ("NSSSNSS", 0.5, "N SVTA SVTA SVTA N N N"),
        ("NSSSN", 0.8, "N N N N N"),
        ("VNVNNNVNVNVN", 0.8, "N N N N N N B B B B B N"),
        ("VNVSVNV", 0.8, "N N N N N N N"),
        ("NVNNVNNVN", 0.8, "N T T T T T T T N"),
        ("SNSNSN", 0.8, "AB AB AB AB AB N"),
        ("VNVNVVV", 0.5, "B B B B VT VT VT"),
        ("QQNQQVQN", 0.8, "N N N P P P P N"),
        ("VVV", 2.5, "N N N"),
    ],
)
def test_patterns(labels, interval, expected):
    assert " ".join(named(labels, np.full(len(labels), interval))) == expected


def test_q_is_paced_only_from_a_model_that_names_rhythms():
    assert set(beat_rhythms(np.full(5, "Q"), np.ones(5))) == {"N"}


@pytest.mark.parametrize("labels", ["VVVV", "SSSS", "VNVNV", "VNNVNNV", "QQQQ"])
def test_no_pattern_spans_an_unknown_interval(labels):
    intervals = np.full(len(labels), 0.5)
    assert "N" not in named(labels, intervals)
    intervals[2] = np.nan
    assert set(named(labels, intervals)) == {"N"}


def timeline(times, labels, sustained, unreadable=(), flutter=()):
    """At 100 Hz, to half a second past the last beat."""
    unreadable, flutter = (
        np.reshape(rows, (-1, 2)).astype(float) for rows in (unreadable, flutter)
    )
    intervals, read = np.diff(times, prepend=np.nan), np.ones(len(times), bool)
    for breaks in (unreadable, flutter):
        intervals[1:][touched(breaks, times[:-1], times[1:])] = np.nan
        read &= ~within(breaks, times)
    called = {"predicted": np.where(read, labels, "Q"), "confidence": read * 0.9}
    samples, reasons = np.rint(100 * times).astype(int), ("noise",) * len(unreadable)
    return Timeline(
        100, times[-1] + 0.5, samples, intervals, called, sustained, unreadable, reasons, flutter
    )


TIMES = np.arange(0.25, 400, 0.5)


def between(start, end, inside, outside="N"):
    return np.where((start < TIMES) & (end > TIMES), inside, outside)


def test_fibrillation_goes_on_through_a_run_and_a_brief_break_but_no_episode_spans_one():
    line = timeline(
        TIMES,
        between(50, 52, "V"),
        between(20, 300, "AFIB", between(300, 330, "AFL")),
        unreadable=[(100, 110), (150, 230)],
    )
    assert line.episodes[
        ["rhythm", "start_s", "end_s", "beats", "resumes"]
    ].to_numpy().tolist() == [
        ["AFIB", 20, 100, 160, False],
        ["VT", 50, 52, 4, False],
        ["AFIB", 110, 150, 80, True],
        ["AFIB", 230, 300, 140, False],
        ["AFL", 300, 330, 60, False],
    ]
    assert set(line.episodes["rate"]) == {120}
    assert joined(line.episodes).query("rhythm == 'AFIB'")["seconds"].tolist() == [120, 70]
    assert line.burden_percent["AF"] == pytest.approx(100 * 190 / 310.25)
    assert line.burden_percent["AFL"] == pytest.approx(100 * 30 / 310.25)
    assert set(line.beats.query("100 < time_s < 110")["rhythm"]) == {""}


def test_a_normal_beat_beside_a_break_ends_an_episode():
    sustained = between(20, 99.5, "AFIB", between(110, 200, "AFIB"))
    assert not timeline(TIMES, "N", sustained, [(100, 110)]).episodes["resumes"].any()


@pytest.mark.parametrize("by_model", [False, True])
def test_flutter_is_no_pause_run_or_rate(by_model):
    # The detector catches a few waves of it.
    times = np.r_[np.arange(0.5, 20), 20.2 + 0.2 * np.arange(10), 29.8, np.arange(30.5, 50)]
    waves = (times > 20) & (times < 30)
    sustained, found = (np.where(waves, "VFL", "N"), []) if by_model else (None, [(20, 30)])
    line = timeline(times, np.where(waves, "V", "N"), sustained, flutter=found)
    (episode,) = line.episodes.itertuples()
    assert episode[1:4] == ("VFL", pytest.approx(20, abs=0.2), pytest.approx(30, abs=0.2))
    assert line.findings.events.empty
    assert set(line.findings.heart_rate.dropna()) == {60}
    assert set(line.beats["rhythm"][waves]) == {"VFL"}


def test_wfdb_reads_back_rhythms_noise_and_flutter(tmp_path):
    line = timeline(
        TIMES, between(50, 52, "V"), between(20, 200, "AFIB"), [(99, 110)], [(300, 310)]
    )
    (tmp_path / "a.ecgflow").write_bytes(as_wfdb(line))
    marks = wfdb.read_annotations(tmp_path / "a.ecgflow")
    rows = zip(marks.sample / 100, marks.symbol, marks.aux_note, marks.subtype, strict=True)
    assert [row for row in rows if row[1] not in "NVQ"] == [
        (0, "+", "(N", 0),
        (20, "+", "(AFIB", 0),
        (50, "+", "(VT", 0),
        (52, "+", "(AFIB", 0),
        (99, "~", "", -1),
        (110, "~", "", 0),
        (110, "+", "(AFIB", 0),
        (200, "+", "(N", 0),
        (300, "[", "", 0),
        (300, "+", "(VFL", 0),
        (310, "]", "", 0),
        (310, "+", "(N", 0),
    ]
    assert [symbol for symbol in marks.symbol if symbol in "NVQ"] == list(line.beats["label"])


@pytest.mark.parametrize("assessed", [True, False])
def test_every_output_gives_the_burden_or_says_that_it_was_not_assessed(
    tmp_path, monkeypatch, assessed
):
    label_recording = labelling.label_recording

    def with_fibrillation(classifier, recording, *options):
        labelled = label_recording(classifier, recording, *options)
        rhythm = np.where(labelled.samples > 60 * recording.fs, "AFIB", "N")
        return replace(labelled, rhythm=rhythm if assessed else None)

    monkeypatch.setattr(labelling, "label_recording", with_fibrillation)
    record = simulate_record(0, 15, 120)
    record.signals[70 * record.fs :: 5 * record.fs] = np.nan
    write_record(tmp_path / "a", record)
    output = CliRunner().invoke(app, ["annotate", f"{tmp_path}/a", "--out", str(tmp_path)]).output
    summary = json.loads((tmp_path / "a.summary.json").read_text())
    beats = pd.read_csv(tmp_path / "a.beats.csv")
    assert list(beats)[-3:] == ["rhythm", "group", "reviewed"]
    with browser_page() as page:
        page.goto((tmp_path / "a.html").as_uri())
        tile = page.locator("#AF").inner_text()
        if assessed:
            assert "1 episode" in tile
            lane, chart = (page.locator(part).bounding_box() for part in (".lane.AFIB", ".chart"))
            assert lane["width"] / chart["width"] == pytest.approx(0.47, abs=0.04)
            page.locator("#episodes a").first.click()
            assert "atrial fibrillation" in page.locator("figure:target").inner_text()
    if assessed:
        assert summary["burden_percent"]["AF"] == pytest.approx(50, abs=1)
        assert f"{summary['burden_percent']['AF']:.1f}%" in tile
        assert f"AF for {summary['burden_percent']['AF']:.1f}%" in output
        assert sum(episode["rhythm"] == "AFIB" for episode in summary["episodes"]) == 11
        assert (beats.query("time_s > 60")["rhythm"] == "AFIB").mean() > 0.9
    else:
        assert summary["burden_percent"]["AF"] is None
        assert "Not assessed" in tile and "not assessed" in output
        assert ecgflow.annotate(tmp_path / "a").burden_percent["AFL"] is None
