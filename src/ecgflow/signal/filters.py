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
    """Output samples for each input sample."""
    return Fraction(rate / fs).limit_denominator(2000)


def resample(samples: np.ndarray, ratio: Fraction) -> np.ndarray:
    return np.asarray(
        scipy_signal.resample_poly(samples, ratio.numerator, ratio.denominator, padtype="edge")
    )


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


def clean_chunks(
    read: Callable[[int, int], np.ndarray],
    length: int,
    fs: float,
    features: Features,
    chunk_seconds: float = CHUNK_SECONDS,
) -> Iterator[np.ndarray]:
    """Yield a recording resampled, without baseline and filtered, as samples by leads.

    Chunks overlap by more than the filters reach, so the result does not depend on their size.
    """
    ratio = rate_ratio(fs, features.rate)
    level = round(math.log2(features.rate / 2 / BASELINE_HZ))
    kernel = smoothing_kernel(features)
    reach = len(kernel) // 2 + 2**level * (pywt.Wavelet(features.baseline_wavelet).dec_len + 1)
    # A chunk starts on an input sample and on the coarsest wavelet grid.
    stride = math.lcm(2**level, ratio.numerator)
    margin = math.ceil(reach / stride) * stride
    size = math.ceil(chunk_seconds * features.rate / stride) * stride
    for start in range(0, math.ceil(length * ratio), size):
        first = max(0, start - margin)
        raw = read(int(first / ratio), min(length, int((start + size + margin) / ratio)))
        samples = resample(bridge_gaps(raw), ratio)
        samples -= wavelet_baseline(samples, features.baseline_wavelet, level)
        samples = scipy_signal.oaconvolve(samples, kernel[:, None], "same", axes=0)
        yield samples[start - first : start - first + size]


class CausalBandPass:
    """A Butterworth band-pass for streams: the same output however the input is cut up."""

    def __init__(self, fs: float, band: tuple[float, float] = (0.5, 40.0), order: int = 2) -> None:
        self._sections = scipy_signal.butter(order, band, "bandpass", fs=fs, output="sos")
        self._state: np.ndarray | None = None

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Filter the next finite samples, with time along the first axis."""
        if not np.isfinite(samples).all():
            raise ValueError("NaN or infinity would stay in the filter's state for good")
        if not len(samples):
            return np.zeros(samples.shape)
        if self._state is None:
            # Start as if the first value had always been there, so an offset causes no ringing.
            self._state = np.multiply.outer(scipy_signal.sosfilt_zi(self._sections), samples[0])
        filtered, self._state = scipy_signal.sosfilt(self._sections, samples, 0, self._state)
        return np.asarray(filtered)
