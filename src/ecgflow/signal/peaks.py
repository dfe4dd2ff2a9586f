"""Place each beat on the main peak of its QRS, in the same way from beat to beat."""

import numpy as np

from ecgflow.signal.energy import Lead
from ecgflow.signal.fast_filters import convolve
from ecgflow.signal.sliding import around

_SMOOTHING = np.array([1, 4, 6, 4, 1], np.float32) / 16
_REACH = 9
_BASELINE_REACH = 24
_CUTS = np.linspace(-0.6, 0.6, 25)
"""Tilts at which beats may be parted into upward and downward; 0.6 is a ratio of 4 to 1."""
_LEAST_WEIGHT = 0.1
"""Below this weight the first lead gives way to the best one."""


def main_peaks(leads: list[Lead], at: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Positions with a fraction, for beats whose energy peaks `at` these samples."""
    peaks = np.stack([_lead_peaks(lead.wave, at) for lead in leads], axis=1)
    # Leads peak at different moments, which must not show as a change of interval.
    for lead in range(1, len(leads)):
        both = weights[:, [0, lead]].min(axis=1) >= _LEAST_WEIGHT
        if both.any():
            peaks[:, lead] -= np.median(peaks[both, lead] - peaks[both, 0])
    source = np.where(weights[:, 0] >= _LEAST_WEIGHT, 0, weights.argmax(axis=1))
    return np.asarray(peaks[np.arange(len(at)), source].clip(0, len(leads[0].wave) - 1))


def _lead_peaks(wave: np.ndarray, at: np.ndarray) -> np.ndarray:
    wide = around(convolve(wave, _SMOOTHING), at, _BASELINE_REACH)
    baseline = np.sort(wide[:, ::2])[:, _BASELINE_REACH // 2, None]
    windows = wide[:, _BASELINE_REACH - _REACH - 1 : _BASELINE_REACH + _REACH + 2] - baseline
    before, middle, after = windows[:, :-2], windows[:, 1:-1], windows[:, 2:]
    # Only a turning point counts: the window's edge may lie on the flank of a tall T wave.
    turns = np.where((middle - before) * (middle - after) >= 0, middle, 0)
    index = (turns * _directions(turns)[:, None]).argmax(axis=1)
    rows = np.arange(len(at))
    index[turns[rows, index] == 0] = _REACH
    # The vertex of the parabola through the peak and its neighbours.
    rise, fall = (middle - before)[rows, index], (middle - after)[rows, index]
    shift = np.divide(rise - fall, 2 * (rise + fall), np.zeros(len(at)), where=rise * fall > 0)
    return np.asarray(at + index - _REACH + shift)


def _directions(turns: np.ndarray) -> np.ndarray:
    """Whether each beat's main peak points up (1) or down (-1).

    If the taller peak won, an R and an S of like size would take turns. So the beats are parted
    where the fewest of them lie, and beats of one shape stay on one side.
    """
    up, down = turns.max(axis=1).clip(min=0), -turns.min(axis=1).clip(max=0)
    tilts = (up - down) / (up + down + 1e-12)
    # Turned to its usual side, a lead gives the same answer as its negative.
    side = np.sign(tilts.sum())
    crowding = (np.abs(side * tilts - _CUTS[:, None]) < 0.15).mean(axis=1)
    cut = _CUTS[np.argmin(crowding + 0.02 * np.abs(_CUTS))]
    return np.asarray(np.where(side * tilts > cut, side, -side))
