"""The examples of docs/own-model.md, in a project's folder that is on no import path."""

import re
import sys
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from project import ROOT, Project, planned
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from typer.testing import CliRunner

from ecgflow import keys
from ecgflow.cli import steps
from ecgflow.cli.main import app
from ecgflow.config.load import load_config, read_yaml
from ecgflow.errors import EcgflowError
from ecgflow.evaluation.intervals import patient_weights
from ecgflow.learning.runs import flattened
from ecgflow.storage import read_json, write_json

PAGE = (ROOT / "docs" / "own-model.md").read_text("utf-8")
EXAMPLES = dict(re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", PAGE, re.DOTALL))
FIXED = {"task": "aami", "records": ["clinic:even"], "test_records": ["clinic:odd"]}
FOLDS = {"splits": 2, "cross_validate": True, "validation_share": 0.2}
NARROW, WIDE = (f"betti-net.width-{width}.learning_rate-0.01" for width in (8, 32))


def forget_own_code():
    """As a new process would have."""
    for name in ("my_models", "more_models", "parts", "lab"):
        sys.modules.pop(name, None)
    for function in (keys.module_digests, keys._root, keys._module, keys._modules_along):
        function.cache_clear()


@contextmanager
def inside(folder):
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [path for path in sys.path if path])
        patch.setattr(sys, "dont_write_bytecode", True)
        yield
        forget_own_code()


@pytest.fixture
def own(project):
    for name, text in EXAMPLES.items():
        (project.folder / name).write_text(text)
    with inside(project.folder):
        yield project


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory, mirror):
    project = Project.create(tmp_path_factory.mktemp("own") / "mon étude", mirror)
    for name, text in EXAMPLES.items():
        (project.folder / name).write_text(text)
    demo = read_yaml(ROOT / "config" / "demo.yaml")
    without = {"experiments": {"ecg5000": {"autoencoders": {"best": None, "paper": None}}}}
    without["experiments"]["mitdb"] = None
    sources = dict.fromkeys(["simulated-beats", "simulated-frames", "iris"], "all")
    with inside(project.folder):
        for name in ("sweep.yaml", "more.yaml"):
            project.configure(read_yaml(Path(name)))
        project.configure(
            {
                "data": {"sources": sources},
                "beats": {
                    "experiments": {
                        "fixed": FIXED | {"seeds": [0, 1], "methods": [NARROW, WIDE, "bayes"]},
                        "detection": FOLDS | {"methods": ["knn-euclidean", "bayes"]},
                    },
                    "training": {"epochs": 2, "batch_size": 64},
                },
                "anomaly": without | {"monitors": {"vfdb": None}},
                "continual": {
                    "scenarios": {"domain": None},
                    "methods": dict.fromkeys(set(demo["continual"]["methods"]) - {"joint"}),
                },
                "svm": {"experiments": {"perg": None, "ecg-v": None}},
            }
        )
        plan = project.plan()
        for source in plan.sources:
            steps.fetch_source(plan, source)
            steps.cache_records(plan, list(plan.entries(source).values()))
        runs = [run for name in plan.study_names for run in plan.study(name).runs]
        runs = [run for run in runs if run.study != "svm" or run.method in ("grid", "strikes")]
        steps.train(plan, runs, 0)
        folders = [run.folder.relative_to(plan.results) for run in runs]
        write_json(plan.results / "current.json", {"folders": folders})
    return project, runs


@pytest.fixture
def runs(trained_once):
    project, found = trained_once
    with inside(project.folder):
        yield lambda experiment, method: [
            run for run in found if (run.experiment, run.method) == (experiment, method)
        ]


def call(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def compared(tmp_path, *arguments):
    output = call("compare", *arguments, "--out", tmp_path / "out.csv", "--resamples", 100)
    table = pd.read_csv(tmp_path / "out.csv", index_col=["patient", "metric"])
    (tmp_path / "out.csv").unlink()
    assert "simulated" in output or not table["simulated"].any()
    return table


def rows_of(run, partition="test"):
    rows = pd.read_parquet(run.folder / "predictions.parquet").query("variant == 'main'")
    return rows[rows["partition"] == partition] if "partition" in rows else rows


def close(value):
    return pytest.approx(value, abs=1e-5)


def test_an_edit_changes_the_keys_of_that_modules_runs_alone(own):
    def found():
        forget_own_code()
        return {run.method: run.key for run in planned(own).study("beats").runs}

    own.configure(read_yaml(Path("own.yaml")))
    Path("my_models.py").write_text(f"import parts\n{EXAMPLES['my_models.py']}", "utf-8-sig")
    Path("parts.py").write_text("")
    for file, rerun in ("my_models", {"betti-net"}), ("parts", {"betti-net"}), ("lab", set()):
        before = found()
        with Path(f"{file}.py").open("a") as module:
            module.write("SCALE = 2\n")
        assert {name for name, key in found().items() if key != before[name]} == rerun


@pytest.mark.parametrize(
    ("model", "text", "message"),
    [
        ("labs.Net", "", "no labs.py in .*mon étude"),
        ("my_models.BetiNet", "", "nearest is 'BettiNet'"),
        ("ecgflow.models.nothing.Net", "", "No module named 'ecgflow.models.nothing'"),
        ("lab.Net", "\ndef (", "at lab.py, line 2: SyntaxError"),
        ("lab.Net", "import not_installed", "at lab.py, line 1: ModuleNotFoundError"),
        ("lab.Net", "raise SystemExit(0)", "line 1: SystemExit"),
        ("lab.Net", "class Net: pass", "must be a subclass of torch.nn.Module"),
        ("more_models.Bottleneck", "", r"built from \(shapes, classes, \*\*params\)"),
        ("code.Net", "", "an installed module is named code too"),
    ],
)
def test_a_wrong_name_or_broken_module_is_named_as_the_config_loads(own, model, text, message):
    for name in ("lab.py", "code.py"):
        Path(name).write_text(text)
    with pytest.raises(EcgflowError, match=f"beats.networks.mine: .*{message}"):
        load_config({"beats": {"networks": {"mine": {"model": model}}}})


@pytest.mark.parametrize(
    ("parameter", "methods"),
    [
        ("size: int", 2),
        ("size: 'float | None' = None", 2),
        ("size: Optional[Literal['list', 'b']] = None", 2),
        ("size: list[int | None] = None", 1),
        ("size: Optional[Sequence[int]] = None", 1),
        ("size: int | tuple[int, int] = 3", None),
        ("size", None),
        ("**more", None),
    ],
)
def test_a_constructors_annotation_decides_what_a_list_is(own, parameter, methods):
    Path("lab.py").write_text(
        "from typing import *\nfrom torch.nn import Module\n"
        f"class Net(Module):\n def __init__(self, shapes, classes, {parameter}): pass"
    )
    overrides = {"beats": {"networks": {"mine": {"model": "lab.Net", "params": {"size": [1, 2]}}}}}
    if methods:
        assert sum(n.startswith("mine") for n in load_config(overrides).beats.networks) == methods
    else:
        with pytest.raises(EcgflowError, match="may take one value or a list"):
            load_config(overrides)


def test_all_mistakes_are_named_at_once(own):
    overrides = {
        "beats": {"baselines": {"ridge": {"model": "sklearn.linear_model.RidgeClassifier"}}},
        "continual": {"methods": {"derpp": {"params": {"logit_wieght": 1}}}},
    }
    with pytest.raises(EcgflowError, match=r"(?s)predict_proba.*nearest is 'logit_weight'"):
        load_config(overrides)


def test_the_folder_is_not_searched_for_what_no_config_names(own):
    load_config({"beats": {"baselines": {"nb": {"model": "sklearn.naive_bayes.GaussianNB"}}}})
    assert str(own.folder) not in sys.path


@pytest.mark.parametrize("method", [WIDE, "bayes"])
def test_annotate_uses_an_own_model_from_its_folder(runs, method, tmp_path):
    run = runs("fixed", method)[0]
    record = next(entry for entry in run.entries if entry.id in run.test_records)
    call("annotate", record.raw, "--beats", "atr", "--model", run.folder, "--out", tmp_path)
    both = pd.read_csv(tmp_path / f"{record.name}.beats.csv").merge(
        rows_of(run).query("record == @record.id"), on="sample"
    )
    assert len(both) > 40 and (both["label_x"] == both["predicted"]).mean() > 0.95


def test_beat_methods_differ_as_scikit_learn_says(runs, tmp_path):
    table = compared(tmp_path, WIDE, "bayes")
    sides = [[rows_of(run) for run in runs("fixed", method)] for method in (WIDE, "bayes")]
    patients = sorted(set(sides[0][0]["patient"]))

    def difference(metric, weights):
        drawn = dict(zip(patients, weights, strict=True))
        a, b = (
            np.mean([metric(r["label"], r["predicted"], r["patient"].map(drawn)) for r in side])
            for side in sides
        )
        return a - b

    def accuracy(label, predicted, weights):
        return accuracy_score(label == predicted, [True] * len(label), sample_weight=weights)

    def f1(label, predicted, weights):
        return f1_score(label == "N", predicted == "N", sample_weight=weights)

    draws = [difference(accuracy, row) for row in patient_weights(len(patients), 100)]
    found = table.loc["all", "accuracy"][["difference", "ci_low", "ci_high"]]
    assert list(found) == close([draws[0], *np.quantile(draws[1:], [0.025, 0.975])])
    assert found["ci_low"] < found["ci_high"]
    for patient, alone in zip(patients, np.eye(len(patients)), strict=True):
        assert table.loc[(patient, "f1_N"), "difference"] == close(difference(f1, alone))


def test_anomaly_methods_differ_as_scikit_learn_says(runs, tmp_path):
    a, b = (rows_of(runs("ecg5000", method)[0]) for method in ("bottleneck", "pca"))
    found = compared(tmp_path, "bottleneck", "pca").loc["all", "auc"]
    assert list(found[["a", "b"]]) == close(
        [roc_auc_score(rows["label"] != "N", rows["score"]) for rows in (a, b)]
    )
    assert found["ci_low"] < found["difference"] < found["ci_high"]


def test_continual_methods_differ_as_scikit_learn_says(runs, tmp_path):
    table = compared(tmp_path, "replay-all", "class/joint", "--partition", "validation")
    for side, method in (("a", "replay-all"), ("b", "joint")):
        last = rows_of(runs("class", method)[0], "validation").query("stage == 1")
        aucs = [roc_auc_score(t["label"], t["score"]) for _, t in last.groupby("task")]
        assert table.loc[("all", "average_auc"), side] == close(np.mean(aucs))
    patient = last["patient"].iloc[0]
    placements = []
    for frame in last[last["patient"] == patient].itertuples():
        others = last[(last["task"] == frame.task) & (last["label"] != frame.label)]
        placements.append(
            roc_auc_score([frame.label, *others["label"]], [frame.score, *others["score"]])
        )
    assert table.loc[(patient, "placement"), "b"] == close(np.mean(placements))


def test_svm_methods_differ_as_scikit_learn_says(runs, tmp_path):
    found = compared(tmp_path, "grid", "strikes").loc["all", "accuracy"]
    sides = [rows_of(runs("iris-2", method)[0]) for method in ("grid", "strikes")]
    assert list(found[["a", "b"]]) == close(
        [accuracy_score(rows["positive"], rows["decision"] > 0) for rows in sides]
    )


def test_one_run_is_paired_with_the_same_split_of_a_method(runs, tmp_path):
    knn, bayes = (runs("detection", m)[1] for m in ("knn-euclidean.inputs-betti", "bayes"))
    assert "1 of B's 2 runs" in call("compare", knn.folder, "bayes")
    rows = rows_of(bayes)
    found = compared(tmp_path, knn.folder, "bayes").loc["all", "accuracy"]
    assert found["b"] == close(accuracy_score(rows["label"], rows["predicted"]))


def test_folds_are_pooled(runs, tmp_path):
    rows = pd.concat(map(rows_of, runs("detection", "bayes")))
    table = compared(tmp_path, "bayes", "knn-euclidean.inputs-betti")
    expected = f1_score(rows["label"], rows["predicted"], pos_label="abnormal")
    assert table.loc[("all", "f1_abnormal"), "a"] == close(expected)


def test_what_cannot_be_compared_is_refused(runs):
    first, second = (run.folder for run in runs("detection", "bayes"))
    for arguments, message in [
        ((first, second), "did not score the same examples"),
        (("fixed/bayes", "detection/bayes"), "did not score the same examples"),
        (("bayes", "bayes"), "(?s)several places.*demo/beats/fixed/bayes"),
        (("pca", "joint"), "anomaly cannot be compared with one of continual"),
        (("betti-net", "bayes"), f"(?s)is swept.*{WIDE}"),
        (("baye", "pca"), "nearest is 'bayes'"),
        ((WIDE, NARROW, "--partition", "validation"), "no validation predictions"),
        ((WIDE, NARROW, "--metric", "f1-V"), "unknown metric"),
        ((WIDE, NARROW, "--out", "mine.yaml"), "mine.yaml exists"),
    ]:
        with pytest.raises(EcgflowError, match=message):
            call("compare", *arguments)


def test_runs_are_found_by_mlflow_id_and_name(finished):
    published = {run.data.params["method"]: run.info for run in finished.published()}
    network, baseline = published["modular"].run_id, published["knn-euclidean"].run_name
    by_method = call("compare", "modular", "knn-euclidean")
    assert call("compare", network, baseline).endswith(by_method)
    with pytest.raises(EcgflowError, match="is a summary"):
        call("compare", network, published["summary"].run_id)


def test_swept_values_are_among_the_parameters_for_mlflow(runs):
    params = flattened(read_json(runs("fixed", NARROW)[0].folder / "run.json")["settings"])
    assert (params["method.params.width"], params["training.learning_rate"]) == (8, 0.01)
