"""A recording's figures: for the whole, for each hour, and for day and night."""

from datetime import time
from typing import Any

import numpy as np

from ecgflow.data.recording import LONGEST_DAYS
from ecgflow.holter.hrv import band_powers, normal_intervals, time_domain
from ecgflow.holter.timeline import Timeline
from ecgflow.signal.stretches import without

DAY_HOURS = (6, 22)
HOUR = 3600


def seconds_of(start: time) -> int:
    return HOUR * start.hour + 60 * start.minute + start.second


def periods(timeline: Timeline, start: time | None) -> dict[str, Any]:
    """The summary's `overall` and `hourly`; and `day` and `night`, which need the `start`.

    With a `start`, hours are the clock's. Without one, they count from the first sample.
    """
    offset, figures = seconds_of(start) if start else 0, _Figures(timeline)
    if timeline.seconds <= 24 * HOUR * LONGEST_DAYS:
        clock = np.arange(offset // HOUR, np.ceil((offset + timeline.seconds) / HOUR), dtype=int)
    else:  # Its clock has leapt, perhaps by years, so hours without a beat are left out.
        clock = np.unique((offset + timeline.times) // HOUR).astype(int)
    hours = (HOUR * (clock[:, None] + [0.0, 1.0]) - offset).clip(0, timeline.seconds)
    by_day = (clock % 24 >= DAY_HOURS[0]) & (clock % 24 < DAY_HOURS[1])
    return {
        "overall": figures.of(np.array([[0, timeline.seconds]])),
        "hourly": [
            {"hour": hour % 24 if start else None, "start_s": edges[0]} | figures.of(edges[None])
            for hour, edges in zip(clock.tolist(), hours, strict=True)
        ],
        **{
            name: figures.of(hours[own]) if start and own.any() else None
            for name, own in (("day", by_day), ("night", ~by_day))
        },
    }


class _Figures:
    def __init__(self, timeline: Timeline) -> None:
        beats, episodes = timeline.beats, timeline.episodes
        self.timeline, self.normal = timeline, normal_intervals(beats)
        self.labels = np.where(beats["confidence"].to_numpy() > 0, beats["label"].to_numpy(), "")
        self.intervals = beats["rr_s"].to_numpy().clip(min=0.1)
        self.rates = timeline.findings.heart_rate.to_numpy()
        edges = np.column_stack([episodes["start_s"], episodes["end_s"]])
        self.fibrillation = edges[episodes["rhythm"].to_numpy() == "AFIB"]

    def of(self, stretches: np.ndarray) -> dict[str, Any]:
        """What is not known is NaN. A beat, and the interval before it, count where it falls."""
        line = self.timeline
        limits = np.where(stretches < line.seconds, stretches, np.inf)
        own = np.concatenate([np.arange(*ends) for ends in np.searchsorted(line.times, limits)])
        labels, intervals, rates = self.labels[own], self.intervals[own], self.rates[own]
        # No step joins the end of one night to the start of the next.
        normal = np.where(np.diff(own, prepend=-1) == 1, self.normal[own], np.nan)
        beats, intervals = int(np.sum(labels != "")), intervals[np.isfinite(intervals)]
        seconds, readable = _length(stretches), _length(without(stretches, line.unreadable))
        in_af = seconds - _length(without(stretches, self.fibrillation))
        af_assessed = line.burden_percent["AF"] is not None and beats
        figures = {
            "hours": seconds / HOUR,
            "analysable_percent": 100 * readable / seconds,
            "beats": beats,
            "mean_hr": 60 / intervals.mean() if len(intervals) else np.nan,
            "min_hr": np.fmin.reduce(rates, initial=np.nan),
            "max_hr": np.fmax.reduce(rates, initial=np.nan),
            "v_burden_percent": 100 * np.sum(labels == "V") / beats if beats else np.nan,
            "s_burden_percent": 100 * np.sum(labels == "S") / beats if beats else np.nan,
            "af_burden_percent": 100 * in_af / readable if af_assessed and readable else np.nan,
            "reviewed_percent": 100 * line.reviewed[own].sum() / max(1, beats),
            **time_domain(normal),
            **band_powers(line.times[own], normal),
        }
        return {k: v if isinstance(v, int) else round(float(v), 6) for k, v in figures.items()}


def _length(stretches: np.ndarray) -> float:
    return float(np.diff(stretches).sum())
