"""Filter and resample samples as they arrive, and keep the last few seconds."""

import numpy as np

from ecgflow.kernels import njit
from ecgflow.monitor.interference import HumFilter, SpikeFilter, filter_sample
from ecgflow.signal.conditioning import RATE, band_pass
from ecgflow.signal.energy import QRS_BAND, QRS_SPAN

HISTORY = 5 * RATE
ENVELOPE_DELAY = len(QRS_BAND) // 2 + len(QRS_SPAN) // 2
WAVE, BAND, ENVELOPE, MISSING, RAW, HUM = range(6)


class LiveSignal:
    """`signal.conditioning` for a stream: causal, and the same however the input is cut up."""

    def __init__(self, fs: float, leads: int) -> None:
        self._fs, self._sections = float(fs), band_pass(fs)
        # At rest, since each bridged lead starts from zero: an offset causes no ringing.
        self._state = np.zeros((leads, len(self._sections), 2))
        # For each lead: its last value, how often that came, and the sum of jumps across gaps.
        self._held = np.tile([np.nan, 0.0, 0.0], (leads, 1))
        self._spikes, self._hum = SpikeFilter(self._fs, leads), HumFilter(self._fs, leads)
        self._last = np.zeros((4, leads))
        self._rows = np.zeros((6, leads, HISTORY))
        self._rows[MISSING], self._rows[RAW] = 1, np.nan
        self._taken = self._made = 0

    def extend(self, samples: np.ndarray) -> tuple[np.ndarray, int]:
        """Take one or more samples by leads; NaN where missing.

        Returns rows of `(6, leads, HISTORY + new samples)` at `RATE`, and the sample in column 0.
        No column depends on later input, so `ENVELOPE` runs `ENVELOPE_DELAY` behind `WAVE`.
        """
        samples, swings = self._spikes(samples)
        bridged, missing, raw = _bridge(samples, self._held, self._fs)
        cleaned, hum = self._hum(bridged, swings)
        taken, made = self._taken, self._made
        self._taken += len(samples)
        self._made = int((self._taken - 1) * RATE / self._fs) + 1
        places = np.arange(made, self._made) * self._fs / RATE - taken
        waves = _filter(cleaned, self._sections, self._state)
        rows = np.concatenate([self._rows, np.empty((*self._rows.shape[:2], len(places)))], 2)
        _fill(rows, waves, (missing, raw, hum), self._last, places)
        self._rows = rows[:, :, -HISTORY:].copy()
        return rows, made - HISTORY


@njit(cache=True)
def _bridge(samples: np.ndarray, held: np.ndarray, fs: float) -> tuple[np.ndarray, ...]:
    """Hold the value through a gap and go on from it, so that no step rings in the filter.

    Also returns what is missing, and the held values with their steps.
    """
    bridged, missing, raw = (
        np.empty(samples.shape),
        np.empty(samples.shape),
        np.empty(samples.shape),
    )
    for lead in range(samples.shape[1]):
        last, repeats, offset = held[lead]
        for i in range(len(samples)):
            value = samples[i, lead]
            if np.isnan(value):
                # Negative repeats mark a gap.
                repeats = min(repeats, 0) - 1 if repeats < fs else repeats
            elif value == last:
                repeats = max(repeats, 0) + 1
            else:
                if np.isnan(last):
                    offset = value
                elif repeats < 0 or repeats >= fs:
                    offset += value - last
                last, repeats = value, 0
            bridged[i, lead] = 0 if np.isnan(last) else last - offset
            raw[i, lead] = last
            # A dropout too short to hide a QRS is forgiven; one value for a second is no signal.
            missing[i, lead] = np.isnan(last) or repeats < -0.04 * fs or repeats >= fs
        held[lead, 0], held[lead, 1], held[lead, 2] = last, repeats, offset
    return bridged, missing, raw


@njit(cache=True)
def _filter(samples: np.ndarray, sections: np.ndarray, delays: np.ndarray) -> np.ndarray:
    waves = np.empty(samples.shape)
    for lead in range(samples.shape[1]):
        for i in range(len(samples)):
            waves[i, lead] = filter_sample(samples[i, lead], sections, delays[lead])
    return waves


@njit(cache=True)
def _fill(
    rows: np.ndarray,
    waves: np.ndarray,
    others: tuple[np.ndarray, ...],
    last: np.ndarray,
    places: np.ndarray,
) -> None:
    """The new columns. `others` are the rows from `MISSING` on, which are not interpolated."""
    for lead in range(rows.shape[1]):
        wave, band = rows[WAVE, lead], rows[BAND, lead]
        for column, place in enumerate(places, HISTORY):
            before = min(int(np.floor(place)), len(waves) - 1)
            start = waves[before, lead] if before >= 0 else last[0, lead]
            end = waves[min(before + 1, len(waves) - 1), lead]
            wave[column] = start + (end - start) * (place - before)
            total = 0.0
            for tap in range(len(QRS_BAND)):
                total += QRS_BAND[tap] * wave[column - tap]
            band[column], total = total, 0.0
            for tap in range(len(QRS_SPAN)):
                total += QRS_SPAN[tap] * band[column - tap] ** 2
            rows[ENVELOPE, lead, column] = np.sqrt(total)
        last[0, lead] = waves[-1, lead]
        for row, values in enumerate(others):
            for column, place in enumerate(places, HISTORY):
                before = min(int(np.floor(place)), len(waves) - 1)
                value = values[before, lead] if before >= 0 else last[1 + row, lead]
                rows[MISSING + row, lead, column] = value
            last[1 + row, lead] = values[-1, lead]
