"""Where a review's files lie, by the recording's `STEM.html`."""

import os
from pathlib import Path

_SUFFIX = ".model.npz"


def edits_file(page: Path) -> Path:
    return page.with_suffix(".edits.json")


def stored_file(page: Path) -> Path:
    return page.with_name(f".{page.stem}{_SUFFIX}")


def stored_pages(folder: Path) -> list[Path]:
    """The `STEM.html` of each recording in a folder that can be reviewed."""
    stems = (file.name[1:].removesuffix(_SUFFIX) for file in folder.glob(f".*{_SUFFIX}"))
    return [page for stem in sorted(stems) if (page := folder / f"{stem}.html").exists()]


def places_of(recording: Path, folder: Path) -> list[str]:
    """For `Origin.paths`. The second still holds when both are moved together."""
    return [str(recording), os.path.relpath(recording, folder)]
