"""What a result was made from."""

import os
import platform
import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ecgflow.cache.entry import META, CacheEntry
from ecgflow.config.schema import Source
from ecgflow.keys import digest
from ecgflow.storage import read_json

_LIBRARIES = ("gudhi", "numba", "numpy", "pywavelets", "scikit-learn", "scipy", "torch", "wfdb")


def provenance(entries: Iterable[CacheEntry], sources: Mapping[str, Source]) -> dict[str, Any]:
    files: dict[str, dict[str, str]] = {}
    records: dict[str, int] = {}
    for entry in entries:
        files.setdefault(entry.source, {}).update(entry.checksums)
        count = read_json(entry.folder / META)["examples"] if entry.reader else 1
        records[entry.source] = records.get(entry.source, 0) + count
    data = {
        name: sources[name].model_dump(exclude={"sets", "exclude", "same_patient"})
        | {"records": records[name], "digest": digest(checksums), "checksums": checksums}
        for name, checksums in files.items()
    }
    return {
        "simulated": any(sources[name].simulated for name in data),
        "redistributable": all(sources[name].redistributable for name in data),
        "data_version": digest(files),
        "data": data,
        "code": _code_version(),
        "libraries": library_versions(),
    }


@cache
def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


@cache
def _code_version() -> dict[str, Any]:
    """The commit of the project's folder or, if that is no repository, of the package's."""
    for folder in (Path.cwd(), Path(__file__).parent):
        if commit := git("rev-parse", "--verify", "HEAD", folder=folder):
            changed = git("status", "--porcelain", "-uno", "--", ":/", ":/!dvc.lock", folder=folder)
            return {"ecgflow": version("ecgflow"), "git_commit": commit, "git_dirty": bool(changed)}
    return {"ecgflow": version("ecgflow"), "git_commit": "none", "git_dirty": False}


def git(*arguments: str, folder: Path | None = None) -> str | None:
    """What it prints; None if it fails, or is not installed."""
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True)
    except FileNotFoundError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")
