"""`ecgflow finetune`, for a lab that calls F what the packaged model calls V."""

import shutil
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

import ecgflow
from ecgflow.api import choose_model
from ecgflow.cli.main import app
from ecgflow.data.readers import open_file
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError
from ecgflow.holter.finetune import fitting
from ecgflow.holter.finetune.examples import thinned
from ecgflow.holter.review.edits import Edit, EditsFile
from ecgflow.learning.training_set import was_trained_on
from ecgflow.models.adapter import beat_traits

PEOPLE = {"a": 15, "b": 1, "c": 8, "other": 5}


def run(*line):
    return CliRunner().invoke(app, [*map(str, line), "--jobs", "1"], catch_exceptions=False)


def errors(folder):
    table = pd.read_csv(f"{folder}/scores.csv").query("record == 'all' and metric == 'errors'")
    return dict(zip(table["stage"], table["value"], strict=True))


def labels(name, model=None):
    return ecgflow.annotate(name, model=model).beats


def share_renamed(name, model):
    return (labels(name, model)["label"][labels(name)["label"] == "V"] == "F").mean()


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ward")
    for name, index in PEOPLE.items():
        record = simulate_record(0, index, 150)
        marks = [(at, symbol.replace("V", "F"), note) for at, symbol, note in record.marks]
        write_record(folder / name, replace(record, marks=marks))
    assert run("annotate", folder / "a", "--out", folder / "results").exit_code == 0
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(ward, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ward, tmp_path / "ward"))
    monkeypatch.setattr(fitting, "_STEPS", 30)


def review_first_half():
    """As `ecgflow review` would, killed before it wrote the tables again."""
    result = ecgflow.annotate("a")
    seen = result.beats.query("time_s < 75").replace({"label": {"V": "F"}})
    beats = seen.groupby("label")["sample"].agg(list).to_dict()
    with EditsFile.beside(Path("results/a.html"), result.source()).changing() as edits:
        edits += [Edit(id="1", beats=beats), Edit(id="2", beats={"Q": beats["N"]}, undone=True)]
    return seen


@pytest.mark.filterwarnings("ignore::UserWarning:mlflow")
def test_a_review_mends_the_rest_of_its_recording_and_nobody_elses():
    seen = review_first_half()
    output = run("finetune", "results", "--out", "tuned", "--register", "our ward").output
    assert f"{len(seen)} reviewed beats" in output and "only time is held out" in output
    found = errors("tuned")
    assert found["before"] == (seen["label"] == "F").sum() > 2 * found["held-out time"]
    assert share_renamed("a", "tuned") > 0.9
    before, after = labels("a"), labels("a", "tuned")
    assert (after["label"][before["label"] == "N"] == "N").mean() > 0.95
    pd.testing.assert_frame_equal(labels("other", "tuned"), labels("other"))

    assert "models:/our_ward/1" in output
    pd.testing.assert_frame_equal(labels("a", "models:/our_ward/1"), after)
    (packed,) = Path("mlruns").rglob("MLmodel")
    served = mlflow.pyfunc.load_model(str(packed.parent))
    record = open_file(Path("a"))
    called = served.predict({"signal": record.read(0, record.length), "fs": np.array(record.fs)})
    assert list(called["label"]) == list(after["label"])

    with pytest.raises(EcgflowError, match="nothing is overwritten"):
        run("finetune", "results", "--out", "tuned")


def test_unreviewed_labels_teach_nothing():
    Path("a.atr").unlink()
    shutil.copy("results/a.ecgflow", "a.copy")
    for line in (["results"], ["a", "--annotator", "copy"]):
        with pytest.raises(EcgflowError, match="No beat is reviewed"):
            run("finetune", *line, "--out", "tuned")
    assert not Path("tuned").exists()

    table = pd.read_csv("results/a.beats.csv")
    changed = table.index[table["label"] == "V"][:9]
    table.loc[changed, "label"] = "F"
    table.to_csv("results/a.beats.csv", index=False)
    output = run("finetune", "results/a.html", "--out", "tuned").output
    assert "from 9 reviewed beats" in output and "Only corrected beats" in output
    assert share_renamed("a", "tuned") > 0.5

    table.loc[table.index.difference(changed)[:20], "reviewed"] = True
    table.to_csv("a.beats.csv", index=False, sep=";", decimal=",")
    assert "from 29 reviewed beats" in run("finetune", "a", "--out", "beside").output


def test_a_convention_reaches_new_people_unless_they_are_replayed():
    start = choose_model(None)
    start.spec = replace(start.spec, trained_on="")
    Path("start").mkdir()
    start.save(Path("start"))
    Path("ward.csv").write_text("file,patient\na,1\nb,2\nc,3\nabsent,4\n")
    result = run("finetune", "ward.csv", "--out", "tuned", "--model", "start")
    assert result.exit_code == 1 and "Error: absent" in result.output
    assert "(--reach source)" in result.output
    assert errors("tuned")["held-out people"] < 0.75 * errors("tuned")["before"]
    assert share_renamed("other", "tuned") > 0.5
    trained_on = choose_model("tuned").spec.trained_on
    known = [was_trained_on(trained_on, open_file(Path(name)), np.arange(9.0)) for name in PEOPLE]
    assert known == [True, True, True, False]

    run("finetune", "ward.csv", "--out", "kept", "--reach", "source", "--replay", "other")
    assert share_renamed("other", "kept") < 0.25 and share_renamed("a", "kept") > 0.9


def test_a_second_round_keeps_the_first_and_a_copy_is_no_held_out_person():
    run("finetune", "a", "--out", "first")
    Path("copies").mkdir()
    for file in Path().glob("b.*"):
        shutil.copy(file, "copies")
    run("finetune", "b", "copies/b", "--model", "first", "--out", "second")
    assert "held-out people" not in errors("second")
    assert min(share_renamed(name, "second") for name in "ab") > 0.9

    Path("second/adapter.safetensors").write_bytes(Path("first/adapter.safetensors").read_bytes())
    with pytest.raises(EcgflowError, match="damaged"):
        choose_model("second")


def test_thinning_keeps_the_errors_and_the_total_weight():
    sure = np.tile([1.0, 0, 0, 0, 0], (4000, 1))
    traits = beat_traits(np.ones((4000, 1, 128), np.float16), np.ones((4000, 2)), sure)
    label = (torch.arange(4000) % 200 == 0).long()
    kept = thinned({"traits": torch.tensor(traits), "label": label, "weight": label * 0 + 1.0}, 400)
    assert kept["weight"][kept["label"] == 1].tolist() == [1] * 20
    assert len(kept["label"]) == 400 and kept["weight"].sum() == pytest.approx(4000, rel=0.15)
