"""Significance along a wave, densities and confidence."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import mutual_info_score
from sklearn.neighbors import KernelDensity
from sklearn.svm import SVC

from ecgflow.models import significance
from ecgflow.models.confidence import DENSITIES, DensityConfidence
from ecgflow.models.densities import BestFitGaussian, KernelSmoothing, ReducedSetDensity
from ecgflow.models.significance import MEASURES, WaveformSignificance


def noise(seed, count, points):
    waves = gaussian_filter1d(
        np.random.default_rng(seed).normal(size=(count, points)), 1, mode="wrap"
    )
    return waves / waves.std()


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(8, 60), st.floats(-4, 4), st.sampled_from([0, 6]))
def test_measures_agree_with_scipy_and_libsvm(seed, count, shift, decimals):
    positive = np.arange(count) % 3 == 0
    column = (np.random.default_rng(seed).normal(0, 2, count) + shift * positive).round(decimals)
    first, second = column[positive], column[~positive]
    scaled = stats.zscore(column)[:, None]
    svm = SVC(kernel="linear", class_weight="balanced", tol=1e-8).fit(scaled, positive)
    objective = np.abs(svm.dual_coef_).sum() - svm.coef_.item() ** 2 / 2
    expected = {
        significance.fisher_ratio: (first.mean() - second.mean()) ** 2
        / (first.var() + second.var()),
        significance.pearson_correlation: abs(stats.pearsonr(column, positive * 1.0).statistic),
        significance.kolmogorov_smirnov: stats.ks_2samp(first, second, method="asymp").statistic,
        significance.linear_svm: 1 - objective / count,
    }
    for measure, value in expected.items():
        found = measure(np.c_[column, np.full(count, 0.1)], np.array([positive, ~positive]))
        assert found == pytest.approx(np.array([[value, 0]] * 2), abs=1e-5), measure.__name__


def test_mutual_information_is_that_of_even_bins_and_sees_a_rare_value():
    column, positive = noise(0, 80, 8)[:, 0], np.arange(80) % 2 == 0
    column += positive
    rare = positive & (np.arange(80) < 20)
    found = significance.mutual_information(np.c_[column, rare, ~rare], positive[None])[0]
    bins = (column.argsort().argsort() // 20, rare, ~rare)
    assert found * np.log(2) == pytest.approx([mutual_info_score(positive, b) for b in bins])


def test_sensitivity_is_the_change_in_libsvms_decision():
    waves, positive = stats.zscore(noise(0, 40, 9)), np.arange(40) % 2 == 0
    gamma = 1 / np.sum((waves[:, None] - waves) ** 2, -1).mean()
    svm = SVC(C=0.1, gamma=gamma).fit(waves, positive)
    rng = np.random.default_rng(1)
    drawn, shifts = waves[rng.integers(40, size=4000)], rng.normal(size=(4000, 1))
    windows = np.abs(np.arange(9) - np.arange(9)[:, None]) <= 1
    moved = [drawn + shifts * window / np.sqrt(window.sum()) for window in windows]
    expected = [
        np.abs(svm.decision_function(m) - svm.decision_function(drawn)).mean() for m in moved
    ]
    fits = [WaveformSignificance("sensitivity", 3, 1, random_state=s) for s in range(20)]
    found = np.mean([fit.fit(waves, positive).scores_ for fit in fits], 0)
    assert found == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("window", [1, 5])
@pytest.mark.parametrize("measure", MEASURES)
def test_each_measure_finds_a_planted_window(measure, window):
    waves, positive = noise(0, 80, 60), np.arange(80) % 3 == 0
    waves[positive, 30:40] += 1.6
    test = WaveformSignificance(measure, window, 99).fit(waves, positive)
    found = test.get_support(indices=True)
    assert 30 <= test.scores_.argmax() < 40
    assert len(set(found) & set(range(30, 40))) >= 8
    assert set(found) <= set(range(30 - window // 2, 40 + window // 2))
    assert list(found) == list(np.flatnonzero(test.pvalues_ <= 0.05))


@pytest.mark.parametrize("measure", MEASURES)
def test_thresholds_hold_their_error_rate_on_noise_from_repeated_people(measure):
    people, trials = np.repeat(np.arange(12), 3), 150
    test, errors = WaveformSignificance(measure, permutations=19, alpha=0.1), 0
    for seed in range(trials):
        waves = noise(seed, 12, 12)[people] + 0.3 * noise(seed + trials, 36, 12)
        errors += test.fit(waves, people % 2, people).get_support().any()
    assert 3 <= errors <= stats.binom.ppf(0.995, trials, 0.1)
    assert test.fit(waves, people % 2).threshold_ < test.fit(waves, people % 2, people).threshold_


def test_shuffles_respect_groups():
    groups, positive = np.array(list("aabbbccdd")), np.array([1, 1, 0, 0, 0, 1, 0, 0, 0], bool)
    labellings = significance.shuffled_labels(positive, groups, 200, np.random.RandomState(0))
    seen = {"".join(map(str, row.astype(int))) for row in labellings}
    pure = ("11000{}00", "00111{}00", "00000{}11")
    assert seen == {one.format(mixed) for one in pure for mixed in ("10", "01")}


def test_densities_agree_with_scipy_and_scikit_learn():
    points = noise(0, 50, 6)[:, :2] * [1, 30]
    gaussian = stats.multivariate_normal(points.mean(0), np.cov(points.T, bias=True))
    found = BestFitGaussian().fit(points).score_samples(points)
    assert found == pytest.approx(gaussian.logpdf(points), abs=1e-3)
    scaled = points / points.std(0)
    parzen = KernelDensity(bandwidth=0.4).fit(scaled).score_samples(scaled)
    found = KernelSmoothing(0.4).fit(points).score_samples(points)
    assert found == pytest.approx(parzen - np.log(points.std(0)).sum())


def test_rsde_reaches_the_optimum_of_a_general_solver():
    points = stats.zscore(np.random.default_rng(0).gamma(2, size=(40, 1)))
    gaps = points - points.T
    overlaps, parzen = (
        stats.norm.pdf(gaps, scale=0.4 * 2**0.5),
        stats.norm.pdf(gaps, scale=0.4).mean(1),
    )
    whole = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    expected = minimize(
        lambda weights: weights @ overlaps @ weights / 2 - weights @ parzen,
        np.full(40, 1 / 40),
        bounds=[(0, 1)] * 40,
        constraints=whole,
        tol=1e-12,
    )
    found = np.exp(ReducedSetDensity(0.4).fit(points).score_samples(points))
    assert found == pytest.approx(stats.norm.pdf(gaps, scale=0.4) @ expected.x, abs=0.005)


def test_rsde_is_small_and_as_close_as_kernel_smoothing():
    line = np.linspace(-5, 5, 500)[:, None]
    truth, errors = stats.norm.pdf(line, [-1, 1], 0.67).mean(1), []
    for rng in map(np.random.default_rng, range(4)):
        points = rng.normal(rng.choice([-1, 1], (1000, 1)), 0.67)
        fits = [density().fit(points) for density in (KernelSmoothing, ReducedSetDensity)]
        assert len(fits[1].centres_) <= 200
        errors.append([np.sum((np.exp(fit.score_samples(line)) - truth) ** 2) for fit in fits])
    smoothed, reduced = np.mean(errors, 0)
    assert reduced < 1.1 * smoothed


@pytest.mark.parametrize("density", DENSITIES.values())
def test_confidence_is_bayes_rule_and_abstains_when_torn_or_far_away(density):
    positive = np.arange(900) % 3 == 0
    values = np.random.default_rng(0).normal(np.where(positive, 1.5, -1.5))[:, None]
    judge, line = (
        DensityConfidence(density()).fit(values, positive),
        np.linspace(-3, 3, 13)[:, None],
    )
    assert judge.predict_proba(line)[:, 1] == pytest.approx(
        expit(3 * line[:, 0] - np.log(2)), abs=0.15
    )
    assert judge.support(line) == pytest.approx(
        stats.norm.pdf(line, [-1.5, 1.5]) @ [2 / 3, 1 / 3], abs=0.04
    )
    assert list(judge.abstains([[-2], [0.2], [2], [40]])) == [False, True, False, True]
    assert judge.predict_proba([[40]]).max() > 0.99
