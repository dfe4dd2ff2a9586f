"""From the path that a user names to the results that it stands for."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ecgflow.data.readers import wfdb_stem
from ecgflow.errors import EcgflowError
from ecgflow.holter.cohort.register import PAGE, TABLE, cohort_folder, read_register
from ecgflow.holter.review.places import stored_file, stored_pages

DEFAULT_OUT = Path("labelled")
_RESULT = re.compile(r"(.+)\.(html|beats\.csv|summary\.json|edits\.json|ecgflow)")


@dataclass(frozen=True)
class Found:
    folder: Path
    name: str = ""
    """The recording to open; empty for the list of all."""
    given: dict[str, Path] = field(default_factory=dict)
    """As for `Folder`."""


def find_results(path: Path, out: Path | None) -> Found | None:
    """None for recordings that are yet to be labelled."""
    if path.name in (TABLE, PAGE) and read_register(path.parent):
        return Found(path.parent)
    if not wfdb_stem(path):
        if path.is_dir() and not out and (read_register(path) or stored_pages(path)):
            return Found(path)
        result = _RESULT.fullmatch(path.name)
        page = path.with_name(f"{result[1] if result else path.name}.html")
        if page.exists() and (result or not path.exists()):
            if not stored_file(page).exists():
                raise EcgflowError(
                    f"{page} cannot be reviewed as it is: run ecgflow annotate again."
                )
            return _one(page)
    for folder in [out] if out else [path.parent, DEFAULT_OUT]:
        if any(entry.origin == _whole_path(path) for entry in read_register(folder)):
            return Found(folder)
        if found := _of_recording(path, folder):
            return found
    return None


def _of_recording(path: Path, folder: Path) -> Found | None:
    # They load pandas, which a folder's review does while the browser starts.
    from ecgflow.data.outputs import input_digest
    from ecgflow.holter.stored import Stored

    stem = wfdb_stem(path)
    whole = _whole_path(Path(f"{stem}.hea") if stem else path)
    names = [entry.name for entry in read_register(folder) if entry.path == whole]
    for name in (*names, stem.name if stem else path.stem):
        with suppress(EcgflowError, OSError):
            page = folder / f"{name}.html"
            if Stored.read(page).origin.source == input_digest(path):
                found = _one(page)
                return Found(found.folder, found.name, {found.name: path})
    return None


def _one(page: Path) -> Found:
    """Within its cohort, if it has one, so that the table follows its edits."""
    folder = cohort_folder(page := Path(_whole_path(page))) or page.parent
    return Found(folder, page.with_suffix("").relative_to(folder).as_posix())


def _whole_path(path: Path) -> str:
    return os.path.normpath(path.absolute())
