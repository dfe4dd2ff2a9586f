"""Folders that appear whole or not at all, with checksums that show later damage.

Planning trusts a file whose size and times are as they were when it was last read, so an idle rerun
reads none. Whatever uses a file calls `verify`, which always reads it.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ecgflow.errors import EcgflowError
from ecgflow.storage import draft_of, flush, lock, read_json, write_json

FORMAT = 2
CONTENTS = "contents.json"
CHECKED = ".checked.json"
"""The state of each file when its checksum last matched. It holds on one machine only."""

Checksums = Mapping[str, str | int]
"""Each file's SHA-256 by its name. Format 1 has its size instead."""


def sha256(file: Path) -> str:
    with file.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def seal(folder: Path, files: Iterable[Path]) -> None:
    checksums, states = {}, {}
    for file in sorted(files):
        flush(file)
        name = file.relative_to(folder).as_posix()
        checksums[name] = sha256(file)
        states[name] = _state(str(file), checksums[name])
    write_json(folder / CHECKED, states)
    write_seal(folder, checksums)


def write_seal(folder: Path, checksums: Checksums) -> None:
    write_json(folder / CONTENTS, {"format": FORMAT, "files": checksums})


def sealed_files(folder: Path) -> dict[str, str | int]:
    """See `Checksums`. Empty if the folder has no readable seal."""
    try:
        stored = read_json(folder / CONTENTS)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    if stored.get("format", 1) > FORMAT:
        raise EcgflowError(f"{folder} was sealed by a later ecgflow: upgrade it.")
    return dict(stored["files"] if "format" in stored else stored)


def is_whole(folder: Path) -> bool:
    files = sealed_files(folder)
    return bool(files) and not wrong_files(folder, files)


def wrong_files(folder: Path, files: Checksums) -> list[str]:
    """Those missing or with another checksum. A file is read again only once it has changed."""
    try:
        checked = read_json(folder / CHECKED)
    except (FileNotFoundError, ValueError):
        checked = {}
    wrong, learned = [], {}
    for name, expected in files.items():
        state = _state(f"{folder}/{name}", expected)
        if state and checked.get(name) == state:
            continue
        if _matches(folder / name, expected):
            learned[name] = state
        else:
            wrong.append(name)
    if learned:
        with suppress(OSError):  # A read-only copy is checked anew each time.
            write_json(folder / CHECKED, checked | learned)
    return wrong


def verify(folder: Path, *names: str) -> None:
    """Refuse a folder unless these files, or all of them, are as they were sealed."""
    files = sealed_files(folder)
    if not files:
        raise EcgflowError(f"{folder} is missing or unfinished; run the workflow to build it.")
    for name in names or files:
        if name in files and not _matches(folder / name, files[name]):
            with suppress(OSError):  # A failing disk changes no times, and planning must see it.
                (folder / CHECKED).unlink()
            raise EcgflowError(
                f"{folder / name} is damaged or was edited; run the workflow to rebuild it."
            )


def build_folder(folder: Path, fill: Callable[[Path], None], *, resume: bool = False) -> None:
    """Have `fill` write a draft, then seal and rename it. Does nothing if `folder` is whole.

    With `resume`, `fill` finds whatever an interrupted attempt left in the draft.
    """
    with lock(folder):
        if is_whole(folder):
            return
        with suppress(OSError):
            folder.rmdir()  # Snakemake makes an output's folder beforehand.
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
        # A folder that is made again keeps what its user put there.
        if folder.exists():
            shutil.copytree(folder, draft, copy_function=_copy_new, dirs_exist_ok=True)
            shutil.rmtree(folder)
        draft.rename(folder)
        for scratch in set(folder.glob(".*")) - {folder / CHECKED}:
            if scratch.is_file():
                scratch.unlink()


def _copy_new(source: str, target: str) -> None:
    if not Path(target).exists():
        shutil.copy2(source, target)


def _state(file: str, checksum: str | int) -> list[str | int]:
    try:
        status = os.stat(file)  # noqa: PTH116 (a Path costs more than the call)
    except FileNotFoundError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, checksum]


def _matches(file: Path, expected: str | int) -> bool:
    try:
        return expected == (file.stat().st_size if isinstance(expected, int) else sha256(file))
    except FileNotFoundError:
        return False
