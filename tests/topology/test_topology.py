import gudhi
import numpy as np
import pytest
from gudhi.representations import BettiCurve
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

from ecgflow.topology import barcodes, betti_curves, landscapes, silhouettes
from ecgflow.topology.transformers import BettiCurves, Landscapes, Silhouettes

# Few distinct values, so that samples tie with each other and with levels.
values = st.integers(-4, 4).map(lambda n: n / 2) | st.floats(-3, 3, width=32)
signals = st.lists(values, min_size=1, max_size=30).map(np.array)
grids = st.lists(values, min_size=1, max_size=20).map(np.sort)
WAVE = [[0, 3, 1, 4, 2, 5.0]]  # Bars (0, inf), (1, 3) and (2, 4).


def gudhi_bars(signal):
    cubical = gudhi.CubicalComplex(top_dimensional_cells=signal)
    return np.array([bar for _, bar in cubical.persistence()]).reshape(-1, 2)


@given(signals, grids, st.sampled_from([np.float32, np.float64]))
def test_curves_equal_gudhis(signal, grid, dtype):
    expected = BettiCurve(predefined_grid=grid).fit_transform([gudhi_bars(signal)])
    np.testing.assert_array_equal(betti_curves(signal[None].astype(dtype), grid), expected)


@given(signals, st.integers(2, 12))
def test_a_number_of_levels_spans_each_signal(signal, levels):
    grid = np.linspace(signal.min(), signal.max(), levels)
    np.testing.assert_array_equal(betti_curves([signal], levels), betti_curves([signal], grid))


@given(signals, grids | st.integers(2, 12))
def test_the_papers_convention_counts_finite_open_bars(signal, grid):
    bars = gudhi_bars(signal)
    bars = bars[np.isfinite(bars[:, 1])]
    levels = grid
    if isinstance(grid, int):
        levels = np.linspace(bars.min(), bars.max(), grid) if len(bars) else np.zeros(grid)
    expected = [((bars[:, 0] < level) & (level < bars[:, 1])).sum() for level in levels]
    np.testing.assert_array_equal(betti_curves([signal], grid, "paper")[0], expected)


@given(signals)
def test_barcodes_equal_the_cubical_complexs(signal):
    assert sorted(barcodes([signal])[0].tolist()) == sorted(gudhi_bars(signal).tolist())


def test_a_beat_has_the_same_curve_alone_and_in_a_batch():
    batch = np.vstack([np.random.default_rng(0).normal(size=(5, 400)), np.ones(400)])
    for grid in (50, np.linspace(-2, 2, 50)):
        alone = np.vstack([betti_curves(row[None], grid) for row in batch])
        np.testing.assert_array_equal(betti_curves(batch, grid), alone)
    assert betti_curves(batch[-1:], [-np.inf, 0, 1, np.inf]).tolist() == [[0, 0, 1, 1]]
    assert betti_curves(batch[:0], [0, 1]).shape == (0, 2)


@pytest.mark.parametrize(
    ("given_signals", "grid", "message"),
    [
        ([[0, 1], [0, np.nan]], [0], "signal 1 holds NaN"),
        ([0, 1], [0], "shape"),
        ([[0, 1]], [1, 0], "rising"),
        ([[0, 1]], 1, "at least 2"),
    ],
)
def test_bad_input_is_named(given_signals, grid, message):
    with pytest.raises(ValueError, match=message):
        betti_curves(given_signals, grid)


def test_landscapes_and_silhouettes_of_a_worked_example():
    grid = [1, 2, 2.5, 3, 4]
    tents = np.array([[0, 1, 0.5, 1, 0], [0, 0, 0.5, 0, 0]])
    np.testing.assert_allclose(landscapes(WAVE, grid, layers=2)[0], np.sqrt(2) * tents)
    np.testing.assert_allclose(silhouettes(WAVE, grid)[0], np.sqrt(2) * tents.mean(0))


def test_transformers_keep_the_training_grid_and_a_zero_bound():
    assert BettiCurves(6).fit(WAVE).transform([[9] * 6]).tolist() == [[0] * 6]
    assert BettiCurves(3, bounds=(-2, 0)).fit_transform(WAVE).tolist() == [[0, 0, 1]]
    assert BettiCurves(6, superlevel=True).fit_transform(WAVE).tolist() == [[1, 2, 3, 2, 1, 1]]


@parametrize_with_checks([BettiCurves(5), Landscapes(5), Silhouettes(5)])
def test_transformers_are_scikit_learn_estimators(estimator, check):
    check(estimator)
