"""Answers about files, kept so that a file is opened again only once it has changed."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ecgflow.storage import read_json, write_json

Item = TypeVar("Item")


def cached_answers(
    file: Path, items: Mapping[str, Item], answer: Callable[[Item], Any], doing: str = ""
) -> dict[str, Any]:
    """`answer(item)` by each item's key, computed only if the JSON `file` lacks that key.

    A key must cover all that its answer depends on. An answer of None is computed again next time.
    `doing` titles a progress bar.
    """
    try:
        known = read_json(file)
    except (FileNotFoundError, ValueError):
        known = {}
    if new := [key for key in items if known.get(key) is None]:
        from rich.console import Console
        from rich.progress import track

        quiet = not (doing and sys.stderr.isatty())
        try:
            for key in track(new, doing, console=Console(stderr=True), disable=quiet):
                known[key] = answer(items[key])
        finally:
            with suppress(OSError):  # In a read-only folder, they are worked out each time.
                write_json(file, {key: known[key] for key in items if key in known})
    return {key: known[key] for key in items}
