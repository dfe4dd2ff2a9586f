"""`ecgflow annotate` on a folder or a sheet."""

import json
import os
import re
import shutil
import signal
import sys
import time
from dataclasses import replace
from datetime import date
from datetime import time as time_of_day
from pathlib import Path

import edfio
import numpy as np
import pandas as pd
import pytest
from project import browser_page
from typer.testing import CliRunner

import ecgflow
from ecgflow.cli.main import app
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError
from ecgflow.holter.annotation import PACKAGED_MODEL
from ecgflow.holter.cohort import workers
from ecgflow.holter.cohort.register import Entry
from ecgflow.holter.cohort.table import write_cohort

RECORD = simulate_record(0, 15, 30)
LEAD, FS = RECORD.signals[:, 0], RECORD.fs


def annotate(*line):
    result = CliRunner().invoke(app, ["annotate", *line, "--out", "out"], catch_exceptions=False)
    return result.output, result.exit_code


def table():
    return pd.read_csv("out/cohort.csv", dtype={"patient": str}, index_col="file")


@pytest.fixture(autouse=True)
def ward(tmp_path, monkeypatch):
    ecgflow.annotate(LEAD, fs=FS)  # Or each worker would load the kernels itself.
    monkeypatch.chdir(tmp_path)
    for index, name in ((15, "a"), (1, "b")):
        Path("ward", name).mkdir(parents=True)
        write_record(Path("ward", name, "holter"), simulate_record(0, index, 30))


def test_a_folder_as_it_comes(caplog):
    began = {
        "starttime": time_of_day(23, 15),
        "recording": edfio.Recording(startdate=date(2019, 7, 23)),
    }
    ecg = edfio.EdfSignal(LEAD, FS, label="ECG II", physical_dimension="mV")
    edfio.Edf([ecg], **began).write("ward/cohort.edf")
    np.savetxt("ward/a/holter.txt", LEAD, "%.4f")
    Path("ward/broken.csv").write_text("Jane Doe, born 1961")
    Path("ward/notes.txt").write_text("Call Jane Doe.\nBed 4\nNo more.")
    Path("ward/patients.csv").write_text("file,patient\na/holter,1\n")
    for name in ("._cohort.edf", "photo.jpg", "a/holter.beats.csv", "a/holter.xws"):
        Path("ward", name).write_bytes(b"\0\5")
    ecgflow.annotate("ward/b/holter").write("ward")

    output, status = annotate("ward", "--fs", str(FS))
    assert status == 1
    for expected in ("notes.txt, photo.jpg.", "is a cohort's sheet", "(5 of 5)", "1 of 5 files"):
        assert expected in output + caplog.text
    rows = table()
    files = ["a/holter.hea", "a/holter.txt", "b/holter.hea", "broken.csv", "cohort.edf"]
    assert rows.index.tolist() == files
    assert rows["error"].notna().tolist() == [False, False, False, True, False]
    assert rows["page"].dropna().tolist() == [
        f"{name}.html" for name in ("a/holter", "a/holter.txt", "b/holter", "cohort.edf")
    ]
    alone, row = ecgflow.annotate("ward/a/holter"), rows.loc["a/holter.hea"]
    assert row["beats"] == len(alone.beats) != rows.loc["b/holter.hea", "beats"]
    assert row["v_burden_percent"] == pytest.approx(alone.burden_percent["V"], abs=1e-3) != 0
    assert row["mean_hr"] == pytest.approx(alone.findings.mean_rate, abs=1e-3)
    assert row["min_hr"] < row["mean_hr"] < row["max_hr"]
    assert rows["start_time"].dropna().to_dict() == {"cohort.edf": "23:15:00"}
    assert rows["night_mean_hr"].count() == 1 and rows["day_mean_hr"].count() == 0
    written = b"".join(f.read_bytes() for f in Path("out").rglob("*.*") if f.suffix != ".ecgflow")
    assert b"Jane" not in written + output.encode() and b"2019-" not in written


def test_a_sheet_keeps_its_ids_as_text():
    np.savetxt("ward/#1 é.csv", 1000 * LEAD, "%.1f")
    Path("sheet.csv").write_text(
        "Study;;;\nFile;Patient ID;Rate;Unit\nward/a/holter;007;;\nward/b/holter.dat;=1+1;;\n"
        f"ward/#1 é;<img src=x>;{FS};uV\nward/gone;8;;\nward/a/holter.hea;9;;\n"
    )
    assert annotate("sheet.csv")[1] == 1
    rows = table()
    assert rows["patient"].tolist() == ["007", "'=1+1", "<img src=x>", "8", "9"]
    assert rows["error"].dropna().tolist() == [
        "row 6 of the sheet: there is no such file",
        "row 7 of the sheet: the file is on row 3 too",
    ]
    with browser_page() as page:
        page.goto(Path("out/cohort.html").absolute().as_uri())
        assert "<img src=x>" in page.locator("#cohort").inner_text()
        assert page.locator("#cohort .failed").count() == 2
        page.get_by_role("link", name="ward/#1 é").click()
        assert page.locator("h1").inner_text() == "#1 é"
        assert re.search(r" (5|10) mm/mV", page.locator("body").inner_text())

    Path("ragged.csv").write_text("file,patient\nward/a/holter,Doe, Jane\n")
    with pytest.raises(EcgflowError, match="row 2 has more cells"):
        annotate("ragged.csv")

    annotate("ward/b/holter", "--lead", "2")
    assert table()["patient"].tolist() == rows["patient"].tolist()
    assert len(json.loads(Path("out/b/holter.summary.json").read_text())["leads"]) == 1
    before = Path("out/cohort.csv").read_bytes()
    Path("out/cohort.csv").unlink()
    write_cohort(Path("out"))
    assert Path("out/cohort.csv").read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_in_an_old_code_page():
    result = replace(ecgflow.annotate(LEAD, fs=FS), name=os.fsdecode(b"caf\xe9"))
    for _ in range(2):
        assert "caf?" in result.write("out").read_text("utf-8")


def test_only_what_is_done_is_skipped():
    def skipped(*options):
        return annotate("ward", *options)[0].count("done already")

    assert [skipped(), skipped()] == [0, 2]
    Path("out/a/holter.html").unlink()
    assert skipped() == 1
    model = Path(shutil.copytree(PACKAGED_MODEL, "model"), "model.json")
    assert skipped("--model", "model") == 2
    model.write_text(json.dumps(json.loads(model.read_text()) | {"calibration": {}}))
    assert skipped("--model", "model") == 0
    assert skipped("--model", "model", "--lead", "1") == 0

    Path("out/a/holter.beats.csv").write_text("Corrected.")
    write_record(Path("ward/b/holter"), RECORD)
    output, _ = annotate("ward", "--model", "model", "--lead", "1")
    assert "holter.beats.csv was edited" in output and output.count("done already") == 1
    assert table()["beats"].isna().tolist() == [False, True]
    assert "another input of that name" in table()["error"].iloc[1]
    assert Path("out/a/holter.beats.csv").read_text() == "Corrected."


def test_the_table_is_replaced_only_by_its_own_cohort_and_unedited():
    annotate("ward")
    shutil.move("ward", "moved")
    assert annotate("moved")[0].count("done already") == len(table()) == 2
    Path("other").mkdir()
    write_record(Path("other/x"), simulate_record(0, 2, 10))
    with pytest.raises(EcgflowError, match="holds another cohort"):
        annotate("other")
    assert not Path("out/x.html").exists()
    Path("out/cohort.csv").write_text("Mine.")
    with pytest.raises(EcgflowError, match=r"cohort\.csv was edited"):
        annotate("moved")
    assert Path("out/cohort.csv").read_text() == "Mine."


def test_a_killed_worker_or_a_fault_costs_only_its_own_recording():
    def work(entry, threads):
        if entry.file == "always" or (entry.file == "once" and not Path("once").exists()):
            Path(entry.file).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return int(entry.file.replace("once", "0"))

    entries = [Entry(name) for name in ("1", "always", "once", "Jane", "4")]
    results = dict(workers.each_result(work, entries, 2))
    assert [results[index] for index in (0, 2, 4)] == [1, 0, 4]
    assert "killed twice" in results[1].cause
    assert "ValueError" in results[3].cause and "Jane" not in results[3].cause


@pytest.mark.parametrize(("gigabytes", "side_by_side"), [(2, False), (8, True)])
def test_long_recordings_run_side_by_side_only_in_enough_memory(
    monkeypatch, gigabytes, side_by_side
):
    def work(entry, threads):
        start = time.monotonic()
        time.sleep(0.3)
        return start, time.monotonic()

    with Path("day.edf").open("wb") as day:
        day.truncate(90 << 20)
    monkeypatch.setattr(workers, "free_memory", lambda: gigabytes << 30)
    entries = [Entry("day", "day.edf")] * 2
    first, second = sorted(span for _, span in workers.each_result(work, entries, 2))
    assert (second[0] < first[1]) == side_by_side


@pytest.mark.parametrize(
    ("form", "start"),
    [
        ("2026-03-01T21:%02d:%06.3f", "21:00:00"),
        ("2026-03-01T21:%02d:%06.3fZ", "None"),
        ("0:%02d:%06.3f", "None"),
    ],
)
def test_a_table_s_own_clock_gives_the_start(form, start):
    def write(title, times, values):
        rows = [f"{form % divmod(at, 60)};{x:g}" for at, x in zip(times, values, strict=True)]
        Path("a.csv").write_text("\n".join([f"Phone timestamp;{title}", *rows]))

    intervals = np.random.default_rng(0).integers(780, 820, 99)
    write("RR-interval [ms]", intervals.cumsum() / 1000, intervals)
    assert str(ecgflow.annotate("a.csv").start) == start
    write("ECG [mV]", np.arange(2000) / 250, LEAD[:2000])
    assert str(ecgflow.annotate("a.csv").start) == start
