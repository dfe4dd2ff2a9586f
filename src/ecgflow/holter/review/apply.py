"""A model's timeline, as a reviewer's edits leave it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ecgflow.holter.episodes import beat_spans
from ecgflow.holter.review.edits import Edit, Stretch
from ecgflow.holter.rhythms import RHYTHMS
from ecgflow.holter.timeline import Timeline
from ecgflow.signal.stretches import merged, no_stretches, touched, within, without

SAME_BEAT_SECONDS = 0.15
"""As in EC57. No heart makes two beats so close."""
MARKED = "marked"
"""The reason of a stretch that a reviewer made unreadable."""


def apply_edits(model: Timeline, edits: Sequence[Edit]) -> Timeline:
    """Its beats gain `reviewed`. Those that are have a confidence of 1.

    A beat that a reviewer labelled is there even if this model has not found it, and is readable
    even if this model took it for noise.
    """
    edits = [edit for edit in edits if not edit.undone]
    if not edits:
        return replace(model, called=model.called | {"reviewed": model.reviewed})
    stretches = [stretch for edit in edits for stretch in edit.stretches]
    samples, origins, verdicts = _beats(model, edits)
    # Another model's beat at the very edge may be one that the reviewer saw outside.
    complete = [(one.start, one.end) for one in stretches if one.state == "complete"]
    inner = merged(np.reshape(complete, (-1, 2)) / model.fs) + np.r_[1, -1] * SAME_BEAT_SECONDS
    unlisted = (verdicts == "") & within(merged(inner), samples / model.fs)
    real = (verdicts != "deleted") & ~unlisted
    samples, origins, verdicts = samples[real], origins[real], verdicts[real]
    times, reviewed = samples / model.fs, verdicts != ""
    called = {
        name: np.append(values, np.zeros(1, values.dtype))[origins]
        for name, values in model.called.items()
    }
    # A dropout that the model bridged is listed as unreadable, yet its beats keep their labels.
    was_read = called["confidence"] > 0
    called["predicted"][reviewed], called["confidence"][reviewed] = verdicts[reviewed], 1

    overruled = reviewed & ~was_read & within(merged(model.unreadable, model.found_flutter), times)
    cleared = merged(beat_spans(times, no_stretches(), model.seconds)[overruled])
    unreadable, reasons, flutter = _breaks(model, cleared, stretches)
    breaks = merged(unreadable, flutter)
    marked = unreadable[np.array(reasons, str) == MARKED]
    unread = within(marked, times) | within(flutter, times)
    for name, values in called.items():
        values[unread] = "Q" if name == "predicted" else 0

    intervals = np.diff(times, prepend=np.nan)
    # The model's intervals are finer than its samples.
    unmoved = np.append(model.samples, -1)[origins] == samples
    kept = np.flatnonzero(unmoved[1:] & unmoved[:-1] & (np.diff(origins) == 1)) + 1
    kept = kept[np.isfinite(model.intervals[origins[kept]])]
    intervals[kept] = model.intervals[origins[kept]]
    intervals[1:][touched(breaks, times[:-1], times[1:])] = np.nan
    return replace(
        model,
        samples=samples,
        intervals=intervals,
        called=called | {"reviewed": reviewed & ~unread},
        sustained=_sustained(model, samples, stretches),
        unreadable=unreadable,
        reasons=reasons,
        found_flutter=flutter,
    )


def nearest(samples: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The index of the nearest of the sorted `samples` to each mark."""
    return np.searchsorted((samples[1:] + samples[:-1]) / 2, marks)


def same_beat(samples: np.ndarray, marks: np.ndarray, fs: float) -> np.ndarray:
    """As `nearest`, but -1 where no beat is within reach."""
    if not len(samples):
        return np.full(len(marks), -1)
    near = nearest(samples, marks)
    return np.where(np.abs(samples[near] - marks) <= SAME_BEAT_SECONDS * fs, near, -1)


def _beats(model: Timeline, edits: list[Edit]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each beat's sample, its index in the model's (-1 if added), and the last verdict on it."""
    parts = [(edit, *part) for edit in edits for part in edit.beats.items()]
    marks = np.concatenate([np.empty(0, np.int64), *(np.array(at, np.int64) for *_, at in parts)])
    beat_of = same_beat(model.samples, marks, model.fs)
    # Marks that match no beat of the model's, but each other, are one added beat.
    strays = np.unique(marks[beat_of < 0])
    added = strays[np.diff(strays, prepend=-np.inf) > SAME_BEAT_SECONDS * model.fs]
    among_added = np.searchsorted(added, marks[beat_of < 0], "right") - 1
    beat_of[beat_of < 0] = len(model.samples) + among_added

    samples = np.r_[model.samples, added]
    origins = np.r_[np.arange(len(model.samples)), np.full(len(added), -1)]
    verdicts, done = np.full(len(samples), "", "U7"), 0
    for edit, verdict, at in parts:
        beats, done = beat_of[done : done + len(at)], done + len(at)
        verdicts[beats] = verdict
        if edit.placed:
            samples[beats] = at
    order = samples.argsort(kind="stable")
    return samples[order], origins[order], verdicts[order]


def _breaks(
    model: Timeline, cleared: np.ndarray, stretches: list[Stretch]
) -> tuple[np.ndarray, tuple[str, ...], np.ndarray]:
    """The unreadable stretches, their reasons, and ventricular flutter."""
    marked, flutter = no_stretches(), without(model.found_flutter, cleared)
    for stretch in stretches:
        if stretch.state == "complete":
            continue
        edges = np.array([[stretch.start, stretch.end]]).clip(max=model.seconds * model.fs)
        edges = edges / model.fs
        if stretch.state == "VFL":
            flutter = merged(flutter, edges)
        elif len(flutter):
            flutter = without(flutter, edges)
        if stretch.state == "unreadable":
            marked = merged(marked, edges)
        # A long stretch of another rhythm may well hold noise, but flutter is often taken for it.
        elif stretch.state in ("readable", "VFL"):
            marked, cleared = without(marked, edges), merged(cleared, edges)
    holes, found = merged(marked, cleared), np.array(model.reasons, str)
    reached = touched(holes, *model.unreadable.T)
    pieces = [(model.unreadable[~reached], found[~reached]), (marked, [MARKED] * len(marked))]
    for row, reason in zip(model.unreadable[reached], found[reached], strict=True):
        pieces.append((left := without(row[None], holes), [reason] * len(left)))
    rows, reasons = (np.concatenate(column) for column in zip(*pieces, strict=True))
    order = rows[:, 0].argsort(kind="stable")
    return rows[order], tuple(reasons[order].tolist()), flutter


def _sustained(model: Timeline, samples: np.ndarray, stretches: list[Stretch]) -> np.ndarray | None:
    """An added beat takes its neighbour's rhythm. Flutter is a break, and lies in `_breaks`."""
    named = {"N", *RHYTHMS} - {"VFL"}
    if model.sustained is None and not any(one.state in named for one in stretches):
        return None
    sustained = np.full(len(samples), "N", "U4")
    if model.sustained is not None and len(model.samples):
        sustained[:] = model.sustained[nearest(model.samples, samples)]
    for stretch in stretches:
        inside = sustained[slice(*np.searchsorted(samples, (stretch.start, stretch.end)))]
        if stretch.state in named:
            inside[:] = stretch.state
        elif stretch.state == "readable":
            inside[inside == "VFL"] = "N"
    return sustained
