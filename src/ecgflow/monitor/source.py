"""Where a monitor's samples come from: a file, a pipe, a device or standard input."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import cast

from ecgflow.data.formats.text_signals import Stream, open_stream
from ecgflow.data.readers import open_file
from ecgflow.data.recording import RecordError
from ecgflow.errors import EcgflowError

_SECONDS_A_READ = 600


def is_live(file: Path) -> bool:
    """Whether its samples come as they are measured, and so may stop coming."""
    return str(file) == "-" or file.is_fifo() or file.is_char_device()


@contextmanager
def open_source(file: Path, fs: float | None, lead: str | None) -> Iterator[Stream]:
    """`-` is standard input. A fault in the samples, however late, is reported by this name."""
    try:
        if str(file) == "-":
            if sys.stdin.isatty():
                raise RecordError("it is a terminal; name a file, or pipe samples in")
            yield open_stream(cast(BufferedIOBase, sys.stdin.buffer), fs, lead)
        elif is_live(file):
            with file.open("rb") as pipe:
                yield open_stream(pipe, fs, lead)
        else:
            recording = open_file(file, fs, lead)
            size = round(_SECONDS_A_READ * recording.fs)
            chunks = (recording.read(at, at + size) for at in range(0, recording.length, size))
            yield Stream(recording.fs, recording.notes, chunks, recording.clock_seconds)
    except RecordError as error:
        raise EcgflowError(f"{'standard input' if str(file) == '-' else file}: {error}") from error
