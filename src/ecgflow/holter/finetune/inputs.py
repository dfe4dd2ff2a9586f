"""From the paths that a user names to recordings, each with the place of its reviewed labels."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ecgflow.data.cohort.rows import find_annotations
from ecgflow.errors import EcgflowError
from ecgflow.holter.cohort.listing import list_recordings
from ecgflow.holter.cohort.register import Entry, read_register
from ecgflow.holter.review.opening import Found, find_results
from ecgflow.holter.review.places import edits_file, stored_pages


def list_reviewed(given: list[Path], options: Entry, annotator: str, out: Path) -> list[Entry]:
    """Each recording once. For one of `annotate`'s results, `annotations` is its `STEM.html`."""
    results, others = dict[str, Entry](), []
    for path in given:
        found = find_results(path, None)
        if found and (_is_reviewed(path, found) or not _has_labels(path, options, annotator, out)):
            results |= {entry.annotations: entry for entry in _results(found)}
        else:
            others.append(path)
    return [*results.values(), *list_recordings(others, options, out)]


def _results(found: Found) -> Iterator[Entry]:
    register = read_register(found.folder)
    loose = {page.stem for page in stored_pages(found.folder)} - {one.name for one in register}
    for entry in (*register, *(Entry(name, name=name) for name in sorted(loose))):
        if not entry.error and found.name in ("", entry.name):
            page = Path(os.path.normpath((found.folder / f"{entry.name}.html").absolute()))
            path = Path(found.given.get(entry.name, entry.path or page)).absolute()
            yield replace(entry, path=str(path), annotations=str(page))


def _is_reviewed(path: Path, found: Found) -> bool:
    pages = (Path(entry.annotations) for entry in _results(found))
    return path == found.folder and any(edits_file(page).exists() for page in pages)


def _has_labels(path: Path, options: Entry, annotator: str, out: Path) -> bool:
    if path.name.endswith((".beats.csv", ".ecgflow", ".json", ".html")):
        return False
    with suppress(EcgflowError):  # A folder of results holds no recording.
        return any(
            entry.path and find_annotations(Path(), entry.annotations, Path(entry.path), annotator)
            for entry in list_recordings([path], options, out)
        )
    return False
