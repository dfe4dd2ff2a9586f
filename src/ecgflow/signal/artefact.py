"""Brief artefact in every lead at once: a burst of motion, or a jump of the baseline."""

import numpy as np

from ecgflow.signal.conditioning import BLOCK, RATE
from ecgflow.signal.energy import STEP, Lead
from ecgflow.signal.outline import BLOCKS_A_SECOND, HIGH, LOW
from ecgflow.signal.sliding import around, block_maxima, running_quantile, runs
from ecgflow.signal.stretches import merged, no_stretches

_STEPS = RATE // STEP
_SHORTEST_BURST, _MARGIN = 0.7, 0.2
# A burst's quietest moments, by their slope: against a QRS's, and against those around it.
_BUSY, _DROWNING, _BUSIER, _FAR_BUSIER = 0.18, 0.3, 2.0, 5.0
_UNLIKE, _APERIODIC, _FEATURELESS = 0.85, 0.62, 5.0
_JUMP = 2.0
"""In heights of a QRS."""


def find_bursts(leads: list[Lead], beats: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """Rows of seconds in which the signal never rests, and nothing in it repeats or stands out.

    A ventricular run never rests either, but its beats are alike, or keep time, or are sharp.
    `beats` are the detections in samples, and `alike` their likeness to their neighbours.
    """
    if len(beats) < 3:
        return no_stretches()
    restless, usual = np.stack([_restlessness(lead, beats) for lead in leads], axis=1)
    absent = np.stack([lead.missing[::STEP] for lead in leads])
    busy = (absent | (restless > np.maximum(_BUSY, _BUSIER * usual))).all(axis=0)
    bursts = []
    for first, stop in merged(runs(busy & ~absent.all(axis=0)), gap=6).astype(int).tolist():
        if stop - first <= _SHORTEST_BURST * _STEPS:
            continue
        inside = alike[slice(*np.searchsorted(beats, [first * STEP, stop * STEP]))]
        if len(inside) and inside.mean() >= _UNLIKE:
            continue
        if all(
            np.median(own[first:stop]) > max(_DROWNING, _FAR_BUSIER * rest[first])
            and _is_shapeless(lead.body[first * STEP : stop * STEP])
            for lead, own, rest, gone in zip(leads, restless, usual, absent, strict=True)
            if not gone[(first + stop) // 2]
        ):
            bursts.append((first / _STEPS - _MARGIN, stop / _STEPS + _MARGIN))
    return merged(np.reshape(bursts, (-1, 2)))


def _restlessness(lead: Lead, beats: np.ndarray) -> np.ndarray:
    """At each step, the slope between waves as a share of a QRS's: just there, and usually."""
    slopes = block_maxima(np.abs(lead.slope), STEP)
    at_beats = running_quantile(slopes[beats // STEP], 31, 0.5) + 1e-9
    qrs = np.interp(np.arange(len(slopes)), beats // STEP, at_beats)
    between = running_quantile(slopes, 13, 0.3)
    usual = running_quantile(between[:: _STEPS // 2], 61, 0.3).repeat(_STEPS // 2)
    return np.asarray(np.stack([between, usual[: len(between)]]) / qrs)


def _is_shapeless(body: np.ndarray) -> bool:
    wave = body.astype(float)
    squares = np.diff(wave) ** 2
    if np.mean(squares**2) > _FEATURELESS * np.mean(squares) ** 2:
        return False
    # Periods of a tachycardia, from 100 to 400 a minute.
    lags = range(round(0.15 * RATE), min(round(0.62 * RATE), len(wave) // 2) + 1)
    pairs = ((wave[:-lag], wave[lag:]) for lag in lags)
    return all(a @ b < _APERIODIC * np.sqrt((a @ a) * (b @ b)) for a, b in pairs)


def find_jumps(samples: np.ndarray, outlines: np.ndarray, beats: np.ndarray) -> np.ndarray:
    """Rows of seconds where a leap of the baseline, as into saturation, was taken for a beat.

    `samples` and `outlines` have a row a lead. No beat moves the baseline so far, and for so long.
    """
    if len(beats) < 3:
        return no_stretches()
    jumped = np.ones(outlines.shape[1], bool)
    for wave, outline in zip(samples, outlines, strict=True):
        some = beats[:: len(beats) // 200 + 1]
        least = _JUMP * np.median(np.ptp(around(wave, some, BLOCK), axis=1))
        steep = np.flatnonzero(outline[:, HIGH] - outline[:, LOW] > least)
        lows, highs = (around(outline[:, side], steep, 3) for side in (LOW, HIGH))
        up = lows[:, 5:].min(axis=1) - highs[:, :2].max(axis=1)
        down = lows[:, :2].min(axis=1) - highs[:, 5:].max(axis=1)
        # A lead that is flat has no say.
        own = outline[:, HIGH] == outline[:, LOW] if not least else np.zeros(len(jumped), bool)
        leaps = steep[np.maximum(up, down) > least]
        own[np.clip(leaps[:, None] + [-1, 0, 1], 0, len(own) - 1)] = True
        jumped &= own
    rows = runs(jumped) / BLOCKS_A_SECOND
    return rows[np.diff(np.searchsorted(beats, rows * RATE))[:, 0] > 0]
