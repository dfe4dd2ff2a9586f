"""A user's table of labelled recordings, cut into frames."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ecgflow.data.formats.sheet import bare, read_sheet
from ecgflow.data.frames import cut_frames
from ecgflow.data.readers import open_file
from ecgflow.data.recording import RecordError
from ecgflow.errors import EcgflowError


@dataclass
class LabelledFrames:
    frames: list[np.ndarray] = field(default_factory=list)
    labels: list[list[str]] = field(default_factory=list)
    patients: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_frames(
    table: Path, seconds: float, length: int, most: int, fs: float | None, lead: str | None
) -> LabelledFrames:
    """Consecutive frames of `seconds` and `length` samples, from each row's file.

    The table's columns are `file` (from the table's folder), `label` (several are joined by `+`)
    and, unless each file is another person's, `patient`. Over `most` frames are refused. `fs`, in
    Hz, and `lead` are as in `readers.open_file`.
    """
    try:
        sheet = read_sheet(table, ["file"], ["label"], spelling=_title)
        columns = {name: sheet.find(name) for name in ("file", "label", "patient")}
    except EcgflowError as error:
        raise EcgflowError(f"Cannot use {table}: {error}.") from error
    found = LabelledFrames(notes=sheet.notes)
    seen: dict[Path, int] = {}
    for line, cells in sheet.rows.items():
        where = f"{table}, line {line}"
        row = {name: cells[column] for name, column in columns.items() if column is not None}
        if empty := [name for name, cell in row.items() if not cell]:
            raise EcgflowError(f"{where}: the {empty[0]} is empty.")
        try:
            recording = open_file(table.parent / row["file"].replace("\\", "/"), fs, lead)
            if not (count := recording.length // round(seconds * recording.fs)):
                raise RecordError(f"it is shorter than the learner's frames of {seconds:g} s")
            if len(found.frames) + count > most:
                raise RecordError(f"it takes the task past its limit of {most:,} frames")
            frames, lost = cut_frames(recording, seconds, length)
        except RecordError as error:
            raise EcgflowError(f"{where}: cannot use {row['file']}: {error}.") from error
        if (first := seen.setdefault(recording.path.resolve(), line)) != line:
            raise EcgflowError(f"{where}: the file is on line {first} too. Join labels with +.")
        if lost:
            found.notes.append(f"{row['file']}: {lost} frames with gaps are left out.")
        found.frames += list(frames)
        found.labels += [row["label"].split("+")] * len(frames)
        found.patients += [row.get("patient", row["file"]).casefold()] * len(frames)
    if not found.frames:
        raise EcgflowError(f"{table} names no recording that has a whole frame.")
    if columns["patient"] is None:
        found.notes.append("The table has no column patient, so each file counts as one person.")
    return found


def _title(cell: str) -> str:
    """`Patient ID` is `patient`: if it went unseen, one person could be on both sides."""
    return re.sub(r"^(file|label|patient)(id|name|s)$", r"\1", bare(cell))
