import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import bootstrap
from sklearn.metrics import precision_recall_fscore_support

from ecgflow.config.beats import Scoring
from ecgflow.evaluation.intervals import estimate_with_interval, patient_weights
from ecgflow.evaluation.metrics import classification_metrics, confusion
from ecgflow.studies.beats.metrics import Confusions, score
from ecgflow.studies.beats.tasks import label_beats

labels = st.sampled_from("NSV")


@given(st.lists(st.tuples(labels, labels), min_size=1))
def test_metrics_equal_scikit_learns(pairs):
    table, classes = pd.DataFrame(pairs, columns=["label", "predicted"]), list("NSV")
    ours = classification_metrics(confusion(table, classes), classes)
    theirs = precision_recall_fscore_support(
        table["label"], table["predicted"], labels=classes, zero_division=np.nan
    )
    for metric, expected in zip(("predictivity", "sensitivity", "f1"), theirs, strict=False):
        np.testing.assert_allclose([ours[f"{metric}_{name}"] for name in classes], expected)
    assert ours["balanced_accuracy"] == pytest.approx(np.nanmean(theirs[1]))


def test_intervals_agree_with_scipys_bootstrap():
    rng = np.random.default_rng(1)
    by_patient = rng.beta(5, 2, 30)
    expected = bootstrap([by_patient], np.mean, method="percentile", rng=rng).confidence_interval
    actual = estimate_with_interval(patient_weights(30, 9999) @ by_patient / 30)
    np.testing.assert_allclose(actual, [by_patient.mean(), *expected], atol=0.004)


def test_a_difference_is_paired_by_patient():
    def counts(hits):
        return {("0", "0"): np.array([[[hit, 100 - hit], [100 - hit, hit]] for hit in hits])}

    hits = np.array([20, 40, 60, 80, 90])
    cells = {("a", "main", "test"): counts(hits + 5), ("b", "main", "test"): counts(hits)}
    counted = Confusions("detection", "detection", ["x", "y"], list("pqrst"), cells)
    scores = score(counted, Scoring(compare=[("a", "b")]))
    rows = scores.query("metric == 'balanced_accuracy' and seed == 'all'").set_index("method")
    assert rows.loc["a", "ci_high"] - rows.loc["a", "ci_low"] > 0.3
    assert rows.loc["a-minus-b", ["value", "ci_low", "ci_high"]].tolist() == pytest.approx(
        [0.05] * 3
    )


def test_each_task_labels_beats_as_the_protocol_says():
    beats = {"a": "NAVL", "b": "NSVL", "c": "NAV/", "d": "jE"}
    table = pd.DataFrame(
        [(patient, symbol) for patient, symbols in beats.items() for symbol in symbols],
        columns=["patient", "symbol"],
    )
    assert "".join(label_beats(table, "aami")[0]["label"]) == "NSVNNSVNNSVQNV"
    assert (label_beats(table, "detection")[0]["label"] == "normal").sum() == 3
    typed, classes = label_beats(table, "typing")
    assert (classes, "".join(typed["label"])) == (["A", "V"], "AVAVAV")
