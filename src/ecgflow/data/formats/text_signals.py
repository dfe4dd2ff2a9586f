"""Read the signals of delimited text, from a file or as it arrives, in bounded memory."""

import codecs
import io
import re
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ecgflow.data.formats import delimited
from ecgflow.data.formats.exports import as_plain_table
from ecgflow.data.formats.leads import choose_leads, with_shown_names
from ecgflow.data.formats.text_columns import Block, BlockParser, TimeColumn, classify_columns
from ecgflow.data.formats.text_layout import stated_rates
from ecgflow.data.formats.timeline import KEPT_GAP_SECONDS, Runs, UnusableTimes, fit_timeline
from ecgflow.data.formats.values import time_of_day
from ecgflow.data.recording import (
    Channel,
    EmptySignal,
    ReadStretch,
    RecordError,
    Recording,
    Source,
    check_given_rate,
    check_limits,
    reading,
    same_rate,
)

_HEAD_LINES = 300
"""The layout is taken from this many lines, however they arrive."""
_READ_BYTES, _LONGEST_LINE = 1 << 18, 1 << 20
_TO_LAST_FILLED_LINE = re.compile(r"(?s:.*)\S.*\n")
# Rows may come in batches, so only a longer step in their times is a gap.
_GAP_SECONDS = 1.0


class _Spill:
    """Rows of numbers in a nameless temporary file, which goes when they do."""

    def __init__(self, row: np.dtype) -> None:
        self._row, self.length, self.after_last_value = row, 0, 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: np.ndarray) -> None:
        with np.errstate(over="ignore"):
            self._file.write(rows.astype(self._row.base, copy=False).data)
        self.length += len(rows)
        if (known := ~np.isnan(rows.ravel())).any():
            self.after_last_value = self.length - int(known[::-1].argmax()) // rows[0].size

    def read(self, start: int, stop: int) -> np.ndarray:
        return np.array(np.memmap(self._file, self._row, "r")[start:stop])


def open_text(path: Path, given_fs: float | None, table: str | None = None) -> Source:
    """A file, or the `table` that it holds. `given_fs`, in Hz, serves if it gives no rate."""
    with path.open("rb") as file:
        # Without a last character that may be cut in two.
        head = b"" if table else file.read(delimited.HEAD_BYTES).rstrip(bytes(range(128, 256)))
    encoding = delimited.encoding_of(head)
    text, layout, shape_notes = as_plain_table(
        lambda: io.StringIO(table) if table else path.open(encoding=encoding, errors="replace")
    )
    (time, channels), stated = classify_columns(layout), stated_rates(layout.preamble)

    def load(chosen: list[Channel]) -> Recording:
        parser = BlockParser(layout, chosen, time)
        if not time:
            fs, time_notes = _untimed_rate(stated, given_fs), list[str]()
        signals, times = _Spill(np.dtype(("f4", (len(chosen),)))), _Spill(np.dtype("f8"))
        with text() as file:
            list(islice(file, layout.first_line - 1))  # Skips the heading.
            pieces = iter(partial(file.read, delimited.BLOCK_BYTES), "")
            blocks = parser.read(_whole_lines(pieces), ahead=4)
            rows, notes = _store(blocks, signals, times, layout.first_line, chosen[0].name)
        runs = Runs.unbroken(rows)
        if time:
            fs, runs, time_notes = _timed_rate(times.read, rows, time, stated, given_fs)
        notes = delimited.encoding_notes(encoding) + shape_notes + time_notes + notes
        stamps = (time_of_day(cell) for cells in layout.columns for cell in cells[:1])
        start = next(filter(None, stamps), None)
        return replace(runs.recording(path, fs, chosen, notes, signals.read), start=start)

    return Source(channels, load, "column")


def _untimed_rate(stated: list[float], given: float | None) -> float:
    if len(stated) == 1:
        check_given_rate(given, stated[0])
        check_limits(stated[0])
        return stated[0]
    if given is None:
        rates = " and ".join(f"{rate:g}" for rate in stated)
        cause = f"states {rates} Hz" if stated else "has no sampling rate or usable time column"
        raise RecordError(f"it {cause}; give the rate in Hz with --fs")
    return float(given)


def _timed_rate(
    read: ReadStretch, rows: int, time: TimeColumn, stated: list[float], given: float | None
) -> tuple[float, Runs, list[str]]:
    try:
        fs, runs = fit_timeline(read, rows)
        if stated and not any(same_rate(fs, rate) for rate in [*stated, given or stated[0]]):
            raise UnusableTimes(f"gives {fs:g} Hz, where the lines above it say {stated[0]:g} Hz")
    except UnusableTimes as problem:
        if given is None:
            raise RecordError(
                f"its time column {problem}; correct it, "
                "or give --fs to read the rows as evenly spaced"
            ) from None
        note = f"The time column {problem}, so it is ignored, and any gap in it goes unseen."
        return _untimed_rate(stated, given), Runs.unbroken(rows), [note]
    return fs, runs, time.notes


def _store(
    blocks: Iterator[Block], signals: _Spill, times: _Spill, line: int, lead: str
) -> tuple[int, list[str]]:
    """How many rows are samples, and notes. `line` is that of the first."""
    numbers, garbled_count, garbled_line = 0, 0, 0
    for values, seconds, garbled in blocks:
        signals.append(values)
        times.append(seconds)
        numbers += int(np.count_nonzero(~np.isnan(values[:, 0])))
        if garbled.any():
            garbled_count += int(garbled.sum())
            garbled_line = garbled_line or line + int(garbled.argmax())
        line += len(garbled)
    if garbled_count > max(3, signals.length // 10_000):
        raise RecordError(
            f"{garbled_count:,} rows, starting at line {garbled_line:,}, hold a value that is no "
            "plain number or time; export it with one decimal mark, and without units, "
            "brackets or thousands separators in the cells"
        )
    if not (valued := signals.after_last_value):
        raise EmptySignal(f"{lead} holds no numbers; choose another column with --lead")
    # What follows the last value and the last time is a footer, and so is `Total,123`.
    timed, notes = times.after_last_value, []
    rows = timed if timed and valued <= timed + 1 else valued
    if garbled_count:
        notes.append(f"Values that cannot be read, from line {garbled_line:,}, are left out.")
    if numbers < rows:
        notes.append(f"{lead} has no value in {rows - numbers:,} of {rows:,} rows.")
    return rows, notes


class Stream(NamedTuple):
    fs: float
    notes: list[str]
    chunks: Iterator[np.ndarray]
    """Samples by leads; NaN where missing."""
    clock: Callable[[float], float] = float
    """From seconds of samples to the source's own, which differ after a shortened gap."""


def open_stream(source: io.BufferedIOBase, fs: float | None, lead: str | None) -> Stream:
    """Wait for the first lines. `fs`, in Hz, and `lead` are as in `readers.open_file`."""
    if fs is not None:
        check_limits(fs)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), True)
    pieces = map(decoder.decode, iter(partial(source.read1, _READ_BYTES), b""))
    blocks, lines = _whole_lines(pieces, _LONGEST_LINE), list[bytes]()
    while len(lines) < _HEAD_LINES and (block := next(blocks, None)):
        lines += block.splitlines(keepends=True)
    if not lines:
        raise RecordError("no samples came")
    head = partial(io.StringIO, b"".join(lines[:_HEAD_LINES]).decode())
    with reading("first lines"):
        plain, layout, _ = as_plain_table(head)
    if plain is not head:
        raise RecordError(
            "its values have labels, as in ECG:512, or are split in two, or its leads take turns "
            "in the rows; send plain numbers, with one column for each lead"
        )
    (time, channels), stated = classify_columns(layout), stated_rates(layout.preamble)
    chosen, notes = choose_leads(with_shown_names(channels, "column"), lead)
    parser, skip = BlockParser(layout, chosen, time), layout.first_line - 1
    if time and not stated:
        seconds = next(parser.read([b"".join(lines[skip:_HEAD_LINES])])).seconds
        own = _timed_rate(lambda start, stop: seconds[start:stop], len(seconds), time, [], fs)[0]
        check_given_rate(fs, own)
        fs = fs or own
    check_limits(fs := _untimed_rate(stated, fs))
    return Stream(fs, notes, _samples(parser.read(chain([b"".join(lines[skip:])], blocks)), fs))


def _whole_lines(pieces: Iterable[str], longest: float = np.inf) -> Iterator[bytes]:
    """Empty lines are held back until a value follows, since their number says what they mean."""
    waiting = ""
    for piece in pieces:
        waiting += piece
        if lines := _TO_LAST_FILLED_LINE.match(waiting, 0, waiting.rfind("\n") + 1):
            yield lines[0].removeprefix("\ufeff").encode()
            waiting = waiting[lines.end() :]
        if len(waiting) > longest:
            raise RecordError("it has no lines of numbers; send one sample a line")
    if waiting.strip():
        yield f"{waiting.rstrip()}\n".encode()


def _samples(blocks: Iterator[Block], fs: float) -> Iterator[np.ndarray]:
    latest, held = np.nan, list[np.ndarray]()
    with reading("rows"):
        for signals, seconds, _ in blocks:
            timed = np.flatnonzero(~np.isnan(seconds))
            steps = np.diff(seconds[timed], prepend=latest)
            gaps = steps > _GAP_SECONDS
            first, *later = np.split(signals, timed[gaps])
            parts = [*held, first]
            for step, run in zip(steps[gaps], later, strict=True):
                missing = round(min(step, KEPT_GAP_SECONDS) * fs) - 1
                parts += [np.broadcast_to(np.nan, (missing, signals.shape[1])), run]
            # A last row far from the rest may be a row of totals, so it waits for the next.
            ready = 0 if held else len(parts)
            if len(timed):
                latest, ready = seconds[timed[-1]], len(parts) - 2 * gaps[-1]
            yield from parts[:ready]
            held = parts[ready:]
