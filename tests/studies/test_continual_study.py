"""The continual study from config to figures, and updating a learner that it saved."""

import logging
from contextlib import chdir
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from project import NOTHING
from safetensors.torch import load_file
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from ecgflow.cache.load import RecordCache
from ecgflow.cli import steps
from ecgflow.cli.main import app
from ecgflow.config.load import load_config, merge
from ecgflow.data.frames import read_frames
from ecgflow.errors import EcgflowError
from ecgflow.learning.continual.saved import SavedLearner
from ecgflow.learning.continual.update import update_learner
from ecgflow.learning.recorder import Recorder, record_run
from ecgflow.pipeline.plan import Plan
from ecgflow.storage import read_json
from ecgflow.studies.continual.scenario import load_scenario
from ecgflow.studies.continual.train import train

HOME, SOURCE = "ecgflow.learning.continual", "simulated-frames"
QUICK = {"source": SOURCE, "leads": ["MLII"], "epochs": 2, "optimiser": {"learning_rate": 0.003}}
PAIRS = [{"name": "one", "classes": ["AFIB", "N"]}, {"name": "two", "classes": ["SVTA", "B"]}]
YEARS = [{"name": "early", "before": "2021-01-01"}, {"name": "late", "since": "2021-01-01"}]
STUDY = {
    "scenarios": {
        "class": QUICK | {"paired": True, "tasks": PAIRS},
        "time": QUICK | {"tasks": YEARS, "most_patients": 22},
    },
    "methods": {
        "joint": {"strategy": f"{HOME}.strategy.Joint"},
        "clops": {"strategy": f"{HOME}.clops.Clops"},
        "best": {
            "strategy": f"{HOME}.balanced.BalancedReplay",
            "network": {"model": "ecgflow.models.rhythm.RhythmNetwork"},
            "output_per_class": True,
        },
    },
    "seeds": [0],
    "ablations": {"storage": [0.25], "acquisition": [1]},
    "resamples": 20,
}


def planned(changes=(), redistributable=True):
    data = {"sources": {SOURCE: "all"}, "catalog": {SOURCE: {"redistributable": redistributable}}}
    config = load_config(merge(NOTHING, {"data": data}))
    study = type(config).model_validate(dict(config) | {"continual": merge(STUDY, dict(changes))})
    return Plan(study)


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    """Run on a source that may not be redistributed."""
    with chdir(folder := tmp_path_factory.mktemp("continual")):
        plan = planned(redistributable=False)
        steps.cache_records(plan, plan.select([SOURCE]))
        steps.train(plan, plan.study("continual").runs, 0)
        steps.summarise(plan, plan.study("continual"))
    return folder, plan.study("continual")


@pytest.fixture
def study(finished_study, monkeypatch):
    monkeypatch.chdir(finished_study[0])
    return finished_study[1]


def run_of(study, experiment, method):
    return next(r for r in study.runs if (r.experiment, r.method) == (experiment, method))


def test_scores_follow_from_the_predictions(study):
    scores = pd.read_csv(study.folder / "scores.csv", dtype={"seed": str})
    assert scores["simulated"].all()
    rows = scores.query("experiment == 'class' and partition == 'test' and seed == 'all'")
    value = rows.set_index(["method", "variant", "metric"])["value"]
    table = pd.read_parquet(run_of(study, "class", "best").folder / "predictions.parquet")
    for variant in ("main", "pair-scored"):
        cells = table[(table["partition"] == "test") & (table["variant"] == variant)]
        auc = {
            k: roc_auc_score(c["label"], c["score"]) for k, c in cells.groupby(["stage", "task"])
        }
        average = (auc[1, 0] + auc[1, 1]) / 2
        assert value["best", variant, "average_auc"] == pytest.approx(average, abs=1e-5)
        assert value["best", variant, "bwt"] == pytest.approx(auc[1, 0] - auc[0, 0], abs=1e-5)
    gain = value["best", "main", "average_auc"] - value["clops", "main", "average_auc"]
    assert value["best minus clops", "main", "average_auc"] == pytest.approx(gain, abs=1e-5)
    assert ("joint", "main", "bwt") not in value
    assert {"lowest", "easy-to-hard", "lowest-b0.25-a1"} <= set(rows["variant"])
    orders = [read_json(r.folder / "result.json")["tasks"] for r in study.runs if r.needs]
    assert sorted(orders) == [["one", "two"], ["two", "one"]]


def test_a_class_that_a_split_lacks_is_reported(study):
    table = pd.read_parquet(run_of(study, "time", "clops").folder / "predictions.parquet")
    lacking = ~table.groupby(["partition", "task", "class"])["label"].any()
    partition, task, name = lacking[lacking].index[0]
    notes = read_json(study.folder / "summary.json")["notes"]
    place = f"{partition} patients of task {YEARS[task]['name']} cannot score"
    assert any(place in note and name.partition(":")[2] in note for note in notes)


@pytest.mark.parametrize("split", range(3))
def test_a_patient_is_on_one_side_in_all_tasks_and_common_classes_on_every_side(study, split):
    run = run_of(study, "class", "clops")
    parts = load_scenario(run.settings["scenario"], run.entries).partitions(split, 64)
    sides = [{int(p) for t in tasks for p in t.examples["patient"]} for tasks in parts.values()]
    assert sum(map(len, sides)) == len(set().union(*sides)) == 48
    assert all(task.examples["labels"].any(0).all() for own in parts.values() for task in own)


def test_no_restricted_frame_reaches_the_results(study):
    run = run_of(study, "class", "clops")
    assert "restricted" in run.entries[0].folder.parts
    assert not [
        key for key in load_file(run.folder / "model/buffer.safetensors") if "frames" in key
    ]
    assert (
        "No ECG is drawn"
        in read_json(study.folder / "summary.json")["captions"]["continual-storage-time"]
    )


def test_a_loaded_learner_gives_its_runs_scores(study):
    run = run_of(study, "class", "clops")
    saved, table = (
        SavedLearner.load(run.folder),
        pd.read_parquet(run.folder / "predictions.parquet"),
    )
    probe, scores = saved.probes["one"], table.query("stage == 1").set_index("frame")["score"]
    expected = scores[probe["origin"][:, 1].tolist()]
    np.testing.assert_allclose(saved.learner.logits(probe["frames"])[:, 0], expected, atol=1e-5)


def test_a_resumed_run_writes_what_an_unbroken_one_did(study, tmp_path, monkeypatch, caplog):
    unbroken, plan = run_of(study, "class", "clops"), planned(redistributable=False)
    run = replace(unbroken, root=tmp_path)
    run.folder.parent.mkdir()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Recorder, "save_curves", lambda *arguments: 1 / 0)
        record_run(run, train, plan.sources, plan.config.compute)
    caplog.clear()
    with caplog.at_level(logging.INFO, "ecgflow"):
        record_run(run, train, plan.sources, plan.config.compute)
    assert f"{run.title}: task 2 (two), epoch 1/2, loss" in caplog.text
    assert "task 1" not in caplog.text
    # The model's description holds the checksums of its weights and buffer.
    for name in ("predictions.parquet", "storage.parquet", "model/model.json"):
        assert (run.folder / name).read_bytes() == (unbroken.folder / name).read_bytes()
    curves = [read_json(one.folder / "curves.json")["learning"] for one in (run, unbroken)]
    pd.testing.assert_frame_equal(*(pd.DataFrame(rows).drop(columns="time") for rows in curves))


def test_more_seeds_or_splits_rerun_nothing_and_another_buffer_reruns_all(tmp_path):
    def keys(changes):
        with chdir(tmp_path):
            return {run.key for run in planned(changes).study("continual").runs}

    assert keys({}) < keys({"seeds": [0, 1], "scenarios": {"class": {"splits": 2}}})
    assert not keys({"storage": 0.5, "ablations": None}) & keys({})


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"leads": ["V2"]}, "nearest is 'V1'"),
        ({"classes": ["AFIB", "SVT"]}, "unknown class 'SVT'"),
        ({"labels": "rythm"}, "nearest is 'rhythm'"),
        ({"site": 7}, "No frame"),
    ],
)
def test_a_task_that_names_nothing_is_refused(study, task, message):
    changes = {"scenarios": {"time": {"tasks": [YEARS[0], {"name": "odd"} | task]}}}
    run = planned(changes, redistributable=False).study("continual").runs[-1]
    with pytest.raises(EcgflowError, match=message):
        load_scenario(run.settings["scenario"], run.entries)


@pytest.fixture
def new_task(study):
    """Ventricular tachycardia, which the class scenario lacks, against normal rhythm."""
    cache = RecordCache(study.entries[0].folder)
    names = np.array([name.split(":")[1] for name in cache["classes"]])[cache["labels"].argmax(1)]
    rows = np.isin(names, ["VT", "N"])
    return cache["frames"][rows, 0], names[rows].tolist(), cache["patient"][rows].tolist()


@pytest.mark.parametrize("method", ["clops", "best"])
def test_an_updated_learner_stands_alone(study, new_task, method, tmp_path, monkeypatch):
    folder = run_of(study, "class", method).folder
    table = update_learner(folder, *new_task, name="vt", out=tmp_path / "first")
    assert table["task"].tolist() == ["one", "two", "vt"]
    assert table["auc_after"].iloc[-1] > 0.7
    assert table["auc_before"].isna().tolist() == [False, False, method == "best"]
    assert (tmp_path / "first/restricted/buffer.safetensors").is_file()
    monkeypatch.chdir(tmp_path)  # Away from the caches.
    again = update_learner("first", *new_task, name="more", out="second", redistributable=True)
    np.testing.assert_allclose(again["auc_before"][:3], table["auc_after"])
    saved = SavedLearner.load(tmp_path / "second")
    assert saved.restricted
    buffer = saved.learner.buffer
    assert not torch.isin(
        buffer["patient"][buffer["task"] == 2], saved.probes["vt"]["patient"]
    ).any()


def test_bad_tasks_are_refused_and_nothing_is_overwritten(study, new_task, tmp_path):
    frames, labels, patients = new_task
    good = {
        "learner": run_of(study, "class", "clops").folder,
        "name": "vt",
        "out": tmp_path / "new",
    }
    good |= {"frames": frames, "labels": labels, "patients": patients}
    for change, message in (
        ({"out": good["learner"]}, "in use"),
        ({"learner": run_of(study, "class", "joint").folder}, "no saved learner"),
        ({"name": "one"}, "none of: one, two"),
        ({"labels": labels[1:]}, "each with a label"),
        ({"labels": ["third", *labels[1:]]}, "needs two classes"),
        ({"labels": [None, *labels[1:]]}, "label is empty"),
        ({"labels": [["N", "VT"], *labels[1:]]}, "exactly one class"),
        ({"patients": labels}, "has one patient"),
        ({"frames": frames * np.nan}, "missing samples"),
    ):
        with pytest.raises(EcgflowError, match=message):
            update_learner(**good | change)
    assert not (tmp_path / "new").exists()


@pytest.fixture
def recordings(new_task, tmp_path):
    """A table of twelve files, each with two frames of one class."""
    frames, labels, _ = new_task
    lines = ["file,label,patient"]
    for label in ("N", "VT"):
        own = frames[np.array(labels) == label][:12].reshape(6, -1)
        for number, signal in enumerate(own):
            np.savetxt(tmp_path / f"{label}{number}.csv", signal, "%.3f", header="II", comments="")
            lines.append(f"{label}{number}.csv,{label},p{number}")
    (tmp_path / "task.csv").write_text("\n".join(lines))
    return tmp_path / "task.csv"


def test_the_command_prints_what_was_forgotten(study, recordings, tmp_path):
    folder = run_of(study, "class", "best").folder
    arguments = ["update", folder, recordings, "--out", tmp_path / "ward", "--fs", 100]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    table = pd.read_csv(tmp_path / "ward/forgetting.csv")
    assert table["task"].tolist() == ["one", "two", "ward"]
    for text in ("auc_before", "New classes: VT.", "supports no claim"):
        assert text in result.output


def test_a_table_reads_the_same_however_it_was_saved(recordings):
    def read(text):
        recordings.write_text(text, "utf-8")
        found = read_frames(recordings, 3, 64, 100, 100, None)
        return np.array(found.frames).tolist(), found.labels, found.patients

    clean = recordings.read_text()
    expected = read(clean)
    assert len(expected[0]) == 24
    header = '\ufeffWard 3;;\r\n\r\n"File";Label; Patient ID'
    assert (
        read(clean.replace("file,label,patient", header).replace(",", ";") + "\n;;\n") == expected
    )
    for text, message in (
        (clean.replace("label", "kind"), "needs a header"),
        (clean.replace("N1.csv", "absent.csv"), "line 3: cannot use its file"),
        (clean.replace(",p1", ","), "line 3: the patient is empty"),
        (clean.replace(",p1", ",Jos?"), "in place of a letter"),
        (clean.replace("N1.csv", "N0.csv"), "on line 2 too"),
        (clean.replace(",N,", ",N,AFIB,"), "more cells"),
    ):
        with pytest.raises(EcgflowError, match=message):
            read(text)
