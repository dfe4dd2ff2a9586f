"""A scenario's tasks, cut from the caches, and the one split of patients that they share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from ecgflow.cache.entry import CacheEntry
from ecgflow.cache.load import RecordCache
from ecgflow.config.continual import Scenario, TaskFilter
from ecgflow.config.schema import unknown
from ecgflow.errors import EcgflowError
from ecgflow.learning.continual.examples import Task, cached_frames, take
from ecgflow.learning.splits import three_way_split

# A class with fewer patients than this in a task is left to chance, and reported where it lacks.
_COMMON = 12


@dataclass(frozen=True)
class ScenarioData:
    """Every example of a scenario, as yet without frames."""

    scenario: Scenario
    caches: list[RecordCache]
    tasks: list[Task]
    patients: np.ndarray
    """The id of each patient number."""

    @property
    def seconds(self) -> float:
        used = {int(task.examples["origin"][0, 0]) for task in self.tasks}
        return max(float(self.caches[number]["seconds"][0]) for number in used)

    @property
    def is_exclusive(self) -> bool:
        """Whether each frame has just one class, of one set of labels."""
        sets = {name.partition(":")[0] for task in self.tasks for name in task.classes}
        return len(sets) == 1 and all((t.examples["labels"].sum(1) == 1).all() for t in self.tasks)

    def sides(self, split: int) -> dict[str, np.ndarray]:
        """Each partition's patients. Every common class of every task is in all three."""
        members = {
            f"{task.name}/{name}": self.patients[own]
            for task in self.tasks
            for name, has in zip(task.classes, task.examples["labels"].T, strict=True)
            if len(own := np.unique(task.examples["patient"][has == 1].numpy())) >= _COMMON
        }
        fractions = self.scenario.validation_share, self.scenario.test_share
        sides = asdict(three_way_split(self.patients, members, *fractions, split))
        return {name: self.patients.searchsorted(side) for name, side in sides.items()}

    def partitions(self, split: int, length: int) -> dict[str, list[Task]]:
        """Each partition's part of every task, with frames of that length."""
        parts: dict[str, list[Task]] = {}
        for partition, side in self.sides(split).items():
            for task in self.tasks:
                own = take(task.examples, np.isin(task.examples["patient"].numpy(), side))
                if len(own["patient"]) < (2 if partition == "train" else 1):
                    raise EcgflowError(
                        f"Split {split} leaves task {task.name} too few {partition} frames."
                    )
                unit_range = self.scenario.unit_range
                own["frames"] = cached_frames(self.caches, own["origin"], length, unit_range)
                parts.setdefault(partition, []).append(Task(task.name, task.classes, own))
        return parts


def load_scenario(scenario: Scenario, entries: Sequence[CacheEntry]) -> ScenarioData:
    return _load(scenario.model_dump_json(), tuple((e.source, e.folder) for e in entries))


@lru_cache(1)
def _load(settings: str, folders: tuple[tuple[str, Path], ...]) -> ScenarioData:
    """A job's runs share one."""
    scenario = Scenario.model_validate_json(settings)
    caches = {source: RecordCache(folder.absolute()) for source, folder in folders}
    chosen = [_choose(task, scenario, caches) for task in scenario.tasks]
    patients = np.unique(np.concatenate([ids for _, ids in chosen]))
    for task, ids in chosen:
        task.examples["patient"] = torch.from_numpy(patients.searchsorted(ids))
    return ScenarioData(scenario, list(caches.values()), [task for task, _ in chosen], patients)


def _choose(
    task: TaskFilter, scenario: Scenario, caches: dict[str, RecordCache]
) -> tuple[Task, np.ndarray]:
    """A task's labels and origins, and the patient of each example."""
    source, label_set = task.source or scenario.source, task.labels or scenario.labels
    cache = caches[source]
    if not (cache.folder / "frames.npy").exists():
        raise EcgflowError(f"Task {task.name} needs labelled frames; {source} has none.")
    held = [name.split(":", 1) for name in cache["classes"].tolist()]
    _places("set of labels", [label_set], sorted({kind for kind, _ in held}), source)
    columns = {name: column for column, (kind, name) in enumerate(held) if kind == label_set}
    names = task.classes or list(columns)
    _places("class", names, list(columns), source)
    labels = cache["labels"][:, [columns[name] for name in names]]
    all_leads = cache["leads"].tolist()
    leads = _places("lead", task.leads or scenario.leads or all_leads, all_leads, source)

    dates, patients = cache["date"], cache["patient"]
    if scenario.dates_from:
        table = caches[scenario.dates_from]
        dated = pd.Series(table["date"], table["record"]).reindex(cache["record"])
        dates = dated.to_numpy("datetime64[D]")
    wanted = labels.sum(1) == 1 if scenario.paired else labels.any(1)
    if (task.since, task.before) != (task.since.min, task.before.max):
        wanted &= (dates >= np.datetime64(task.since)) & (dates < np.datetime64(task.before))
    if task.site is not None:
        wanted &= cache["site"] == task.site
    drawn = np.random.default_rng(0).permutation(np.unique(patients))[: scenario.most_patients]
    rows = np.flatnonzero(wanted & pd.Index(patients).isin(drawn))
    if not len(rows):
        raise EcgflowError(f"No frame of {source} belongs to task {task.name}.")

    frame, lead = np.repeat(rows, len(leads)), np.tile(leads, len(rows))
    origin = np.column_stack([np.full_like(frame, list(caches).index(source)), frame, lead])
    examples = {"labels": torch.tensor(labels[frame], dtype=torch.int8)}
    examples["origin"] = torch.from_numpy(origin)
    classes = [f"{label_set}:{name}" for name in names]
    return Task(task.name, classes, examples), np.char.add(f"{source}/", patients[frame])


def _places(what: str, names: list[str], known: list[str], source: str) -> list[int]:
    for name in names:
        if name not in known:
            raise EcgflowError(f"In a task on {source}: {unknown(what, name, known)}")
    return [known.index(name) for name in names]
