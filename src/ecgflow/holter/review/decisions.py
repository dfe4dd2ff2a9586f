"""From a key that the reviewer pressed, and what was selected, to an edit."""

from typing import Annotated, Literal
from uuid import uuid4

import numpy as np
from pydantic import BaseModel, Field

from ecgflow.errors import EcgflowError
from ecgflow.holter.episodes import beat_spans
from ecgflow.holter.findings import LABELS
from ecgflow.holter.review.apply import same_beat
from ecgflow.holter.review.edits import Edit, Rhythm, Stretch, Verdict
from ecgflow.holter.rhythms import in_a_row
from ecgflow.holter.timeline import Timeline
from ecgflow.holter.wording import clock
from ecgflow.signal.stretches import merged, no_stretches, within

Seconds = Annotated[float, Field(ge=0, le=1e8)]


class Decision(BaseModel):
    """It is about a `group`, the beats at `times`, or a `stretch`; `add` takes one time."""

    action: Literal["label", "confirm", "add", "mark"]
    label: Verdict = "N"
    state: Rhythm | Literal["unreadable", "readable"] = "unreadable"
    group: int | None = None
    times: list[Seconds] = []
    stretch: tuple[Seconds, Seconds] | None = None


def as_edit(decision: Decision, timeline: Timeline, earlier: list[Edit]) -> Edit:
    """`timeline` is as the `earlier` edits left it."""
    if decision.action == "add":
        return _addition(decision, timeline)
    edges = np.clip(sorted(decision.stretch or (0, 0)), 0, timeline.seconds)
    if decision.action == "mark":
        if not (stretches := _stretches(edges[None], decision.state, timeline)):
            raise EcgflowError("Select a stretch first.")
        return _edit(f"{_from_to(edges)} marked {decision.state}", stretches=stretches)

    rows, where, kept = _chosen(decision, edges, timeline, earlier)
    read = timeline.called["confidence"][rows] > 0
    confirming, stretches = decision.action == "confirm", []
    # Noise within a selection is left alone, unless the selection is nothing else.
    if read.any() or confirming:
        rows = rows[read]
    elif decision.label != "deleted":
        stretches = _readable(timeline.times, rows, timeline)
    if confirming and decision.stretch:
        stretches = _as_it_is(edges, rows, timeline)
    if not len(rows) and not stretches:
        raise EcgflowError(
            "Every beat of this group was decided on its own; select those to change."
            if kept
            else f"There is no {'readable ' * confirming}beat in that selection."
        )
    labels = (
        timeline.called["predicted"][rows] if confirming else np.full(len(rows), decision.label)
    )
    beats = {
        name: timeline.samples[rows[labels == name]].tolist()
        for name in (*LABELS, "deleted")
        if name in labels
    }
    done = "deleted" if decision.label == "deleted" else f"labelled {decision.label}"
    summary = f"{len(rows):,} beat{'s' * (len(rows) != 1)} {where} "
    summary += "confirmed" if confirming else done
    summary += f"; {kept:,} decided earlier left as they were" * bool(kept)
    return _edit(summary, beats=beats, stretches=stretches, whole_group=decision.group is not None)


def _edit(summary: str, **fields: object) -> Edit:
    given = {name: value for name, value in fields.items() if value}
    return Edit.model_validate({"id": uuid4().hex[:12], "summary": summary, **given})


def _addition(decision: Decision, timeline: Timeline) -> Edit:
    at = np.rint(np.array(decision.times) * timeline.fs).astype(np.int64)
    if len(at) != 1 or at[0] >= timeline.seconds * timeline.fs:
        raise EcgflowError("Put the cursor where the beat is, within the recording.")
    when, called = at[0] / timeline.fs, timeline.called
    (near,) = same_beat(timeline.samples, at, timeline.fs)
    moved = near >= 0 and called["confidence"][near] > 0
    label = str(called["predicted"][near]) if moved else decision.label
    summary = f"{label} beat {'moved to' if moved else 'added at'} {clock(when)}"
    # In a stretch that the reviewer made unreadable, the beat would not count.
    times = np.union1d(timeline.times, [when])
    hidden = within(merged(timeline.unreadable, timeline.flutter), at / timeline.fs)[0]
    stretches = _readable(times, np.flatnonzero(times == when), timeline) if hidden else []
    return _edit(summary, beats={label: at.tolist()}, stretches=stretches, placed=True)


def _chosen(
    decision: Decision, edges: np.ndarray, timeline: Timeline, earlier: list[Edit]
) -> tuple[np.ndarray, str, int]:
    """The beats' rows, where they are in words, and how many of a group's are left out."""
    if decision.stretch:
        return np.arange(*np.searchsorted(timeline.times, edges)), f"from {_from_to(edges)}", 0
    if decision.group is None:
        marks = np.rint(np.array(decision.times) * timeline.fs)
        rows = np.setdiff1d(same_beat(timeline.samples, marks, timeline.fs), [-1])
        first = clock(min(decision.times, default=0))
        return rows, f"{'at' if len(rows) == 1 else 'from'} {first}", 0
    # Whoever picked exceptions out of a group, in any tab, does not want them overruled.
    singly = [edit for edit in earlier if not (edit.whole_group or edit.undone)]
    marks = np.array([at for edit in singly for part in edit.beats.values() for at in part])
    members = np.flatnonzero(timeline.called["group"] == decision.group)
    rows = np.setdiff1d(members, same_beat(timeline.samples, marks, timeline.fs))
    return rows, f"of group {decision.group}", len(members) - len(rows)


def _as_it_is(edges: np.ndarray, rows: np.ndarray, timeline: Timeline) -> list[Stretch]:
    """What keeps a confirmed stretch's rhythms and noise, and lets no other model add beats."""
    stretches = _stretches(edges[None], "complete", timeline)
    if timeline.sustained is not None:
        sustained, linked = timeline.sustained[rows], np.diff(rows, prepend=-2) == 1
        for name in np.setdiff1d(sustained, ["VFL"]).tolist():
            first, last = rows[in_a_row(sustained == name, linked)].T
            spans = np.column_stack([timeline.spans[first, 0], timeline.spans[last, 1]])
            stretches += _stretches(spans.clip(*edges), name, timeline)
    noise = timeline.unreadable[np.array(timeline.reasons, str) == "noise"]
    for state, spans in (("VFL", timeline.flutter), ("unreadable", noise)):
        stretches += _stretches(spans.clip(*edges), state, timeline)
    return stretches


def _readable(times: np.ndarray, rows: np.ndarray, timeline: Timeline) -> list[Stretch]:
    spans = beat_spans(times, no_stretches(), timeline.seconds)[rows]
    return _stretches(merged(spans), "readable", timeline)


def _stretches(seconds: np.ndarray, state: str, timeline: Timeline) -> list[Stretch]:
    """Without those that hold no sample."""
    samples = np.ceil((seconds * timeline.fs).round(3)).astype(int).tolist()
    rows = [{"start": start, "end": end, "state": state} for start, end in samples if end > start]
    return list(map(Stretch.model_validate, rows))


def _from_to(edges: np.ndarray) -> str:
    return f"{clock(edges[0])} to {clock(edges[1])}"
