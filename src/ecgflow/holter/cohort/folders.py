"""Tell a folder's recordings from its labels, sheets, earlier results and stray files."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ecgflow.data.cohort.rows import files_of
from ecgflow.data.outputs import recorded_outputs
from ecgflow.holter.cohort.sheets import is_sheet

# Formats that are not read are among these, so that such a recording gets a row that says so.
_RECORDINGS = re.compile(
    r"\.(hea|dat|mat|edf|bdf|gdf|csv|tsv|xlsx?|npy|ecg|ishne|scp|dcm|xml|atc|acq|fit)(\.gz)?$"
)
_COMPANIONS = re.compile(
    r"\.(beats\.(csv|xlsx)|scores\.csv|(summary|edits)\.json|ecgflow|html|atr|\w?qrsc?)$"
)
_OPENINGS = re.compile(rb"0 {7}|\xffBIOSEMI|ISHNE|.{128}DICM", re.DOTALL)
_ENDS_IN_A_NUMBER = re.compile(rb"\d\W*(m?s\W*)?$")
_OPENING_BYTES = 1 << 15


def scan(folder: Path, out: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """Its recordings, its cohort sheets and its stray files, at any depth. `out` is left out."""
    recordings, sheets, strays, seen = [], [], [], {os.path.realpath(folder)}

    def refuse(error: OSError) -> None:
        recordings.append(Path(error.filename))  # It gets a row, so its files are not overlooked.

    for parent, subfolders, names in os.walk(folder, onerror=refuse, followlinks=True):
        for name in sorted(subfolders):
            real = os.path.realpath(Path(parent, name))
            if _is_hidden(name) or real in seen or real == os.path.realpath(out):
                subfolders.remove(name)
            seen.add(real)
        files = [Path(parent, name) for name in names if not _is_hidden(name)]
        headers = [file for file in files if file.suffix == ".hea"]
        taken = {part for header in headers for part in files_of(header, None)[1:]}
        taken |= recorded_outputs(Path(parent))
        records = {header.with_suffix("") for header in headers}
        for file in files:
            if file in taken or _COMPANIONS.search(file.name.lower()):
                continue
            if file.suffix == ".ecg" and file.with_suffix("") in records:
                continue  # Some databases call their annotations so.
            if is_sheet(file):
                sheets.append(file)
            elif _RECORDINGS.search(file.name.lower()) or _holds_a_signal(file):
                recordings.append(file)
            elif file.with_suffix("") not in records:
                strays.append(file)
    return sorted(recordings), sorted(sheets), sorted(strays)


def _is_hidden(name: str) -> bool:
    """Or left by an archiver, or by Excel while a workbook is open."""
    return name.startswith((".", "~$", "__MACOSX"))


def _holds_a_signal(file: Path) -> bool:
    """For a name that does not tell: a known format, or text whose lines are mostly numbers."""
    if file.name.lower().endswith(".txt.gz"):
        return True
    with suppress(OSError):
        if not file.is_file():  # Reading a pipe would never end.
            return False
        with file.open("rb") as opened:
            opening = opened.read(_OPENING_BYTES)
        if _OPENINGS.match(opening):
            return True
        # WFDB's RECORDS is a list of numbers too.
        lines = opening.replace(b"\0", b"").splitlines() if file.suffix else []
        numbers = sum(bool(_ENDS_IN_A_NUMBER.search(line[-20:])) for line in lines)
        is_text = file.suffix.lower() in (".txt", ".asc", ".log", ".rr", ".ibi")
        return is_text and 2 * numbers >= sum(map(bool, lines))
    return True
