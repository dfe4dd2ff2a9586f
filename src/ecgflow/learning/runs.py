"""A run, and the files of its folder. Light enough to import while planning."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecgflow.cache.entry import CacheEntry
from ecgflow.config.schema import Features
from ecgflow.errors import EcgflowError

FORMAT = 1
ABOUT = "run.json"
"""Written first: config, seed, code version, data hashes and library versions."""
CURVES = "curves.json"
"""Each stage's epochs so far."""
PREDICTIONS = "predictions.parquet"
RESULT = "result.json"
"""Written last: metrics, and whatever else the study keeps."""
FIGURES, MODEL = "figures", "model"
"""Folders that a run may have, which go to MLflow as they are."""


@dataclass(frozen=True)
class Run:
    """One method trained once."""

    study: str
    experiment: str
    method: str
    split: int
    seed: int
    settings: dict[str, Any]
    """The sections of the config that it may see."""
    entries: list[CacheEntry]
    tests: dict[str, frozenset[str]]
    """The records of each fixed test set, by experiment; empty if patients are drawn."""
    trainer: str
    """The function that trains it, as `module:name`."""
    uses_torch: bool
    key: str
    root: Path
    needs: tuple["Run", ...] = ()
    """Runs whose folders it reads."""
    weight: float = 1.0
    """How much it counts toward `compute.runs_per_job`; less if it takes only seconds."""

    @property
    def test_records(self) -> frozenset[str]:
        return frozenset().union(*self.tests.values())

    @property
    def title(self) -> str:
        return f"{self.experiment} {self.method} split {self.split} seed {self.seed}"

    @property
    def folder(self) -> Path:
        name = f"{self.experiment}-{self.method}-split{self.split}-seed{self.seed}-{self.key}"
        return self.root / self.study / name


@dataclass(frozen=True)
class Planning:
    """What a study plans its runs from, beside its own section of the config."""

    features: Features
    select: Callable[[list[str]], list[CacheEntry]]
    """The caches that `source` and `source:set` names stand for."""
    runs_of: Callable[[str], list[Run]]
    """The runs of a study that this one builds on."""
    root: Path


def refuse_leak(
    experiment: str, trained: set[str], tested: set[str], allowed: Collection[str] = ()
) -> None:
    if leaked := sorted(trained & tested - set(allowed)):
        raise EcgflowError(
            f"Experiment {experiment} both trains on and tests patient {', '.join(leaked)}. "
            "Move all of a person's records to one side."
        )
