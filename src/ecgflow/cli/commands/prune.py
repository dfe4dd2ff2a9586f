import sys
from typing import Annotated

from typer import Option, confirm


def command(yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False) -> None:
    """List results and caches that no current config refers to, and offer to delete them."""
    from ecgflow.pipeline.prune import delete, unused_folders

    folders = unused_folders()
    size = sum(file.stat().st_size for folder in folders for file in folder.rglob("*"))
    print(*folders, f"{len(folders)} unused folders, {size / 1e6:,.1f} MB.", sep="\n")
    if folders and (yes or (sys.stdin.isatty() and confirm("Delete them?"))):
        delete(folders)
        print("Deleted.")
    elif folders:
        print("Nothing was deleted; --yes deletes them.")
