"""Find each possible beat `LOOKAHEAD` samples after it.

Leads are pooled as in `signal.candidates`, against levels from the past alone. Doubtful peaks are
passed on as weak, since a network classifies them all.
"""

import numpy as np

from ecgflow.kernels import njit
from ecgflow.monitor.conditioning import ENVELOPE, ENVELOPE_DELAY, HISTORY, MISSING
from ecgflow.monitor.copying import put
from ecgflow.signal.conditioning import RATE

LOOKAHEAD = 54
BEAT_DELAY = (LOOKAHEAD + 1) / RATE
"""Seconds from a beat until it is classified."""
STEP = RATE // 4
_REFRACTORY = 25
_BLOCKS, _STEPS_A_BLOCK = 5, 8
_WEAKEST, _STRONG = 0.07, 0.3
_T_WAVE = round(0.38 * RATE)
# What is known of each lead: the envelope at a typical beat and between beats, the lead's weight in
# the pool, and the envelope at its clear beats in the long run.
LEVEL, FLOOR, WEIGHT, USUAL = range(4)
# A possible beat: its column, pooled height, and whether it is weak.
COLUMN, HEIGHT, WEAK = range(3)


def detector_state(leads: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `extremes`, `levels` and `latest` that `detect_beats` carries from call to call."""
    extremes = np.full((2, leads, _BLOCKS * _STEPS_A_BLOCK), np.nan)
    # The last strong peak's sample and height, and the last peak's sample.
    latest = np.array([-10.0 * RATE, 0.0, -10.0 * RATE])
    return extremes, np.zeros((4, leads)), latest


@njit(cache=True)
def detect_beats(
    rows: np.ndarray, first: int, extremes: np.ndarray, levels: np.ndarray, latest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The possible beats in `rows`, and the levels in force at each new column."""
    new = rows.shape[2] - HISTORY
    found, count = np.empty((new // 8 + 1, 3)), 0
    in_force = np.empty((new, *levels.shape))
    envelope, missing = rows[ENVELOPE], rows[MISSING]
    for now in range(HISTORY, rows.shape[2]):
        if (first + now + 1) % STEP == 0:
            _update(envelope[:, now - STEP + 1 : now + 1], missing[:, now], extremes, levels)
        for row in range(len(levels)):
            put(in_force[now - HISTORY, row], levels[row])
        column = now - LOOKAHEAD
        at, sample = column + ENVELOPE_DELAY, first + column
        height = _pooled(envelope, at, levels)
        if height < _WEAKEST or sample < 0 or sample - latest[2] < _REFRACTORY:
            continue
        is_peak = True
        for away in range(1, _REFRACTORY + 1):
            # What comes before may be the flank of a beat, so only its near part competes.
            before = _pooled(envelope, at - away, levels) if away <= 8 else 0.0
            if before >= height or _pooled(envelope, at + away, levels) > height:
                is_peak = False
                break
        if not is_peak or missing[:, column].min():
            continue
        since = sample - latest[0]
        weak = height < _STRONG or (since < _T_WAVE and height < 0.45 * latest[1])
        if weak and (since < _T_WAVE or (since < RATE and height < _STRONG / 2)):
            continue
        found[count, COLUMN], found[count, HEIGHT], found[count, WEAK] = column, height, weak
        count += 1
        latest[2] = sample
        if not weak:
            latest[0], latest[1] = sample, height
    return found[:count], in_force


@njit(cache=True, inline="always")
def _pooled(envelope: np.ndarray, column: int, levels: np.ndarray) -> float:
    total = 0.0
    for lead in range(len(envelope)):
        if levels[WEIGHT, lead]:
            total += levels[WEIGHT, lead] * envelope[lead, column] / levels[LEVEL, lead]
    return total


@njit(cache=True)
def _update(
    envelope: np.ndarray, missing: np.ndarray, extremes: np.ndarray, levels: np.ndarray
) -> None:
    for lead in range(len(envelope)):
        levels[WEIGHT, lead] = 0
        highs, lows = extremes[0, lead], extremes[1, lead]
        if missing[lead] or not envelope[lead].max() > 0:
            continue
        for step in range(len(highs) - 1, 0, -1):
            highs[step], lows[step] = highs[step - 1], lows[step - 1]
        highs[0], lows[0] = envelope[lead].max(), envelope[lead].min()
        # Two seconds hold a beat at any rate down to 30 a minute.
        size = _STEPS_A_BLOCK
        tallest = np.array([np.nanmax(highs[b * size : (b + 1) * size]) for b in range(_BLOCKS)])
        peak, floor = np.nanmedian(tallest), np.nanmean(lows[:size])
        usual = levels[USUAL, lead]
        if np.isnan(tallest[2]) or not usual:
            usual = peak
        elif peak > 6 * floor:
            usual *= (peak / usual) ** 0.01
        # The level follows an ECG that shrinks, but only slowly the P waves of a pause.
        level = max(peak, 0.5 * usual)
        levels[LEVEL, lead], levels[FLOOR, lead], levels[USUAL, lead] = level, floor, usual
        levels[WEIGHT, lead] = (min(tallest[0], peak) / (floor + level / 25)) ** 2
    trust = levels[WEIGHT]
    trust *= trust > 0.03 * trust.max()
    if trust.sum():
        trust /= trust.sum()
