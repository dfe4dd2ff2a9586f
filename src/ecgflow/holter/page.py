"""A recording's page: one offline file, drawn as SVG."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.data.recording import Recording
from ecgflow.holter.charts import poincare, trend
from ecgflow.holter.episodes import BRIEF_BREAK_SECONDS
from ecgflow.holter.findings import LABELS, RATE_INTERVALS
from ecgflow.holter.periods import DAY_HOURS, seconds_of
from ecgflow.holter.rhythms import PAUSE_SECONDS, RHYTHMS
from ecgflow.holter.strips import (
    MOST_ROWS,
    STRIP_SECONDS,
    TACHOGRAM_SECONDS,
    ecg_strip,
    row_starts,
    tachogram,
)
from ecgflow.holter.timeline import Timeline
from ecgflow.holter.wording import clock, duration, percent
from ecgflow.report.templates import render
from ecgflow.signal.conditioning import Conditioned

LISTED, EPISODES_LISTED = 10, 3
KINDS = ("V run", "V couplet", "S run", "S couplet", "pause")
# A beat's time is its QRS's middle, and its mark takes in the whole complex.
_BEAT_SECONDS = 0.15

Rows = list[dict[str, Any]]


@dataclass
class _Strips:
    width: int
    seconds: float
    wanted: Rows = field(default_factory=list)

    def add(self, title: str, start: float, end: float) -> int:
        """The number of the strip that marks this event. One event may go by several titles."""
        near = min(0.3 * (end - start), 1.2)  # An episode reaches half a beat beyond its run.
        for number, strip in enumerate(self.wanted, 1):
            if strip["mark"] and math.dist(strip["mark"], (start, end)) < near:
                strip["titles"].append(title)
                return number
        starts = [at for at in row_starts(start, end, self.width) if at < self.seconds]
        self.wanted.append({"titles": [title], "mark": (start, end), "starts": starts})
        return len(self.wanted)


def render_page(
    about: Mapping[str, Any],
    timeline: Timeline,
    episodes: pd.DataFrame,
    ecg: tuple[Recording, Conditioned] | None = None,
) -> str:
    """`episodes` are joined across brief breaks. Without an `ecg`, strips show intervals."""
    found, beats = timeline.findings, timeline.beats
    true_time: Callable[[float], float] = float
    width, draw = TACHOGRAM_SECONDS, partial(tachogram, beats=beats)
    if ecg:
        recording, signal = ecg
        true_time, width = recording.clock_seconds, STRIP_SECONDS
        draw = partial(ecg_strip, beats=beats, signal=signal, in_millivolts=recording.in_millivolts)
    strips = _Strips(width, timeline.seconds)
    if is_short := timeline.seconds <= MOST_ROWS * width:
        starts = list(range(0, math.ceil(timeline.seconds - 0.5) or 1, width))
        strips.wanted.append({"titles": ["The recording"], "mark": None, "starts": starts})

    by_rhythm = _longest_first(episodes, "rhythm", tuple(RHYTHMS), ["seconds"])
    for name, rows in by_rhythm.items():
        for row in rows[:EPISODES_LISTED]:
            title = f"{duration(row['seconds'])} of {RHYTHMS[name]}"
            row["strip"] = strips.add(title, row["start_s"], row["end_s"])
    by_kind = _longest_first(found.events, "kind", KINDS, ["beats", "seconds"])
    for kind, rows in by_kind.items():
        for row in rows[:LISTED]:
            start, end, margin = row["start_s"], row["start_s"] + row["seconds"], _BEAT_SECONDS
            title = f"{kind} of {row['beats']} beats" if "run" in kind else kind
            if kind == "pause":
                title, margin = f"Pause of {duration(row['seconds'])}", 0
            row["strip"] = strips.add(title, start - margin, end + margin)
    unreadable = [
        {"start_s": start, "end_s": end, "seconds": true_time(end) - true_time(start), "why": why}
        for (start, end), why in zip(timeline.unreadable.tolist(), timeline.reasons, strict=True)
    ]
    unreadable.sort(key=lambda row: -row["seconds"])
    for row in unreadable[:LISTED]:
        row["strip"] = strips.add("Unreadable stretch", row["start_s"], row["end_s"])
    examples = {
        key: strips.add(title, start, end)
        for key, title, start, end in (() if is_short else _examples(timeline))
    }

    def time_of_day(seconds: float) -> str:
        return clock((seconds_of(about["start_time"]) + true_time(seconds)) % 86_400).zfill(8)

    return render(
        __package__,
        "page.html",
        **{**about, "seconds": timeline.seconds},
        beats=found.counts,
        burden_percent=timeline.burden_percent,
        unreadable=unreadable,
        labels=LABELS,
        rhythms=RHYTHMS,
        by_kind=by_kind,
        by_rhythm={name: rows for name, rows in by_rhythm.items() if rows},
        examples=examples,
        chart=trend(timeline),
        poincare=None if ecg else poincare(beats),
        strips=[strip | draw(strip["starts"]) for strip in strips.wanted],
        width=width,
        clock=lambda seconds: clock(true_time(seconds)),
        time_of_day=time_of_day,
        duration=duration,
        percent=percent,
        true_time=true_time,
        listed=LISTED,
        episodes_listed=EPISODES_LISTED,
        pause=PAUSE_SECONDS,
        brief_break=BRIEF_BREAK_SECONDS,
        day_hours=DAY_HOURS,
    )


def _longest_first(
    table: pd.DataFrame, column: str, names: tuple[str, ...], lengths: list[str]
) -> dict[str, Rows]:
    rows = table.to_dict("records") if len(table) else []
    rows.sort(key=lambda row: [-row[length] for length in lengths])
    return {name: [row for row in rows if row[column] == name] for name in names}


def _examples(timeline: Timeline) -> Iterator[tuple[str, str, float, float]]:
    """Of each label and of the extreme rates: a key, a title, and the start and end to mark."""
    times, rates = timeline.times, timeline.findings.heart_rate.to_numpy()
    labels, confidence = (timeline.beats[name].to_numpy() for name in ("label", "confidence"))
    for label in LABELS:
        if len(own := np.flatnonzero((labels == label) & (confidence > 0))):
            # The median call, not the best one, shows what the labels are like.
            beat = own[confidence[own].argsort()[len(own) // 2]]
            title = f"{label} beat of median confidence ({confidence[beat]:.2f})"
            yield label, title, times[beat] - _BEAT_SECONDS, times[beat] + _BEAT_SECONDS
    if np.isfinite(rates).any():
        for word, beat in (("Lowest", np.nanargmin(rates)), ("Highest", np.nanargmax(rates))):
            title = f"{word} heart rate, {rates[beat]:.0f} a minute"
            yield word, title, times[max(0, int(beat) - RATE_INTERVALS)], times[beat]
