"""Choose the beats among the candidates: the series with the most evidence for the least cost.

Evidence and costs share one scale, the logarithm of a peak's height over the threshold.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d

from ecgflow.kernels import njit
from ecgflow.signal.candidates import Candidates, similarity
from ecgflow.signal.conditioning import RATE
from ecgflow.signal.sliding import running_quantile

REFRACTORY_SECONDS = 0.22
# The threshold, as a share of a typical beat, rises with the floor. It stops rising because in
# a fast rhythm the floor is the beats themselves.
_THRESHOLD, _FLOOR_WEIGHT, _HIGHEST_THRESHOLD = 0.3, 1.25, 0.45
_SHAPE_WEIGHT, _CHANCE_SIMILARITY = 0.75, 0.6
_HOPELESS = -1.2
# An interval costs by its log ratio to the local median, past a tolerance. The cost of lateness
# is capped, so that no pause is long enough to make a beat out of nothing.
_TOLERANCE, _EARLY_COST, _LATE_COST, _MOST_LATENESS = 0.2, 0.6, 1.0, 0.8
# A peak that is much blunter than a beat just before it is likely that beat's T wave.
_T_WAVE_BLUNTNESS, _T_WAVE_LIKELY, _T_WAVE_OVER = 0.5, 0.3, 0.45
_T_WAVE_COSTS = (0.3, 1.5)
"""For a peak that follows this beat alone, as an early wide beat does, and one that follows all."""


def choose_beats(candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the chosen candidates, and each one's similarity to its neighbours."""
    times = candidates.at / RATE
    sharpness = np.log(candidates.sharpness, dtype=float)

    def best(
        evidence: np.ndarray, t_wave_cost: np.ndarray, usual: np.ndarray, rhythm_weight: float
    ) -> np.ndarray:
        kept = np.flatnonzero(evidence > _HOPELESS)
        marks = _best_series(
            times[kept],
            evidence[kept],
            sharpness[kept],
            t_wave_cost[kept],
            usual[kept],
            rhythm_weight,
        )
        return kept[marks]

    threshold = np.hypot(_THRESHOLD, _FLOOR_WEIGHT * candidates.floor).clip(max=_HIGHEST_THRESHOLD)
    evidence = np.log(candidates.height / threshold, dtype=float)
    # The first pass knows no rhythm and no shapes. It supplies both to the second.
    chosen = best(evidence, np.full(len(times), _T_WAVE_COSTS[1]), np.ones(len(times)), 0.0)
    alike = similarity(candidates, chosen)
    if len(chosen) > 3:
        intervals = running_quantile(np.diff(times[chosen]), 9, 0.5)
        usual = np.interp(times, times[chosen[1:]] - np.diff(times[chosen]) / 2, intervals)
        evidence += _SHAPE_WEIGHT * (alike.clip(min=_CHANCE_SIMILARITY / 2) - _CHANCE_SIMILARITY)
        t_wave_cost = np.interp(_recurrence(candidates, chosen), (0.3, 0.7), _T_WAVE_COSTS)
        chosen = best(evidence, t_wave_cost, usual.clip(max=2), 1.0)
    return chosen, alike[chosen]


def _recurrence(candidates: Candidates, beats: np.ndarray) -> np.ndarray:
    """How tall a peak follows other beats nearby at each candidate's delay, relative to its own."""
    at, starts = candidates.at, candidates.at[beats]
    heights = np.zeros(at[-1] + 2, np.float32)
    heights[at] = candidates.height
    heights = maximum_filter1d(heights, RATE // 10 | 1)
    before = np.maximum(np.searchsorted(starts, at) - 1, 0)
    others = (before + np.array([-3, -2, -1, 1, 2])[:, None]) % len(beats)
    echoes = heights.take(starts[others] + at - starts[before], mode="clip")
    return np.asarray(np.sort(echoes, axis=0)[2] / candidates.height)


@njit(cache=True, nogil=True)
def _best_series(
    times: np.ndarray,
    evidence: np.ndarray,
    sharpness: np.ndarray,
    t_wave_cost: np.ndarray,
    usual: np.ndarray,
    rhythm_weight: float,
) -> np.ndarray:
    """Mark the best series, by dynamic programming over each candidate's predecessor."""
    totals, previous = np.zeros(len(times)), np.empty(len(times), np.int64)
    # Every distant predecessor costs the same, so only the best of them is remembered.
    near, distant, distant_total, last = 0, -1, 0.0, -1
    for own in range(len(times)):
        while times[own] - times[near] > 3 * usual[own]:
            total = totals[near] - rhythm_weight * _LATE_COST * _MOST_LATENESS
            if total > distant_total:
                distant, distant_total = near, total
            near += 1
        best, previous[own] = distant_total, distant
        for other in range(near, own):
            interval = times[own] - times[other]
            if interval < REFRACTORY_SECONDS:
                break
            lateness = np.log(interval / usual[own])
            rhythm = _EARLY_COST * max(0.0, -lateness - _TOLERANCE)
            rhythm += _LATE_COST * min(_MOST_LATENESS, max(0.0, lateness - _TOLERANCE))
            timing = min(1.0, max(0.0, (_T_WAVE_OVER - interval) / (_T_WAVE_OVER - _T_WAVE_LIKELY)))
            bluntness = max(0.0, sharpness[other] - sharpness[own] - _T_WAVE_BLUNTNESS)
            total = totals[other] - rhythm_weight * rhythm - t_wave_cost[own] * timing * bluntness
            if total > best:
                best, previous[own] = total, other
        totals[own] = best + evidence[own]
        if totals[own] > (totals[last] if last >= 0 else 0.0):
            last = own
    chosen = np.zeros(len(times), np.bool_)
    while last >= 0:
        chosen[last] = True
        last = previous[last]
    return chosen
