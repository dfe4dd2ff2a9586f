"""`ecgflow monitor`."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    file: Annotated[
        Path, typer.Argument(help="WFDB, EDF or text; - is text on standard input.", readable=False)
    ] = Path("-"),
    fs: Annotated[float | None, typer.Option(help="Samples a second, if it lacks that.")] = None,
    lead: Annotated[str | None, typer.Option(help="Read this lead alone.")] = None,
    model: Annotated[Path | None, typer.Option(help="The folder of a monitor's run.")] = None,
) -> None:
    """Print a JSON line for each alert, as the samples arrive."""
    from ecgflow.cli.monitor import watch

    watch(file, fs, lead, model)
