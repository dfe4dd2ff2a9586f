"""Beats that come faster than any human's: a small animal's, or those of a wrong sampling rate."""

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq

from ecgflow.signal.beat_selection import REFRACTORY_SECONDS
from ecgflow.signal.conditioning import RATE, Conditioned

_WINDOW, _MOST_WINDOWS = 2 * RATE, 40
_FASTEST = 900
_REPEATING = 0.3
_SHARP = 1.4
"""The mean frequency over the rate of repeating: 1 in a smooth wave, such as flutter."""


def racing_rate(signal: Conditioned) -> float | None:
    """Beats a minute, if most of a lead is sharp beats that come too close to be told apart."""
    count = min(len(signal.samples) // _WINDOW, _MOST_WINDOWS)
    if not count:
        return None
    starts = np.linspace(0, len(signal.samples) - _WINDOW, count).astype(int)
    slopes = np.diff(signal.samples.T[:, starts[:, None] + np.arange(_WINDOW)].astype(float))
    power = np.abs(rfft(slopes, 2 * _WINDOW)) ** 2
    hertz = power @ rfftfreq(2 * _WINDOW, 1 / signal.rate) / (power.sum(axis=2) + 1e-300)
    # The autocorrelation up to a second, at half samples since its peaks are narrow.
    echoes = irfft(power, 4 * _WINDOW)[:, :, : 2 * RATE]
    echoes /= echoes[:, :, :1] + 1e-300
    middle = echoes[:, :, 1:-1]
    peaks = middle * ((middle > echoes[:, :, :-2]) & (middle >= echoes[:, :, 2:]))
    # The first of the tallest peaks is the period; the next are its multiples.
    tallest = peaks.max(axis=2)
    rates = 120 * signal.rate / ((peaks >= 0.8 * tallest[:, :, None]).argmax(axis=2) + 1)
    repeating = (tallest > _REPEATING) & (rates < _FASTEST)
    human = repeating & (rates < 60 / REFRACTORY_SECONDS)
    racing = repeating & ~human & (60 * hertz > _SHARP * rates)
    lead = racing.mean(axis=1).argmax()
    # Beside a lead that keeps a human's time, the racing one is interference.
    if racing[lead].mean() <= 0.5 or (human.mean(axis=1) > 0.5).any():
        return None
    return float(np.median(rates[lead, racing[lead]]))
