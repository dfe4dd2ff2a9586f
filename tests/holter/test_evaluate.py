"""`ecgflow evaluate`, against labels that differ from the model's in known ways."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import wfdb
from typer.testing import CliRunner

import ecgflow
from ecgflow.api import choose_model
from ecgflow.cli.main import app
from ecgflow.data.readers import open_array, open_file
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError
from ecgflow.learning.training_set import lead_hashes, packed, was_trained_on

RECORD = simulate_record(0, 15, 60)
FS = RECORD.fs


def evaluate(*line):
    result = CliRunner().invoke(app, ["evaluate", *line, "--out", "s.csv"], catch_exceptions=False)
    return result.output, pd.read_csv("s.csv", index_col=["record", "metric"])


@pytest.fixture
def beats(tmp_path, monkeypatch):
    """The model's labels of the record `a`, which has no others."""
    monkeypatch.chdir(tmp_path)
    write_record(Path("a"), RECORD)
    Path("a.atr").unlink()
    return ecgflow.annotate("a").beats


def write_marks(name, rows):
    samples, symbols, notes = zip(*sorted(rows), strict=True)
    marks = wfdb.Annotation(name, "atr", np.array(samples), list(symbols), aux_note=list(notes))
    wfdb.write_annotations(Path(f"{name}.atr"), marks)


def test_a_worked_example(beats):
    rows = [(sample + 9, label, "") for sample, label in beats[["sample", "label"]].to_numpy()]
    count, ventricular = len(rows), int((beats["label"] == "V").sum())
    normal = np.flatnonzero(beats["label"] == "N")
    # To the reference, one N is V, one V lies between two beats, and one N is no beat.
    rows[normal[3]] = (rows[normal[3]][0], "E", "")
    rows.append(((rows[normal[9]][0] + rows[normal[9] + 1][0]) // 2, "V", ""))
    del rows[normal[15]]
    # The model finds two beats in what the reference calls flutter, and those do not count.
    flutter = [(rows[-5][0] - FS // 5, "[", ""), (rows[-4][0] + FS // 10, "]", "")]
    ventricular -= sum(label == "V" for _, label, _ in rows[-5:-3])
    del rows[-5:-3]
    write_marks("a", [*rows, *flutter, (1, "+", "(N"), (40 * FS, "+", "(AFIB")])

    output, table = evaluate("a.dat", "a.hea", "a.atr")
    assert "1 missed, 1 false, 1 of another class" in output and "unreviewed" not in output
    values = table.loc["a", "value"]
    assert values["beats"] == count - 2
    assert values["sensitivity_detection"] == pytest.approx((count - 3) / (count - 2))
    assert values["sensitivity_V"] == pytest.approx(ventricular / (ventricular + 2))
    assert values["predictivity_V"] == 1
    assert (values["seconds_AF"], values["sensitivity_AF"]) == (20, 0)
    pd.testing.assert_frame_equal(table.loc["all"], table.loc["a"])
    assert Path("s.csv").read_text().startswith("record,metric,value,ci_low,ci_high\n")


def test_the_model_s_own_labels_are_named_until_they_are_corrected(beats):
    def is_named():
        output, table = evaluate("a")
        assert ("unreviewed" in output) == table.loc[("all", "unreviewed_labels"), "value"]
        return "unreviewed" in output

    ecgflow.annotate("a", lead="2").write(".")
    assert is_named()
    beats[["sample", "label"]].to_csv("a.beats.csv", index=False)
    assert is_named()
    beats.loc[5, "label"], beats["rhythm"] = "F", np.where(beats["time_s"] > 30, "AFIB", "N")
    beats.drop(columns="sample").to_csv("a.beats.csv", index=False)
    assert not is_named()
    assert evaluate("a")[1].loc[("a", "seconds_AF"), "value"] == pytest.approx(30, abs=1)

    beats[beats["time_s"] < 20].to_csv("a.beats.csv", index=False)
    output, table = evaluate("a")
    assert "the rest is not scored" in output
    assert table.loc[("a", "predictivity_detection"), "value"] == 1


def test_a_stretch_that_a_reviewer_marked_unreadable_is_not_scored(beats):
    beats.loc[10:14, ["label", "confidence"]] = "Q", 0
    beats.to_csv("a.beats.csv", index=False)
    output, table = evaluate("a")
    assert "0 missed, 0 false, 0 of another class" in output
    assert table.loc[("a", "beats"), "value"] == len(beats) - 5


def test_a_sheet_s_people_are_resampled_and_a_training_record_is_known_by_content(beats):
    np.savetxt("copy.csv", (1000 * RECORD.signals[: 40 * FS, 0]).round(), "%d")
    beats.query("time_s < 40").assign(label="N")[["time_s", "label"]].to_csv("labels.csv")
    write_record(Path("b"), simulate_record(0, 1, 30))
    model = choose_model(None)
    model.spec = replace(model.spec, trained_on=packed(lead_hashes(open_file(Path("a")))[0]))
    model.save(Path("model"))

    sheet = f"file,patient,rate,annotations\ncopy.csv,007,{FS},labels.csv\nb,%s,,\na,9,,\n"
    Path("sheet.csv").write_text(sheet % "8")
    output, table = evaluate("sheet.csv", "--model", "model")
    assert "1 of 2 recordings in the model's training set: copy." in output
    assert "a: no labels lie beside it" in output and "1 of 3 files failed" in output
    flags = table.xs("in_training_set", level="metric")["value"]
    assert flags.to_dict() == {"all": 1, "copy": 1, "b": 0}
    own = table.xs("f1_N", level="metric")
    assert own.loc["all", ["ci_low", "ci_high"]].tolist() == sorted(own["value"][1:])

    Path("sheet.csv").write_text(sheet % "7")
    assert evaluate("sheet.csv")[1]["ci_low"].isna().all()
    before = Path("s.csv").read_bytes()
    with pytest.raises(EcgflowError, match="another input"):
        evaluate("b")
    assert Path("s.csv").read_bytes() == before


def test_a_flat_signal_misses_every_beat(beats):
    write_record(Path("flat"), replace(RECORD, signals=0 * RECORD.signals))
    shutil.copy("flat.atr", "a.atr")
    values = evaluate(".")[1]["value"]
    assert values["flat", "sensitivity_detection"] == 0
    assert values["all", "sensitivity_detection"] == pytest.approx(0.5, abs=0.01)


def test_recordings_that_open_alike_are_told_apart():
    lead = np.tile(RECORD.signals[:, 0], 3)
    trained_on = packed(lead_hashes(open_array(lead, FS))[0])
    other = np.r_[lead[: 20 * FS], lead[21 * FS :]]
    known = [was_trained_on(trained_on, open_array(x, FS), np.arange(9.0)) for x in (lead, other)]
    assert known == [True, False]
