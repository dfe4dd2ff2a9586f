import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, confirm


def command(
    named: Annotated[
        list[Path] | None, Argument(help="Also all results of this config file, or in this folder.")
    ] = None,
    unclaimed: Annotated[
        bool, Option("--unclaimed", help="Also what no config is known to have made.")
    ] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """List results and caches that their config has left behind, and offer to delete them."""
    from ecgflow.pipeline.prune import delete, find_unused

    found = find_unused(named or [], unclaimed)
    for folder in found.edited:
        print(f"Kept, since a file in it was added or changed: {folder}")
    if found.unclaimed:
        print(f"Kept {len(found.unclaimed)} folders of unknown origin; --unclaimed lists them too.")
    folders = found.unused
    size = sum(file.stat().st_size for folder in folders for file in folder.rglob("*"))
    print(*folders, f"{len(folders)} unused folders, {size / 1e6:,.1f} MB.", sep="\n")
    if folders and (yes or (sys.stdin.isatty() and confirm("Delete them?"))):
        delete(folders)
        print("Deleted.")
    elif folders:
        print("Nothing was deleted; --yes deletes them.")
