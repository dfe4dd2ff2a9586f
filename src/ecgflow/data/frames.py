"""Short, labelled frames: cut from recordings, for a source's cache or from a user's table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ecgflow.data.formats.sheet import bare, person_key, read_sheet
from ecgflow.data.readers import open_file
from ecgflow.data.recording import RecordError, Recording
from ecgflow.errors import EcgflowError


@dataclass(frozen=True)
class FramedRecord:
    """Frames of one recording that share their labels. Scenarios split by `date` and `site`."""

    name: str
    patient: str
    frames: np.ndarray
    """Frames by leads by samples."""
    labels: set[str]
    """Each as `set:class`, since a source may label its records in several ways."""
    date: str = "NaT"
    """As YYYY-MM-DD."""
    site: int = -1


def frame_arrays(
    records: Sequence[FramedRecord], leads: Sequence[str], classes: Sequence[str], seconds: float
) -> dict[str, Any]:
    """What a catalog entry's `reader` returns for a source of frames, with a row for each frame.

    `leads` names the frames' second axis, `classes` lists every label as `set:class`, and a frame
    lasts `seconds`.
    """
    if not records:
        raise EcgflowError("None of the files that the config asks for is a record.")
    if not any(record.labels.intersection(classes) for record in records):
        raise EcgflowError(
            f"None of the {len(records):,} records, from {records[0].name} on, has a known label."
        )

    def for_each_frame(values: list[Any], kind: Any) -> np.ndarray:
        return np.repeat(np.array(values, kind), [len(record.frames) for record in records], 0)

    return {
        "frames": np.concatenate([record.frames for record in records]),
        "labels": for_each_frame([[name in r.labels for name in classes] for r in records], bool),
        "record": for_each_frame([record.name for record in records], str),
        "patient": for_each_frame([record.patient for record in records], str),
        "date": for_each_frame([record.date for record in records], "datetime64[D]"),
        "site": for_each_frame([record.site for record in records], np.int16),
        "leads": np.array(leads),
        "classes": np.array(classes),
        "seconds": np.array([seconds]),
        "record_count": len({record.name for record in records}),
    }


def cut_frames(recording: Recording, seconds: float, length: int) -> tuple[np.ndarray, int]:
    """The first lead in frames of `seconds` and `length` samples, and the number lost to gaps."""
    from scipy.signal import resample  # Slow to load, and most importers do without.

    samples = round(seconds * recording.fs)
    cut = recording.read(0, recording.length // samples * samples)[:, 0].reshape(-1, samples)
    whole = cut[np.isfinite(cut).all(1)].astype(np.float32)
    return resample(whole, length, axis=1), len(cut) - len(whole)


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
        if columns["patient"] is not None:
            sheet.check_ids(columns["patient"])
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
            raise EcgflowError(f"{where}: cannot use its file: {error}.") from error
        if (first := seen.setdefault(recording.path.resolve(), line)) != line:
            raise EcgflowError(f"{where}: the file is on line {first} too. Join labels with +.")
        if lost:
            found.notes.append(f"{where}: {lost} frames with gaps are left out.")
        found.frames += list(frames)
        found.labels += [row["label"].split("+")] * len(frames)
        found.patients += [person_key(row.get("patient", row["file"]))] * len(frames)
    if not found.frames:
        raise EcgflowError(f"{table} names no recording that has a whole frame.")
    if columns["patient"] is None:
        found.notes.append("The table has no column patient, so each file counts as one person.")
    return found


def _title(cell: str) -> str:
    """`Patient ID` is `patient`: if it went unseen, one person could be on both sides."""
    return re.sub(r"^(file|label|patient)(id|name|s)$", r"\1", bare(cell))
