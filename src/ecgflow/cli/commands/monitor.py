import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    file: Annotated[
        Path, Argument(help="WFDB, EDF or text; - is text on standard input.", readable=False)
    ] = Path("-"),
    fs: Annotated[float | None, Option(help="Samples a second, if it lacks that.")] = None,
    lead: Annotated[str | None, Option(help="Read this lead alone.")] = None,
    model: Annotated[Path | None, Option(help="The folder of a monitor's run.")] = None,
) -> None:
    """Print a JSON line for each alert, as the samples arrive."""
    import torch

    from ecgflow.monitor.api import Monitor
    from ecgflow.monitor.source import open_source

    torch.set_num_threads(1)
    with open_source(file, fs, lead) as stream:
        monitor = Monitor(stream.fs, model)
        warning = ["The model was trained on simulated data."] * monitor.simulated
        for note in stream.notes + warning:
            print(note, file=sys.stderr)
        for chunk in stream.chunks:
            for alert in monitor.feed(chunk):
                fields = {k: v for k, v in asdict(alert).items() if k != "until_s"}
                times = {k: round(stream.clock(fields[k]), 3) for k in ("time_s", "onset_s")}
                print(json.dumps(fields | times), flush=True)
