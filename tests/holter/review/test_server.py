"""The command, its guards, and the outputs that follow its edits."""

import json
import re
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import wfdb
from typer.testing import CliRunner

import ecgflow
from ecgflow.cli.main import app
from ecgflow.data.readers import open_array
from ecgflow.errors import EcgflowError
from ecgflow.holter.review import views
from ecgflow.holter.review.decisions import Decision
from ecgflow.holter.review.folder import Folder
from ecgflow.holter.review.opening import find_results
from ecgflow.holter.review.tracing import read_tracing, thinned


def decide(folder, name="holter", **decision):
    session = folder.session(name)
    edit = session.decide(Decision(**decision), session.now().model)
    folder.edited(name)
    return edit


def test_edits_survive_a_kill_and_reach_every_output(ward, reviewing):
    with reviewing(ward / "out") as review:
        before = review.beats()
        assert review.ask("api/strip", start=5, seconds=10).ok
        process = psutil.Process(review.process.pid)
        assert {one.laddr.ip for one in process.net_connections()} == {"127.0.0.1"}
        assert not any(
            name in m.path for m in process.memory_maps() for name in ("/torch/", "/scipy/")
        )

        port = review.address.split("/")[2].split(":")[1]
        guess = replace(review, address=f"http://127.0.0.1:{port}/{'a' * 32}/")
        edit, model = {"action": "confirm", "group": 1}, review.ask("api/overview").json()["model"]
        refused = [
            guess.ask("api/overview"),
            replace(review, address=f"http://127.0.0.1:{port}/").ask(""),
            review.ask("api/overview", headers={"Host": f"rebound.invalid:{port}"}),
            review.ask("api/decide", edit, {"Origin": "http://127.0.0.1:1"}, model=model),
            review.ask("api/decide", edit, {"Origin": "null"}, model=model),
            review.ask("api/decide", edit, model="an earlier one"),
            review.ask("api/overview", name="../out/holter"),
            review.decide(action="label", label="<b>", group=1),
        ]
        assert [answer.status_code for answer in refused] == [403] * 5 + [409, 409, 422]
        assert "default-src 'none'" in review.ask("").headers["Content-Security-Policy"]
        assert not (ward / "out/holter.edits.json").exists()

        assert review.decide(action="label", label="F", stretch=[0, 30]).ok
    assert not review.beats()["reviewed"].any()

    with reviewing(ward / "out") as review:
        assert review.decide(action="mark", state="AFIB", stretch=[60, 90]).ok
        review.process.send_signal(signal.SIGINT)
        assert review.process.wait(60) == 0
    beats, early = review.beats(), before["time_s"] < 30
    assert beats["label"].tolist() == before["label"].mask(early, "F").tolist()
    assert beats["reviewed"].tolist() == early.tolist()
    marks = wfdb.read_annotations(ward / "out/holter", annotator="ecgflow")
    assert list(marks.symbol).count("F") == np.sum(beats["label"] == "F")
    row = pd.read_csv(ward / "out/cohort.csv").iloc[0]
    assert row["reviewed_percent"] == pytest.approx(100 * early.mean(), abs=1e-3)
    assert row["af_burden_percent"] == pytest.approx(25, abs=1)
    assert f"{100 * early.mean():.1f}% of the beats" in (ward / "out/holter.html").read_text()


def test_a_new_annotate_keeps_the_edits(ward):
    folder = Folder(ward / "out")
    decide(folder, action="label", label="F", stretch=(10, 20))
    edited = folder.session("holter").now().timeline.beats.query("reviewed")
    # Other beats, a few samples off, from another lead.
    line = ["annotate", str(ward / "in/holter"), "--out", str(ward / "out"), "--beats", "atr"]
    result = CliRunner().invoke(app, [*line, "--lead", "2"])
    assert re.search(r"; [1-9][.\d]+% reviewed", result.output)
    beats = pd.read_csv(ward / "out/holter.beats.csv").query("reviewed")
    assert set(beats["label"]) == {"F"}
    assert 0 < np.abs(beats["time_s"].to_numpy() - edited["time_s"]).max() < 0.1

    for file in (ward / "out").glob("holter.*"):
        if "edits" not in file.name:
            file.unlink()
    other = replace(ecgflow.annotate(rr=np.full(50, 0.8)), name="holter")
    with pytest.raises(EcgflowError, match="review of another recording"):
        other.write(ward / "out")
    (ward / "out/holter.edits.json").unlink()
    other.write(ward / "out")


def test_an_output_that_was_changed_by_hand_is_kept_and_named(ward):
    folder, table = Folder(ward / "out"), ward / "out/holter.beats.csv"
    table.write_text("mine")
    decide(folder, action="confirm", stretch=(0, 120))
    folder.catch_up()
    assert table.read_text() == "mine"
    assert "holter.beats.csv was edited" in folder.problems["holter"]
    table.unlink()
    folder.catch_up()
    assert not folder.problems
    summary = json.loads((ward / "out/holter.summary.json").read_text())
    assert summary["overall"]["reviewed_percent"] == 100


def test_confirming_changes_no_figure_and_holds_against_another_model(ward):
    folder = Folder(ward / "out")
    decide(folder, action="mark", state="AFIB", stretch=(20, 50))
    before = folder.session("holter").now()
    decide(folder, action="confirm", stretch=(0, 120))
    after = folder.session("holter").now()
    assert after.timeline.as_dict() == before.timeline.as_dict()
    model = before.stored.timeline
    called = model.called | {"predicted": np.full(len(model.samples), "S")}
    other = replace(model, called=called, sustained=np.full(len(model.samples), "AFL"))
    again = replace(after, stored=replace(after.stored, timeline=other), edits=after.edits[1:])
    assert again.timeline.as_dict() == before.timeline.as_dict()


@pytest.mark.parametrize(
    "path", ["out/holter", "out/holter.html", "out/holter.beats.csv", "in/holter", "in/holter.hea"]
)
def test_a_recording_is_found_by_any_of_its_names(ward, path):
    found = find_results(ward / path, ward / "out" if path.startswith("in") else None)
    assert (found.folder, found.name) == (ward / "out", "holter")


def test_only_the_recording_that_was_labelled_is_drawn(ward, monkeypatch):
    monkeypatch.chdir(ward)
    shutil.copytree("in", "first")
    ecgflow.annotate("first/holter").write("alone")
    Path("first/holter.dat").write_bytes(Path("in/holter.dat").read_bytes()[::-1])
    assert find_results(Path("first/holter"), Path("alone")) is None
    session = Folder(Path("alone")).session("holter")
    with pytest.raises(EcgflowError, match="moved or changed"):
        session.recording(session.now().stored)
    found = find_results(Path("in/holter"), Path("alone"))
    session = Folder(found.folder, found.given).session("holter")
    recording = session.recording(session.now().stored)
    drawn = views.strip(session.now(), recording, 30, 10, filtered=False)["leads"][0]
    true = recording.read(round(30 * recording.fs), round(40 * recording.fs))[:, 0]
    assert np.ptp(drawn - true) < 0.002


def test_a_tracing_keeps_its_gaps_times_and_peaks():
    samples = np.sin(np.arange(4000) * 2 * np.pi / 20) + np.linspace(5, 6, 4000)
    samples[500:520] = np.nan
    recording = replace(open_array(samples, 200), skips={2000: 20_000})
    values = read_tracing(recording, 0, 115, filtered=True)[:, 0]
    assert np.flatnonzero(np.isnan(values)).tolist() == [*range(500, 520), *range(2000, 22_000)]
    np.testing.assert_allclose(values[22_600:22_620], np.sin(np.arange(20) * np.pi / 10), atol=0.02)
    few, step = thinned(1.0 * (np.arange(5000) == 1234)[:, None], 100)
    assert (len(few), few.max(), step) == (100, 1, 50)
