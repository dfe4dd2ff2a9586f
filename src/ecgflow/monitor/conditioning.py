"""Filter and resample samples as they arrive, and keep the last few seconds."""

import numpy as np
from scipy.signal import sosfilt

from ecgflow.kernels import njit
from ecgflow.signal.conditioning import RATE, band_pass
from ecgflow.signal.energy import QRS_BAND, QRS_SPAN

HISTORY = 5 * RATE
ENVELOPE_DELAY = len(QRS_BAND) // 2 + len(QRS_SPAN) // 2
WAVE, BAND, ENVELOPE, MISSING = range(4)
# Anything larger is no measurement, and its square would overflow.
_LARGEST = 1e30


class LiveSignal:
    """`signal.conditioning` for a stream: causal, and the same however the input is cut up."""

    def __init__(self, fs: float, leads: int) -> None:
        self._fs, self._sections = float(fs), band_pass(fs)
        # At rest, since each bridged lead starts from zero: an offset causes no ringing.
        self._state = np.zeros((len(self._sections), 2, leads))
        # For each lead: its last value, how often that came, and the sum of jumps across gaps.
        self._held = np.tile([np.nan, 0.0, 0.0], (leads, 1))
        self._last = np.zeros((2, leads))
        self._rows = np.zeros((4, leads, HISTORY))
        self._rows[MISSING] = 1
        self._taken = self._made = 0

    def extend(self, samples: np.ndarray) -> tuple[np.ndarray, int]:
        """Take one or more samples by leads; NaN where missing.

        Returns rows of `(4, leads, HISTORY + new samples)` at `RATE`, and the sample in column 0.
        No column depends on later input, so `ENVELOPE` runs `ENVELOPE_DELAY` behind `WAVE`.
        """
        bridged, missing = _bridge(samples, self._held, self._fs)
        taken, made = self._taken, self._made
        self._taken += len(samples)
        self._made = int((self._taken - 1) * RATE / self._fs) + 1
        places = np.arange(made, self._made) * self._fs / RATE - taken
        waves, self._state = sosfilt(self._sections, bridged, 0, self._state)
        # Another memory layout would have numba compile again, in mid-stream.
        rows = _append(self._rows, np.ascontiguousarray(waves), missing, self._last, places)
        self._rows = rows[:, :, -HISTORY:].copy()
        return rows, made - HISTORY


@njit(cache=True)
def _bridge(samples: np.ndarray, held: np.ndarray, fs: float) -> tuple[np.ndarray, np.ndarray]:
    """Hold the value through a gap and go on from it, so that no step rings in the filter."""
    bridged, missing = np.empty(samples.shape), np.empty(samples.shape)
    for lead in range(samples.shape[1]):
        last, repeats, offset = held[lead]
        for i in range(len(samples)):
            value = samples[i, lead]
            if not abs(value) < _LARGEST:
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
            # A dropout too short to hide a QRS is forgiven; one value for a second is no signal.
            missing[i, lead] = np.isnan(last) or repeats < -0.04 * fs or repeats >= fs
        held[lead, 0], held[lead, 1], held[lead, 2] = last, repeats, offset
    return bridged, missing


@njit(cache=True)
def _append(
    old: np.ndarray, waves: np.ndarray, missing: np.ndarray, last: np.ndarray, places: np.ndarray
) -> np.ndarray:
    rows = np.empty((4, old.shape[1], HISTORY + len(places)))
    rows[:, :, :HISTORY] = old
    for lead in range(old.shape[1]):
        wave, band = rows[WAVE, lead], rows[BAND, lead]
        for column, place in enumerate(places, HISTORY):
            before = min(int(np.floor(place)), len(waves) - 1)
            start = waves[before, lead] if before >= 0 else last[0, lead]
            end = waves[min(before + 1, len(waves) - 1), lead]
            wave[column] = start + (end - start) * (place - before)
            rows[MISSING, lead, column] = missing[before, lead] if before >= 0 else last[1, lead]
            total = 0.0
            for tap in range(len(QRS_BAND)):
                total += QRS_BAND[tap] * wave[column - tap]
            band[column], total = total, 0.0
            for tap in range(len(QRS_SPAN)):
                total += QRS_SPAN[tap] * band[column - tap] ** 2
            rows[ENVELOPE, lead, column] = np.sqrt(total)
        last[0, lead], last[1, lead] = waves[-1, lead], missing[-1, lead]
    return rows
