"""Tell an ECG from other signals, and noise from a pause or a fast ventricular rhythm."""

from dataclasses import dataclass, field

import numpy as np
from scipy.fft import rfft
from scipy.ndimage import binary_opening, uniform_filter1d

from ecgflow.signal.candidates import ALIKE, Candidates
from ecgflow.signal.conditioning import RATE
from ecgflow.signal.energy import STEP, Lead, are_spikes
from ecgflow.signal.flutter import find_flutter
from ecgflow.signal.sliding import around, blocks, running_quantile
from ecgflow.signal.stretches import no_stretches, within

_DISTINCT_CONTRAST = 3.0
_DOUBT_SECONDS = 5
"""Only a stretch this long without a convincing beat can be noise."""
_LONGEST_PAUSE_SECONDS = 120
"""A longer silence is taken for a loose electrode."""
# Ventricular flutter and fibrillation have no distinct beats, but one ruling frequency, in Hz.
# It must be faster than a pulse wave's to show on its own that a signal is an ECG.
_SLOWEST_WAVES, _FASTEST_PULSE, _FASTEST_WAVES = 1.6, 2.8, 8.0


@dataclass(frozen=True)
class Quality:
    is_ecg: bool
    noisy: np.ndarray
    """A mark for each second."""
    flutter: np.ndarray = field(default_factory=no_stretches)
    """Rows of start and end in seconds."""
    distinct: int = 0
    """How many beats stand clear of what lies between them."""


def assess_quality(
    leads: list[Lead], candidates: Candidates, chosen: np.ndarray, alike: np.ndarray
) -> Quality:
    """Judge up to an hour, by the beats chosen in it."""
    absent = np.stack([blocks(lead.missing, RATE).mean(axis=1) > 0.5 for lead in leads])
    present = ~np.asarray(absent.all(axis=0))
    if not present.any():
        return Quality(False, present)
    tones = np.stack([_tone(lead) for lead in leads])
    convincing = _convincing(leads, tones, candidates, chosen, alike)
    doubtful = present.copy()
    doubtful[candidates.at[chosen[convincing]] // RATE] = False
    doubtful = _lasting(doubtful, _DOUBT_SECONDS)
    has_beats = bool(convincing.sum() >= min(10, max(1, len(chosen) / 2)))
    clear = candidates.height[chosen] > _DISTINCT_CONTRAST * candidates.floor[chosen]
    distinct = candidates.at[chosen[convincing & clear]] / RATE
    flutter = find_flutter(leads, distinct)
    if has_beats and not doubtful.any():
        return Quality(True, doubtful, flutter, len(distinct))

    hertz = np.stack([_ruling_hertz(lead, doubtful if has_beats else present) for lead in leads])
    hertz[absent | (hertz > _FASTEST_WAVES)] = 0
    fibrillating = ((hertz > _FASTEST_PULSE) & ~tones).any(axis=0)
    fibrillating |= within(flutter, np.arange(len(present)) + 0.5) & ~tones.all(axis=0)
    if not has_beats and fibrillating[present].mean() < 0.6:
        return Quality(False, present)
    doubtful &= ~_mostly(hertz.max(axis=0) > _SLOWEST_WAVES)
    drowned = np.stack([_loud(lead, present & ~doubtful) for lead in leads]) | absent
    loud = _mostly(np.asarray(drowned.all(axis=0)))
    noisy = doubtful & loud | _lasting(doubtful, _LONGEST_PAUSE_SECONDS)
    return Quality(True, noisy, flutter, len(distinct))


def _convincing(
    leads: list[Lead],
    tones: np.ndarray,
    candidates: Candidates,
    chosen: np.ndarray,
    alike: np.ndarray,
) -> np.ndarray:
    """Spikes that stand well clear of the floor or repeat in shape, among others that do."""
    if not len(chosen):
        return np.zeros(0, bool)
    at = candidates.at[chosen]
    spikes = np.stack([are_spikes(lead.wave, lead.envelope, at) for lead in leads])
    support = ((spikes & ~tones[:, at // RATE]).T * candidates.weights[chosen]).sum(axis=1)
    # A filter rings at the ends of any signal.
    support[(at < STEP) | (at >= len(leads[0].wave) - STEP)] = 0
    contrast = candidates.height[chosen] / candidates.floor[chosen]
    # The better a shape repeats, the less it has to stand out.
    good = (contrast > np.interp(alike, [0.75, ALIKE], [4.0, 1.5])) & (support > 0.3)
    # In a fast rhythm nothing stands out, but noise does not keep time.
    intervals = np.diff(at, prepend=at[0])
    steady = np.abs(np.diff(intervals, append=0)) < 0.1 * intervals
    fast = steady & (alike >= ALIKE) & (intervals < RATE / 2) & (support > 0.3)
    return np.asarray(good & _mostly(good, 9) | _lasting(fast, 6))


def _tone(lead: Lead) -> np.ndarray:
    """Seconds of a generator's wave: steady in size, as much up as down, and without peaks."""
    seconds = blocks(lead.wave, RATE)
    swing, squares = np.ptp(seconds, axis=1), seconds**2
    size = np.sqrt(squares.mean(axis=1))
    even = (np.abs((squares * seconds).mean(axis=1)) < 0.25 * size**3) & (swing < 4.2 * size)
    return _mostly(even & (np.abs(np.diff(swing, prepend=swing[0])) < 0.06 * swing))


def _ruling_hertz(lead: Lead, wanted: np.ndarray) -> np.ndarray:
    """For each wanted second, the frequency that holds most of the power around it, or else 0."""
    middles = np.minimum(np.flatnonzero(wanted) * RATE + RATE // 2, len(lead.wave) - 1)
    power = np.abs(rfft(around(lead.wave, middles, 2 * RATE)[:, 1:])) ** 2
    # Five bins of a quarter of a hertz.
    near = uniform_filter1d(power, 5, mode="constant") * 5
    hertz = np.zeros(len(wanted))
    hertz[wanted] = np.where(near.max(axis=1) > 0.55 * power.sum(axis=1), near.argmax(1) / 4, 0)
    return hertz


def _loud(lead: Lead, readable: np.ndarray) -> np.ndarray:
    """Seconds with more than a pause holds: noise in the QRS band, large swings, or new hum."""
    floor = blocks(lead.floor, RATE // STEP).mean(axis=1)
    swing = np.ptp(blocks(lead.wave, RATE), axis=1)
    hum = np.sort(np.abs(np.diff(blocks(lead.wave, RATE), 2)))[:, RATE // 2]
    usual_hum = np.median(hum[readable]) if readable.any() else 0
    return np.asarray(
        (floor > 0.2 * lead.usual)
        | (swing > 4 * lead.usual)
        | (hum > max(3 * usual_hum, 0.1 * lead.usual))
    )


def _mostly(marks: np.ndarray, count: int = _DOUBT_SECONDS) -> np.ndarray:
    return running_quantile(marks, count, 0.5) > 0


def _lasting(marks: np.ndarray, count: int) -> np.ndarray:
    """Only the runs of at least `count` marks."""
    return np.asarray(binary_opening(marks, np.ones(count)))
