"""Take spikes and mains hum out of samples as they arrive, and leave a clean signal as it is."""

import numpy as np
from scipy.signal import iirnotch

from ecgflow.kernels import njit
from ecgflow.monitor.copying import put
from ecgflow.signal.mains import HUM_SECONDS, MAINS_HZ
from ecgflow.signal.spikes import SPIKE_SWINGS

# Before the first beat the lead's swing is noise's, so a spike must jump by more of them.
_SWINGS_AT_FIRST, _FIRST_SECONDS = 10.0, 2.0
_SPIKE_SECONDS, _SWING_SECONDS = 0.02, 40.0
# Anything larger is no measurement, and its square would overflow.
_LARGEST = 1e30
_NOTCH_WIDTH_HZ, _LOWEST_NOTCH_HZ = 6.0, 25.0
# Notches blunt a QRS, so they fade in as the hum grows from this share of the swing to twice that.
_FAINT_HUM = 0.03


class SpikeFilter:
    """Blanks what no heart made: a logger's sentinel, a flipped bit, a static discharge."""

    def __init__(self, fs: float, leads: int) -> None:
        self._fs, self._state = fs, np.tile([np.nan, np.nan, 0, 0, 0, 0], (leads, 1))

    def __call__(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The samples with NaN for each spike, and the range that each lead has lately covered."""
        return _blank_spikes(samples, self._state, self._fs)


class HumFilter:
    def __init__(self, fs: float, leads: int) -> None:
        # The fundamentals come twice, for mains that is off its frequency. Sampling folds each.
        tones = [hertz * multiple for hertz in MAINS_HZ for multiple in (1, 1, 2, 3)]
        folded = [abs(tone - fs * round(tone / fs)) for tone in tones]
        kept = [hertz for hertz in folded if _LOWEST_NOTCH_HZ < hertz < 0.495 * fs]
        self._notches = np.array([np.r_[iirnotch(f, f / _NOTCH_WIDTH_HZ, fs)] for f in kept])
        self._turns = np.exp(2j * np.pi * np.array(MAINS_HZ) / fs)
        self._pace = 1 / (HUM_SECONDS * fs)
        self._delays, self._last = np.zeros((leads, len(kept), 2)), np.zeros(leads)
        self._phasors = np.zeros((leads, len(MAINS_HZ)), complex)

    def __call__(self, samples: np.ndarray, swings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Finite samples without their hum, and its amplitude."""
        state = self._delays, self._phasors, self._last
        return _remove_hum(samples, swings, self._notches, self._turns, self._pace, *state)


@njit(cache=True, inline="always")
def filter_sample(value: float, sections: np.ndarray, delays: np.ndarray) -> float:
    """One step of SciPy's `sosfilt`, whose checks take longer than filtering a second does."""
    for n in range(len(sections)):
        out = sections[n, 0] * value + delays[n, 0]
        delays[n, 0] = sections[n, 1] * value - sections[n, 4] * out + delays[n, 1]
        delays[n, 1] = sections[n, 2] * value - sections[n, 5] * out
        value = out
    return value


@njit(cache=True)
def _blank_spikes(
    samples: np.ndarray, state: np.ndarray, fs: float
) -> tuple[np.ndarray, np.ndarray]:
    kept, swings = np.full(samples.shape, np.nan), np.empty(samples.shape)
    for lead in range(samples.shape[1]):
        last, spike, blanked, seen, low, high = state[lead]
        for i in range(len(samples)):
            value, swing = samples[i, lead], high - low
            swings[i, lead] = swing
            if not abs(value) < _LARGEST:
                continue
            limit = swing * (SPIKE_SWINGS if seen > _FIRST_SECONDS * fs else _SWINGS_AT_FIRST)
            if not seen:
                if np.isnan(last) or value == last:
                    kept[i, lead] = last = value
                else:
                    # The first value may be the spike. A gap of one sample drops the step from it.
                    low, high, last, seen = value, value, value, 1
                continue
            if swing and abs(value - last) > limit:
                # One value over and over is a sentinel or a rail, however long it lasts.
                if value == spike or blanked < max(2, _SPIKE_SECONDS * fs):
                    spike, blanked = value, blanked + 1
                    continue
                low, high = value - swing, value + swing  # It was a step.
            shrink = (high - low) / (_SWING_SECONDS * fs)
            low, high = min(value, low + shrink), max(value, high - shrink)
            kept[i, lead], last, blanked, seen = value, value, 0, seen + 1
        put(state[lead], (last, spike, blanked, seen, low, high))
    return kept, swings


@njit(cache=True)
def _remove_hum(
    samples: np.ndarray,
    swings: np.ndarray,
    notches: np.ndarray,
    turns: np.ndarray,
    pace: float,
    delays: np.ndarray,
    phasors: np.ndarray,
    last: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    cleaned, hum = np.empty(samples.shape), np.empty(samples.shape)
    gains = 2 * pace / np.abs(1 - turns)
    for lead in range(samples.shape[1]):
        for i in range(len(samples)):
            value = samples[i, lead]
            notched = filter_sample(value, notches, delays[lead])
            power = 0.0
            for n in range(len(turns)):
                phasor = (1 - pace) * turns[n] * phasors[lead, n] + gains[n] * (value - last[lead])
                phasors[lead, n], power = phasor, max(power, phasor.real**2 + phasor.imag**2)
            hum[i, lead], last[lead] = np.sqrt(power), value
            faint = _FAINT_HUM * swings[i, lead]
            share = min(max(hum[i, lead] / faint - 1, 0.0), 1.0) if faint else 0.0
            cleaned[i, lead] = value + share * (notched - value)
    return cleaned, hum
