import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import wfdb
from project import ADDRESS, SCORES, Project, jobs_in
from sklearn.metrics import balanced_accuracy_score

from ecgflow.config.load import load_config, read_yaml
from ecgflow.config.root import STUDIES
from ecgflow.data.simulate import write_listing
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.plan import Plan
from ecgflow.pipeline.prune import Pruning, claim, delete, find_unused
from ecgflow.seals import build_folder, is_whole
from ecgflow.storage import read_json

PCA = "sklearn.decomposition.PCA"
ROW = ["study", "experiment", "method", "metric"]
CACHES = "work/demo/caches/*/*/*/contents.json"
RUNS = "results/demo/runs/*/*/contents.json"


def predictions(project, method):
    newest = max(
        project.results.glob(f"runs/beats/detection-{method}-split*"),
        key=lambda f: f.stat().st_mtime,
    )
    return pd.read_parquet(newest / "predictions.parquet"), read_json(newest / "result.json")


def test_the_demo_gives_every_row_and_figure_and_says_simulated(tmp_path):
    demo = Project(tmp_path)
    demo.call("ecgflow", "run", "--cores", "2")
    scores = demo.scores()
    # Only scikit-learn's bundled sets are real.
    assert set(scores.query("not simulated")["experiment"]) == {"digits", "iris-2"}
    assert set(scores["study"]) == set(STUDIES)
    found = set(scores.query("variant == 'main' and seed == 'all'").set_index(ROW).index)
    assert found >= {
        ("anomaly", "ecg5000", "paper", "balanced_accuracy"),
        ("anomaly", "mitdb", "best", "auc"),
        ("anomaly", "vfdb", "monitor", "episode_sensitivity"),
        ("anomaly", "vfdb", "monitor", "false_urgent_per_hour"),
        ("continual", "class", "clops", "bwt_lambda"),
        ("explorer", "digits", "tsne", "loop_group_accuracy"),
        ("svm", "perg", "anneal", "accuracy_unnested"),
    }
    scores = scores.query("study == 'beats'")
    main = scores.query("variant == 'main' and partition == 'test' and seed == 'all'")
    values = main.set_index(["experiment", "metric", "method"])["value"].sort_index()
    methods = {"modular", "modular-no-tda", "knn-euclidean", "knn-dtw", "boosted-trees"}
    headline = [("detection", "balanced_accuracy"), ("typing", "balanced_accuracy")]
    for row in [*headline, ("ds1-ds2", "f1_V")]:
        assert set(values[row].index) - {"best"} == methods | {"modular-minus-modular-no-tda"}
        assert values[row]["modular"] > 0.8
    assert values["ds1-ds2", "f1_V", "best"] > 0.8
    assert {"f1_S", "f1_F", "sensitivity_V", "predictivity_S"} <= set(main["metric"])
    assert {"rate-slow", "rate-fast", "stretch-0.6", "warp-1.6"} <= set(scores["variant"])
    figures = Counter(file.name.partition("-")[0] for file in demo.results.glob("figures/*.png"))
    assert figures.keys() == set(STUDIES)
    assert (figures["beats"], figures["anomaly"]) == (10, 11)
    assert {file.name for file in demo.results.glob("explorer/*")} == {"digits.html", "beats.html"}
    assert all(demo.published(study=study) for study in STUDIES)
    assert "Simulated data" in (demo.results / "report.html").read_text("utf-8")
    assert all("(simulated)" in run.info.run_name for run in demo.published())


def test_a_study_alone_leaves_the_others_in_the_report_while_they_are_current(finished):
    pool = {"records": ["simulated-beats"], "baselines": {"pca": {"model": PCA}}}
    anomaly = {
        "experiments": {"ecg5000": None, "mitdb": None, "pool": pool},
        "monitors": {"vfdb": None},
    }
    finished.configure({"data": {"sources": {"simulated-beats": "all"}}, "anomaly": anomaly})
    assert "train_beats" not in jobs_in(finished.run("anomaly"))
    assert set(finished.scores()["study"]) == {"beats", "anomaly"}
    unplannable = {"digits": None, "heartbeats": {"experiment": "absent"}}
    finished.configure({"beats": {"training": {"epochs": 1}}, "explorer": unplannable})
    assert jobs_in(finished.run("anomaly")) <= {"write_report", "publish"}
    assert set(finished.scores()["study"]) == {"anomaly"}


def test_scores_follow_from_predictions_on_unseen_patients(reference):
    scores = reference.scores().query("variant == 'main' and metric == 'balanced_accuracy'")
    for method in ("modular", "knn-euclidean"):
        rows, result = predictions(reference, method)
        tested = rows.query("partition == 'test' and variant == 'main'")
        assert set(tested["patient"]) == set(result["patients"]["test"])
        assert not set(rows["patient"]) & set(result["patients"]["train"])
        reported = scores.query("method == @method and partition == 'test' and seed == '0'")
        expected = balanced_accuracy_score(tested["label"], tested["predicted"])
        assert reported["value"].item() == pytest.approx(expected, abs=1e-6)


def test_a_second_run_has_nothing_to_do(reference):
    assert "Nothing to be done" in reference.run()


def test_a_changed_record_reruns_its_cache_alone_and_test_labels_move_no_prediction(
    finished, mirror, tmp_path
):
    before, _ = predictions(finished, "modular")
    # A record that keeps its classes, since they decide the split.
    classes = before.query("partition == 'test'").groupby("record")["label"].nunique()
    record = classes.idxmax().removeprefix("clinic/")
    source = shutil.copytree(mirror, tmp_path / "mirror") / ADDRESS
    marks = wfdb.read_annotations(source / f"{record}.atr")
    rng = np.random.default_rng(0)
    marks.symbol = [old if old == "+" else "NV"[rng.integers(2)] for old in marks.symbol]
    wfdb.write_annotations(source / f"{record}.atr", marks)
    write_listing(source)
    finished.configure({"mirror": str(tmp_path / "mirror")})

    caches = finished.written(CACHES)
    finished.run(flags=["--until", "train_beats"])
    (new,) = finished.written(CACHES).items() - caches.items()
    assert new[0].parent.name.startswith(record)
    before, after = (
        t.query("variant == 'main'") for t in (before, predictions(finished, "modular")[0])
    )
    assert (before["label"].to_numpy() != after["label"].to_numpy()).any()
    np.testing.assert_array_equal(before["p_normal"], after["p_normal"])


def test_an_old_setting_comes_back_untrained_and_prune_shows_before_it_deletes(finished):
    scores, runs = finished.scores(), finished.written(RUNS)
    finished.configure({"beats": {"training": {"epochs": 1}}})
    assert jobs_in(finished.run(SCORES)) == {"train_beats", "summarise", "write_report"}
    assert not finished.scores().equals(scores)
    ((short, _),) = finished.written(RUNS).items() - runs.items()
    finished.configure({"beats": {"training": {"epochs": 12}}})
    assert jobs_in(finished.run()) <= {"write_report", "publish"}
    assert finished.scores().equals(scores)

    listed = finished.call("ecgflow", "prune")
    assert short.parent.name in listed
    assert "2 unused folders" in listed
    assert short.exists()
    finished.call("ecgflow", "prune", "--yes")
    assert finished.written(RUNS) == runs
    assert "Nothing to be done" in finished.run()


def test_prune_keeps_other_configs_results_and_users_files_until_they_are_named(finished):
    def baseline_of(file, examples):
        (finished.folder / file).write_text((finished.folder / "mine.yaml").read_text())
        settings = {"beats": {"baselines": {"knn-euclidean": {"max_examples": examples}}}}
        finished.configure(settings, file)
        plan = Plan(load_config(read_yaml(finished.folder / file)))
        claim(plan, "beats", [finished.folder / file], {})
        build_folder(folder := plan.study("beats").runs[-1].folder, write_result)
        return folder

    def write_result(draft):
        (draft / "result.json").write_text("{}")

    left, noted, other = (baseline_of("other.yaml", examples) for examples in (7, 8, 9))
    (noted / "notes.txt").write_text("Mine.")
    build_folder(stray := other.with_name("earlier-0123456789ab"), write_result)
    assert find_unused() == Pruning([left], [noted], [stray])
    assert set(find_unused(unclaimed=True).unused) == {left, stray}
    assert find_unused([other]).unused == sorted([left, other])
    (finished.folder / "other.yaml").unlink()
    delete(find_unused([Path("other.yaml")]).unused)
    assert [folder.exists() for folder in (left, other, noted, stray)] == [False, False, True, True]
    assert all(map(is_whole, finished.plan().study("beats").folders))
    with pytest.raises(EcgflowError, match="no config file that has run"):
        find_unused([Path("typo.yaml")])


def test_a_mistake_that_shows_only_after_the_fetch_is_named(project):
    project.configure({"beats": {"experiments": {"detection": {"test_records": ["clinic"]}}}})
    assert "no record left to train on" in project.run(fails=True)


def test_a_config_mistake_stops_the_workflow_with_a_message(project):
    project.configure({"features": {"windw_beats": 1}})
    output = project.run(fails=True)
    assert "the nearest is 'window_beats'" in output
    assert "Traceback" not in output
