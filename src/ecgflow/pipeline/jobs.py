"""The plan cut into jobs: records in shards, short trainings in packs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby
from typing import Any, TypeVar

from ecgflow.cache.entry import CacheEntry
from ecgflow.keys import digest
from ecgflow.pipeline.plan import Plan, Study
from ecgflow.storage import is_whole, read_json
from ecgflow.tracking.receipts import has_receipt, server_uri

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Job:
    rule: str
    name: str
    """Stands for the items, so a job on a compute node can tell that it has the same plan."""
    items: list[Any]
    is_done: Callable[[], bool]
    needs: list["Job"] = field(default_factory=list)


class Jobs:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._shards: dict[str, list[Job]] = {}

    def shards(self, source: str) -> list[Job]:
        if source not in self._shards:
            entries = list(self.plan.entries(source).values())
            parts = _even_parts(entries, self.plan.config.compute.records_per_job)
            self._shards[source] = [_folders_job("cache_records", source, part) for part in parts]
        return self._shards[source]

    @cached_property
    def summaries(self) -> list[Job]:
        return [
            _folders_job(
                "summarise", name, [study], self._packs(study) + self._shards_of(study.entries)
            )
            for name, study in self.plan.studies.items()
        ]

    @cached_property
    def report(self) -> Job:
        folder, key = self.plan.results, self.plan.report_key

        def is_current() -> bool:
            return is_whole(folder) and read_json(folder / "current.json")["key"] == key

        return Job("write_report", key, [], is_current, self.summaries)

    @cached_property
    def publication(self) -> Job:
        folders = [folder for study in self.plan.studies.values() for folder in study.folders]
        receipt = digest(folders, server_uri())
        return Job("publish", receipt, folders, partial(has_receipt, receipt), self.summaries)

    def for_studies(self) -> list[Job]:
        """Every job that the studies need, upstream ones included."""
        needed = [job for summary in self.summaries for job in summary.needs]
        return [*dict.fromkeys(needed), *self.summaries, self.report, self.publication]

    def _packs(self, study: Study) -> list[Job]:
        packs = []
        for (experiment, uses_torch), group in groupby(
            study.runs, lambda run: (run.experiment, run.uses_torch)
        ):
            runs = list(group)
            rule = "train_networks" if uses_torch else "fit_baselines"
            shards = self._shards_of(runs[0].entries)
            for part in _even_parts(runs, self.plan.config.compute.runs_per_job):
                packs.append(_folders_job(rule, experiment, part, shards))
        return packs

    def _shards_of(self, entries: list[CacheEntry]) -> list[Job]:
        records = {entry.id for entry in entries}
        shards = [job for name in sorted({e.source for e in entries}) for job in self.shards(name)]
        return [job for job in shards if any(entry.id in records for entry in job.items)]


def _folders_job(rule: str, label: str, items: list[Any], needs: Sequence[Job] = ()) -> Job:
    name = f"{label}-{digest([item.key for item in items])}"
    return Job(rule, name, items, lambda: all(is_whole(item.folder) for item in items), list(needs))


def _even_parts(items: list[Item], most: int) -> list[list[Item]]:
    count = math.ceil(len(items) / most)
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]
