"""Find the files that a row stands for, and tell when they change."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_SUFFIXES = (".hea", ".edf", ".EDF", ".bdf", ".csv", ".CSV", ".txt")


def find_recording(folder: Path, cell: str) -> Path | None:
    """The suffix may be left out. A WFDB record gives its header."""
    path = folder / cell.replace("\\", "/")
    header = [path.with_suffix(".hea")] if path.suffix.lower() in (".dat", ".mat") else []
    return _first_file([*header, path, *(f"{path}{s}" for s in _SUFFIXES)]) if cell else None


def find_annotations(folder: Path, cell: str, recording: Path, annotator: str) -> Path | None:
    if cell:
        return _first_file([folder / cell.replace("\\", "/")])
    stems = (recording, recording.with_suffix(""))
    return _first_file(
        f"{s}.{end}" for end in (annotator, "beats.csv", "beats.xlsx") for s in stems
    )


def absent(folder: Path, cell: str) -> str:
    return f"there is no file {cell} in {folder}" if cell else "the file is not given"


def file_states(recording: Path, annotations: Path | None) -> list[object]:
    """The name, size and times of each of a row's files."""
    statuses = {ascii(str(file)): file.stat() for file in files_of(recording, annotations)}
    return [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in statuses.items()]


def files_of(recording: Path, annotations: Path | None) -> list[Path]:
    """Those two, and the signal files and segments that a header names."""
    files = [recording]
    for file in files:
        if file.suffix == ".hea":
            with suppress(OSError):
                names = re.findall(r"(?m)^[ \t]*([^#\s]\S*)", file.read_text("utf-8", "replace"))
                for name in dict.fromkeys(names[1:]):
                    part = _first_file(f"{file.parent}/{name}{end}" for end in ("", ".hea"))
                    files += [part] if part and part not in files else []
    return [*files, annotations] if annotations else files


def _first_file(paths: Iterable[Path | str]) -> Path | None:
    # Unlike Path.is_file, this takes a name that is too long for a missing one.
    return next(map(Path, filter(os.path.isfile, paths)), None)
