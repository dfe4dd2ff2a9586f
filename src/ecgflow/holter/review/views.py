"""What the page draws, as plain values."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.data.recording import Recording
from ecgflow.errors import EcgflowError
from ecgflow.holter.findings import LABELS
from ecgflow.holter.notes import notes
from ecgflow.holter.review.apply import nearest
from ecgflow.holter.review.lists import page_of
from ecgflow.holter.review.overlays import AFTER_SECONDS, BEFORE_SECONDS
from ecgflow.holter.review.session import Snapshot
from ecgflow.holter.review.tracing import read_tracing, thinned
from ecgflow.holter.rhythms import ATRIAL, RHYTHMS
from ecgflow.holter.stored import Stored
from ecgflow.holter.timeline import Timeline
from ecgflow.signal.stretches import merged

_TREND_BINS, _SHORTEST_BIN_SECONDS = 720, 5
_STRIP_POINTS, _CONTEXT_POINTS, _THUMBNAIL_POINTS = 5000, 2400, 300
_CONTEXT_STRIPS = 6
_INTERVALS_AROUND, _OVERLAID = 4, 20


def overview(now: Snapshot) -> dict[str, Any]:
    timeline, facts, cut = now.timeline, now.stored.facts, now.stored.overlays
    counts, unit = timeline.findings.counts, _unit(now.stored)
    kinds = now.events["kind"].value_counts()
    return {
        "model": now.model,
        "version": now.version,
        "seconds": timeline.seconds,
        "start_time": facts.start,
        "leads": [channel.name for channel in facts.channels],
        "in_millivolts": facts.in_millivolts,
        # Intervals are drawn as shares of the usual one.
        "heights": _listed(cut.heights / unit) if cut else [1.4],
        "centres": _listed(cut.centres / unit) if cut else [1],
        "beat_at": BEFORE_SECONDS / (BEFORE_SECONDS + AFTER_SECONDS) if cut else 0.5,
        "notes": notes(facts, timeline),
        "rhythms": RHYTHMS,
        "figures": {
            "beats": sum(counts.values()),
            "counts": counts,
            "mean_rate": timeline.findings.mean_rate,
            "burden": timeline.burden_percent,
            "unreadable_percent": 100 * (1 - timeline.readable_seconds / timeline.seconds),
            "reviewed_percent": timeline.reviewed_percent,
        },
        "events": {kind: int(kinds[kind]) for kind in sorted(kinds.index)},
        "groups": _groups(now),
        "trend": _trend(timeline),
        "history": [
            {"id": edit.id, "summary": edit.summary, "undone": edit.undone}
            | {"time_s": edit.first_sample / timeline.fs}
            for edit in now.edits
        ],
    }


def _groups(now: Snapshot) -> list[dict[str, Any]]:
    """Group 0, of unreadable and added beats, comes last."""
    model, called = now.stored.timeline, now.timeline.called
    early = pd.DataFrame({"timing": _timing(model), "confidence": model.called["confidence"]})
    usual = early.groupby(model.called["group"]).median().to_dict("index")
    size = int(called["group"].max(initial=0)) + 1
    by_label = {
        name: np.bincount(called["group"][called["predicted"] == name], minlength=size).tolist()
        for name in LABELS
    }
    reviewed, groups = np.bincount(called["group"][called["reviewed"]], minlength=size), []
    for number in (*range(1, size), 0):
        commonest = sorted((-counts[number], name) for name, counts in by_label.items())
        if labels := {name: -count for count, name in commonest if count}:
            sums = {"beats": sum(labels.values()), "reviewed": int(reviewed[number])}
            groups.append({"number": number, "labels": labels} | sums | usual.get(number, {}))
    return groups


def _timing(timeline: Timeline) -> np.ndarray:
    """Each interval, as a share of the mean of those around it."""
    intervals = pd.Series(timeline.intervals)
    return np.asarray(intervals / intervals.rolling(16, 1, center=True).mean())


def _trend(timeline: Timeline) -> dict[str, Any]:
    """For each bin: the rate, the ectopic beats, and shares of its time or of its beats."""
    bins = int(np.clip(timeline.seconds // _SHORTEST_BIN_SECONDS, 1, _TREND_BINS))
    edges, called = np.linspace(0, timeline.seconds, bins + 1), timeline.called
    cell = (np.searchsorted(edges, timeline.times, "right") - 1).clip(max=bins - 1)
    rates = timeline.findings.heart_rate.groupby(cell).agg(["min", "median", "max"])
    rates = rates.reindex(range(bins)).astype(float)

    def total(marked: np.ndarray) -> np.ndarray:
        return np.bincount(cell[marked], minlength=bins)

    def covered(stretches: np.ndarray) -> list[float]:
        rows = np.vstack([[0, 0], merged(stretches)])
        elapsed = np.cumsum(np.diff(rows) * [0, 1])
        return _listed(np.diff(np.interp(edges, rows.ravel(), elapsed)) / edges[1])

    atrial = timeline.episodes[timeline.episodes["rhythm"].isin(ATRIAL)]
    return {
        "step": float(edges[1]),
        **{name: _listed(rates[name].to_numpy()) for name in rates},
        **{name: total(called["predicted"] == name).tolist() for name in "VS"},
        "reviewed": _listed(total(called["reviewed"]) / total(called["confidence"] > 0).clip(1)),
        "unreadable": covered(timeline.unreadable),
        "atrial": covered(atrial[["start_s", "end_s"]].to_numpy()),
    }


def strip(
    now: Snapshot, recording: Recording | None, start: float, seconds: float, filtered: bool
) -> dict[str, Any]:
    """The signal from `start`; and the signal, beats and stretches of a longer time around it."""
    timeline, around = now.timeline, seconds * _CONTEXT_STRIPS
    around = min(around, max(seconds, timeline.seconds))
    first = max(0, min(start + (seconds - around) / 2, timeline.seconds - around))
    beats = now.beats[slice(*np.searchsorted(timeline.times, (first, first + around)))]
    named = timeline.episodes.rename(columns={"rhythm": "name"})
    stretches = [
        row
        for table in (named, timeline.unreadable_table.assign(name="unreadable"))
        for row in table[(table["end_s"] > first) & (table["start_s"] < first + around)][
            ["name", "start_s", "end_s"]
        ].to_dict("records")
    ]
    context: dict[str, Any] = {"start": first, "seconds": around}
    drawn = {"beats": beats.to_dict("records"), "stretches": stretches, "context": context}
    if recording:
        values = read_tracing(recording, first, first + around, filtered) / _unit(now.stored)
        skipped = round(start * recording.fs) - round(first * recording.fs)
        own, step = thinned(values[skipped:][: math.ceil(seconds * recording.fs)], _STRIP_POINTS)
        drawn |= {"leads": _listed(own.T), "step": step / recording.fs}
        wide, step = thinned(values[:, :1], _CONTEXT_POINTS)
        context |= {"values": _listed(wide[:, 0]), "step": step / recording.fs}
    return drawn


def listed(now: Snapshot, name: str, by_time: bool, key: float | None, step: int) -> dict[str, Any]:
    """A page of `unsure`, `group:NUMBER`, `label:LABEL`, or `event:KIND` (without one, all)."""
    kind, _, which = name.partition(":")
    if kind == "event":
        items = now.events[(now.events["kind"] == which) | (not which)]
        order = items["key"] if by_time else 1e-10 * items["key"] - items["seconds"].fillna(0)
        return page_of(items.assign(key=order), key, step)
    called = now.timeline.called
    if kind == "group" and which.isdecimal():
        chosen = called["group"] == int(which)
    elif kind in ("unsure", "label"):
        chosen = (called["confidence"] > 0) & ((called["predicted"] == which) | (not which))
    else:
        raise EcgflowError("There is no such list.")
    items = now.beats.assign(key=now.beats["time_s" if by_time else "doubt"])
    return page_of(items[chosen], key, step)


def shapes(now: Snapshot, recording: Recording | None, times: list[float]) -> list[Any]:
    """Each beat's leads; without an ECG, the intervals around it."""
    if recording is None:
        return _intervals_around(now.timeline, nearest(now.timeline.times, np.array(times)))
    cuts = (read_tracing(recording, at - BEFORE_SECONDS, at + AFTER_SECONDS, True) for at in times)
    return [_listed(thinned(cut, _THUMBNAIL_POINTS)[0].T / _unit(now.stored)) for cut in cuts]


def overlays(stored: Stored) -> dict[int, list[Any]]:
    """As `shapes`, for some beats of each group."""
    groups, drawn = stored.timeline.called["group"], {}
    for group in np.unique(groups).tolist():
        if cut := stored.overlays:
            drawn[group] = _listed(cut.shapes[cut.groups == group] / _unit(stored))
        else:
            rows = np.flatnonzero(groups == group)
            drawn[group] = _intervals_around(stored.timeline, rows[:: len(rows) // _OVERLAID + 1])
    return drawn


def _intervals_around(timeline: Timeline, rows: np.ndarray) -> list[Any]:
    padded = np.pad(timeline.intervals, _INTERVALS_AROUND + 1, constant_values=np.nan)
    around = padded[rows[:, None] + 1 + np.arange(2 * _INTERVALS_AROUND + 1)]
    return _listed((around / pd.DataFrame(around).median(axis=1).to_numpy()[:, None])[:, None])


def _unit(stored: Stored) -> float:
    """What is drawn as a millivolt."""
    if stored.facts.in_millivolts or not stored.overlays:
        return 1.0
    return float(stored.overlays.heights.max()) or 1.0


def _listed(values: np.ndarray) -> list[Any]:
    return list(values.astype(float).round(3).tolist())
