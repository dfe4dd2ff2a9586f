import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch
import wfdb
from hypothesis import given
from hypothesis import strategies as st
from project import ADDRESS, CLINIC, NOTHING
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve

from ecgflow.cli import steps
from ecgflow.config.anomaly import Corruption, Rules
from ecgflow.config.load import load_config, merge
from ecgflow.data.recording import Annotations
from ecgflow.data.simulate import write_listing
from ecgflow.errors import EcgflowError
from ecgflow.evaluation.intervals import patient_weights
from ecgflow.evaluation.ranking import weighted_auc
from ecgflow.models.autoencoders import FoldedAutoencoder, RepeatAutoencoder, load_autoencoder
from ecgflow.monitor.alarms import Alarm
from ecgflow.monitor.alerts import ABNORMAL, BRADYCARDIA, PAUSE, VENTRICULAR_TACHYCARDIA, Alert
from ecgflow.monitor.episodes import Reference, compare
from ecgflow.pipeline.plan import Plan
from ecgflow.seals import sha256
from ecgflow.signal.adaptation import adapt
from ecgflow.signal.beat_context import OWN_INTERVAL, POINTS, context_rows, earliness
from ecgflow.storage import read_json
from ecgflow.studies.anomaly import notices
from ecgflow.studies.anomaly.metrics import (
    alarm_metrics,
    alert_metrics,
    detection_metrics,
    rows_tested,
    score,
)
from ecgflow.studies.anomaly.train.autoencoder import corrupt
from ecgflow.studies.anomaly.train.ectopy import with_ectopy

PCA = {"pca": {"model": "sklearn.decomposition.PCA", "params": {"n_components": 3}}}
FOLDED = {"model": "ecgflow.models.autoencoders.FoldedAutoencoder", "training": {"epochs": 2}}
PEOPLE = {"records": ["clinic:even"], "test_records": ["clinic:odd"], "baselines": PCA}
IN_CONTEXT = {
    "model": "ecgflow.models.autoencoders.ContextAutoencoder",
    "training": {"epochs": 2},
    "corruption": {"ectopy": True},
}
MADE_UP = {"title": "Made up", "version": "1", "licence": "MIT", "citation": "", "simulated": True}


def planned(anomaly, sources, mirror=None, catalog=None):
    empty = {"experiments": {"ecg5000": None, "mitdb": None}, "monitors": {"vfdb": None}}
    data = {"sources": dict.fromkeys(sources, "all"), "catalog": catalog or {"clinic": CLINIC}}
    changes = {"data": data, "anomaly": merge(empty, anomaly), "mirror": str(mirror)}
    return Plan(load_config(merge(NOTHING, changes | {"compute": {"device": "cpu"}})))


def fetched(plan):
    for source in plan.sources:
        steps.fetch_source(plan, source)
    return plan


def trained(plan):
    for source in fetched(plan).sources:
        steps.cache_records(plan, list(plan.entries(source).values()))
    runs = plan.study("anomaly").runs
    steps.train(plan, runs, 0)
    return runs


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.integers(0, 3)), min_size=2))
def test_auc_is_scikit_learns_for_each_resample(rows):
    scores, positive, patient = map(np.array, zip(*rows, strict=True))
    weights = patient_weights(4, 3)
    for row, found in zip(weights, weighted_auc(scores, positive, patient, weights), strict=True):
        if len(set(positive[row[patient] > 0])) < 2:
            assert np.isnan(found)
        else:
            assert found == pytest.approx(
                roc_auc_score(positive, scores, sample_weight=row[patient])
            )


def test_the_published_architecture_has_its_size():
    def lstm(inputs, hidden):
        return 4 * hidden * (inputs + hidden + 2)

    size = lstm(1, 256) + lstm(256, 128) + lstm(128, 128) + lstm(128, 256) + 257
    assert sum(p.numel() for p in RepeatAutoencoder(140).parameters()) == size
    assert FoldedAutoencoder(37)(torch.zeros(3, 37)).shape == (3, 37)


def test_only_drift_reaches_the_target():
    beats = torch.randn(64, 50).cumsum(1)
    inputs, targets = corrupt(beats, Corruption(bumps=1, noise=1, warp=1))
    assert targets.equal(beats) and not inputs.equal(beats)
    inputs, targets = corrupt(beats, Corruption(drift=1))
    assert targets.equal(inputs) and not targets.allclose(beats, atol=0.2)


def test_adaptation_finds_the_usual_beat_when_early_ones_are_the_majority():
    rng = np.random.default_rng(0)
    early = np.arange(400) % 4 > 0
    shapes = rng.normal(0, 0.01, (400, 2, 50)).astype(np.float32)
    shapes[early, :, :15] += 0.1
    residuals, earliness = adapt(shapes, np.cumsum(np.where(early, 0.6, 1.2)))
    assert roc_auc_score(early, np.abs(residuals).mean(axis=(1, 2))) > 0.99
    assert roc_auc_score(early, earliness) > 0.99


def test_a_pool_trains_on_normals_and_its_threshold_holds_the_rate():
    experiment = {"records": ["simulated-beats"], "seeds": [0, 1], "autoencoders": {"ae": FOLDED}}
    anomaly = {"experiments": {"pool": experiment}, "false_alarm_rate": 0.1}
    runs = trained(planned(anomaly, ["simulated-beats"]))
    labels = np.load(runs[0].entries[0].folder / "labels.npy")
    rows = pd.read_parquet(runs[0].folder / "predictions.parquet")
    assert set(np.delete(labels, rows["beat"])) == {"N"}
    validation, test = (rows[rows["partition"] == part] for part in ("validation", "test"))
    assert set(validation["label"]) == {"N"}
    assert 0.09 < validation["flagged"].mean() <= 0.1
    beats = torch.tensor(np.load(runs[0].entries[0].folder / "beats.npy")[rows["beat"]])
    errors = (load_autoencoder(runs[0].folder)(beats) - beats).abs().sum(1)
    np.testing.assert_allclose(errors.detach(), rows["score"], rtol=1e-4)

    scores = (
        score(runs, rows_tested(runs), 100).query("variant == 'main'").set_index(["seed", "metric"])
    )
    abnormal = test["label"] != "N"
    assert scores["value"][0, "auc"] == pytest.approx(roc_auc_score(abnormal, test["score"]))
    expected = balanced_accuracy_score(abnormal, test["flagged"])
    assert scores["value"][0, "balanced_accuracy"] == pytest.approx(expected)
    assert scores["value"]["all", "auc"] == pytest.approx(scores["value"][:, "auc"][[0, 1]].mean())


@pytest.mark.parametrize("context", [False, True])
def test_test_labels_move_no_score(context, mirror, tmp_path):
    def scored(source):
        experiments = {"people": PEOPLE | {"context": context}}
        (run,) = trained(planned({"experiments": experiments}, ["clinic"], source))
        return pd.read_parquet(run.folder / "predictions.parquet")

    before = scored(mirror)
    folder = shutil.copytree(mirror, tmp_path / "mirror") / ADDRESS
    marks = wfdb.read_annotations(folder / "sim0001.atr")
    marks.symbol = [{"N": "V", "V": "N"}.get(old, old) for old in marks.symbol]
    wfdb.write_annotations(folder / "sim0001.atr", marks)
    write_listing(folder)
    after = scored(tmp_path / "mirror")
    assert (before["label"] != after["label"]).any()
    pd.testing.assert_frame_equal(before.drop(columns="label"), after.drop(columns="label"))
    sides = before.groupby("partition")["patient"].agg(set)
    assert not sides["test"] & sides["validation"]


def test_sensitivity_at_one_percent_is_a_point_of_each_resamples_roc():
    rng = np.random.default_rng(0)
    abnormal, patient = rng.random(3000) < 0.2, rng.integers(6, size=3000)
    values, weights = rng.normal(2 * abnormal + patient / 5), patient_weights(6, 5)
    rows = pd.DataFrame({"label": np.where(abnormal, "S", "N"), "score": values, "record": ""})
    found = detection_metrics(rows.assign(flagged=False), patient, weights)
    for row, value in zip(weights, found["sensitivity_at_1_percent"], strict=True):
        false, true, _ = roc_curve(abnormal, values, sample_weight=row[patient])
        assert value == pytest.approx(true[false <= 0.01].max(), abs=0.01)


def test_context_rows_are_free_of_units_and_ectopy_is_undone_by_the_target():
    rng = np.random.default_rng(0)
    usual, cycles = rng.normal(size=(2, POINTS)), np.full(400, 0.8)
    shapes = usual + rng.normal(0, 0.01, (400, 2, POINTS))
    rows = context_rows(shapes, usual, cycles)
    np.testing.assert_allclose(context_rows(-300 * shapes, -300 * usual, cycles), rows, atol=1e-5)

    torch.manual_seed(0)
    inputs, targets = (part.numpy() for part in with_ectopy(torch.tensor(rows[:, 0])))
    early = earliness(inputs - targets)
    assert early.min() == 0 and 0.1 < (early > 0).mean() < 0.5
    # Every beat of a steady rhythm is rebuilt at its cycle, or after its pause.
    rebuilt = np.exp(targets[:, OWN_INTERVAL] / 5 + targets[:, -1])
    np.testing.assert_allclose(rebuilt[early > 0], 0.8, rtol=1e-3)


def test_in_context_only_normal_training_strips_and_untested_people_train(mirror):
    sets = {"even": ["*[024]"], "odd": ["*[135]"], "six": ["*6"], "seven": ["*7"]}
    catalog = {"clinic": CLINIC | {"sets": sets}}
    catalog["strips"] = MADE_UP | {"reader": "studies.simulated_strips.read"}
    experiment = PEOPLE | {"records": ["clinic"], "validation_records": ["clinic:six"]}
    experiment |= {"context": True, "strips": ["strips"], "autoencoders": {"ae": IN_CONTEXT}}
    experiment |= {"notice_tests": {"quiet": ["clinic:seven"]}}
    runs = trained(planned({"experiments": {"people": experiment}}, catalog, mirror, catalog))
    result = read_json(runs[0].folder / "result.json")
    holter = {f"clinic/sim000{number}" for number in (0, 2, 4)}
    strips = {"strips/train verdict:normal", "strips/train code:SR"}
    assert set(result["patients"]["train"]) - holter == strips
    assert result["metrics"]["quiet/test_hours_watched"] == pytest.approx(1 / 60)
    rows = pd.read_parquet(runs[0].folder / "predictions.parquet")
    assert set(rows.query("partition == 'validation'")["patient"]) == {"clinic/sim0006"}

    scores = score(runs, rows_tested(runs), 100).query("seed == 'all' and metric == 'auc'")
    aucs = scores.query("variant == 'main'").set_index("method")["value"]
    assert aucs["ae-minus-pca"] == pytest.approx(aucs["ae"] - aucs["pca"])


def test_a_lasting_change_from_the_usual_conduction_is_an_event():
    seconds = np.arange(1500)
    symbols = np.full(1500, "N")
    symbols[[*range(200, 300), *range(400, 420), *range(900, 1400)]] = "R"
    symbols[250] = "V"
    labels = Annotations(seconds, symbols, np.array([0, 600, 700]), np.array(["N", "PREX", "N"]))
    rows = notices.compare(
        [(230, 310), (645, 700), (890, 930), (1420, 1450)], notices.conduction(labels, 1)
    )
    assert [row[1:5] for row in rows if row[0] == "event"] == [
        ("right block", 200, 300, True),
        ("pre-excited", 600, 700, False),  # Too late.
        ("right block", 900, 1400, False),  # Over too soon.
        ("normal", 1400, 1499, True),  # By then, the block is usual.
    ]


@pytest.mark.parametrize(
    "anomaly",
    [
        {"monitors": {"m": {"beat_records": ["clinic"], "rhythm_records": ["clinic:odd"]}}},
        {"experiments": {"people": PEOPLE}},
    ],
)
def test_a_patient_on_two_sides_is_refused(anomaly, mirror):
    catalog = {"clinic": CLINIC | {"same_patient": {"sim0001": "sim0000"}}}
    with pytest.raises(EcgflowError, match="both trains on and tests patient clinic/sim0000"):
        fetched(planned(anomaly, ["clinic"], mirror, catalog)).study("anomaly")


def test_a_zipped_source_is_checked_by_its_members_and_kept_from_the_results(tmp_path):
    rng = np.random.default_rng(0)
    np.savetxt(member := tmp_path / "A_TRAIN.txt", np.c_[[1] * 40 + [2] * 5, rng.random((45, 20))])
    (folder := tmp_path / "mirror" / "archive.invalid").mkdir(parents=True)
    source = CLINIC | {
        "url": "https://archive.invalid",
        "archive": "a.zip",
        "checksums": {member.name: sha256(member)},
        "reader": "ecgflow.data.datasets.cut_beats.read_ecg5000",
        "redistributable": False,
    }
    anomaly = {"experiments": {"pool": {"records": ["a"], "autoencoders": {"ae": FOLDED}}}}
    plan = planned(anomaly, ["a"], folder.parent, {"a": source})
    for content, message in ((b"other", "checksum of A_TRAIN"), (member.read_bytes(), None)):
        with zipfile.ZipFile(folder / "a.zip", "w") as archive:
            archive.writestr(member.name, content)
        if message:
            with pytest.raises(EcgflowError, match=message):
                fetched(plan)
            assert not plan.local_copies["a"].is_fetched()
    (run,) = trained(plan)
    assert "restricted" in run.entries[0].folder.parts
    assert not (run.folder / "examples.npz").exists()
    assert read_json(run.folder / "run.json")["data"]["a"]["records"] == 45


def test_alerts_are_scored_as_in_a_worked_example():
    beats = np.r_[np.arange(100.0), 100.4, 100.8, 101.2, np.arange(104.5, 3600)]
    classes = np.where((beats > 100) & (beats < 102), "V", "N")
    edges, rhythms = (
        [0, 1000, 1020, 1040, 1100, 1200, 1205, 3600],
        ["N", "VT", "VF", "AFIB", "N", "VT", "N"],
    )
    reference = Reference(beats, classes, np.array(edges, float), np.array(rhythms))
    alerts = [
        Alert(100.9, "notice", ABNORMAL, 1, 100.4, 100.9),
        Alert(105, "urgent", PAUSE, 3, 101, 105),
        Alert(500, "urgent", VENTRICULAR_TACHYCARDIA, 1, 499, 501),  # False, in sinus rhythm.
        Alert(
            1011, "urgent", VENTRICULAR_TACHYCARDIA, 1, 1006, 1030
        ),  # Late for VT; active as VF begins.
        Alert(
            1070, "urgent", VENTRICULAR_TACHYCARDIA, 1, 1069, 1071
        ),  # False, in atrial fibrillation.
        Alert(1075, "notice", "atrial_fibrillation", 1, 1040, 1100),
        Alert(2000, "notice", "atrial_fibrillation", 1, 1960, 2010),  # False.
        Alert(3000, "urgent", BRADYCARDIA, 30, 2992, 3000),  # False: the beats are at 60.
    ]
    rows = compare(alerts, reference, Rules())
    found = alert_metrics(rows, np.zeros(len(rows), int), np.ones((1, 1)), in_sinus=True)
    assert {name: value.item() for name, value in found.items()} == pytest.approx(
        {
            "episode_sensitivity": 1 / 2,
            "run_sensitivity": 0,
            "pause_sensitivity": 1,
            "ectopic_beat_sensitivity": 2 / 3,
            "notice_predictivity": 1,
            "atrial_episode_sensitivity": 1,
            "atrial_notice_predictivity": 1 / 2,
            "false_urgent_per_hour": 2 * 3600 / 3495,
            "false_urgent_per_hour_without_rates": 3600 / 3495,
            "false_urgent_per_hour_in_any_rhythm": 3,
        }
    )


def test_alarms_are_scored_as_the_challenge_scores_them():
    def held(kind, until):
        return [Alert(200, "urgent", kind, 1, 199, until)]

    cases = [
        (Alarm(PAUSE, True, 300), held(PAUSE, 285)),
        (Alarm(VENTRICULAR_TACHYCARDIA, True, 300), held("ventricular_fibrillation", 300)),
        (Alarm(BRADYCARDIA, True, 300), held(BRADYCARDIA, 283)),  # Over too early.
        (Alarm(PAUSE, False, 300), held(BRADYCARDIA, 300)),
        (Alarm(PAUSE, False, 300), held(PAUSE, 300)),
    ]
    rows = pd.concat(alarm.compare(alerts) for alarm, alerts in cases)
    found = alarm_metrics(rows, np.zeros(len(rows), int), np.ones((1, 1)))
    assert {name: value.item() for name, value in found.items()} == pytest.approx(
        {
            "challenge_score": 3 / (3 + 1 + 5),
            "alarm_sensitivity": 2 / 3,
            "alarm_sensitivity_without_rates": 1,
            "alarm_specificity": 1 / 2,
        }
    )


def test_a_monitor_trains_on_the_training_alarms_alone_and_is_scored_on_the_rest(mirror):
    source = MADE_UP | {"reader": "studies.simulated_alarms.read"}
    catalog = {"clinic": CLINIC, "icu": source, "calm": source}
    brief = {"epochs": 1, "batch_size": 64}
    monitor = {"beat_records": ["clinic:even"], "rhythm_records": ["clinic:odd"], "alarms": ["icu"]}
    monitor |= {"folds": 2, "speeds": [], "beat_training": brief, "rhythm_training": brief}
    monitor["calm_strips"] = ["calm"]
    (run,) = trained(planned({"monitors": {"m": monitor}}, list(catalog), mirror, catalog))
    rows = rows_tested([run])
    assert read_json(run.folder / "result.json")["patients"]["alarms"] == ["train0", "train1"]
    assert set(rows[rows["experiment"] == "m-alarms"]["record"]) == {"icu/test0", "icu/test1"}
    scores = score([run], rows, 100).query("metric == 'challenge_score' and variant == 'main'")
    assert set(scores["experiment"]) == {"m-alarms", "m-alarms-validation"}


def test_the_real_ecg5000_is_fetched_whole(real_mirror):
    experiment = {"records": ["ecg5000"], "baselines": PCA}
    (run,) = trained(planned({"experiments": {"pool": experiment}}, ["ecg5000"], real_mirror))
    tested = rows_tested([run])
    assert (tested["label"] != "N").sum() == 2081
    assert (
        tested[tested["in_source_test"]].groupby(tested["label"] == "N").size().tolist()
        == [145] * 2
    )
    assert read_json(run.folder / "result.json")["metrics"]["test_auc"] > 0.97
