"""Why a run is due, for the dry run."""

from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ecgflow.data.formats.sheet import listed
from ecgflow.keys import PENDING
from ecgflow.learning.runs import ABOUT, Run, flattened
from ecgflow.seals import sealed_files, wrong_files
from ecgflow.storage import draft_of, read_json

_MOST_NAMED = 4


def why_due(run: Run) -> str:
    """What is wrong with its folder, or else how it differs from its latest namesake."""
    if damaged := wrong_files(run.folder, sealed_files(run.folder)):
        return f"{listed(damaged, _MOST_NAMED)} is damaged or missing"
    if draft_of(run.folder).exists():
        return "it was interrupted, and resumes"
    earlier = _latest_runs(run.folder.parent).get(run.folder.name.removesuffix(run.key))
    if earlier is None:
        return "it has not run yet"
    if run.key == PENDING:
        return "its records must be listed again before its key is known"
    if earlier == run.folder / ABOUT:
        return "its seal is missing"
    if not (before := read_json(earlier).get("key_parts")):
        return "an earlier ecgflow ran it"
    changes = [
        f"{kind} changed ({listed(names, _MOST_NAMED)})"
        for kind, now in to_jsonable_python(run.key_parts).items()
        if (names := _differences(flattened(before[kind]), flattened(now)))
    ]
    return "; ".join(changes)


@cache
def _latest_runs(study: Path) -> dict[str, Path]:
    """The newest `run.json` for each folder name without its key."""
    files = sorted(study.glob(f"[!.]*/{ABOUT}"), key=lambda file: file.stat().st_mtime)
    return {file.parent.name.rpartition("-")[0] + "-": file for file in files}


def _differences(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    return sorted(name for name in before | now if before.get(name) != now.get(name))
