"""The labels that a recording is scored against, and whether anyone has reviewed them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import wfdb

from ecgflow.config.schema import Cohort
from ecgflow.data.cohort.checks import TABLES, read_beats
from ecgflow.data.cohort.rows import find_annotations
from ecgflow.data.formats.sheet import Sheet, read_sheet
from ecgflow.data.formats.values import to_number
from ecgflow.data.recording import Annotations, RecordError, Recording
from ecgflow.holter.cohort.register import Entry
from ecgflow.holter.files import ANNOTATOR
from ecgflow.holter.findings import LABELS
from ecgflow.holter.rhythms import RHYTHMS
from ecgflow.signal.sliding import runs
from ecgflow.signal.stretches import merged, no_stretches, within

# Labels that stop this far short of an end are taken for those of a part.
_UNLABELLED_SECONDS, _MARGIN_SECONDS = 30, 0.15
_ROUNDING = 2e-4


@dataclass(frozen=True)
class Reference:
    """Positions are the recording's samples."""

    labels: Annotations
    unscored: np.ndarray
    """Rows of start and end in which no beat counts: ventricular flutter, and unreadable signal."""
    start: int
    stop: int
    """What is scored lies from `start` to here."""
    unreviewed: float | None
    """The share of the labels that are a model's own; None if the file does not show."""

    def marks(self) -> wfdb.Annotation:
        scored = ~within(self.unscored, self.labels.beat_samples)
        samples = np.r_[self.unscored.ravel(), self.labels.beat_samples[scored]]
        symbols = np.r_[["[", "]"] * len(self.unscored), self.labels.beat_symbols[scored]]
        order = samples.argsort(kind="stable")
        return wfdb.Annotation("reference", "atr", samples[order], symbols[order].tolist())


def label_file(entry: Entry, annotator: str) -> Path:
    """The one that its sheet names, or else the first beside it that a cohort would use."""
    if file := find_annotations(Path(), entry.annotations, Path(entry.path), annotator):
        return file
    if entry.annotations:
        raise RecordError("the file of labels that the sheet names is not there")
    raise RecordError(f"no labels lie beside it, as STEM.{annotator} or STEM.beats.csv")


def read_reference(file: Path, recording: Recording) -> Reference:
    labels, fs = read_beats(file, recording, Cohort(sheet=file)), recording.fs
    if file.suffix.lower() in TABLES:
        table = read_sheet(file, ("label", "symbol"))
        labels, unreviewed = _with_rhythms(labels, table, recording), _unreviewed(table)
        edges = np.r_[labels.rhythm_samples, recording.length]
        flutter = np.column_stack([edges[:-1], edges[1:]])[labels.rhythms == "VFL"]
        unscored = merged(flutter, _unreadable(table, recording)).astype(np.int64)
    else:
        unscored, unreviewed = _marked_flutter(file, recording), None
        if file.suffix == f".{ANNOTATOR}":
            unreviewed = float(not file.with_suffix(".edits.json").exists())
    marked = np.r_[labels.beat_samples, unscored.ravel()]
    first, last, margin = int(marked.min()), int(marked.max()), round(_MARGIN_SECONDS * fs)
    start = first - margin if first > _UNLABELLED_SECONDS * fs else 0
    stop = last + margin if recording.length - last > _UNLABELLED_SECONDS * fs else recording.length
    return Reference(labels, unscored, start, stop, unreviewed)


def _marked_flutter(file: Path, recording: Recording) -> np.ndarray:
    marks = wfdb.read_annotations(file.with_suffix(""), annotator=file.suffix[1:])
    samples = np.rint(marks.sample * recording.fs / (marks.fs or recording.fs)).astype(np.int64)
    samples, symbols = recording.off_clock(samples), np.array(marks.symbol)
    starts, ends = samples[symbols == "["], np.r_[samples[symbols == "]"], recording.length]
    return np.column_stack([starts, ends[np.searchsorted(ends[:-1], starts)]])


def _numbers(table: Sheet, *titles: str) -> np.ndarray:
    return np.array([to_number(cell) for cell in table.cells(*titles) or []])


def _samples(table: Sheet, recording: Recording) -> np.ndarray:
    samples = _numbers(table, "sample")
    samples = samples if len(samples) else _numbers(table, "time_s", "seconds") * recording.fs
    return recording.off_clock(np.rint(samples).astype(np.int64))


def _unreadable(table: Sheet, recording: Recording) -> np.ndarray:
    """Around the rows that `annotate` and `review` write as Q with no confidence."""
    if not len(confidence := _numbers(table, "confidence")):
        return no_stretches()
    is_unread = (confidence == 0) & (np.array(table.cells("label", "symbol")) == "Q")
    samples = _samples(table, recording)
    order, margin = samples.argsort(), round(_MARGIN_SECONDS * recording.fs)
    ends = samples[order][runs(is_unread[order]) - [0, 1]]
    return np.asarray((ends + np.array([-margin, margin])).clip(0, recording.length))


def _with_rhythms(labels: Annotations, table: Sheet, recording: Recording) -> Annotations:
    """From a column `rhythm`, as `annotate` writes it. A name that it does not use is no label."""
    if not (cells := table.cells("rhythm")):
        return labels
    samples = _samples(table, recording)
    order = samples.argsort()
    names = np.char.upper(np.char.strip(cells, "( "))[order]
    names = np.where(names == "AF", "AFIB", names)
    names[~np.isin(names, ["N", *RHYTHMS])] = ""
    changes = np.r_[True, names[1:] != names[:-1]]
    return replace(labels, rhythm_samples=samples[order][changes], rhythms=names[changes])


def reviewed_samples(file: Path, recording: Recording) -> np.ndarray | None:
    """Of a table's beats that are marked as reviewed or were changed; None if it does not show."""
    table = read_sheet(file, ("label", "symbol"))
    if (changed := _changed(table)) is None and not table.cells("reviewed"):
        return None
    rows = _marked(table) if changed is None else _marked(table) | changed
    return np.asarray(_samples(table, recording)[rows])


def _unreviewed(table: Sheet) -> float | None:
    """By `reviewed`, if it says so of any beat. Else, all if each label is the most probable."""
    if (changed := _changed(table)) is None:
        return None
    return float(np.mean(~marked) if (marked := _marked(table)).any() else not changed.any())


def _marked(table: Sheet) -> np.ndarray:
    return np.isin(np.char.lower(table.cells("reviewed") or [""]), ("true", "1"))


def _changed(table: Sheet) -> np.ndarray | None:
    """Whether each label is not the model's most probable; None without its probabilities."""
    chances = [_numbers(table, f"p_{name}") for name in LABELS]
    if not all(map(len, chances)):
        return None
    likeliest = np.array(chances) >= np.max(chances, axis=0) - _ROUNDING
    given = np.array(table.cells("label", "symbol")) == np.array(list(LABELS))[:, None]
    return np.asarray(~(likeliest & given).any(axis=0))
