"""Find and delete the derived folders that no current config refers to."""

import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import Timeout

from ecgflow.config.load import load_config, preset_names
from ecgflow.errors import EcgflowError
from ecgflow.pipeline.plan import RESULTS, Plan
from ecgflow.pipeline.state import STARTED, STATE
from ecgflow.seals import CONTENTS
from ecgflow.storage import draft_of, lock, read_json

_KEYED = re.compile(r".+-[0-9a-f]{12}(\.partial)?")


def unused_folders() -> list[Path]:
    """Runs, summaries, caches and simulated cohorts that are neither planned nor on show.

    Current configs are the presets, and the settings that each name was last started or finished
    with. Downloads are never listed, nor is anything outside this project's folder.
    """
    settings: list[dict[str, Any]] = [{"preset": preset} for preset in preset_names()]
    settings += [read_json(file)["overrides"] for file in STATE.glob(f"*/{STARTED}")]
    keep: set[Path] = set()
    for file in RESULTS.glob("*/current.json"):
        current = read_json(file)
        settings.append(current["overrides"])
        keep.update(file.parent / folder for folder in current["folders"])

    found: set[Path] = set()
    unplanned: set[Path] = set()
    for overrides in settings:
        plan = Plan(load_config(overrides))
        caches = plan.config.work_dir / "caches"
        local_copies = plan.local_copies.values()
        keep.update(local.folder for local in local_copies)
        for local in (h for h in local_copies if h.source.simulated):
            found.update(local.folder.parent.glob(f"{local.name}-*"))
        found.update(caches.glob("*/*/*"), caches.glob("restricted/*/*/*"))
        found.update(plan.results.glob("runs/*/*"), plan.results.glob("summaries/*"))
        # Without its listing, a source's results cannot be told from current ones.
        unknown = {one.name for one in local_copies if not (one.foreseen or one.index())}
        for name in plan.sources:
            if name in unknown:
                unplanned.add(plan.caches(name))
            else:
                keep.update(entry.folder for entry in plan.entries(name).values())
        for study in plan.study_names:
            if unknown.intersection(plan.sources_of([study])):
                unplanned.add(plan.results / "runs" / study)
                keep.update(plan.results.glob(f"summaries/{study}-*"))
            else:
                keep.update(plan.study(study).folders)
    keep = {path.resolve() for folder in keep for path in (folder, draft_of(folder))}
    return sorted(
        folder
        for folder in found
        if _KEYED.fullmatch(folder.name)
        and folder.is_dir()
        and folder.resolve() not in keep
        and folder.resolve().is_relative_to(Path.cwd())
        and not any(folder.is_relative_to(root) for root in unplanned)
    )


def delete(folders: list[Path]) -> None:
    for started in STATE.glob(f"*/{STARTED}"):
        try:
            with lock(started.parent).acquire(timeout=0):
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
