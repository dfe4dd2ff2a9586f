"""Close views of an event: the ECG on its paper, or without one, the intervals."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.holter.charts import CHART_WIDTH, interval_ceiling
from ecgflow.holter.svg import even_path, path
from ecgflow.signal.conditioning import Conditioned

# ECG strips are in millimetres of paper.
STRIP_SECONDS, MM_A_SECOND, MM_A_MILLIVOLT, LEAD_MM = 10, 25, 10, 30
TACHOGRAM_SECONDS, TACHOGRAM_HEIGHT = 60, 120
MOST_ROWS = 6


def row_starts(start: float, end: float, width: int) -> list[int]:
    """Rows of `width` seconds that show an event whole, or if it is too long, its onset and end.

    It begins near the left edge, which is all that a phone shows unscrolled.

    >>> row_starts(100.5, 125, 10), row_starts(100.5, 900, 10)
    ([98, 108, 118], [98, 108, 897])
    """
    first = max(0, math.floor(start - width / 5))
    starts = list(range(first, math.ceil(end + width / 20), width))
    return starts if len(starts) <= MOST_ROWS else [*starts[:2], math.floor(end - 0.3 * width)]


def ecg_strip(
    starts: list[int], beats: pd.DataFrame, signal: Conditioned, in_millivolts: bool
) -> dict[str, Any]:
    """All rows have one `gain`, in mm a mV; it is None if the file has no unit."""
    ends = [(round(s * signal.rate), round((s + STRIP_SECONDS) * signal.rate) + 1) for s in starts]
    parts = [slice(min(first, len(signal.samples) - 1), stop) for first, stop in ends]
    span = max(1e-30, *(float(np.ptp(signal.samples[part], axis=0).max()) for part in parts))
    gain = 0.7 * LEAD_MM / span
    if in_millivolts:
        gain = MM_A_MILLIVOLT / 2 ** max(0, math.ceil(math.log2(span * MM_A_MILLIVOLT / LEAD_MM)))
    step, rows = MM_A_SECOND / signal.rate, []
    for start, part in zip(starts, parts, strict=True):
        values = signal.samples[part].astype(float)
        down = gain * ((values.max(0) + values.min(0)) / 2 - values)
        down += 5 + LEAD_MM * (np.arange(values.shape[1]) + 0.5)
        traces = [even_path(lead, step) for lead in np.where(signal.missing[part], np.nan, down).T]
        times, labels, _ = _beats_in(beats, start, STRIP_SECONDS)
        marks = list(zip((times * MM_A_SECOND).round(1).tolist(), labels, strict=True))
        rows.append({"start": start, "traces": traces, "marks": marks})
    return {"rows": rows, "gain": gain if in_millivolts else None}


def tachogram(starts: list[int], beats: pd.DataFrame) -> dict[str, Any]:
    parts = [_beats_in(beats, start, TACHOGRAM_SECONDS) for start in starts]
    top, rows = interval_ceiling(pd.Series(np.concatenate([part[2] for part in parts])), 1), []
    for start, (times, labels, intervals) in zip(starts, parts, strict=True):
        across = times * CHART_WIDTH / TACHOGRAM_SECONDS
        down = TACHOGRAM_HEIGHT * (1 - intervals / top)
        marks = zip(across.round(1), down.round(1), labels, strict=True)
        shown = [mark for mark in marks if np.isfinite(mark[1])]
        rows.append({"start": start, "trace": path(across, down), "marks": shown})
    return {"rows": rows, "top": top}


def _beats_in(beats: pd.DataFrame, start: int, width: int) -> tuple[np.ndarray, ...]:
    """Their seconds from `start`, their labels and their intervals."""
    times = beats["time_s"].to_numpy()
    own = slice(*np.searchsorted(times, [start, start + width]))
    return times[own] - start, np.asarray(beats["label"].array[own]), beats["rr_s"].to_numpy()[own]
