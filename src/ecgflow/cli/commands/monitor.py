import json
import sys
from contextlib import ExitStack, nullcontext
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
    bradycardia: Annotated[
        float | None, Option(help="Alert under this many beats a minute; 40 by default.")
    ] = None,
    tachycardia: Annotated[
        float | None, Option(help="Alert over this many beats a minute; 140 by default.")
    ] = None,
) -> None:
    """Print a JSON line for each alert and each episode's end, as the samples arrive."""
    import torch

    from ecgflow.monitor.alerts import LOST, Alert
    from ecgflow.monitor.api import Monitor
    from ecgflow.monitor.source import is_live, open_source
    from ecgflow.monitor.watchdog import Watchdog

    torch.set_num_threads(1)
    stream = monitor = None

    def show(alerts: list[Alert]) -> None:
        clock = stream.clock if stream else float
        for alert in alerts:
            fields = {k: v for k, v in asdict(alert).items() if k != "until_s"}
            times = {k: round(clock(fields[k]), 3) for k in ("time_s", "onset_s")}
            if "duration_s" in fields:
                last = clock(alert.onset_s + fields["duration_s"])
                times["duration_s"] = round(last - clock(alert.onset_s), 3)
            print(json.dumps(fields | times), flush=True)

    def on_stall() -> None:
        show(monitor.stall() if monitor else [Alert(0.0, "notice", LOST, 1.0, 0.0, 0.0)])

    with ExitStack() as stack:
        waiting = stack.enter_context(Watchdog(on_stall)).waiting if is_live(file) else nullcontext
        with waiting():
            stream = stack.enter_context(open_source(file, fs, lead))
        monitor = Monitor(stream.fs, model, bradycardia=bradycardia, tachycardia=tachycardia)
        warning = ["The model was trained on simulated data."] * monitor.simulated
        for note in stream.notes + warning:
            print(note, file=sys.stderr)
        while True:
            with waiting():
                chunk = next(stream.chunks, None)
            if chunk is None:
                break
            show(monitor.feed(chunk))
        show(monitor.finish())
