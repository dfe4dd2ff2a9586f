"""The energy of one lead in the QRS band, and the local levels that it is measured against."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import grey_closing, maximum_filter1d
from scipy.signal import find_peaks

from ecgflow.signal.conditioning import RATE
from ecgflow.signal.fast_filters import convolve
from ecgflow.signal.sliding import (
    around,
    band_kernel,
    block_maxima,
    running_quantile,
)

STEP = 8
"""Samples between two values of a level."""
_SECOND = RATE // STEP
_ROUNDING = 1e-6

# Above most of the T wave and of electrode motion, and below most muscle noise.
QRS_BAND = band_kernel(7, 24)
QRS_SPAN = np.hanning(21).astype(np.float32) / 10
_BODY_BAND = band_kernel(2, 16, 65)
_CLEAR_CONTRAST = 5.0
_SHARP = 0.95
"""The steepest slope over the envelope: a narrow QRS lies above this, and a P wave below."""
_CLEAN_ENOUGH = 15
"""Past this ratio of beats to floor, a cleaner lead is no better."""


@dataclass(frozen=True)
class Lead:
    wave: np.ndarray
    """The samples, scaled so that the largest is 1."""
    missing: np.ndarray
    body: np.ndarray
    """The wave from 2 to 16 Hz, where wide beats, flutter and motion lie."""
    slope: np.ndarray
    """The body's change from each sample to the next."""
    envelope: np.ndarray
    """The root mean square of the QRS band over the length of a QRS."""
    usual: float
    """The envelope's height at the lead's typical clear beat."""
    level: np.ndarray
    """At each step, the envelope's height at a typical beat nearby."""
    floor: np.ndarray
    """At each step, the envelope between beats."""
    trust: np.ndarray
    """At each step, the lead's weight against another."""


def measure_lead(samples: np.ndarray, missing: np.ndarray) -> Lead | None:
    """Returns None for a lead with nothing in it."""
    present = ~block_maxima(missing, STEP)
    if not present.any() or not samples.any():
        return None
    wave = samples / np.abs(samples).max()
    band = convolve(wave, QRS_BAND)
    envelope = np.sqrt(convolve(band**2, QRS_SPAN))

    # Levels skip what is missing, so a gap does not drag them down.
    heights = block_maxima(envelope, STEP)[present] + _ROUNDING
    slopes = block_maxima(np.abs(np.diff(band, append=band[-1])), STEP)[present]
    # Two seconds hold a beat at any rate down to 30 a minute.
    tallest, steepest = (maximum_filter1d(x, 2 * _SECOND + 1) for x in (heights, slopes))
    peak, slope = _typical_peak(heights), _typical_peak(slopes)
    floor = running_quantile(heights, 3 * _SECOND // 2, 0.4)
    clear_height = _CLEAR_CONTRAST * running_quantile(heights, 9 * _SECOND, 0.25)
    usual = _usual_height(tallest, tallest > clear_height, steepest > _SHARP * tallest)
    # The level follows an ECG that shrinks, but not the noise and P waves of a pause.
    shrunk = (peak > clear_height) & (slope > _SHARP * peak)
    level = np.maximum(peak, np.where(shrunk, 0.02, 0.6) * usual).astype(np.float32)
    # A lead that has gone quiet is no better than a noisy one.
    trust = (np.minimum(tallest, peak) / (floor + level / _CLEAN_ENOUGH)) ** 2

    following = np.minimum(np.cumsum(present) - present, len(heights) - 1)
    level, floor, trust = level[following], floor[following], trust[following]
    trust *= 0.001 + _spike_fraction(wave, envelope, level)
    body = convolve(wave, _BODY_BAND)
    change = np.diff(body, append=body[-1])
    return Lead(wave, missing, body, change, envelope, usual, level, floor, trust)


def are_spikes(wave: np.ndarray, envelope: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Whether each deflection is quick, unlike a pulse wave, and comes back, unlike a step."""
    reach = RATE // 5
    windows = around(wave, at, reach)
    swing = np.ptp(windows, axis=1)
    flank = 2 * reach // 3
    step = np.abs(windows[:, :flank] - windows[:, : -flank - 1 : -1]).mean(axis=1)
    # A blunt upstroke that stays up is a pressure wave, so blunter ones must come further back.
    allowed_step = np.minimum(0.58 * swing, 4.8 * envelope[at])
    return np.asarray((envelope[at] > 0.065 * swing) & (step < allowed_step))


def _typical_peak(values: np.ndarray) -> np.ndarray:
    # Closing fills the dips between beats, and leaves a sudden change of size where it is.
    return running_quantile(grey_closing(values, 3 * _SECOND + 1), 9 * _SECOND, 0.5)


def _usual_height(tallest: np.ndarray, clear: np.ndarray, sharp: np.ndarray) -> float:
    # In a fast, wide rhythm nothing stands clear, and a few artefacts must not set the height.
    if clear.mean() < 0.03:
        return float(np.median(tallest))
    narrow = clear & sharp
    return float(np.median(tallest[narrow if narrow.sum() > clear.sum() / 10 else clear]))


def _spike_fraction(wave: np.ndarray, envelope: np.ndarray, level: np.ndarray) -> np.ndarray:
    """At each step, 1 if the tall peaks nearby could be beats, and 0 if they are something else."""
    steps = find_peaks(block_maxima(envelope, STEP) / level, height=0.6, distance=4)[0]
    if not len(steps):
        return np.ones(len(level), np.float32)
    middles = np.minimum(steps * STEP + STEP // 2, len(wave) - 1)
    at = middles + around(envelope, middles, STEP // 2).argmax(axis=1) - STEP // 2
    spikes = are_spikes(wave, envelope, np.clip(at, 0, len(wave) - 1)).astype(np.float32)
    return np.asarray(np.interp(np.arange(len(level)), steps, running_quantile(spikes, 15, 0.7)))
