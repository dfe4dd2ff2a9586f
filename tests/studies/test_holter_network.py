"""The network that names rhythms: its labels, losses, reading of a recording, and a whole run."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from project import ADDRESS
from torch.nn.functional import nll_loss
from wfdb.processing import compare_annotations

import ecgflow
from ecgflow.config import beats as config
from ecgflow.data.readers import open_array, open_file
from ecgflow.data.simulate import simulate_record
from ecgflow.data.strips import Strip
from ecgflow.errors import EcgflowError
from ecgflow.learning import rhythm_reading
from ecgflow.learning.loop import Trainer
from ecgflow.learning.training_set import was_trained_on
from ecgflow.models.classifiers import load_classifier
from ecgflow.models.holter import BEATS, HolterNetwork
from ecgflow.signal.tachycardia import sustained_tachycardia
from ecgflow.studies.beats.holter import weak_labels as sets
from ecgflow.studies.beats.holter.corpus import Corpus, match
from ecgflow.studies.beats.holter.fitting import fit_shapes
from ecgflow.studies.beats.holter.losses import as_sets, partial_label_loss
from ecgflow.studies.beats.holter.timing import fit_timing
from ecgflow.studies.beats.train.splicing import Sequence

SMALL = {"filters": 4, "width": 16, "blocks": [1, 0], "timing_width": 8, "timing_reaches": [1, 4]}


@pytest.mark.parametrize(
    ("labels", "ectopic", "present", "rhythms"),
    [
        ("code:NORM code:SR", 0, 0, sets.SINUS),
        ("code:SR noted:extra-beats", sets.S | sets.V, 0, sets.SINUS),
        ("code:SR code:PAC", sets.S, sets.S, sets.SINUS),
        ("code:AFIB code:PVC", sets.V, sets.V, sets.AFIB),
        ("code:IMI", 0, 0, sets.ATRIAL),
        ("verdict:normal", 0, 0, sets.SINUS),
        ("verdict:AF", sets.V, 0, sets.AFIB),
        ("true-alarm:Ventricular_Tachycardia", sets.S | sets.V, sets.V, sets.ATRIAL),
        ("false-alarm:Ventricular_Flutter_Fib", sets.S, 0, sets.ATRIAL),
    ],
)
def test_what_a_strips_label_says_of_its_beats(labels, ectopic, present, rhythms):
    label = sets.strip_label(frozenset(labels.split()))
    found = label.beats & (sets.S | sets.V), label.present, label.rhythms
    assert found == (ectopic, present, rhythms)


def test_the_loss_is_cross_entropy_for_one_class_and_nothing_for_all():
    torch.manual_seed(0)
    logs, targets = torch.randn(3, 7, 6).log_softmax(-1), torch.randint(6, (3, 7))
    expected = nll_loss(logs.mT, targets, reduction="none").mean(1)
    torch.testing.assert_close(partial_label_loss(logs, as_sets(targets, 0)), expected)
    unknown = as_sets(targets - 6, 2 ** len(BEATS) - 1)
    torch.testing.assert_close(partial_label_loss(logs, unknown), torch.zeros(3))


@given(st.integers(0, 999))
def test_detections_match_true_beats_as_in_wfdb(seed):
    rng = np.random.default_rng(seed)
    true = rng.integers(500, 1200, 30).cumsum()
    near = true[rng.random(30) < 0.8]
    found = np.unique(np.r_[near + rng.integers(-90, 90, len(near)), true[::7] + 240])
    assert match(found / 1000, true / 1000)[1].sum() == compare_annotations(true, found, 150).tp


@pytest.mark.parametrize(
    ("onset", "early", "marked"), [(1, True, True), (1, False, False), (60, True, False)]
)
def test_only_an_abrupt_tachycardia_with_early_beats_is_carried_on(onset, early, marked):
    ramp = np.linspace(0.8, 0.4, onset, endpoint=False)
    intervals = np.r_[[0.8] * 50, ramp, [0.4] * 900, ramp[::-1], [0.8] * 50]
    is_early = np.zeros(len(intervals), bool)
    is_early[50 + onset :][:20] = early
    found = sustained_tachycardia(intervals, is_early)
    np.testing.assert_array_equal(found, (intervals == 0.4) & marked)
    assert not sustained_tachycardia(intervals[200:400], np.ones(200, bool)).any()


def test_reading_in_stretches_equals_reading_at_once(monkeypatch):
    torch.manual_seed(0)
    network, intervals = HolterNetwork({}, 5).eval(), np.random.default_rng(0).uniform(0.4, 1, 900)
    whole = rhythm_reading.read_timing(network, intervals)
    monkeypatch.setattr(rhythm_reading, "_BEATS_AT_ONCE", 200)
    np.testing.assert_allclose(
        rhythm_reading.read_timing(network, intervals)[0], whole[0], atol=1e-5
    )


def test_a_resumed_training_on_strips_ends_as_an_unbroken_one(tmp_path):
    corpus, rng = Corpus(), np.random.default_rng(0)
    for index, labels in enumerate(["code:SR code:PVC", "verdict:AF", "verdict:normal"]):
        record = simulate_record(0, index, 10 + 20 * index)
        strip = Strip("a", "a", "train", record.signals, record.fs, frozenset(labels.split()))
        corpus.add_strip(strip, rng)
    assert len(corpus.weak) == 3
    corpus.clean.append(Sequence.recorded(np.arange(60), np.full(60, 0.8), np.arange(60) % 3))
    training = {"epochs": 2, "batch_size": 4, "optimizer": "muon"}
    method = config.HolterNetwork(
        model="a.b", sequences_per_epoch=8, training=training, timing_training=training
    )

    def trained(folder, broken_stage=""):
        torch.manual_seed(0)
        network = HolterNetwork({}, 5, **SMALL)
        trainer = Trainer(
            torch.device("cpu"), 0, tmp_path / folder, lambda stage, _: 1 / (stage != broken_stage)
        )
        for first in ("first_", ""):
            fit_timing(network.timing, corpus.clean, method, trainer, f"{first}timing")
            fit_shapes(network, corpus, method, trainer, f"{first}classifier")
        return network.state_dict()

    for stage in ("first_timing", "first_classifier", "timing", "classifier"):
        with pytest.raises(ZeroDivisionError):
            trained("broken", stage)
    torch.testing.assert_close(trained("broken"), trained("unbroken"), rtol=0, atol=0)


def configure(project, **experiment):
    sets = {"first": ["sim0000", "sim0001"], "second": ["sim0003", "sim0004"]}
    own = {"task": "aami", "records": ["clinic"], "test_records": ["clinic:first"], **experiment}
    training = {"epochs": 2, "batch_size": 8}
    network = {
        "model": "ecgflow.models.holter.HolterNetwork",
        "params": SMALL,
        "sequences_per_epoch": 240,
        "noisy_copies": 1,
        "training": training,
        "timing_training": training,
    }
    beats = {
        "experiments": {"detection": None, "own": own | {"methods": ["holter"]}},
        "holter_networks": {"holter": network},
    }
    project.configure({"data": {"catalog": {"clinic": {"sets": sets}}}, "beats": beats})


def test_a_run_is_measured_and_names_rhythms_in_annotate(project, mirror):
    configure(project, validation_records=["clinic:second"])
    project.run("results/demo/scores.csv")
    scores = project.scores().query("method == 'holter' and seed == '0' and variant == 'main'")
    values = scores.set_index(["partition", "metric"])["value"]
    assert values["test", "f1_V"] > 0.7
    assert ("validation", "false_S_per_1000") in values

    (run,) = project.results.glob("runs/beats/own-holter-split*")
    saved = pd.read_parquet(run / "predictions.parquet").query("variant == 'main'")
    assert set(saved.query("partition == 'validation'")["record"].str[-1]) == {"3", "4"}
    beats = ecgflow.annotate(mirror / ADDRESS / "sim0001", beats="atr", model=run).beats
    expected = saved.query("record == 'clinic/sim0001'")
    np.testing.assert_allclose(beats["confidence"], expected["confidence"], atol=1e-3)
    assert len(ecgflow.annotate(rr=np.full(50, 0.8), model=run).beats) == 51

    trained_on = load_classifier(run).spec.trained_on
    for number, is_known in enumerate([False, False, True, True]):
        record = open_file(mirror / ADDRESS / f"sim000{number}")
        copy = open_array((1000 * record.read(0, 20 * int(record.fs))[:, 0]).round(), record.fs)
        assert was_trained_on(trained_on, copy, np.arange(9.0)) == is_known


def test_a_test_patient_cannot_validate(project):
    configure(project, validation_records=["clinic:even"])
    with pytest.raises(EcgflowError, match="patient clinic/sim0000"):
        project.plan().study("beats")
