"""`ecgflow monitor` on a file or a pipe."""

import json
import sys
from contextlib import ExitStack
from dataclasses import asdict
from io import BufferedIOBase
from pathlib import Path
from typing import cast

import torch

from ecgflow.data.formats.text_stream import Stream, open_stream
from ecgflow.data.readers import open_file
from ecgflow.data.recording import RecordError
from ecgflow.errors import EcgflowError
from ecgflow.monitor.api import Monitor

_SECONDS_A_READ = 600


def watch(file: Path, fs: float | None, lead: str | None, model: Path | None) -> None:
    torch.set_num_threads(1)
    try:
        with ExitStack() as stack:
            stream = _open(file, fs, lead, stack)
            monitor = Monitor(stream.fs, model)
            warning = ["The model was trained on simulated data."] * monitor.simulated
            for note in stream.notes + warning:
                print(note, file=sys.stderr)
            for chunk in stream.chunks:
                for alert in monitor.feed(chunk):
                    fields = {k: v for k, v in asdict(alert).items() if k != "until_s"}
                    print(json.dumps(fields), flush=True)
    except RecordError as error:
        raise EcgflowError(f"{'standard input' if str(file) == '-' else file}: {error}") from error


def _open(file: Path, fs: float | None, lead: str | None, stack: ExitStack) -> Stream:
    if str(file) == "-":
        if sys.stdin.isatty():
            raise RecordError("it is a terminal; name a file, or pipe samples in")
        return open_stream(cast(BufferedIOBase, sys.stdin.buffer), fs, lead)
    if file.is_fifo() or file.is_char_device():
        return open_stream(stack.enter_context(file.open("rb")), fs, lead)
    recording = open_file(file, fs, lead)
    size = round(_SECONDS_A_READ * recording.fs)
    chunks = (recording.read(start, start + size) for start in range(0, recording.length, size))
    return Stream(recording.fs, recording.notes, chunks)
