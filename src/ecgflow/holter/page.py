"""A recording's page: one offline file, drawn as SVG."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.holter.findings import LABELS, PAUSE_SECONDS, Findings
from ecgflow.report.templates import render
from ecgflow.signal.conditioning import Conditioned

# Strips are in millimetres of ECG paper.
STRIP_SECONDS, MM_A_SECOND, MM_A_MILLIVOLT, LEAD_MM = 10, 25, 10, 30
CHART_WIDTH, CHART_BINS, RATE_HEIGHT, BURDEN_HEIGHT = 1000, 250, 160, 70
LISTED = 10
KINDS = ("V run", "V couplet", "S run", "S couplet", "pause")
_TICK_SECONDS = (1, 2, 5, 10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600, 86_400, 172_800)


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{second:02d}"


def render_page(
    about: Mapping[str, Any],
    signal: Conditioned,
    beats: pd.DataFrame,
    found: Findings,
    true_time: Callable[[float], float],
) -> str:
    longest = found.events.sort_values(["beats", "seconds"], ascending=False)
    events = {kind: longest[longest["kind"] == kind] for kind in KINDS}
    examples = _examples(about, beats, found, events)
    return render(
        __package__,
        "page.html",
        **about,
        **found.as_dict(),
        labels=LABELS,
        rates=found.heart_rate.dropna(),
        by_kind=events,
        chart=_chart(about["seconds"], beats, found),
        strips=[_strip(title, at, about, signal, beats) for title, at in examples],
        clock=lambda seconds: clock(true_time(seconds)),
        true_time=true_time,
        listed=LISTED,
        pause=PAUSE_SECONDS,
    )


def _examples(
    about: Mapping[str, Any], beats: pd.DataFrame, found: Findings, events: dict[str, pd.DataFrame]
) -> Iterator[tuple[str, float]]:
    """Each strip's title, and the time at its centre."""
    if about["seconds"] <= 6 * STRIP_SECONDS:
        starts = range(0, math.ceil(about["seconds"] - 0.5) or 1, STRIP_SECONDS)
        yield from (("The recording", start + STRIP_SECONDS / 2) for start in starts)
        return
    groups = dict(list(beats[beats["confidence"] > 0].groupby("label")))
    for label, called in ((label, groups[label]) for label in LABELS if label in groups):
        # The median call, not the best one, shows what the labels are like.
        typical = called.sort_values("confidence").iloc[len(called) // 2]
        yield f"{label} beat of median confidence ({typical['confidence']:.2f})", typical["time_s"]
    for kind, rows in events.items():
        for event in rows[:1].itertuples():
            centre = event.start_s + min(event.seconds / 2, STRIP_SECONDS * 0.35)
            yield f"A {kind}" if "couplet" in kind else f"Longest {kind}", centre
    if found.heart_rate.notna().any():
        yield "Highest heart rate", found.heart_rate.idxmax() - 2
        yield "Lowest heart rate", found.heart_rate.idxmin() - 4
    if noisy := [row for row in about["unreadable"] if row["reason"] == "noise"]:
        worst = max(noisy, key=lambda row: row["end_s"] - row["start_s"])
        yield "Longest stretch taken for noise", worst["start_s"] + 3


def _strip(
    title: str, centre: float, about: Mapping[str, Any], signal: Conditioned, beats: pd.DataFrame
) -> dict[str, Any]:
    start = max(0.0, centre - STRIP_SECONDS / 2)
    stop = min(len(signal.samples), int((start + STRIP_SECONDS) * signal.rate))
    rows = np.arange(min(int(start * signal.rate), stop - 1), stop)
    values, across = signal.samples[rows], (rows / signal.rate - start) * MM_A_SECOND
    span = max(float(np.ptp(values, axis=0).max()), 1e-30)
    if about["in_millivolts"]:
        gain = MM_A_MILLIVOLT / 2 ** max(0, math.ceil(math.log2(span * MM_A_MILLIVOLT / LEAD_MM)))
        scale = f"{gain:g} mm/mV"
    else:
        gain, scale = 0.7 * LEAD_MM / span, "height not calibrated"
    traces = []
    for number, lead in enumerate(values.T):
        down = 5 + LEAD_MM * (number + 0.5) - gain * (lead - (lead.max() + lead.min()) / 2)
        traces.append(_path(across, np.where(signal.missing[rows, number], np.nan, down)))
    shown = beats[beats["time_s"].between(start, start + STRIP_SECONDS)]
    marks = zip(((shown["time_s"] - start) * MM_A_SECOND).round(1), shown["label"], strict=True)
    return {"title": title, "start": start, "scale": scale, "traces": traces, "marks": list(marks)}


def _chart(seconds: float, beats: pd.DataFrame, found: Findings) -> dict[str, Any]:
    """Heart rate and ectopic burden, each in bins of time that hold several beats."""
    bins = int(np.clip(seconds // 2, 1, CHART_BINS))
    rates = 60 / beats["rr_s"].clip(lower=0.1) if seconds <= 120 else found.heart_rate
    cell = np.minimum(beats["time_s"].to_numpy() / seconds * bins, bins - 1).astype(int)
    rate = rates.groupby(cell).agg(["min", "median", "max"]).reindex(range(bins)).astype(float)
    top = 50 * math.ceil(np.nanmax([100, *rate["max"]]) / 50)
    low, middle, high = (RATE_HEIGHT * (1 - rate[name].to_numpy() / top) for name in rate)
    across = (np.arange(bins) + 0.5) * CHART_WIDTH / bins
    ranges = _path(np.repeat(across, 3), np.column_stack([low, high, low * np.nan]).ravel())

    columns = int(np.clip(seconds // 10, 1, 96))
    column = np.minimum(beats["time_s"].to_numpy() / seconds * columns, columns - 1).astype(int)
    totals = np.maximum(np.bincount(column, beats["confidence"] > 0, columns), 1)
    ectopic = np.column_stack([np.bincount(column, beats["label"] == n, columns) for n in "VS"])
    burden = 100 * ectopic / totals[:, None]
    ceiling = next((c for c in (1, 2, 5, 10, 20, 50) if c >= burden.sum(1).max()), 100)
    step = next((s for s in _TICK_SECONDS if seconds / s <= 8), _TICK_SECONDS[-1])
    return {
        "top": top,
        "median": _path(across, middle),
        "ranges": ranges,
        "bin_width": CHART_WIDTH / bins,
        "ceiling": ceiling,
        "bars": np.round(burden * BURDEN_HEIGHT / ceiling, 1),
        "ticks": range(0, int(seconds) + 1, step),
    }


def _path(across: np.ndarray, down: np.ndarray) -> str:
    """An SVG path that lifts the pen at each NaN."""
    known = np.isfinite(down)
    pens = np.where(np.r_[False, known[:-1]], "L", "M")
    points = zip(pens[known], across[known], down[known], strict=True)
    return "".join(f"{pen}{x:.1f} {y:.1f}" for pen, x, y in points)
