"""Tell, once a second, whether a lead would show a beat if one came.

Asystole leaves a lead as it was between beats. An electrode that comes off changes it: it hums,
hisses or drifts as it did not before, or rests on the converter's last bit.
"""

import numpy as np

from ecgflow.kernels import njit
from ecgflow.monitor.conditioning import ENVELOPE, HISTORY, HUM, MISSING, RAW, WAVE
from ecgflow.monitor.detection import USUAL
from ecgflow.signal.conditioning import RATE

QUIET, SOUND, DRIFTING, OVERLOADED, NOISY, DEAD = range(6)
"""A quiet lead is sound, and far smaller than its beats. Drift and noise may hide beats."""
_SIZE, _HUM, _HISS, _DRIFT = range(4)
# Hum, hiss or drift must be this many times what it was among beats, and this share of their size.
_GROWTH = np.array([3.0, 4.0, 2.0])
_SHARE = np.array([0.02, 0.018, 0.45])
# Under this part of those limits, and this share of its beats' size, a lead is quiet.
_CALM, _QUIET_SHARE = 0.6, 0.35
_OVERLOAD_SIZES, _FEW_STEPS, _PACE = 1.5, 4.5, 0.05


def quality_state(leads: int) -> np.ndarray:
    """Each lead's usual size, hum, hiss and drift while it has beats."""
    return np.zeros((leads, 4))


@njit(cache=True)
def judge_leads(
    rows: np.ndarray, ends: np.ndarray, levels: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """A verdict from `QUIET` to `DEAD`, for each column that ends a second and each lead."""
    verdicts = np.full((len(ends), rows.shape[1]), DEAD)
    for second, end in enumerate(ends):
        for lead in range(rows.shape[1]):
            stop, own = end + 1, usual[lead]
            wave, raw = rows[WAVE, lead, stop - RATE : stop], rows[RAW, lead, :stop]
            if rows[MISSING, lead, stop - RATE : stop].any() or _is_idle(raw[-2 * RATE :]):
                continue
            if _is_railed(raw[-2 * RATE :], own[_SIZE]):
                continue
            # Means over half a second leave out a QRS.
            baseline = np.array([raw[-n * RATE // 2 :][: RATE // 2].mean() for n in range(1, 9)])
            drift = np.nanmax(baseline) - np.nanmin(baseline)
            hiss = np.median(np.abs(wave[2:] - 2 * wave[1:-1] + wave[:-2]))
            hum = rows[HUM, lead, stop - RATE // 2 : stop].min()
            now = np.array([np.ptp(wave), hum, hiss, drift])
            verdicts[second, lead] = _compare(now, own) if own[_SIZE] else SOUND
            envelope = rows[ENVELOPE, lead, stop - RATE : stop]
            least = max(6 * envelope.min(), 0.5 * levels[end - HISTORY, USUAL, lead])
            # A beat stands alone, and is sharper than a breath and taller than the hiss.
            if envelope.max() > max(least, 0.05 * now[_SIZE], 2 * hiss):
                now += 1e-4 * now[_SIZE]
                for n, value in enumerate(now):
                    own[n] = (
                        own[n] * min(max(value / own[n], 0.2), 5.0) ** _PACE if own[n] else value
                    )
    return verdicts


@njit(cache=True)
def _compare(now: np.ndarray, usual: np.ndarray) -> int:
    excess = now[_HUM:] / np.maximum(_GROWTH * usual[_HUM:], _SHARE * usual[_SIZE])
    hum, hiss, drift = excess
    if max(hum, hiss) > 1:
        return NOISY
    if drift > 1:
        return OVERLOADED if now[_DRIFT] > _OVERLOAD_SIZES * usual[_SIZE] else DRIFTING
    return QUIET if excess.max() < _CALM and now[_SIZE] < _QUIET_SHARE * usual[_SIZE] else SOUND


@njit(cache=True)
def _is_idle(raw: np.ndarray) -> bool:
    """Whether it flickers among a few of the converter's steps, with no slower wave in it."""
    changes, span = np.abs(raw[1:] - raw[:-1]), np.ptp(raw)
    steps = changes[changes > 1e-6 * span]
    return len(steps) > 0 and span < _FEW_STEPS * steps.min() and (changes**2).mean() > raw.var()


@njit(cache=True)
def _is_railed(raw: np.ndarray, size: float) -> bool:
    """Whether it only jumps between two limits, which lie far apart for the size of its beats."""
    low, high = raw.min(), raw.max()
    margin = 0.01 * (high - low)
    below, above = (raw < low + margin).mean(), (raw > high - margin).mean()
    return bool(high - low > 0.4 * size and min(below, above) > 0.2 and below + above > 0.8)
