"""Open a file of RR intervals or beat times: a table, or WFDB annotations without their signal."""

import gzip
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from warnings import catch_warnings

import wfdb

from ecgflow.data.annotations import read_annotations
from ecgflow.data.beat_times import BeatTimes, from_times
from ecgflow.data.cohort.rows import files_of
from ecgflow.data.formats.beat_columns import Cells
from ecgflow.data.formats.beat_table import may_hold_beats, read_beat_table
from ecgflow.data.formats.sheet import read_cells
from ecgflow.data.recording import RecordError, check_given_rate, known_start, reading
from ecgflow.errors import EcgflowError

_ANNOTATORS = (".atr", ".qrs", ".qrsc", ".gqrs", ".sqrs", ".wqrs", ".xqrs", ".ann", ".ecgflow")
_OPENING_BYTES, _OPENING_ROWS = 1 << 15, 1000
# Two weeks of beats with their time stamps. Anything larger is a signal.
_MOST_BYTES = 100 << 20


def open_beat_times(
    path: Path, fs: float | None = None, annotator: str | None = None
) -> BeatTimes | None:
    """The beats of a file that holds no ECG; None if it is for the readers of signals.

    `fs` is the rate of beat positions that are counted in samples. With `annotator`, `path` is a
    WFDB record. Raises `RecordError` if the file could be either, or holds only heart rates.
    """
    path = path.absolute()
    if annotator:
        stem = path.with_suffix("") if path.suffix == ".hea" else path
        file = Path(f"{stem}.{annotator}")
        lacks_signal = not stem.is_file() and not _has_signal(stem)
        return _open_annotations(file, fs) if lacks_signal and file.is_file() else None
    if not path.is_file():
        return None
    if path.suffix in _ANNOTATORS:
        if _has_signal(path.with_suffix("")):
            raise RecordError(
                f"its record has a signal; name the record, and give --beats {path.suffix[1:]}"
            )
        return _open_annotations(path, fs)
    if path.suffix.lower() == ".hea" or path.stat().st_size > _MOST_BYTES:
        return None
    if not may_hold_beats(_opening(path)):
        return None
    try:
        rows, notes = _cells(path)
    except EcgflowError:
        return None  # The readers of signals know more of what can be wrong with a file.
    beats = read_beat_table(path, rows, fs)
    return beats and replace(beats, notes=notes + beats.notes)


def _has_signal(stem: Path) -> bool:
    return any(file.suffix != ".hea" for file in files_of(Path(f"{stem}.hea"), None))


def _open_annotations(file: Path, fs: float | None) -> BeatTimes:
    with reading("annotations"):
        # wfdb looks in the file, and then in the record's header.
        own = wfdb.read_annotations(file, stop=1).fs
    if own:
        check_given_rate(fs, own)
    if not (rate := own or fs):
        raise RecordError("it has no sampling rate, and no header; give the rate in Hz with --fs")
    marks = read_annotations(file.with_suffix(""), rate, 2**62, file.suffix[1:])
    beats = from_times(file, marks.beat_samples / rate, [], rate)
    # Its warnings and errors quote the header, which need not be there.
    with suppress(Exception), catch_warnings(action="ignore"):
        beats = replace(beats, start=known_start(wfdb.read_header(file.with_suffix("")).base_time))
    return beats


def _opening(path: Path) -> Cells:
    """The first rows, so that a long ECG is not read twice. Empty if the file is no table."""
    # Whatever is wrong with the file, the readers of signals will name it.
    with suppress(Exception), path.open("rb") as file:
        if file.read(2) != b"PK":
            return _cells(path, _OPENING_BYTES)[0]
        from openpyxl import load_workbook

        with (
            catch_warnings(action="ignore"),
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()
                rows = islice(sheet.values, _OPENING_ROWS)
                cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
                if filled := [row for row in cells if any(row)]:
                    return filled
    return []


def _cells(path: Path, most_bytes: int = _MOST_BYTES) -> tuple[Cells, list[str]]:
    with reading("file"), path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        data = (gzip.GzipFile(fileobj=file) if is_packed else file).read(most_bytes + 1)
    if len(data) > _MOST_BYTES:
        raise RecordError("it is too large to hold only beats")
    if len(data) > most_bytes:
        # End before a line feed if there is one, and never inside a UTF-16 letter or a quotation.
        end = data.rfind(b"\n")
        data = data[: end - end % 2 if end > 0 else most_bytes].replace(b'"', b" ")
    with TemporaryDirectory() as scratch:
        (plain := Path(scratch, "table")).write_bytes(data)
        rows, notes = read_cells(plain)
    return list(rows.values()), notes
