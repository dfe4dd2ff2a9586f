"""The explorer's study and command, short of a browser."""

import numpy as np
import pandas as pd
import pytest
from explorer_page import page_data
from exports import PERSON, table
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from typer.testing import CliRunner

from ecgflow.cache.load import RecordCache
from ecgflow.cli import steps
from ecgflow.cli.main import app
from ecgflow.data.datasets.digits import read_bundled
from ecgflow.data.simulate import simulate_record, write_record
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.jobs import Jobs
from ecgflow.storage import read_json

SIGNALS = np.random.default_rng(0).normal(size=(12, 40))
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

    def do(job):
        for need in job.needs:
            do(need)
        if job.rule == "cache_records":
            steps.cache_records(plan, job.items)
        elif job.rule != "summarise":
            steps.train(plan, job.items, 0)

    do(Jobs(plan).summary("explorer"))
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


@pytest.fixture
def explore(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        line = ["explore", *map(str, arguments), "--out", "page.html"]
        result = CliRunner().invoke(app, line, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return page_data(tmp_path / "page.html")

    return run


def test_a_recording_gets_the_beats_and_labels_of_annotate(explore, tmp_path):
    import ecgflow

    record = simulate_record(0, 15, 60)
    write_record(tmp_path / "rec", record)
    expected = ecgflow.annotate(tmp_path / "rec").beats
    shown, arrays = explore("rec")
    assert shown["sample"].tolist() == expected["sample"].tolist()
    assert shown["predicted_class"].tolist() == expected["label"].tolist()
    # Each bracket holds a steep wave.
    slopes = np.abs(arrays["increments"].reshape(len(shown), -1)[:, 1:])
    spans = (arrays["spans"].reshape(-1, 2) * 399).astype(int)
    assert all(slope[a:b].max() > 20 for slope, (a, b) in zip(slopes, spans, strict=True))

    shown, _ = explore("rec", "--beats", "atr")
    ventricular = [mark[0] for mark in record.marks if mark[1] == "V"]
    assert shown.query("true_class == 'V'")["sample"].tolist() == ventricular != []

    np.save("lead.npy", record.signals[:, 0])
    assert len(explore("lead.npy", "--fs", record.fs, "--most", 20)[0]) == 20


def test_personal_details_stay_out_of_the_page(explore, tmp_path, caplog):
    head = "Name,Jane Doe\nDate of Birth,1970-01-02\n\ntime (s),ECG (mV)\n"
    (tmp_path / "watch.csv").write_text(table(head, lambda _, t, x: f"{t:.5f},{x}"))
    shown, _ = explore("watch.csv")
    page = (tmp_path / "page.html").read_text("utf-8")
    words = page.partition('"arrays"')[0] + page.partition('"cells"')[2] + caplog.text
    assert len(shown) > 20
    assert not any(word in words for word in (*PERSON[:2], "1970-"))


@pytest.mark.parametrize("text", ["{}", "\ufeffClass\r\n\r\n{}\r\n,\r\n"])
def test_labels_are_read_as_spreadsheets_save_them(explore, tmp_path, text):
    np.save("signals.npy", SIGNALS)
    (tmp_path / "labels.csv").write_text(text.format('007\n"a, b"\n é \n' * 4), "utf-8")
    shown, _ = explore("signals.npy", "--labels", "labels.csv")
    assert shown["label"].tolist() == ["007", "a, b", "é"] * 4


def test_numbers_match_however_they_are_spelled(explore):
    np.save("signals.npy", SIGNALS)
    np.save("labels.npy", np.arange(12))
    np.savetxt("called.txt", np.arange(12))
    shown, _ = explore("signals.npy", "--labels", "labels.npy", "--predicted", "called.txt")
    assert set(shown["error"]) == {"correct"}


def test_images_give_the_same_page_however_they_are_stored(explore):
    images = read_bundled(None, [])["images"][:12]
    found = []
    for version in (images, 255 - images, images[:, None] / 255, images[..., None].repeat(3, -1)):
        np.savez("images.npz", x=version, labels=np.arange(12.0), predicted=np.arange(12) % 10)
        shown, arrays = explore("images.npz")
        found.append(arrays["pixels"])
        assert shown["error"].tolist() == ["correct"] * 10 + ["misclassified"] * 2
    assert found[0].any()
    assert all(np.array_equal(pixels, found[0]) for pixels in found)


@pytest.mark.parametrize("distance", ["bottleneck", "wasserstein"])
def test_neighbours_follow_the_chosen_distance(explore, distance):
    # One bar each: from 0.5, 0.4 and 0.1 to 1.
    np.save("signals.npy", [[0, 1, dip, 1] for dip in (0.5, 0.4, 0.1)])
    _, arrays = explore("signals.npy", "--distance", distance)
    np.testing.assert_allclose(arrays["neighbourDistances"][:2], [0.1, 0.4], rtol=0.01)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (SIGNALS[:2], [], "needs 3 examples"),
        (np.where(np.arange(12)[:, None] == 7, np.nan, SIGNALS), [], "signal 7 holds NaN"),
        (SIGNALS.astype(object), [], "not objects"),
        (SIGNALS.astype(str), [], "real numbers"),
        (np.zeros((4, 5, 5, 5)), [], r"shape \(4, 5, 5, 5\)"),
        (np.zeros((200, 512, 512), bool), [], "--most 190"),
        (SIGNALS[0], [], "--fs"),
        (np.zeros(3000), ["--fs", 250], "too few beats"),
        (SIGNALS, ["--fs", 250], "--fs does not apply"),
        (SIGNALS, ["--lag", 39], "at most 38"),
        (SIGNALS, ["--most", 20_001], "20,000"),
        (SIGNALS, ["--labels", "absent.txt"], "Cannot read absent.txt"),
        (SIGNALS, ["--labels", "long.txt"], "12 examples, but labels has 13"),
        (SIGNALS, ["--labels", "wide.txt"], "one column"),
        (SIGNALS.reshape(12, 5, 8), ["--threshold", 9], "among the pixels"),
    ],
)
def test_bad_input_is_refused_with_its_cause(explore, tmp_path, values, options, message):
    np.save("bad.npy", values)
    (tmp_path / "long.txt").write_text("N\n" * 13)
    (tmp_path / "wide.txt").write_text("1;N\n" * 12)
    with pytest.raises(EcgflowError, match=message):
        explore("bad.npy", *options)
    assert not (tmp_path / "page.html").exists()


def test_another_file_is_not_overwritten(explore, tmp_path):
    np.save("signals.npy", SIGNALS)
    (tmp_path / "page.html").write_text("mine")
    with pytest.raises(EcgflowError, match="no explorer page"):
        explore("signals.npy")
    assert (tmp_path / "page.html").read_text() == "mine"
