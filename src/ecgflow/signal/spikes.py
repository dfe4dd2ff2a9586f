"""Find samples that no heart made: a logger's sentinel, a flipped bit, a static discharge."""

import numpy as np

from ecgflow.kernels import njit
from ecgflow.signal.outline import BLOCKS_A_SECOND, HIGH, LOW

SPIKE_SWINGS = 2.0
"""A spike jumps, from one sample to the next, by this many of the lead's usual swings."""
_SPREADS = 60.0
"""Or by this many times the spread of its values, where spikes are so many as to be usual."""
_NARROWER_THAN_A_QRS = 0.0161
_FEW_SAMPLES, _BRIEF_SECONDS = 5, 0.04
_PACED_WITHIN, _FEWEST_PACED, _TALLEST_PACING = 0.25, 4, 20


def brief_samples(fs: float) -> int:
    """A spike up to this long cannot hide a beat."""
    return max(_FEW_SAMPLES, round(_BRIEF_SECONDS * fs))


def find_spikes(values: np.ndarray, outline: np.ndarray, fs: float) -> np.ndarray:
    """Rows of start and stop in one finite lead. A pacemaker's spikes are not among them."""
    starts = np.arange(0, len(outline), 2 * BLOCKS_A_SECOND)
    swings = np.maximum.reduceat(outline[:, HIGH], starts)
    swings -= np.minimum.reduceat(outline[:, LOW], starts)
    swings = np.sort(swings[swings > 0])
    if not len(swings):
        return np.empty((0, 2), int)
    some = np.sort(values[:: len(values) // 4096 + 1])
    spread = some[len(some) * 97 // 100] - some[len(some) * 3 // 100]
    jump = min(SPIKE_SWINGS * float(swings[len(swings) // 2]), _SPREADS * spread or np.inf)
    if (outline[:, HIGH] - outline[:, LOW]).max() <= jump:
        return np.empty((0, 2), int)
    spikes = np.array(_excursions(values, jump, fs, brief_samples(fs)), int).reshape(-1, 2)
    return spikes[~_are_pacing(values, spikes, jump / SPIKE_SWINGS, spread, fs)]


def _are_pacing(
    values: np.ndarray, spikes: np.ndarray, swing: float, spread: float, fs: float
) -> np.ndarray:
    """Spikes of a likely size, if nearly all of those are followed by a QRS."""
    starts, stops = spikes.T
    after = values.take(stops[:, None] + np.arange(round(_PACED_WITHIN * fs)), mode="clip")
    likely = np.abs(values[starts] - after[:, 0]) < _TALLEST_PACING * swing
    likely &= stops - starts <= brief_samples(fs)
    followed = np.ptp(after[likely], axis=1) > 0.6 * min(spread, swing)
    return np.asarray(likely & (followed.sum() >= max(_FEWEST_PACED, 0.8 * len(followed))))


@njit(cache=True, nogil=True)
def _excursions(values: np.ndarray, jump: float, fs: float, brief: int) -> list[tuple[int, int]]:
    """Where the signal jumps away and back: briefly, or to one value for under a second."""
    found, count, start = [(0, 0)][:0], len(values), 1
    while start < count:
        base = values[start - 1]
        rise = abs(values[start] - base)
        if rise <= jump:
            start += 1
            continue
        stop, peak, constant = start, rise, True
        while stop < count and abs(values[stop] - base) > max(0.75 * jump, 0.1 * peak):
            peak = max(peak, abs(values[stop] - base))
            constant &= values[stop] == values[start]
            stop += 1
            if stop - start > (fs if constant else brief):
                break
        width = stop - start
        if width > (fs if constant else brief):
            # A spike on the first samples shows only its way back.
            if start <= brief and np.ptp(values[start : start + brief]) < 0.3 * rise:
                found.append((0, start))
            start += 1
            continue
        # At a low rate a QRS is as few samples wide, but it has flanks.
        fall = peak if stop == count else abs(values[stop] - values[stop - 1])
        before, after = values[max(0, start - 3) : start], values[min(stop, count - 1) : stop + 3]
        sheer = min(rise, fall) > 0.8 * peak and min(np.ptp(before), np.ptp(after)) < 0.05 * peak
        if sheer or (constant and width > 2) or width + 1 <= _NARROWER_THAN_A_QRS * fs:
            found.append((start, stop))
            start = stop
        start += 1
    return found
