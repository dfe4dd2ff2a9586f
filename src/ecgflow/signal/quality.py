"""Tell an ECG from other signals, and noise from a pause or a fast ventricular rhythm."""

from dataclasses import dataclass

import numpy as np

from ecgflow.signal.candidates import ALIKE, Candidates
from ecgflow.signal.conditioning import RATE
from ecgflow.signal.energy import STEP, Lead, are_spikes
from ecgflow.signal.sliding import around, band_kernel, blocks, convolve, running_quantile, runs

_DOUBT_SECONDS = 5
"""Only a stretch this long without a convincing beat can be noise."""
_LONGEST_PAUSE_SECONDS = 120
"""A longer silence is taken for a loose electrode."""
_VENTRICULAR_BAND = band_kernel(2.2, 10, 129)


@dataclass(frozen=True)
class Quality:
    is_ecg: bool
    noisy: np.ndarray
    """One mark for each `RATE` samples."""


def judge(
    leads: list[Lead], candidates: Candidates, chosen: np.ndarray, alike: np.ndarray
) -> Quality:
    """Judge a stretch of up to an hour by the beats chosen in it."""
    absent = np.stack([blocks(lead.missing, RATE).mean(axis=1) > 0.5 for lead in leads])
    present = ~absent.all(axis=0)
    convincing = _convincing(leads, candidates, chosen, alike)
    doubtful = present.copy()
    doubtful[candidates.at[chosen[convincing]] // RATE] = False
    doubtful = _lasting(doubtful, _DOUBT_SECONDS)
    has_beats = convincing.sum() >= min(10, max(1, len(chosen) / 2))
    if not doubtful.any():
        return Quality(bool(has_beats), doubtful)

    fibrillating = _mostly((np.stack([_fibrillating(lead) for lead in leads]) & ~absent).any(0))
    if not has_beats and fibrillating[present].mean() < 0.5:
        return Quality(False, present)
    loud = _mostly((np.stack([_loud(lead, present & ~doubtful) for lead in leads]) | absent).all(0))
    doubtful &= ~fibrillating
    return Quality(True, doubtful & loud | _lasting(doubtful, _LONGEST_PAUSE_SECONDS))


def _convincing(
    leads: list[Lead], candidates: Candidates, chosen: np.ndarray, alike: np.ndarray
) -> np.ndarray:
    """Spikes that stand well clear of the floor or repeat in shape, among others that do."""
    if not len(chosen):
        return np.zeros(0, bool)
    spikes = np.stack([are_spikes(x.wave, x.envelope, candidates.at[chosen]) for x in leads], 1)
    contrast = candidates.height[chosen] / candidates.floor[chosen]
    # The better a shape repeats, the less it has to stand out. A steady tone does not at all.
    needed = np.interp(alike, [0.75, ALIKE], [4.0, 1.3])
    good = (contrast > needed) & ((spikes * candidates.weights[chosen]).sum(axis=1) > 0.3)
    return np.asarray(good & _mostly(good, 7))


def _fibrillating(lead: Lead) -> np.ndarray:
    """Seconds of ventricular flutter or fibrillation: waves of 2 to 10 Hz, but no steady tone."""
    power = blocks(lead.wave**2, RATE).mean(axis=1)
    band = convolve(lead.wave, _VENTRICULAR_BAND)
    band_power = blocks(band**2, RATE).mean(axis=1)
    # Three seconds of a tone have the same size, even in the wave's band.
    swings = around(np.ptp(blocks(band, RATE), axis=1), np.arange(len(power)), 2)
    steady = np.ptp(swings, axis=1) < 0.08 * swings.max(axis=1)
    return np.asarray((band_power > 0.6 * power) & ~steady)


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
    return running_quantile(marks.astype(np.float32), count, 0.5) > 0


def _lasting(marks: np.ndarray, count: int) -> np.ndarray:
    """Only the runs of at least `count` marks."""
    kept = np.zeros_like(marks)
    found = runs(marks)
    for start, stop in found[found[:, 1] - found[:, 0] >= count]:
        kept[start:stop] = True
    return kept
