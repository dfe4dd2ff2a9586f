"""Close views of a moment: the ECG on its paper, or without one, the intervals."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.holter.charts import CHART_WIDTH, interval_ceiling
from ecgflow.holter.svg import path
from ecgflow.signal.conditioning import Conditioned

# ECG strips are in millimetres of paper.
STRIP_SECONDS, MM_A_SECOND, MM_A_MILLIVOLT, LEAD_MM = 10, 25, 10, 30
TACHOGRAM_SECONDS, TACHOGRAM_HEIGHT = 60, 120


def ecg_strip(
    centre: float, beats: pd.DataFrame, signal: Conditioned, in_millivolts: bool
) -> dict[str, Any]:
    start = max(0.0, centre - STRIP_SECONDS / 2)
    stop = min(len(signal.samples), int((start + STRIP_SECONDS) * signal.rate))
    rows = np.arange(min(int(start * signal.rate), stop - 1), stop)
    values, across = signal.samples[rows], (rows / signal.rate - start) * MM_A_SECOND
    span = max(float(np.ptp(values, axis=0).max()), 1e-30)
    if in_millivolts:
        gain = MM_A_MILLIVOLT / 2 ** max(0, math.ceil(math.log2(span * MM_A_MILLIVOLT / LEAD_MM)))
        scale = f"{gain:g} mm/mV"
    else:
        gain, scale = 0.7 * LEAD_MM / span, "height not calibrated"
    traces = []
    for number, lead in enumerate(values.T):
        down = 5 + LEAD_MM * (number + 0.5) - gain * (lead - (lead.max() + lead.min()) / 2)
        traces.append(path(across, np.where(signal.missing[rows, number], np.nan, down)))
    shown = beats[beats["time_s"].between(start, start + STRIP_SECONDS)]
    marks = zip(((shown["time_s"] - start) * MM_A_SECOND).round(1), shown["label"], strict=True)
    return {"start": start, "scale": scale, "traces": traces, "marks": list(marks)}


def tachogram(centre: float, beats: pd.DataFrame) -> dict[str, Any]:
    start = max(0.0, centre - TACHOGRAM_SECONDS / 2)
    shown = beats[beats["time_s"].between(start, start + TACHOGRAM_SECONDS)]
    top = interval_ceiling(shown["rr_s"], 1)
    across = (shown["time_s"].to_numpy() - start) * CHART_WIDTH / TACHOGRAM_SECONDS
    down = TACHOGRAM_HEIGHT * (1 - shown["rr_s"].to_numpy() / top)
    marks = zip(across.round(1), down.round(1), shown["label"], strict=True)
    marks_shown = [mark for mark in marks if np.isfinite(mark[1])]
    return {"start": start, "top": top, "trace": path(across, down), "marks": marks_shown}
