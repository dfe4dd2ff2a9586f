import numpy as np
import pandas as pd
import pytest
from explorer_page import page_data
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

from ecgflow.cache.load import RecordCache
from ecgflow.cli import steps
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.batches import batches
from ecgflow.storage import read_json

STUDY = {
    "data": {"sources": {"sklearn-digits": "all"}},
    "beats": {"experiments": {"detection": {"seeds": [0, 1], "test_share": 0.5}}},
    "explorer": {
        "digits": {"source": "sklearn-digits", "examples": 200},
        "heartbeats": {"experiment": "detection", "method": "knn-euclidean", "examples": 150},
    },
}


def run_study(project):
    """Do the jobs that the study's summary needs, in this process."""
    plan = project.plan()
    for source in plan.sources:
        steps.fetch_source(plan, source)
        steps.cache_records(plan, list(plan.entries(source).values()))
    for run in plan.study("explorer").runs:
        for job in batches(plan, "beats") if run.needs else ():
            if any(needed in job.items for needed in run.needs):
                steps.train(plan, job.items, 0)
        steps.train(plan, [run], 0)
    steps.summarise(plan, plan.study("explorer"))
    steps.write_report(plan, ["explorer"], {})
    return plan.study("explorer").runs


def test_the_study_trains_one_model_and_gives_its_pages_and_rows(project):
    project.configure(STUDY)
    digits, beats = run_study(project)
    assert [f.name for f in project.results.glob("runs/beats/[!.]*")] == [
        beats.needs[0].folder.name
    ]
    report = (project.results / "report.html").read_text("utf-8")
    assert 'href="explorer/digits.html"' in report
    assert 'href="explorer/beats.html"' in report

    scores = project.scores().query("seed == 'all'").set_index(["experiment", "metric", "method"])
    accuracy = scores.sort_index().loc["digits", "loop_group_accuracy"]
    votes = pd.read_parquet(digits.folder / "predictions.parquet")
    assert set(votes.query("method == 'mds'")["digit"].value_counts()) == {20}
    for method in ("isomap", "mds", "tsne"):
        own, row = votes[votes["method"] == method], accuracy.loc[method]
        assert row["value"] == pytest.approx(np.mean(own["label"] == own["predicted"]))
        assert 0.6 < row["ci_low"] < row["value"] < row["ci_high"]  # Above always "no loop".

    own = pd.read_parquet(beats.folder / "predictions.parquet").query("method == 'tsne'")
    places, labels = own[["x", "y"]].to_numpy(), own["label"].to_numpy(str)
    expected = cross_val_predict(
        KNeighborsClassifier(5), places, labels, groups=own["patient"], cv=LeaveOneGroupOut()
    )
    assert own["predicted"].tolist() == expected.tolist()

    shown, arrays = page_data(project.results / "explorer/beats.html")
    tested = pd.read_parquet(beats.needs[0].folder / "predictions.parquet")
    both = shown.merge(tested.query("partition == 'test'"), on=["record", "sample"])
    assert len(both) == len(shown) == 150
    assert both["true_class"].equals(both["label"])
    assert both["predicted_class"].equals(both["predicted"])
    last = shown.iloc[-1]
    cache = RecordCache(next(e.folder for e in beats.entries if e.id == last["record"]))
    window = cache["window"][cache["sample"] == last["sample"]][0, 0]
    np.testing.assert_allclose(arrays["increments"][-400:].cumsum() / 990, window, atol=1e-3)


def test_data_that_may_not_be_passed_on_gets_scores_and_no_page(project):
    project.configure(STUDY)
    project.configure({"data": {"catalog": {"sklearn-digits": {"redistributable": False}}}})
    project.configure({"explorer": {"heartbeats": None}, "beats": None})
    project.configure({"data": {"sources": {"clinic": None}}})
    (run,) = run_study(project)
    assert [file.name for file in project.results.rglob("*.html")] == ["report.html"]
    assert "isomap/loop_group_accuracy" in read_json(run.folder / "result.json")["metrics"]


def test_a_method_that_is_not_run_is_named_with_those_that_are(project):
    project.configure(STUDY)
    project.configure({"explorer": {"heartbeats": {"method": "knn"}}})
    plan = project.plan()
    steps.fetch_source(plan, "clinic")
    with pytest.raises(EcgflowError, match=r"knn in detection.*knn-euclidean in detection"):
        plan.study("explorer")
