"""Files and folders that appear whole or not at all, even if the writer is killed."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock
from pydantic_core import to_jsonable_python

from ecgflow.errors import EcgflowError

CONTENTS = "contents.json"


def lock(path: Path) -> FileLock:
    """A lock on a path, which the system frees when its holder dies."""
    return FileLock(path.with_name(f".{path.name}.lock"))


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def commit(draft: Path, path: Path) -> None:
    _flush(draft)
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


def write_json(path: Path, value: Any) -> None:
    text = json.dumps(to_jsonable_python(value, inf_nan_mode="null"), indent=1)
    with replacing(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_versioned(path: Path, version: int) -> dict[str, Any]:
    stored: dict[str, Any] = read_json(path)
    if stored["format"] != version:
        raise EcgflowError(
            f"{path} has format {stored['format']} and this ecgflow reads {version}: upgrade it."
        )
    return stored


def seal(folder: Path, files: list[Path]) -> None:
    """Record the files' sizes, so that a lost or cut one is noticed later."""
    for file in files:
        _flush(file)
    sizes = {file.relative_to(folder).as_posix(): file.stat().st_size for file in sorted(files)}
    write_json(folder / CONTENTS, sizes)


def sealed_files(folder: Path) -> dict[str, int]:
    """Names and sizes as sealed; empty if the folder has no readable seal."""
    try:
        sizes: dict[str, int] = read_json(folder / CONTENTS)
    except (FileNotFoundError, ValueError):
        return {}
    return sizes


def is_whole(folder: Path) -> bool:
    sizes = sealed_files(folder)
    try:
        return bool(sizes) and all((folder / n).stat().st_size == s for n, s in sizes.items())
    except FileNotFoundError:
        return False


def build_folder(folder: Path, fill: Callable[[Path], None], *, resume: bool = False) -> None:
    """Have `fill` write a draft, then seal and rename it. Does nothing if `folder` is whole.

    With `resume`, `fill` finds whatever an interrupted attempt left in the draft.
    """
    with lock(folder):
        if is_whole(folder):
            return
        draft = draft_of(folder)
        if not resume:
            shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(exist_ok=True)
        try:
            fill(draft)
        except Exception:
            if not resume:
                shutil.rmtree(draft, ignore_errors=True)
            raise
        # Hidden files, such as checkpoints, serve the build alone and go once it is safe.
        seal(draft, [f for f in draft.rglob("[!.]*") if f.is_file() and f.name != CONTENTS])
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
        for scratch in folder.glob(".*"):
            scratch.unlink()


def _flush(file: Path) -> None:
    with file.open("r+b") as handle:
        os.fsync(handle.fileno())
