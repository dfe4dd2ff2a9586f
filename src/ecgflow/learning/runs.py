"""A run, and the files of its folder. Light enough to import while planning."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ecgflow.cache.entry import CacheEntry

FORMAT = 1
ABOUT = "run.json"
"""Written first: config, seed, code version, data hashes and library versions."""
CURVES = "curves.json"
"""Each stage's epochs so far."""
PREDICTIONS = "predictions.parquet"
RESULT = "result.json"
"""Written last: metrics, and whatever else the study keeps."""
FAILED = ".failed"
"""In a draft: the workflow gave up on it."""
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
    """The import path of the function that trains it."""
    key: str
    root: Path
    key_parts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What the key is a digest of: `settings`, `data`, `code` and other `runs`."""
    needs: tuple["Run", ...] = ()
    """Runs whose folders it reads."""
    uses_torch: bool = False
    is_baseline: bool = False
    """Whether it stays on a CPU when its study's training rule is sent to GPUs."""
    per_job: int = 1
    """For a run of seconds, how many make up one of `compute.runs_per_job`."""

    @property
    def test_records(self) -> frozenset[str]:
        return frozenset().union(*self.tests.values())

    @property
    def title(self) -> str:
        return f"{self.experiment} {self.method} split {self.split} seed {self.seed}"

    @cached_property
    def folder(self) -> Path:
        name = folder_name(self.experiment, self.method, self.split, self.seed, self.key)
        return self.root / self.study / name


def folder_name(experiment: str, method: str, split: object, seed: object, key: str) -> str:
    return f"{experiment}-{method}-split{split}-seed{seed}-{key}"


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by dotted names, such as `training.epochs`."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
