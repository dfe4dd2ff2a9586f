"""The whole recording at a glance: its trend, and its intervals' Poincaré plot."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.holter.findings import LABELS
from ecgflow.holter.rhythms import RHYTHMS
from ecgflow.holter.svg import dots, path
from ecgflow.holter.timeline import Timeline
from ecgflow.signal.stretches import merged

CHART_WIDTH, CHART_BINS, RATE_HEIGHT, BURDEN_HEIGHT = 1000, 250, 160, 70
POINCARE_SIZE = 150
_THINNEST = 0.6
_TICK_SECONDS = (1, 2, 5, 10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600, 86_400, 172_800)


def trend(timeline: Timeline) -> dict[str, Any]:
    """Heart rate and ectopic burden, each in bins of time that hold several beats."""
    seconds, beats, found = timeline.seconds, timeline.beats, timeline.findings
    bins = int(np.clip(seconds // 2, 1, CHART_BINS))
    intervals = beats["rr_s"].to_numpy().clip(min=0.1)
    rates = 60 / intervals if seconds <= 120 else found.heart_rate.to_numpy()
    cell = np.minimum(timeline.times / seconds * bins, bins - 1).astype(int)
    spread = np.full((bins, 3), np.nan)
    known = np.flatnonzero(np.isfinite(rates))
    for own in filter(len, np.split(known, np.flatnonzero(np.diff(cell[known])) + 1)):
        spread[cell[own[0]]] = rates[own].min(), np.median(rates[own]), rates[own].max()
    top = 50 * math.ceil(np.nanmax([100, *spread[:, 2]]) / 50)
    low, middle, high = RATE_HEIGHT * (1 - spread.T / top)
    across = (np.arange(bins) + 0.5) * CHART_WIDTH / bins
    ranges = path(np.repeat(across, 3), np.column_stack([low, high, low * np.nan]).ravel())

    columns = int(np.clip(seconds // 10, 1, 96))
    column = np.minimum(timeline.times / seconds * columns, columns - 1).astype(int)
    labels, confidence = (beats[name].to_numpy() for name in ("label", "confidence"))
    totals = np.maximum(np.bincount(column, confidence > 0, columns), 1)
    ectopic = np.column_stack([np.bincount(column, labels == name, columns) for name in "VS"])
    burden = 100 * ectopic / totals[:, None]
    ceiling = next((c for c in (1, 2, 5, 10, 20, 50) if c >= burden.sum(1).max()), 100)
    step = next((s for s in _TICK_SECONDS if seconds / s <= 8), _TICK_SECONDS[-1])
    rhythms = timeline.episodes["rhythm"].to_numpy()
    edges = np.column_stack([timeline.episodes["start_s"], timeline.episodes["end_s"]])
    return {
        "top": top,
        "median": path(across, middle),
        "ranges": ranges,
        "bin_width": CHART_WIDTH / bins,
        "ceiling": ceiling,
        "bars": np.round(burden * BURDEN_HEIGHT / ceiling, 1),
        "unreadable": _band(timeline.unreadable, seconds),
        "lanes": {
            name: _band(edges[rhythms == name], seconds) for name in RHYTHMS if name in rhythms
        },
        "ticks": range(0, int(seconds) + 1, step),
    }


def _band(stretches: np.ndarray, seconds: float) -> str:
    """A level line along each stretch, wide enough to see. Those that then touch are one."""
    edges = stretches * CHART_WIDTH / seconds
    edges[:, 1] = np.maximum(edges[:, 1], edges[:, 0] + _THINNEST)
    return "".join(f"M{start:.1f} 0H{end:.1f}" for start, end in merged(edges).tolist())


def poincare(beats: pd.DataFrame) -> dict[str, Any]:
    """The interval after each beat against the one before it, by the beat's label."""
    top = interval_ceiling(beats["rr_s"])
    before = beats["rr_s"].clip(upper=top).to_numpy() * POINCARE_SIZE / top
    after, labels = np.r_[before[1:], np.nan], beats["label"].to_numpy("U1")
    return {
        "top": top,
        "dots": {n: dots(before[labels == n], POINCARE_SIZE - after[labels == n]) for n in LABELS},
    }


def interval_ceiling(intervals: pd.Series, quantile: float = 0.999) -> float:
    """Where an axis of intervals ends, in seconds."""
    return math.ceil(2 * np.nanmax([1.0, intervals.quantile(quantile)])) / 2
