"""Describe the last four seconds of each lead, once a second, with no need of beats."""

import numpy as np

from ecgflow.kernels import njit
from ecgflow.monitor.conditioning import ENVELOPE, HISTORY, MISSING, WAVE
from ecgflow.monitor.copying import put
from ecgflow.monitor.detection import USUAL, WEIGHT
from ecgflow.signal.conditioning import RATE

SECONDS = 4
_LENGTH = SECONDS * RATE
# Bands of the spectrum, in quarters of a hertz.
_EDGES = np.array([1, 4, 6, 8, 11, 14, 18, 22, 28, 36, 48, 64, 88, 120, 200])
_SHORTEST_CYCLE, _LONGEST_CYCLE = round(0.13 * RATE), round(0.7 * RATE)
_MEASURES = 17
WINDOW_VALUES = _MEASURES + len(_EDGES) - 1


def describe_windows(
    rows: np.ndarray, first: int, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The columns that end a second, and `(seconds, leads, WINDOW_VALUES)`.

    A lead that misses more than a quarter of the window is all zero.
    """
    ends = np.arange(HISTORY + (-first - HISTORY - 1) % RATE, rows.shape[2], RATE)
    waves = rows[WAVE].take(ends[:, None] + np.arange(1 - _LENGTH, 1), axis=1)
    spectra = np.fft.rfft(waves)
    power = spectra.real**2 + spectra.imag**2
    power[:, :, : _EDGES[1]] *= 0.1  # Baseline wander must not rule the measures of rhythm.
    autocorrelations = np.fft.irfft(power)
    return ends, _describe(rows, ends, levels, power, autocorrelations)


@njit(cache=True)
def _describe(
    rows: np.ndarray, ends: np.ndarray, levels: np.ndarray, power: np.ndarray, acfs: np.ndarray
) -> np.ndarray:
    values = np.zeros((len(ends), rows.shape[1], WINDOW_VALUES))
    for second, end in enumerate(ends):
        for lead in range(rows.shape[1]):
            start, known = end + 1 - _LENGTH, levels[end - HISTORY, :, lead]
            wave = rows[WAVE, lead, start : end + 1]
            envelope = rows[ENVELOPE, lead, start : end + 1]
            spectrum, acf, out = power[lead, second], acfs[lead, second], values[second, lead]
            if rows[MISSING, lead, start : end + 1].mean() > 0.25 or not known[USUAL] * acf[0] > 0:
                continue
            total, tallest, spread = spectrum.sum(), envelope.max(), wave.std()
            if not spread:
                continue
            peak = _EDGES[1] + spectrum[_EDGES[1] : _EDGES[-5]].argmax()
            cycle = _SHORTEST_CYCLE + acf[_SHORTEST_CYCLE:_LONGEST_CYCLE].argmax()
            skew, kurtosis, busy = _moments(wave)
            _, slope_kurtosis, steep = _moments(wave[1:] - wave[:-1])
            measures = (
                1.0,
                known[WEIGHT],
                np.log(spread / known[USUAL] + 0.01),
                np.log(tallest / known[USUAL] + 0.01),
                np.log(envelope.mean() / spread + 0.01),
                envelope.mean() / tallest if tallest else 0.0,
                (envelope > 0.25 * tallest).mean(),
                np.log(peak),
                spectrum[peak - 2 : peak + 3].sum() / total,
                acf[cycle] / acf[0],
                np.log(cycle),
                acf[:_LONGEST_CYCLE].min() / acf[0],
                np.sqrt(abs(skew)),
                np.log(kurtosis),
                busy,
                np.log(slope_kurtosis),
                steep,
            )
            put(out, measures)
            for band in range(len(_EDGES) - 1):
                fraction = spectrum[_EDGES[band] : _EDGES[band + 1]].sum() / total
                out[_MEASURES + band] = np.log(fraction + 1e-3)
    return values


@njit(cache=True)
def _moments(values: np.ndarray) -> tuple[float, float, float]:
    """Skewness, kurtosis, and the fraction of values that lie away from the mean."""
    mean, spread = values.mean(), values.std()
    if not spread:
        return 0.0, 1.0, 0.0
    cubes = fourths = away = 0.0
    for value in values:
        score = (value - mean) / spread
        cubes, fourths, away = cubes + score**3, fourths + score**4, away + (abs(score) > 0.4)
    return cubes / len(values), fourths / len(values), away / len(values)
