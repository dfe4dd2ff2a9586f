"""Which recordings a folder of results holds, and how each was read."""

from dataclasses import dataclass
from pathlib import Path

from ecgflow.storage import read_versioned, write_json

FORMAT = 1
REGISTER, TABLE, PAGE = ".cohort.json", "cohort.csv", "cohort.html"


@dataclass(frozen=True)
class Entry:
    """One recording of a cohort."""

    file: str
    """As the user's sheet has it, or from their folder."""
    path: str = ""
    """Absolute; a WFDB record's header. Empty if a sheet's row names no usable file."""
    name: str = ""
    """The stem of its results, from their folder, as `ward-2/holter`."""
    origin: str = ""
    """The folder or sheet that it came from; empty for a file that was named itself."""
    patient: str = ""
    fs: float | None = None
    default_fs: float | None = None
    """The whole cohort's rate, for whichever files need one."""
    lead: str | None = None
    unit: str = ""
    beats: str | None = None
    annotations: str = ""
    """The file of reference labels, if the sheet names one."""
    model: str | None = None
    """A folder or an MLflow URI; None for the packaged model."""
    content: str = ""
    """The `input_digest` of what was labelled."""
    error: str = ""
    """Why it has no figures."""


def read_register(folder: Path) -> list[Entry]:
    """Empty if the folder holds no cohort."""
    try:
        return [Entry(**one) for one in read_versioned(folder / REGISTER, FORMAT)["recordings"]]
    except (FileNotFoundError, ValueError):
        return []


def write_register(folder: Path, entries: list[Entry]) -> None:
    write_json(folder / REGISTER, {"format": FORMAT, "recordings": [vars(e) for e in entries]})


def cohort_folder(page: Path) -> Path | None:
    """The folder whose table has the results of which `page`, an absolute path, is one."""
    for folder in page.parents:
        if any(folder / f"{entry.name}.html" == page for entry in read_register(folder)):
            return folder
    return None
