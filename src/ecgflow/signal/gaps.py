"""Judge each long gap between beats: it is a pause only if some lead shows a calm, live line."""

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ecgflow.signal.conditioning import BLOCK, Conditioned
from ecgflow.signal.detection import FoundBeats
from ecgflow.signal.outline import BLOCKS_A_SECOND, HIGH, LOW, SMALLEST_STEP, outline
from ecgflow.signal.sliding import running_quantile, runs
from ecgflow.signal.stretches import PAUSE_SECONDS, merged, touched, within, without

_SECOND = BLOCKS_A_SECOND
_T_WAVE_OVER, _BEFORE_QRS, _AFTER_QRS = 0.6, 0.2, 0.25
# In heights of a QRS: a wave taller than a P wave, unrest greater than atrial fibrillation's,
# the baseline's travel in two seconds, and hum.
_TALL, _RESTLESS, _LURCH, _HUM = 0.5, 0.25, 0.9, 0.04
_MOST_DISTURBED = 0.2
"""The share of a gap. A moment's artefact must not hide a long asystole."""


def judge_gaps(signal: Conditioned, found: FoundBeats, times: np.ndarray) -> FoundBeats:
    """Mark each gap between beats at `times` that is no pause: as unreadable, or more flutter."""
    seconds, breaks = len(signal.samples) / signal.rate, found.breaks
    beats = np.sort(times[~within(breaks, times)]).clip(0, seconds)
    between = np.c_[np.r_[0, beats], np.r_[beats, seconds]]
    # The margin keeps gaps that share a beat apart, and the beat outside them.
    margin = 1e-4
    gaps = without(between[np.diff(between)[:, 0] >= PAUSE_SECONDS] + [margin, -margin], breaks)
    gaps = gaps[np.diff(gaps)[:, 0] >= PAUSE_SECONDS - 3 * margin]
    if not len(gaps) or not len(beats):
        return found

    blocks_a_second = signal.rate / BLOCK
    last = signal.outline.shape[1] - 1
    at = np.minimum(beats * blocks_a_second, last).astype(int)
    spans = np.minimum(gaps * blocks_a_second, last).astype(int)
    calm, lost, lurching = zip(
        *(_judge_lead(signal, lead, at, spans) for lead in range(len(signal.outline))), strict=True
    )
    starts, ends = gaps[:, 0] - 2 * margin, gaps[:, 1] + 2 * margin
    # What follows artefact may be the amplifier's recovery, however calm it looks.
    is_pause = np.any(calm, axis=0) & ~touched(found.unreadable, starts, ends)
    is_flutter = ~is_pause & touched(found.flutter, starts, ends) & (ends - starts < 4)

    edges = np.c_[starts, ends].clip(0, seconds)
    at_a_beat = ~within(breaks, edges) & (edges > 0) & (edges < seconds)
    # A beat on a lurch of every lead is likely the lurch itself, and goes with the gap.
    doubted = np.all(lurching, axis=0)[spans] & ~is_flutter[:, None]
    edges += at_a_beat * np.where(doubted, [-0.05, 0.05], [_AFTER_QRS, -_BEFORE_QRS])
    # The step with which a lead comes off, or back, may have been taken for a beat.
    off = runs(np.all(lost, axis=0)) / blocks_a_second
    off = off[touched(gaps[~is_pause], off[:, 0], off[:, 1])] + [-_BEFORE_QRS, _BEFORE_QRS]
    noise = merged(edges[~is_pause & ~is_flutter], off).clip(0, seconds)
    return found.with_flutter(edges[is_flutter]).with_unreadable(noise)


def _judge_lead(
    signal: Conditioned, lead: int, beats: np.ndarray, gaps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which `gaps` look like a pause, and in which blocks the lead is off, or lurches."""
    raw = signal.outline[lead]
    count = len(raw)
    clean = outline(np.ascontiguousarray(signal.samples[:, lead]), float(BLOCK), count)
    missing = signal.missing[::BLOCK, lead]
    heights = running_quantile(_span(clean, 3)[beats], 31, 0.5)
    qrs = np.interp(np.arange(count), beats, heights)
    ranges, swing = raw[:, HIGH] - raw[:, LOW], clean[:, HIGH] - clean[:, LOW]
    unrest = running_quantile(swing, _SECOND, 0.5)
    disturbed = maximum_filter1d(swing > _TALL * qrs, 5) | (unrest > _RESTLESS * qrs)

    level = running_quantile((raw[:, LOW] + raw[:, HIGH]) / 2, _SECOND - 1, 0.5)
    lurching = _span(np.c_[level, level], 2 * _SECOND + 1) > _LURCH * qrs

    in_gap = within(gaps, np.arange(count))
    # In a slow rhythm, the start of each gap is the only baseline to compare with.
    beating = ~within(gaps + np.array([_SECOND + 2, 0]), np.arange(count)) & ~missing
    hum = running_quantile(ranges - swing, _SECOND - 1, 0.5)
    humming = hum > np.maximum(3 * _usual(hum, beating, 0.5), np.maximum(1.5 * unrest, _HUM * qrs))
    dead = _is_dead(raw, _usual(ranges, beating, 0.2)) & (ranges < _RESTLESS * qrs)
    lost = missing | (in_gap & (humming | dead))

    inner = gaps + np.array([round(_T_WAVE_OVER * _SECOND), -round(_BEFORE_QRS * _SECOND)])

    def share(marks: np.ndarray) -> np.ndarray:
        return np.asarray((np.diff(np.r_[0, marks.cumsum()][inner]) / np.diff(inner))[:, 0])

    # A gap that opens with a lurch is the decay after saturation.
    calm = ~lurching[gaps[:, 0]] & ~lurching[inner[:, 0]]
    return calm & (share(disturbed | lurching | lost) <= _MOST_DISTURBED), lost, lurching


def _usual(values: np.ndarray, beating: np.ndarray, quantile: float) -> np.ndarray:
    """At each block, a quantile of the values in the nearest `beating` blocks."""
    some = np.flatnonzero(beating)[::3]
    if not len(some):
        return np.zeros(len(values))
    near = running_quantile(values[some], 61, quantile)
    return np.asarray(np.interp(np.arange(len(values)), some, near))


def _is_dead(raw: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Blocks with the converter's own noise alone. A body adds noise of its own, and drifts."""
    rough = running_quantile(raw[:, HIGH] - raw[:, LOW], _SECOND - 1, 0.5)
    step = running_quantile(raw[:, SMALLEST_STEP], _SECOND, 0.7)
    span = _span(raw, _SECOND - 1)
    few_steps = (span <= 4.5 * step) & (rough < 0.6 * usual)
    hushed = (span <= 2 * rough) & (rough < 0.25 * usual)
    # Where the converter is too coarse to show the body's noise, only the lack of drift tells.
    frozen = _span(raw, 3 * _SECOND + 1) <= 2.5 * step
    brief = maximum_filter1d(few_steps | hushed, _SECOND - 1)
    return np.asarray(brief | maximum_filter1d(frozen, 3 * _SECOND + 1))


def _span(rows: np.ndarray, blocks: int) -> np.ndarray:
    """From the lowest to the highest value in that many blocks of an outline, around each."""
    highest = maximum_filter1d(rows[:, HIGH], blocks)
    return np.asarray(highest - minimum_filter1d(rows[:, LOW], blocks))
