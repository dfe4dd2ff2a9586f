"""What a running workflow tells its steps, so that a later edit of the config changes no job."""

import sys
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel

from ecgflow.config.root import Config
from ecgflow.storage import lock, read_json, write_json

STATE = Path(".snakemake/ecgflow")


class Started(BaseModel):
    config: Config
    overrides: dict[str, Any]
    """The user's settings, without the preset's."""
    batches: dict[Path, list[Path]] = {}
    """The folders that a job builds, by its output."""
    forced: set[Path] = set()
    """The outputs of jobs that must build even what is whole."""
    shown: list[str] = []
    """The studies of the report."""
    pending: set[str] = set()
    """Sources whose files could not be listed."""
    cards: list[str] = []
    """This machine's GPUs, if the jobs run on it."""
    keep_going: bool = False

    def save(self) -> None:
        write_json(STATE / self.config.name / "started.json", self)

    @classmethod
    def read(cls, name: str) -> "Started":
        return cls.model_validate(read_json(STATE / name / "started.json"))


def take_turn(name: str) -> FileLock:
    """Wait until no other workflow has this name's results, and hold them while the lock lives."""
    turn = lock(STATE / name)
    try:
        turn.acquire(timeout=0)
    except Timeout:
        print(f"Waiting for another workflow on results/{name}", file=sys.stderr)
        turn.acquire()
    return turn
