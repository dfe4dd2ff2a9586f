"""The energy of one lead in the QRS band, and the local levels that it is judged against."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.signal import firwin

from ecgflow.signal.conditioning import RATE

STEP = 8
"""Samples between two values of a level."""
STEPS_A_SECOND = RATE // STEP
TINY = 1e-7
"""A share of the lead's largest value that is only rounding."""

# Above most of the T wave and of electrode motion, and below most muscle noise.
_QRS_BAND = firwin(33, (7, 25), pass_zero=False, fs=RATE)
_QRS_BAND -= _QRS_BAND.mean()
_QRS_SPAN = np.hanning(17) / np.hanning(17).sum()
_CLEAR_CONTRAST = 5.0
_SHARP = 0.6


@dataclass(frozen=True)
class Lead:
    wave: np.ndarray
    """The samples, scaled so that the largest is 1."""
    missing: np.ndarray
    band: np.ndarray
    """The wave in the QRS band."""
    envelope: np.ndarray
    """The band's root mean square over the length of a QRS."""
    level: np.ndarray
    """At each step, the envelope's height at a typical beat nearby."""
    floor: np.ndarray
    """At each step, the envelope between beats."""
    trust: np.ndarray
    """At each step, the lead's weight against another."""


def measure_lead(samples: np.ndarray, missing: np.ndarray) -> Lead:
    wave = samples / (np.abs(samples).max() or np.float32(1))
    band = convolve(wave, _QRS_BAND)
    envelope = np.sqrt(convolve(band**2, _QRS_SPAN))
    envelope[missing] = 0
    # Levels skip what is missing, so a gap does not drag them down.
    present = ~missing[::STEP]
    level, floor, trust = np.ones((3, len(present)), np.float32)
    if present.any():
        heights = step_maxima(envelope)[present] + TINY
        # Two seconds hold a beat at any rate down to 30 a minute.
        peak = running(ndimage.maximum_filter1d(heights, 2 * STEPS_A_SECOND + 1), 9, 0.5)
        between = running(heights, 2, 0.3)
        slopes = step_maxima(np.abs(np.diff(band, append=band[-1])))[present]
        sharpness = running(ndimage.maximum_filter1d(slopes, 2 * STEPS_A_SECOND + 1), 9, 0.5) / peak
        clear = (peak > _CLEAR_CONTRAST * running(between, 9, 0.5)) & (sharpness > _SHARP)
        # Small peaks lower the level only if they look like beats; in a pause they do not.
        usual = np.median(peak[clear] if clear.any() else peak)
        expected = np.maximum(peak, np.where(clear, 0.03, 0.6) * usual)
        level[:], floor[:] = np.median(expected), np.median(between)
        level[present], floor[present] = expected, between
        trust[present] = np.minimum(peak / running(heights, 2, 0.5), 30) ** 2
    trust[~present] = TINY
    return Lead(wave, missing, band, envelope, level, floor, trust)


def convolve(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """Apply a symmetric kernel without delay; the end values continue."""
    return np.asarray(ndimage.correlate1d(values, kernel, mode="nearest"))


def step_maxima(values: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(values, np.arange(0, len(values), STEP))


def running(values: np.ndarray, seconds: float, quantile: float) -> np.ndarray:
    """A running quantile of values that lie one step apart."""
    size = min(round(seconds * STEPS_A_SECOND), len(values) - 1) | 1
    return np.asarray(ndimage.rank_filter(values, int(quantile * size), size, mode="reflect"))
