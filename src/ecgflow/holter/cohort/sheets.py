"""A cohort's sheet, as `docs/own-data.md` describes it. A faulty row costs only itself."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ecgflow.data.cohort.rows import TITLES, find_recording, read_rate
from ecgflow.data.formats.sheet import Sheet, read_sheet
from ecgflow.errors import EcgflowError
from ecgflow.holter.cohort.register import Entry

_COLUMNS = ("file", "patient", "rate", "lead", "unit", "annotations")
_MAY_BE_TITLE = re.compile(rb"(?i)\b(file.?(name|path|s)?|path|record(ing)?)\b")
_SURE_TITLES = re.compile(rb"(?i)(?=.*\bfile).*\bpatient")
_OPENING_BYTES, _MOST_BYTES = 1 << 13, 5 << 20


def is_sheet(file: Path) -> bool:
    """An ECG's heading may have such titles too, and a sheet may be malformed."""
    suffix = file.suffix.lower()
    try:
        if suffix not in (".csv", ".tsv", ".txt", ".xlsx") or file.stat().st_size > _MOST_BYTES:
            return False
        with file.open("rb") as opened:
            opening = opened.read(_OPENING_BYTES).replace(b"\0", b"")
        if suffix != ".xlsx" and not _MAY_BE_TITLE.search(opening):
            return False
        sheet = open_sheet(file)
        files = sheet.cells(*TITLES["file"].split()) or []
        has_patients = sheet.find(*TITLES["patient"].split()) is not None
    except OSError:
        return False
    except EcgflowError:
        return bool(_SURE_TITLES.match(opening))
    return 2 * len(set(files)) >= len(files) and (
        has_patients or any(find_recording(file.parent, cell) for cell in files[:100])
    )


def open_sheet(file: Path) -> Sheet:
    try:
        return read_sheet(file, TITLES["file"].split())
    except EcgflowError as error:
        raise EcgflowError(f"Cannot use the sheet {file}: {error}.") from None


def sheet_entries(sheet: Sheet, common: Entry) -> Iterator[Entry]:
    """`common` holds the sheet's path, and the options that fill its empty cells."""
    folder, first_row = Path(common.origin).parent, dict[str, int]()
    places = {column: sheet.find(*TITLES[column].split()) for column in _COLUMNS}
    for number, row in sheet.rows.items():
        cells = {column: "" if at is None else row[at] for column, at in places.items()}
        mistakes: list[str] = []
        rate = read_rate(cells["rate"], mistakes)
        if not (file := find_recording(folder, cells["file"])):
            mistakes.append("there is no such file" if cells["file"] else "the file is not given")
        elif (first := first_row.setdefault(os.path.realpath(file), number)) != number:
            mistakes.append(f"the file is on row {first} too")
        labels = cells["annotations"].replace("\\", "/")
        yield replace(
            common,
            file=cells["file"],
            path=os.path.normpath(file) if file and not mistakes else "",
            patient=cells["patient"],
            fs=rate,
            lead=cells["lead"] or common.lead,
            unit=cells["unit"],
            annotations=labels and str(folder / labels),
            error=f"row {number} of the sheet: {'; '.join(mistakes)}" if mistakes else "",
        )
