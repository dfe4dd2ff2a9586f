"""Finished runs, as scoring reads them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ecgflow.errors import EcgflowError
from ecgflow.learning.runs import ABOUT, FORMAT, PREDICTIONS, Run
from ecgflow.seals import sealed_files, verify
from ecgflow.storage import read_versioned

Where = tuple[str, str, str]
"""A results name, a study and an experiment."""


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    about: dict[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "SavedRun":
        if ABOUT not in sealed_files(folder):
            raise EcgflowError(f"{folder} is not the folder of a finished run.")
        verify(folder, ABOUT, PREDICTIONS)
        return cls(folder, read_versioned(folder / ABOUT, FORMAT))

    @property
    def where(self) -> Where:
        name = self.folder.resolve().parent.parent.parent.name
        return name, self.about["study"], self.about["experiment"]

    def tests(self, experiment: str) -> bool:
        """Whether that is its own experiment, or a further test set of it."""
        protocol = self.about["settings"].get("experiment", {})
        further = [*protocol.get("further_tests", ()), *protocol.get("tests", ())]
        return experiment in (self.about["experiment"], *further)


def read_predictions(folder: Path, **wanted: str) -> pd.DataFrame:
    """The rows of a run's predictions that have these values in these columns."""
    filters = [(column, "==", value) for column, value in wanted.items()]
    return pd.read_parquet(folder / PREDICTIONS, filters=filters or None)


def group_runs(runs: Iterable[Run], field: str) -> dict[str, list[Run]]:
    """By `experiment` or `method`, in the plan's order."""
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(getattr(run, field), []).append(run)
    return groups
