"""Find and delete results that their own config has left behind.

A config is its files and its `--config` settings. Whenever one runs a study, it claims that study's
folders, and those that it claimed before become its `earlier` ones.
"""

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import Timeout

from ecgflow.data.local_copy import FETCHED, LISTING, parse_listing
from ecgflow.errors import EcgflowError
from ecgflow.keys import digest
from ecgflow.pipeline.plan import RESULTS, Plan
from ecgflow.pipeline.state import STATE
from ecgflow.seals import CHECKED, CONTENTS, sealed_files, wrong_files
from ecgflow.storage import draft_of, lock, read_json, read_versioned, write_json

FORMAT = 1
_KEYED = re.compile(r".+-[0-9a-f]{12}(\.partial)?")
_PLACES = ("results/*/runs/*/*", "results/*/summaries/*", "work/*/caches/**/*-*", "data/*/*")
_BOOKKEEPING = {CONTENTS, CHECKED, FETCHED, LISTING, f"{LISTING}.sha256", ".snakemake_timestamp"}


def claim(plan: Plan, study: str, files: Iterable[Path], settings: Mapping[str, Any]) -> None:
    """Record that the config of these files and `--config` settings now stands for this study."""
    names = [os.path.relpath(file) for file in files]
    config = digest(names, {n: v for n, v in settings.items() if n not in ("mirror", "compute")})
    file = plan.results / "configs" / f"{study}-{config}.json"
    planned, copies = plan.study(study), [plan.local_copies[s] for s in plan.sources_of([study])]
    folders = [*planned.folders, *(entry.folder for entry in planned.entries)]
    folders += [local.folder for local in copies if local.foreseen]
    now = sorted(map(os.path.relpath, folders))
    before = read_versioned(file, FORMAT) if file.exists() else {"folders": [], "earlier": []}
    if before["folders"] != now:
        earlier = sorted({*before["earlier"], *before["folders"]} - set(now))
        write_json(file, {"format": FORMAT, "files": names, "folders": now, "earlier": earlier})


@dataclass(frozen=True)
class Pruning:
    unused: list[Path]
    edited: list[Path]
    """Unused too, but with a file that the user added or changed."""
    unclaimed: list[Path]
    """No config is known to have made them."""


def find_unused(named: Sequence[Path] = (), unclaimed: bool = False) -> Pruning:
    """Downloads are never listed, nor is anything outside this project's folder.

    Args:
        named: Config files whose results may go as a whole, and folders whose contents may.
        unclaimed: Whether folders may go that no config is known to have made.
    """
    names = set(map(os.path.relpath, named))
    claims = [read_versioned(file, FORMAT) for file in RESULTS.glob("*/configs/*.json")]
    for name in names - {file for one in claims for file in one["files"]}:
        if not Path(name).is_dir():
            raise EcgflowError(f"{name} is no folder, and no config file that has run here.")
    known = _with_drafts(f for one in claims for f in one["folders"] + one["earlier"])
    kept, released = set[Path](), set[Path]()
    for one in claims:
        (released if names & set(one["files"]) else kept).update(_with_drafts(one["folders"]))
    for file in RESULTS.glob("*/current.json"):
        kept |= {file.parent / folder for folder in read_json(file)["folders"]} - released

    pruning = Pruning([], [], [])
    for folder in sorted({*known, *(f for place in _PLACES for f in Path().glob(place))}):
        is_named = any(map(folder.is_relative_to, names))
        if not _is_derived(folder, known) or (folder in kept and not is_named):
            continue
        if not (is_named or unclaimed or folder in known):
            pruning.unclaimed.append(folder)
        else:
            (pruning.edited if _has_users_files(folder) else pruning.unused).append(folder)
    return pruning


def delete(folders: list[Path]) -> None:
    for name in STATE.glob("*/"):
        try:
            with lock(name).acquire(timeout=0):
                pass
        except Timeout:
            raise EcgflowError("A workflow is running here; prune once it has ended.") from None
    for folder in folders:
        shutil.rmtree(folder)
        Path(lock(folder).lock_file).unlink(missing_ok=True)
    shards = Path("work").glob("*/caches/**/shard*.json")
    for file in [*RESULTS.glob(f"*/batches/**/{CONTENTS}"), *shards]:
        if not all(Path(folder).exists() for folder in read_json(file)["folders"]):
            file.unlink()
            with suppress(OSError):
                file.parent.rmdir()


def _with_drafts(folders: Iterable[str]) -> set[Path]:
    return {path for folder in map(Path, folders) for path in (folder, draft_of(folder))}


def _is_derived(folder: Path, known: set[Path]) -> bool:
    """Among the raw files, only a simulated source's are."""
    may_go = folder.parts[0] != "data" or folder in known or folder.name.startswith("simulated-")
    is_here = folder.resolve().is_relative_to(Path.cwd())
    return may_go and is_here and folder.is_dir() and bool(_KEYED.fullmatch(folder.name))


def _has_users_files(folder: Path) -> bool:
    if folder.name.endswith(".partial"):
        return False  # Hidden, and without a seal to tell by.
    listing = folder / LISTING
    ours = {**parse_listing(listing.read_bytes())} if listing.exists() else sealed_files(folder)
    files = (file for file in folder.rglob("*") if file.is_file() and file.name not in _BOOKKEEPING)
    held = {file.relative_to(folder).as_posix() for file in files}
    return bool(held - ours.keys() or held.intersection(wrong_files(folder, ours)))
