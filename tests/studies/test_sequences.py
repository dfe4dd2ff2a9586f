"""The context network, its training sequences, and its scores."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import wfdb
from hypothesis import given
from hypothesis import strategies as st
from project import ADDRESS, Project
from sklearn.calibration import calibration_curve
from sklearn.metrics import f1_score

import ecgflow
from ecgflow.config.beats import SequenceNetwork, Splicing
from ecgflow.data.readers import open_file
from ecgflow.data.simulate import simulate_record
from ecgflow.evaluation import calibration
from ecgflow.learning.loop import Trainer
from ecgflow.models.beat_facts import component_counts
from ecgflow.models.context import ContextNetwork
from ecgflow.signal.conditioning import condition
from ecgflow.signal.segments import CENTRE, beat_segments
from ecgflow.storage import read_json
from ecgflow.studies.beats.train import splicing
from ecgflow.studies.beats.train.sequence_network import fit_sequences
from ecgflow.studies.beats.train.sequence_scoring import match_detected
from ecgflow.topology import betti_curves

UNSPLICED = dict.fromkeys(Splicing.model_fields, 0)
FROM_REGISTRY = """
import sys, mlflow, numpy
from ecgflow.cli.main import app
app(["annotate", sys.argv[2], "--out", ".", "--model", sys.argv[1]], standalone_mode=False)
signal = {"signal": numpy.load("signal.npy"), "fs": 250}
mlflow.pyfunc.load_model(sys.argv[1]).predict(signal).to_csv("registry.csv")
app(["publish"], standalone_mode=False)
"""


def record(targets):
    intervals = np.where(np.array(targets) == splicing.N, 0.8, 0.5)
    return splicing.Sequence.recorded(np.arange(len(targets)), intervals, np.array(targets))


@given(st.lists(st.integers(-3, 3), min_size=2, max_size=30))
def test_curves_on_the_device_equal_the_kernels(values):
    signal, levels = np.array([values], np.float32), np.arange(-3.5, 4, dtype=np.float32)
    expected = np.hstack(
        [betti_curves(signal, levels), betti_curves(-signal, -levels[::-1])[:, ::-1]]
    )
    np.testing.assert_array_equal(
        component_counts(torch.tensor(signal), torch.tensor(levels)), expected
    )


def test_segments_do_not_depend_on_where_a_beat_was_marked():
    simulated = simulate_record(0, 6, 30)
    signal = condition(lambda a, b: simulated.signals[a:b], len(simulated.signals), simulated.fs)
    marks = np.array([m[0] for m in simulated.marks if m[1] == "N"]) * signal.rate / simulated.fs
    exact, late = (beat_segments(signal, marks + shift) for shift in (0, 3))
    np.testing.assert_allclose(late, exact, atol=0.03)
    assert np.median(exact.argmax(-1), axis=0).tolist() == [CENTRE, CENTRE]


@pytest.mark.parametrize("topology", [True, False])
def test_the_order_of_leads_and_other_sequences_change_nothing(topology):
    torch.manual_seed(0)
    network = ContextNetwork({}, 5, topology).eval()
    segment, interval = torch.randn(3, 20, 2, 128), 0.5 + torch.rand(3, 20, 2)
    together = network({"segment": segment, "interval": interval})[:, :1]
    alone = network({"segment": segment[:1].flip(2), "interval": interval[:1]})
    torch.testing.assert_close(alone, together, atol=1e-4, rtol=0)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=200), st.integers(0, 99))
def test_any_record_splices_into_sound_sequences(targets, seed):
    source = record(targets)
    bank = splicing.splice([source], 8, 32, Splicing(), np.random.default_rng(seed))
    assert bank["interval"].shape == (8, 32, 2)
    np.testing.assert_array_equal(bank["interval"][:, 1:, 0], bank["interval"][:, :-1, 1])
    assert 0.149 < bank["interval"].min() <= bank["interval"].max() <= 2.5
    untouched = (bank["atria"] == splicing.AS_RECORDED) & (bank["blend"] == 0)
    np.testing.assert_array_equal(bank["target"][untouched], source.target[bank["beat"]][untouched])
    np.testing.assert_array_equal(source.interval, record(targets).interval)


def test_each_edit_makes_its_rhythm():
    source = record(([0] * 19 + [1]) * 50)

    def spliced(**chances):
        return splicing.splice(
            [source], 200, 64, Splicing(**UNSPLICED | chances), np.random.default_rng(0)
        )

    plain = (spliced()["target"] == splicing.S).mean()
    assert plain == pytest.approx(0.05, abs=0.01)
    for edit in ("crowd", "runs", "new_focus"):
        assert (spliced(**{edit: 0.99})["target"] == splicing.S).mean() > 3 * plain
    assert (spliced(crowd=0.99)["target"] == splicing.S).mean(1).max() > 0.5
    fibrillating = spliced(fibrillation=0.99)
    assert (fibrillating["target"] == splicing.S).mean() < plain / 3
    assert np.median(np.abs(np.diff(fibrillating["interval"]))) > 0.05


def test_a_resumed_sequence_training_ends_as_an_unbroken_one(tmp_path):
    segments = np.random.default_rng(0).normal(size=(90, 2, 128)).astype(np.float16)
    method = SequenceNetwork(
        model="a.b",
        sequence_beats=32,
        sequences_per_epoch=8,
        training={"epochs": 2, "batch_size": 4},
    )

    def trained(folder, report=lambda stage, history: None):
        torch.manual_seed(0)
        model = ContextNetwork({}, 5)
        trainer = Trainer(torch.device("cpu"), 0, tmp_path / folder, report)
        fit_sequences(model, segments, [record([0, 1, 2] * 30)], method, trainer)
        return model.state_dict()

    with pytest.raises(ZeroDivisionError):
        trained("broken", lambda stage, history: 1 / 0)
    torch.testing.assert_close(trained("broken"), trained("unbroken"), rtol=0, atol=0)


def test_calibration_error_equals_scikit_learns_curve_and_a_fit_removes_it():
    rng = np.random.default_rng(0)
    stated = rng.uniform(0.01, 0.99, 20_000)
    right = rng.random(len(stated)) < calibration.confidence(stated, 0.5, -0.4)

    def error(confidences):
        sums = calibration.calibration_sums(confidences, right, np.arange(len(right)) % 3, 3)
        return calibration.expected_calibration_error(sums.sum(0))

    observed, claimed = calibration_curve(right, stated, n_bins=10)
    sizes = np.histogram(stated, np.linspace(0, 1, 11))[0]
    assert error(stated) == pytest.approx(np.average(np.abs(observed - claimed), weights=sizes))
    line = calibration.fit_line(stated, right, np.ones(len(right)))
    assert line == pytest.approx((0.5, -0.4), abs=0.04)
    assert error(calibration.confidence(stated, *line)) < 0.015


def test_a_junctional_escape_beat_is_normal_among_detected_beats_too():
    samples = np.arange(1, 5) * 360
    reference = wfdb.Annotation("a", "atr", samples, list("NjAV"))
    found = SimpleNamespace(samples=samples, called={"predicted": np.array(list("NNSV"))})
    pairs = match_detected(reference, SimpleNamespace(fs=360, length=2000), found)
    assert pairs["label"].tolist() == pairs["predicted"].tolist() == list("NNSV")


def test_no_patient_outweighs_the_rest_in_calibration():
    rng = np.random.default_rng(0)
    stated = rng.uniform(0.3, 0.99, 15_000)
    patient = np.r_[np.arange(5000) // 50, np.full(10_000, -1)]
    right = (rng.random(len(stated)) < stated) & (patient >= 0)
    calls = pd.DataFrame({"patient": patient, "label": np.where(right, "S", "N"), "p_S": stated})
    lines = calibration.fit_lines(calls.assign(predicted="S", confidence=stated))
    assert lines == {"S": pytest.approx((1, 0), abs=0.15)}


def test_a_users_own_runs_are_scored_registered_and_annotate(project, mirror):
    experiment = {
        "task": "aami",
        "records": ["clinic"],
        "test_records": ["clinic:first"],
        "further_tests": {"elsewhere": ["clinic:second"]},
        "validation_share": 0.2,
    }
    sets = {"first": ["sim0000", "sim0001"], "second": ["sim0003"]}
    project.configure({"data": {"catalog": {"clinic": {"sets": sets}}}})
    project.configure(
        {
            "beats": {
                "experiments": {"detection": None, "own": experiment},
                "baselines": {"knn-euclidean": None},
                "training": {"epochs": 2},
                "sequence_networks": {"best": {"sequences_per_epoch": 200}},
                "scoring": {"without": ["clinic/sim0000"]},
            }
        }
    )
    project.run()
    scores = project.scores().query("method == 'best' and seed == '0' and metric == 'f1_V'")
    scores = scores.query("partition == 'test'")
    values = scores.set_index(["experiment", "variant"])["value"]
    assert values["own", "detected"] == pytest.approx(values["own", "main"], abs=0.1)
    assert ("own", "one-lead") in values

    record_path = mirror / ADDRESS / "sim0001"
    for method in ("modular", "best"):
        (run,) = project.results.glob(f"runs/beats/own-{method}-split*")
        saved = pd.read_parquet(run / "predictions.parquet").query("variant == 'main'")
        assert set(saved.query("experiment == 'elsewhere'")["record"]) == {"clinic/sim0003"}
        saved = saved.query("record == 'clinic/sim0001'")
        beats = ecgflow.annotate(record_path, beats="atr", model=run).beats
        np.testing.assert_allclose(beats["p_V"], saved["p_V"], atol=1e-3)
    patients = read_json(run / "result.json")["patients"]
    assert [len(patients[side]) for side in ("train", "validation", "test")] == [4, 1, 3]
    expected = f1_score(saved["label"] == "V", saved["predicted"] == "V")
    assert values["own", "without-sim0000"] == pytest.approx(expected, abs=1e-5)

    expected = ecgflow.annotate(record_path, model=run).beats[["sample", "label"]]
    moved = Project(shutil.move(project.folder, project.folder.with_name("moved é")))
    uri = "models:/demo-own-best/1"
    recording = open_file(record_path)
    np.save(moved.folder / "signal.npy", recording.read(0, recording.length))
    output = moved.call("python", "-c", FROM_REGISTRY, uri, str(record_path))
    for table in ("sim0001.beats.csv", "registry.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(moved.folder / table)[list(expected)], expected)
    assert "Published 0 new" in output
    assert len(moved.client().search_model_versions()) == 2
