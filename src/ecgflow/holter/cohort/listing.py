"""From the files, folders and sheets that a user names to the recordings in them."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count
from pathlib import Path, PurePosixPath

from ecgflow.data.cohort.rows import TITLES
from ecgflow.data.formats.sheet import listed, plain
from ecgflow.data.readers import wfdb_stem
from ecgflow.errors import EcgflowError
from ecgflow.holter.cohort.folders import scan
from ecgflow.holter.cohort.register import PAGE, Entry
from ecgflow.holter.cohort.sheets import is_sheet, open_sheet, sheet_entries

log = logging.getLogger(__name__)
_SURE = (".hea", ".edf", ".bdf")


def list_recordings(given: list[Path], options: Entry, out: Path) -> list[Entry]:
    """Each recording once, with the reading `options`. `out` is not searched."""
    entries: dict[object, Entry] = {}
    folders = [os.path.normpath(path.absolute()) for path in given if path.is_dir()]
    for entry in (one for path in given for one in _entries(path, options, out, folders)):
        key = entry.path or object()
        if key not in entries or entry.patient:
            entries[key] = entry
    return list(entries.values())


def without_label_files(given: list[Path], annotator: str) -> list[Path]:
    """A shell's pattern names the labels too."""
    labels = (f".{annotator}", ".beats.csv", ".beats.xlsx")
    return [file for file in given if not file.name.endswith(labels)] or given


def _entries(given: Path, options: Entry, out: Path, folders: list[str]) -> Iterator[Entry]:
    path = Path(os.path.normpath(given.absolute()))
    common = replace(options, origin=str(path), fs=None, default_fs=options.fs)
    if stem := wfdb_stem(path):
        yield replace(options, file=str(given), path=f"{stem}.hea")
    elif path.is_dir():
        recordings, sheets, strays = scan(path, out)
        for sheet in sheets:
            log.warning("%s is a cohort's sheet. To use its ids, name it, not its folder.", sheet)
        if strays:
            names = listed([file.relative_to(path) for file in strays], 5)
            log.warning("Not taken for recordings in %s: %s.", given, names)
        if not recordings:
            raise EcgflowError(f"{given} holds no recording; name any file that was passed over.")
        base = os.path.commonpath(folders)
        for file in recordings:
            yield replace(common, file=file.relative_to(base).as_posix(), path=str(file))
    elif is_sheet(path):
        notes = (table := open_sheet(given)).notes
        if table.find(*TITLES["patient"].split()) is None:
            notes = [*notes, "No column is titled patient, so each file counts as one person."]
        for note in notes:
            log.warning("%s: %s", given, note)
        if not table.rows:
            raise EcgflowError(f"{given} has no row below its titles.")
        yield from sheet_entries(table, common)
    else:
        yield replace(options, file=str(given), path=str(path))


def with_names(entries: list[Entry], earlier: list[Entry]) -> list[Entry]:
    """Name each one's results, in subfolders as the recordings lie. `earlier` names are kept."""
    listed_now = [entry for entry in entries if entry.origin and entry.path]
    parents = {e.origin if Path(e.origin).is_dir() else Path(e.path).parent for e in listed_now}
    base = os.path.commonpath(list(parents)) if parents else ""
    known = {entry.path: entry for entry in earlier if entry.name}
    # Some file systems take names that differ in case or in Unicode form for one.
    taken = {plain(known[entry.path].name) for entry in entries if entry.path in known}
    is_cohort = len(entries) > 1 or listed_now or earlier

    def named(entry: Entry) -> Entry:
        if before := known.get(entry.path):
            if not entry.origin:  # Named itself, it keeps its place and ids in the cohort.
                before = replace(before, fs=entry.fs or before.fs, error="")
                return replace(before, lead=entry.lead, beats=entry.beats, model=entry.model)
            return replace(entry, name=before.name)
        if not entry.path:
            return entry
        path = Path(entry.path)
        whole = PurePosixPath(path.relative_to(base) if entry.origin else path.name)
        stem = whole.with_suffix("") if os.path.isfile(path) else whole  # noqa: PTH113
        names: Iterator[str] = chain(
            [str(stem), str(whole)], (f"{whole}-{number}" for number in count(2))
        )
        if entry.origin:
            names = filter(lambda name: plain(name) not in taken, names)
        name = next(name for name in names if not is_cohort or plain(name) != Path(PAGE).stem)
        taken.add(plain(name))
        return replace(entry, name=name)

    # Of `a.csv` and `a.edf`, the surer recording gets the plain name.
    first = sorted(range(len(entries)), key=lambda at: entries[at].path[-4:].lower() not in _SURE)
    names = {at: named(entries[at]) for at in first}
    return [names[at] for at in range(len(entries))]
