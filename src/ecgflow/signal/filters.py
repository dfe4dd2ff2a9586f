"""Resampling, baseline removal and filtering, in bounded memory."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np
import pywt
from scipy import signal as scipy_signal

from ecgflow.config.schema import Features

BASELINE_HZ = 0.4
CHUNK_SECONDS = 3600


def rate_ratio(fs: float, rate: float) -> Fraction:
    """Output samples for each input sample, from `fs` Hz to about `rate` Hz."""
    return Fraction(rate / fs).limit_denominator(2000)


def resample(samples: np.ndarray, ratio: Fraction) -> np.ndarray:
    return scipy_signal.resample_poly(samples, ratio.numerator, ratio.denominator, padtype="edge")


def bridge_gaps(samples: np.ndarray) -> np.ndarray:
    """Draw a line through missing samples, which would otherwise spread through every filter."""
    known = np.isfinite(samples)
    if known.all():
        return samples
    bridged = np.zeros_like(samples)
    for lead in np.flatnonzero(known.any(axis=0)):
        at = np.flatnonzero(known[:, lead])
        bridged[:, lead] = np.interp(np.arange(len(samples)), at, samples[at, lead])
    return bridged


def wavelet_baseline(samples: np.ndarray, wavelet: str, level: int) -> np.ndarray:
    """The wavelet approximation at `level`, with every detail dropped."""
    approximation, lengths = samples.T, []
    for _ in range(level):
        lengths.append(approximation.shape[-1])
        approximation = pywt.dwt(approximation, wavelet)[0]
    for length in reversed(lengths):
        approximation = pywt.idwt(approximation, None, wavelet)[:, :length]
    return approximation.T


def smoothing_kernel(features: Features) -> np.ndarray:
    """One symmetric kernel for the FIR band-pass and the Kalman smoother after it."""
    half = math.ceil(features.rate / features.band[0])
    kernel = scipy_signal.firwin(2 * half + 1, features.band, pass_zero=False, fs=features.rate)
    if features.kalman_ratio is not None:
        # For a random walk seen in noise, the settled smoother is a two-sided exponential.
        ratio = features.kalman_ratio
        decay = 1 + ratio / 2 - math.sqrt(ratio + ratio**2 / 4)
        smoother = decay ** np.abs(np.arange(-half, half + 1))
        kernel = scipy_signal.fftconvolve(kernel, smoother / smoother.sum(), "same")
    return np.asarray(kernel)


def overlapping_chunks(
    length: int, ratio: Fraction, size: float, margin: float, grid: int = 1
) -> Iterator[tuple[tuple[int, int], slice, slice]]:
    """For each chunk: the input samples to read, what to keep once resampled, and where that goes.

    `length` is in input samples. `size` and `margin` are in output samples, and are rounded up so
    that a chunk starts on an input sample and on a multiple of `grid`.
    """
    stride = math.lcm(grid, ratio.numerator)
    size, margin = (math.ceil(samples / stride) * stride for samples in (size, margin))
    for start in range(0, math.ceil(length * ratio), size):
        first, stop = max(0, start - margin), start + size
        source = int(first / ratio), min(length, int((stop + margin) / ratio))
        yield source, slice(start - first, stop - first), slice(start, stop)


def clean_chunks(
    read: Callable[[int, int], np.ndarray],
    length: int,
    fs: float,
    features: Features,
    chunk_seconds: float = CHUNK_SECONDS,
) -> Iterator[np.ndarray]:
    """Yield a recording resampled, without baseline and filtered, as samples by leads.

    `read(start, stop)` gives its samples by leads; it has `length` of them, at `fs` Hz. Chunks
    overlap by more than the filters reach, so the result does not depend on their size.
    """
    ratio = rate_ratio(fs, features.rate)
    level = round(math.log2(features.rate / 2 / BASELINE_HZ))
    kernel = smoothing_kernel(features)
    reach = len(kernel) // 2 + 2**level * (pywt.Wavelet(features.baseline_wavelet).dec_len + 1)
    size = chunk_seconds * features.rate
    # Chunks start on the coarsest wavelet grid.
    for source, own, _ in overlapping_chunks(length, ratio, size, reach, 2**level):
        samples = resample(bridge_gaps(read(*source)), ratio)
        samples -= wavelet_baseline(samples, features.baseline_wavelet, level)
        samples = scipy_signal.oaconvolve(samples, kernel[:, None], "same", axes=0)
        yield samples[own]
