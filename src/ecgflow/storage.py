"""Files that appear whole or not at all, even if the writer is killed."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock
from pydantic_core import to_jsonable_python

from ecgflow.errors import EcgflowError


def lock(path: Path) -> FileLock:
    """A lock on a path, which the system frees when its holder dies."""
    return FileLock(path.with_name(f".{path.name}.lock"))


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def commit(draft: Path, path: Path) -> None:
    flush(draft)
    draft.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which takes the place of `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(path.with_name(f"{path.name}.{uuid4().hex[:8]}"))
    try:
        yield draft
        commit(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def as_json(value: Any) -> bytes:
    return f"{json.dumps(to_jsonable_python(value, inf_nan_mode='null'), indent=1)}\n".encode()


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as draft:
        draft.write_bytes(as_json(value))


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_versioned(path: Path, version: int) -> dict[str, Any]:
    """A JSON file whose `format` is at most `version`."""
    stored: dict[str, Any] = read_json(path)
    if stored["format"] > version:
        raise EcgflowError(
            f"{path} has format {stored['format']} and this ecgflow reads {version}: upgrade it."
        )
    return stored


def flush(file: Path) -> None:
    with file.open("r+b") as handle:
        os.fsync(handle.fileno())
