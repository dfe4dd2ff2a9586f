import numpy as np
import pytest
from scipy import signal, stats

from ecgflow.config.schema import Features
from ecgflow.signal import rhythm, waves, windows
from ecgflow.signal.filters import clean_chunks, smoothing_kernel


def clean(samples, fs, features=None, **options):
    chunks = clean_chunks(
        lambda a, b: samples[a:b, None], len(samples), fs, features or Features(), **options
    )
    return np.concatenate(list(chunks))[:, 0]


@pytest.mark.parametrize("fs", [128, 200, 250, 257, 360, 1000])
def test_cleaning_does_not_depend_on_the_chunk_size(fs):
    samples = np.random.default_rng(0).normal(size=400 * fs + 7).cumsum() / 100
    np.testing.assert_allclose(clean(samples, fs, chunk_seconds=50), clean(samples, fs), atol=1e-9)


def test_cleaning_keeps_the_band_in_phase_and_drops_the_rest():
    time = np.arange(200 * 360) / 360
    unwanted = 3 + np.sin(2 * np.pi * 0.1 * time) + np.sin(2 * np.pi * 60 * time)
    cleaned = clean(np.sin(2 * np.pi * 5 * time) + unwanted, 360)
    expected = np.sin(2 * np.pi * 5 * np.arange(200 * 200) / 200)
    np.testing.assert_allclose(cleaned[8000:-8000], expected[8000:-8000], atol=0.02)


def test_the_smoother_equals_a_kalman_filter_with_its_backward_pass():
    noise, ratio = np.random.default_rng(0).normal(size=12_000), 0.5
    kernels = [smoothing_kernel(Features(kalman_ratio=r)) for r in (None, ratio)]
    observed, actual = (signal.fftconvolve(noise, kernel, "same") for kernel in kernels)
    means, variances = [0.0], [1.0]
    for value in observed:
        gain = (variances[-1] + ratio) / (variances[-1] + ratio + 1)
        means.append(means[-1] + gain * (value - means[-1]))
        variances.append(gain)
    for i in reversed(range(len(observed))):
        means[i] += variances[i] / (variances[i] + ratio) * (means[i + 1] - means[i])
    np.testing.assert_allclose(actual[100:-100], means[101:-100], atol=1e-4)


def test_a_window_runs_between_midpoints():
    intervals = rhythm.rr_intervals(np.array([0, 1, 2, 2.6, 4, 5, 6]))
    np.testing.assert_allclose(windows.beat_edges(intervals, 3)[3], [-1.1, -0.3, 0.7, 1.9])
    np.testing.assert_allclose(windows.beat_edges(intervals, 1)[3], [-0.3, -0.3, 0.7, 0.7])
    timing = rhythm.rhythm_features(intervals)
    np.testing.assert_allclose(np.exp([timing["rr_before"][3], timing["rr_after"][3]]), [0.6, 1.4])


@pytest.mark.parametrize("warp", [0.6, 1, 1.6])
def test_warping_widens_the_central_beat_and_keeps_the_ends(warp):
    offsets = windows.window_offsets(np.array([[-1.5, -0.5, 0.5, 1.5]]), 3000, warp)[0]
    assert np.sum(np.abs(offsets) <= 0.5) == pytest.approx(1000 * warp, abs=2)
    assert offsets[[0, -1]] == pytest.approx([-1.5, 1.5])


def test_sampling_equals_numpys_interpolation_past_both_ends():
    lead, offsets = np.random.default_rng(0).normal(size=50), np.linspace(-40, 40, 99)
    actual = windows.sample_around(lead, np.array([20.3]), offsets[None])[0]
    np.testing.assert_allclose(actual, np.interp(20.3 + offsets, range(50), lead), atol=1e-6)


def test_statistics_equal_scipys():
    beats = np.random.default_rng(0).gamma(2, size=(6, 400))
    measured = windows.window_statistics(beats, windows.to_unit_range(beats))
    np.testing.assert_allclose(measured["skewness"], stats.skew(beats, 1), rtol=1e-5)
    kurtosis = stats.kurtosis(beats, 1, fisher=False)
    np.testing.assert_allclose(np.expm1(measured["log_kurtosis"]), kurtosis, rtol=1e-5)
    entropy = [stats.entropy(np.histogram(beat, 16)[0]) for beat in beats]
    np.testing.assert_allclose(measured["entropy"], entropy)


def test_waves_are_found_where_they_were_put():
    put = {"p": (-0.18, 0.15), "q": (-0.04, -0.1), "r": (0, 1), "s": (0.04, -0.3), "t": (0.3, -0.4)}
    beat = sum(h * np.exp(-(((waves.OFFSETS_S - t) / 0.01) ** 2)) for t, h in put.values())
    found = waves.wave_features(waves.level(beat[None] + 2))
    for wave, (time, height) in put.items():
        assert found[f"{wave}_time"][0] == pytest.approx(time)
        assert found[f"{wave}_height"][0] == pytest.approx(height, abs=0.01)
