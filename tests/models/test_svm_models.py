from itertools import combinations
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import periodogram
from sklearn.datasets import load_iris
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, LeaveOneOut, PredefinedSplit, cross_val_predict
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from ecgflow.learning.splits import deal_folds
from ecgflow.models.confidence import DensityConfidence
from ecgflow.models.densities import BestFitGaussian, KernelSmoothing, ReducedSetDensity
from ecgflow.models.representations import MagnitudeScaler, Representation, View
from ecgflow.models.significance import MEASURES, WaveformSignificance
from ecgflow.models.svm import KernelSVM, kernel_matrix, pairwise, solve_path
from ecgflow.models.svm_ensembles import BalancedSubsets, CommitteeSVM
from ecgflow.models.svm_search import BOUNDS, AnnealedSVM, GridSVM, ThreeStrikesSVM

IRIS = MagnitudeScaler().fit_transform(load_iris().data)
VERSICOLOR = load_iris().target == 1


def landscape(monkeypatch, height):
    """Score each point by a formula, in place of validation."""

    def row(surface, log_costs, log_gamma):
        points = [(cost, log_gamma) for cost in log_costs]
        surface.scores |= {point: height(*point) for point in points}
        surface.held_out |= dict.fromkeys(points)
        return [surface.scores[point] for point in points]

    monkeypatch.setattr("ecgflow.models.svm_search.Surface.row", row)


@pytest.mark.parametrize(
    "estimator",
    [
        MagnitudeScaler(),
        *map(Representation, get_args(View)),
        KernelSVM(),
        GridSVM(step=7),
        ThreeStrikesSVM(step=7),
        AnnealedSVM(cooling=0.9, folds=2, sparsity=0),
        BalancedSubsets(subsets=3),
        CommitteeSVM(folds=2),
        *(WaveformSignificance(measure, permutations=19) for measure in MEASURES),
        BestFitGaussian(),
        KernelSmoothing(),
        ReducedSetDensity(),
        DensityConfidence(ReducedSetDensity(0.5)),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:No features were selected")
def test_estimators_follow_scikit_learn(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(
    ("kernel", "peer"),
    [
        ("gaussian", {"kernel": "rbf"}),
        ("linear", {"kernel": "linear"}),
        ("polynomial", {"kernel": "poly", "coef0": 1}),
        ("sigmoid", {"kernel": "sigmoid"}),
    ],
)
def test_each_kernel_decides_as_libsvm(kernel, peer):
    virginica = load_iris().target == 2
    ours = KernelSVM(kernel, C=5, gamma=0.1).fit(IRIS[::2], virginica[::2])
    theirs = SVC(C=5, gamma=0.1, tol=1e-6, **peer).fit(IRIS[::2], virginica[::2])
    assert ours.decision_function(IRIS) == pytest.approx(theirs.decision_function(IRIS), abs=0.01)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(6, 120), st.integers(1, 30), st.floats(*BOUNDS[1]))
def test_every_machine_along_the_costs_is_optimal(seed, count, features, log_gamma):
    rng = np.random.default_rng(seed)
    examples = rng.normal(size=(count, features)).round(1)
    positive, bounds = np.arange(count) % 2 == 0, np.r_[1, 1, rng.choice([0, 1, 2.5], count - 2)]
    kernel = kernel_matrix(pairwise(examples, examples), np.exp(log_gamma))
    costs, signs = np.exp(np.linspace(*BOUNDS[0], 8)), np.where(positive, 1, -1)
    for cost, machine in zip(costs, solve_path(kernel, positive, bounds, costs), strict=True):
        decisions = kernel @ machine.coefficients + machine.intercept
        assert machine.decisions == pytest.approx(decisions, abs=1e-4)
        weights, margins = signs * machine.coefficients, signs * decisions
        assert abs(machine.coefficients.sum()) < 1e-6 * cost
        assert ((weights >= 0) & (weights <= bounds * cost)).all()
        assert (margins[weights > 0] < 1.001).all()
        assert (margins[weights < bounds * cost] > 0.999).all()


def test_the_grid_has_the_surface_of_grid_search_cv():
    examples, labels = IRIS[2:], VERSICOLOR[2:]  # Four equal folds.
    ours = GridSVM(step=3).fit(examples, labels)
    points = [{"C": [np.exp(c)], "gamma": [np.exp(g)]} for c, g in ours.points_]
    theirs = GridSearchCV(SVC(), points, cv=PredefinedSplit(ours.folds_[0])).fit(examples, labels)
    gaps = np.abs(ours.scores_ - 100 * theirs.cv_results_["mean_test_score"])
    # At higher costs LIBSVM, whose kernel is in single precision, misses the optimum.
    assert gaps[ours.points_[:, 0] < 10].max() < 1e-6
    assert np.ptp(ours.scores_) > 25


def test_leave_one_out_holds_each_example_out():
    examples, labels = IRIS[::4], VERSICOLOR[::4]
    search = GridSVM(step=5, folds=None).fit(examples, labels)
    cost, gamma = np.exp(search.chosen_)
    peer = SVC(C=cost, gamma=gamma, tol=1e-6)
    expected = cross_val_predict(
        peer, examples, labels, cv=LeaveOneOut(), method="decision_function"
    )
    assert search.held_out_[0] == pytest.approx(expected, abs=0.02)


@given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), min_size=2), st.integers(2, 6))
def test_folds_keep_groups_whole_and_share_out_each_class(examples, count):
    groups, positive = map(np.array, zip(*examples, (13, True), strict=True))
    folds = deal_folds(positive, groups, count, 0)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    for members in (positive, ~positive):
        assert len(set(folds[members])) == min(count, len(set(groups[members])))


def test_the_centre_of_mass_is_weighted_and_kept_only_if_it_is_good(monkeypatch):
    landscape(monkeypatch, lambda c, g: 50 if g != 0.5 or not 0.5 <= c <= 1.5 else 99.5 - c)
    assert GridSVM().fit(IRIS, VERSICOLOR).chosen_ == pytest.approx([(49.5 + 147) / 197, 0.5])
    landscape(monkeypatch, lambda c, g: 99 if g == 0.5 and c in (-1.5, 9.5) else 50)
    search = GridSVM().fit(IRIS, VERSICOLOR)
    assert (list(search.centre_), list(search.chosen_)) == ([4, 0.5], [-1.5, 0.5])


def test_three_strikes_crosses_two_bad_steps_and_not_three(monkeypatch):
    for peak, found in ((2.5, True), (3.5, False)):
        landscape(monkeypatch, lambda c, g, peak=peak: {-0.5: 60, peak: 90}.get(c, 50))
        assert (ThreeStrikesSVM().fit(IRIS, VERSICOLOR).scores_.max() == 90) == found


@pytest.mark.parametrize("top", [95, -5])
def test_annealing_finds_a_hill_in_440_points(monkeypatch, top):
    landscape(monkeypatch, lambda c, g: top - np.hypot(c - 6, g + 8))
    search = AnnealedSVM().fit(IRIS, VERSICOLOR)
    assert len(search.points_) == 1 + 440
    assert ((search.points_ >= BOUNDS[:, 0]) & (search.points_ <= BOUNDS[:, 1])).all()
    assert search.chosen_ == pytest.approx([6, -8], abs=0.5)


def test_annealing_charges_for_support_vectors():
    plain, sparse = (AnnealedSVM(cooling=0.9, sparsity=s).fit(IRIS, VERSICOLOR) for s in (0, 1))
    share = len(SVC(C=1, gamma=1).fit(IRIS, VERSICOLOR).support_) / len(IRIS)
    assert plain.scores_[0] - sparse.scores_[0] == pytest.approx(100 * share**0.5, abs=1)


def test_six_of_eight_controls_gives_all_28_choices():
    model = BalancedSubsets().fit(IRIS[42:56], VERSICOLOR[42:56])
    expected = {(*controls, *range(8, 14)) for controls in combinations(range(8), 6)}
    assert set(map(tuple, model.subsets_)) == expected


def test_the_committee_finds_one_bad_channel_under_drift():
    rng, time = np.random.default_rng(0), np.linspace(-1, 1, 30)
    ill = np.arange(160) % 2 == 1
    heights = np.ones((160, 2))
    heights[ill, rng.integers(2, size=80)] = 0
    eyes = heights[..., None] * np.exp(-20 * time**2) + rng.normal(0, 8, (160, 2, 1)) * time
    rows = (eyes + rng.normal(0, 0.2, eyes.shape)).reshape(160, -1)
    model = CommitteeSVM(channels=2).fit(rows[:80], ill[:80])
    assert roc_auc_score(ill[80:], model.decision_function(rows[80:])) > 0.98
    assert model.score(rows[80:], ill[80:]) > 0.92


def test_scaling_and_views():
    scaled = MagnitudeScaler().fit_transform([[0, 0.1], [1, 0.1], [5, 0.1]])
    assert scaled == pytest.approx(np.array([[-2 / 3, 0], [-1 / 3, 0], [1, 0]]))
    squares = np.arange(64.0)[None] ** 2

    def view(name):
        return Representation(name).fit_transform(squares)[0]

    assert list(view("derivative")) == [0, *range(1, 126, 2)]
    assert set(view("second-derivative")[2:]) == {2}
    power = periodogram(squares[0], detrend=False, return_onesided=False)[1]
    assert view("spectrum") == pytest.approx(64 * power[:33])
    for wavelet in ("daubechies", "symlet"):
        assert np.linalg.norm(view(wavelet)) == pytest.approx(np.linalg.norm(squares))
        assert np.median(np.abs(view(wavelet)[32:])) < 1e-6  # Four vanishing moments.
