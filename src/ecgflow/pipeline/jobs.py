"""The plan cut into jobs: records in shards, short trainings in packs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

from ecgflow.cache.entry import CacheEntry
from ecgflow.keys import digest
from ecgflow.learning.runs import Run
from ecgflow.pipeline.plan import Plan
from ecgflow.storage import is_whole, read_json
from ecgflow.tracking.receipts import has_receipt, server_uri

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Job:
    rule: str
    name: str
    """`LABEL-KEY`. The label says what to plan again, and the key stands for the items, so a job on
    a compute node can tell that it has the same plan."""
    items: list[Any]
    is_done: Callable[[], bool]
    needs: list["Job"] = field(default_factory=list)


class Jobs:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._shards: dict[str, list[Job]] = {}
        self._packs: dict[str, list[Job]] = {}
        self._summaries: dict[str, Job] = {}

    def find(self, rule: str, name: str) -> Job | None:
        """The job of that name, if the plan still has it."""
        label = name.rpartition("-")[0]
        match rule:
            case "cache_records":
                jobs = self.shards(label)
            case "summarise":
                jobs = [self.summary(label)]
            case "write_report":
                jobs = [self.report(label.split("+"))]
            case "publish":
                jobs = [self.publication(label.split("+"))]
            case _:
                jobs = self.packs(label.partition(".")[0])
        return next((job for job in jobs if (job.rule, job.name) == (rule, name)), None)

    def shards(self, source: str) -> list[Job]:
        if source not in self._shards:
            entries = list(self.plan.entries(source).values())
            parts = _even_parts(entries, self.plan.config.compute.records_per_job)
            self._shards[source] = [_folders_job("cache_records", source, part) for part in parts]
        return self._shards[source]

    def summary(self, name: str) -> Job:
        if name not in self._summaries:
            study = self.plan.study(name)
            needs = [*self.packs(name), *self._shards_of(study.entries)]
            self._summaries[name] = _folders_job("summarise", name, [study], needs)
        return self._summaries[name]

    def report(self, studies: Sequence[str]) -> Job:
        folder, key = self.plan.results, self.plan.report_key(studies)

        def is_current() -> bool:
            return is_whole(folder) and read_json(folder / "current.json")["key"] == key

        summaries = [self.summary(name) for name in studies]
        return Job("write_report", f"{'+'.join(studies)}-{key}", [*studies], is_current, summaries)

    def publication(self, studies: Sequence[str]) -> Job:
        folders = [folder for name in studies for folder in self.plan.study(name).folders]
        receipt = f"{'+'.join(studies)}-{digest(folders, server_uri())}"
        summaries = [self.summary(name) for name in studies]
        return Job("publish", receipt, folders, partial(has_receipt, receipt), summaries)

    def for_studies(self, studies: Sequence[str]) -> list[Job]:
        return in_order([self.report(studies), self.publication(studies)])

    def packs(self, study: str) -> list[Job]:
        if study not in self._packs:
            # Stored as it grows, since a run may need an earlier one of its own study.
            packs = self._packs[study] = []
            runs = self.plan.study(study).runs
            # Another study's run is packed here too, so that the rest of its own pack can wait.
            # If both jobs start, the run's lock lets one train it.
            borrowed = {r.key: r for run in runs for r in run.needs if r.study != study}
            for (_, experiment, uses_torch, weight), group in groupby(
                [*borrowed.values(), *runs],
                lambda r: (r.study, r.experiment, r.uses_torch, r.weight),
            ):
                rule = "train_networks" if uses_torch else "fit_baselines"
                most = max(1, round(self.plan.config.compute.runs_per_job / weight))
                for part in _even_parts(list(group), most):
                    entries = {id(run.entries): run.entries for run in part}.values()
                    needs = self._shards_of([e for some in entries for e in some])
                    needs += dict.fromkeys(
                        self._pack_of(r, packs) for run in part for r in run.needs
                    )
                    packs.append(_folders_job(rule, f"{study}.{experiment}", part, needs))
        return self._packs[study]

    def _pack_of(self, run: Run, earlier: list[Job]) -> Job:
        jobs = [*earlier, *self.packs(run.study)]
        return next(job for job in jobs if any(r is run for r in job.items))

    def _shards_of(self, entries: list[CacheEntry]) -> list[Job]:
        records = {entry.id for entry in entries}
        shards = [job for name in sorted({e.source for e in entries}) for job in self.shards(name)]
        return [job for job in shards if any(entry.id in records for entry in job.items)]


def in_order(jobs: Sequence[Job]) -> list[Job]:
    """These jobs and all that they need, each after those that it needs."""
    ordered: dict[Job, None] = {}

    def add(job: Job) -> None:
        if job not in ordered:
            for need in job.needs:
                add(need)
            ordered[job] = None

    for job in jobs:
        add(job)
    return list(ordered)


def _folders_job(rule: str, label: str, items: list[Any], needs: Sequence[Job] = ()) -> Job:
    name = f"{label}-{digest([item.key for item in items])}"
    return Job(rule, name, items, lambda: all(is_whole(item.folder) for item in items), list(needs))


def _even_parts(items: list[Item], most: int) -> list[list[Item]]:
    count = math.ceil(len(items) / most)
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]
