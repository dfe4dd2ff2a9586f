"""What one job builds: records in shards, and runs of seconds in batches.

A job of one run has that run's seal as its output. A job of several has a list of their folders,
since a rule's outputs are fixed in number, and Snakemake deletes them all before a retry.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ecgflow.cache.entry import CacheEntry
from ecgflow.keys import joint_key
from ecgflow.learning.runs import Run, folder_name
from ecgflow.pipeline.plan import Plan
from ecgflow.seals import CONTENTS

Item = TypeVar("Item")
# File systems allow 255 bytes, and drafts, locks and logs add to a name.
_LONGEST_NAME = 200


@dataclass(frozen=True, eq=False)
class Batch:
    rule: str
    output: Path
    items: Sequence[Any]
    """Runs, or the entries of caches."""


def shards(plan: Plan, source: str) -> list[Batch]:
    entries: list[CacheEntry] = list(plan.entries(source).values())
    parts = _even_parts(entries, plan.config.compute.records_per_job)
    return [
        Batch("cache_records", plan.caches(source) / f"shard{n}-{joint_key(part)}.json", part)
        for n, part in enumerate(parts)
    ]


def alone(run: Run) -> Batch:
    return Batch(f"train_{run.study}", run.folder / CONTENTS, [run])


def batches(plan: Plan, study: str, asked_for: Collection[Path] = ()) -> list[Batch]:
    """A study's runs as jobs.

    A run has a job of its own if another study builds on it, or if its folder is `asked_for`.
    """
    shared, found = plan.methods_used(plan.study_names), []
    alike: dict[tuple[object, ...], list[Run]] = {}
    for run in plan.study(study).runs:
        if run.folder in asked_for or (study, run.experiment, run.method) in shared:
            found.append(alone(run))
        else:
            kind = (run.experiment, run.is_baseline, run.per_job, bool(run.needs))
            alike.setdefault(kind, []).append(run)
    for runs in alike.values():
        for part in _even_parts(runs, runs[0].per_job * plan.config.compute.runs_per_job):
            found += _named(part, plan.results)
    return found


def _named(runs: list[Run], results: Path) -> list[Batch]:
    first = runs[0]
    if len(runs) == 1 and not first.is_baseline:
        return [alone(first)]
    methods, splits, seeds = (
        "+".join(map(str, sorted({getattr(run, part) for run in runs})))
        for part in ("method", "split", "seed")
    )
    name = folder_name(first.experiment, methods, splits, seeds, joint_key(runs))
    if len(name.encode()) > _LONGEST_NAME and len(runs) > 1:
        return [one for half in _even_parts(runs, len(runs) - 1) for one in _named(half, results)]
    rule, shelf = f"train_{first.study}", results / "batches"
    if first.is_baseline:
        rule, shelf = "fit_baselines", shelf / "baselines"
    return [Batch(rule, shelf / first.study / name / CONTENTS, runs)]


def _even_parts(items: list[Item], most: int) -> list[list[Item]]:
    count = math.ceil(len(items) / most)
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]
