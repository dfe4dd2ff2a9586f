"""A user's table of labelled recordings, cut into frames."""

import csv
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.signal import resample

from ecgflow.data.readers import open_file
from ecgflow.data.recording import RecordError
from ecgflow.errors import EcgflowError

_REQUIRED = {"file", "label"}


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
    and, unless each file is another person's, `patient`.
    """
    found = LabelledFrames()
    seen: dict[Path, int] = {}
    for line, row in _rows(table):
        where = f"{table}, line {line}"
        if empty := [name for name in ("file", "label", "patient") if row.get(name) == ""]:
            raise EcgflowError(f"{where}: the {empty[0]} is empty.")
        try:
            recording = open_file(table.parent / row["file"].replace("\\", "/"), fs, lead)
            samples = round(seconds * recording.fs)
            if not (count := recording.length // samples):
                raise RecordError(f"it is shorter than the learner's frames of {seconds:g} s")
            if len(found.frames) + count > most:
                raise RecordError(f"it takes the task past its limit of {most:,} frames")
            frames = recording.read(0, count * samples)[:, 0].reshape(count, samples)
        except RecordError as error:
            raise EcgflowError(f"{where}: cannot use {row['file']}: {error}.") from error
        if (first := seen.setdefault(recording.path.resolve(), line)) != line:
            raise EcgflowError(f"{where}: the file is on line {first} too. Join labels with +.")
        whole = frames[np.isfinite(frames).all(1)].astype(np.float32)
        if len(whole) < count:
            found.notes.append(
                f"{row['file']}: {count - len(whole)} frames with gaps are left out."
            )
        found.frames += list(resample(whole, length, axis=1))
        found.labels += [row["label"].split("+")] * len(whole)
        found.patients += [row.get("patient", row["file"]).casefold()] * len(whole)
    if not found.frames:
        raise EcgflowError(f"{table} names no recording that has a whole frame.")
    if "patient" not in row:
        found.notes.append("The table has no column patient, so each file counts as one person.")
    return found


def _rows(table: Path) -> list[tuple[int, dict[str, str]]]:
    """The rows below the header, which also tells the separator, with their line numbers."""
    try:
        lines = table.read_text("utf-8-sig").split("\n")
        for separator in ",;\t|":
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
            for at, (_, cells) in enumerate(rows):
                titles = [_title(cell) for cell in cells]
                if set(titles) >= _REQUIRED:
                    return [_named(table, titles, *row) for row in rows[at + 1 :] if any(row[1])]
    except (OSError, UnicodeError, csv.Error) as error:
        raise EcgflowError(f"Cannot read {table} as CSV in UTF-8: {error}.") from error
    raise EcgflowError(f"{table} needs a header row with the columns file, label and patient.")


def _title(cell: str) -> str:
    """`Patient ID` is `patient`: if it went unseen, one person could be on both sides."""
    title = re.sub(r"[\W_]", "", cell.casefold())
    return re.sub(r"^(file|label|patient)(id|name|s)$", r"\1", title)


def _named(
    table: Path, titles: list[str], line: int, cells: list[str]
) -> tuple[int, dict[str, str]]:
    if any(cells[len(titles) :]):
        raise EcgflowError(f"{table}, line {line}: it has more cells than the header.")
    for name in ("file", "label", "patient"):
        if titles.count(name) > 1:
            raise EcgflowError(f"{table} has two columns for the {name}.")
    return line, dict(zip(titles, cells + [""] * len(titles), strict=False))
