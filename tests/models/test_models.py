import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from ecgflow.errors import EcgflowError
from ecgflow.models.classifiers import (
    EstimatorClassifier,
    ModelSpec,
    NetworkClassifier,
    load_classifier,
)
from ecgflow.models.dtw import DtwNeighbours, dtw_distances
from ecgflow.models.modular import CHANNELS, ConvBranch, ModularNetwork, PReLU, centred

SHAPES = {"window": [2, 400], "betti": [2, 2, 100], "spectrum": [2, 64], "features": [30]}
SEEN_BY = {
    "sublevel": "betti",
    "superlevel": "betti",
    "spectrum": "spectrum",
    "features": "features window",
}
MODULAR = "ecgflow.models.modular.ModularNetwork"


def examples(count=40, seed=0):
    rng = np.random.default_rng(seed)
    return {name: rng.random((count, *shape), np.float32) for name, shape in SHAPES.items()}


@pytest.mark.parametrize(
    ("channel", "sees"),
    [(channel, SEEN_BY.get(channel, "window")) for channel in CHANNELS],
)
def test_a_channel_sees_its_own_inputs_alone(channel, sees):
    network = NetworkClassifier(ModelSpec(MODULAR, {"channels": [channel]}, list("ab"), SHAPES))
    beats, others = examples(), examples(seed=1)
    network.module.calibrate({name: torch.tensor(array) for name, array in beats.items()})
    plain = network.predict_proba(beats)
    moved = {n for n in SHAPES if (network.predict_proba(beats | {n: others[n]}) != plain).any()}
    assert moved == set(sees.split())


def test_principal_axes_equal_scikit_learns():
    network = ModularNetwork(SHAPES, 2, components=3)
    beats = {name: torch.tensor(array) for name, array in examples().items()}
    network.calibrate(beats)
    expected = PCA(3, svd_solver="full").fit(centred(beats["window"]).flatten(1).numpy())
    np.testing.assert_allclose(
        np.abs(expected.components_ @ network.axes.numpy()), np.eye(3), atol=1e-3
    )


def test_layers_equal_torchs_own():
    values = torch.randn(8, 2, 50, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(PReLU()(values), torch.nn.PReLU()(values))
    branch = ConvBranch(2, 50, [(4, 5, 3)], parts=2, dropout=0)
    plain = torch.nn.functional.conv1d(values, branch.convolutions[0].weight[:, :, 0], stride=3)
    rest = torch.nn.Sequential(
        torch.nn.BatchNorm1d(4), torch.nn.PReLU(), torch.nn.AdaptiveAvgPool1d(2)
    )
    torch.testing.assert_close(branch(values), rest(plain).transpose(1, 2).flatten(1))


@pytest.mark.parametrize(
    "model",
    [
        MODULAR,
        "ecgflow.models.dtw.DtwNeighbours",
        "sklearn.neighbors.KNeighborsClassifier",
        "sklearn.ensemble.HistGradientBoostingClassifier",
    ],
)
def test_a_saved_model_predicts_the_same(tmp_path, model):
    beats = examples()
    if model == MODULAR:
        classifier = NetworkClassifier(ModelSpec(model, {}, list("abc"), SHAPES))
    else:
        classifier = EstimatorClassifier(ModelSpec(model, {}, list("abc"), {"features": [30]}))
        classifier.fit(beats, np.arange(40) % 2 * 2, seed=0)
        assert not classifier.predict_proba(beats)[:, 1].any()
    classifier.save(tmp_path)
    loaded = load_classifier(tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(beats), classifier.predict_proba(beats))


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        ("pathlib.Path", {}, "no Module"),
        (MODULAR, {"channels": ["betty"]}, "sublevel"),
        (MODULAR, {"drop": 1}, "drop"),
    ],
)
def test_a_model_that_cannot_be_built_is_named(model, params, message):
    with pytest.raises(EcgflowError, match=message):
        NetworkClassifier(ModelSpec(model, params, list("ab"), SHAPES))


def plain_dtw(first, second, band):
    cost = np.full((len(first) + 1, len(second) + 1), np.inf)
    cost[0, 0] = 0
    for i, j in np.ndindex(len(first), len(second)):
        if abs(i - j) <= band:
            before = min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
            cost[i + 1, j + 1] = (first[i] - second[j]) ** 2 + before
    return cost[-1, -1]


@given(st.integers(1, 9), st.integers(0, 10), st.sampled_from([1, 3, 65]), st.integers(0, 99))
def test_dtw_equals_the_textbook_recurrence(length, band, count, seed):
    query, *references = np.random.default_rng(seed).integers(0, 9, (count + 1, 2, length))
    expected = [
        plain_dtw(query[0], r[0], band) + plain_dtw(query[1], r[1], band) for r in references
    ]
    actual = dtw_distances(query.reshape(1, -1), np.reshape(references, (count, -1)), band, 2)
    np.testing.assert_array_equal(actual[0], expected)


@parametrize_with_checks([DtwNeighbours()])
def test_dtw_neighbours_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)
