"""Read the signals of delimited text, from a file or as it arrives, in bounded memory."""

import codecs
import io
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ecgflow.data.formats import delimited
from ecgflow.data.formats.exports import as_plain_table
from ecgflow.data.formats.leads import choose_leads, with_shown_names
from ecgflow.data.formats.text_cells import Block, BlockParser
from ecgflow.data.formats.text_columns import TimeColumn, classify_columns, parser_for
from ecgflow.data.formats.timeline import KEPT_GAP_SECONDS, Runs, UnusableTimes, fit_timeline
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

_THREADS = 2
_HEAD_LINES = 300
"""The layout is taken from this many lines, however they arrive."""
_READ_BYTES, _LONGEST_LINE = 1 << 18, 1 << 20
# Rows may come in batches, so only a longer step in their times is a gap.
_GAP_SECONDS = 1.0


class _Spill:
    """Rows of numbers in a nameless temporary file, which goes when they do."""

    def __init__(self, row: np.dtype) -> None:
        self._row, self._lock = row, threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, columns: list[np.ndarray]) -> None:
        rows = np.column_stack(columns) if len(columns) > 1 else columns[0]
        with np.errstate(over="ignore"):
            self._file.write(rows.astype(self._row.base, copy=False).data)

    def read(self, start: int, stop: int) -> np.ndarray:
        with self._lock:
            self._file.seek(start * self._row.itemsize)
            return np.fromfile(self._file, self._row, stop - start)


def open_text(path: Path, given_fs: float | None, table: str | None = None) -> Source:
    """A file, or the `table` that it holds. `given_fs`, in Hz, serves if it gives no rate."""
    with path.open("rb") as file:
        # Without a last character that may be cut in two.
        head = b"" if table else file.read(delimited.HEAD_BYTES).rstrip(bytes(range(128, 256)))
    encoding = delimited.encoding_of(head)
    text, layout = as_plain_table(
        lambda: io.StringIO(table) if table else path.open(encoding=encoding, errors="replace")
    )
    time, channels = classify_columns(layout)

    def load(chosen: list[Channel]) -> Recording:
        parser = parser_for(layout, chosen, time)
        blocks = _parsed_blocks(delimited.read_blocks(text, layout.first_line - 1), parser)
        if not time:
            fs, time_notes = _untimed_rate(layout.rates, given_fs), list[str]()
        signals, times = _Spill(np.dtype(("f4", (len(chosen),)))), _Spill(np.dtype("f8"))
        blocks = time.in_seconds(blocks) if time else blocks
        rows, notes = _store(blocks, signals, times, layout.first_line, chosen)
        runs = Runs.unbroken(rows)
        if time:
            fs, runs, time_notes = _timed_rate(times.read, rows, time, layout.rates, given_fs)
        notes = delimited.encoding_notes(encoding) + time_notes + notes
        return runs.recording(path, fs, chosen, notes, signals.read)

    return Source(channels, load, "column")


def _untimed_rate(stated: list[float], given: float | None) -> float:
    if len(stated) == 1:
        check_given_rate(given, stated[0])
        check_limits(stated[0])
        return stated[0]
    if given is not None:
        return float(given)
    if stated:
        rates = " and ".join(f"{rate:g}" for rate in stated)
        raise RecordError(f"it states rates of {rates} Hz; give the ECG's with --fs")
    raise RecordError(
        "it has no sampling rate or usable time column; give the rate in Hz with --fs"
    )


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


def _parsed_blocks(blocks: Iterator[bytes], parser: BlockParser) -> Iterator[Block]:
    pending: deque[Future[Block]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for text in blocks:
            pending.append(pool.submit(parser.parse, text))
            if len(pending) > 2 * _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _store(
    blocks: Iterator[Block], signals: _Spill, times: _Spill, line: int, chosen: list[Channel]
) -> tuple[int, list[str]]:
    """Give the number of rows, and notes. `line` is that of the first."""
    stored, numbers, garbled_count, garbled_line = 0, 0, 0, 0
    ends = [0, 0]  # The row after the last value, and after the last time.
    for columns, garbled in blocks:
        if garbled.any():
            garbled_count += int(garbled.sum())
            garbled_line = garbled_line or line + int(garbled.argmax())
        for side, part in enumerate((columns[: len(chosen)], columns[len(chosen) :])):
            if part and len(part[0]):
                (signals, times)[side].append(part)
                if (filled := ~np.logical_and.reduce([np.isnan(x) for x in part])).any():
                    ends[side] = stored + len(filled) - int(filled[::-1].argmax())
        numbers += int(np.count_nonzero(~np.isnan(columns[0])))
        line, stored = line + len(garbled), stored + len(columns[0])
    if garbled_count > max(3, stored // 10_000):
        raise RecordError(
            f"{garbled_count:,} rows, starting at line {garbled_line:,}, hold a value that is no "
            "plain number or time; export it with one decimal mark, and without units, "
            "brackets or thousands separators in the cells"
        )
    if not ends[0]:
        raise EmptySignal(f"{chosen[0].name} holds no numbers; choose another column with --lead")
    # What follows the last value and the last time is a footer, and so is `Total,123`.
    rows, notes = ends[1] if ends[1] and ends[0] <= ends[1] + 1 else ends[0], []
    if garbled_count:
        notes.append(f"Values that cannot be read, from line {garbled_line:,}, are left out.")
    if numbers < rows:
        notes.append(f"{chosen[0].name} has no value in {rows - numbers:,} of {rows:,} rows.")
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
    blocks, lines = _whole_lines(source), []
    for block in blocks:
        lines += block.splitlines(keepends=True)
        if len(lines) >= _HEAD_LINES:
            break
    if not lines:
        raise RecordError("no samples came")
    head = partial(io.StringIO, b"".join(lines[:_HEAD_LINES]).decode())
    with reading("first lines"):
        plain, layout = as_plain_table(head)
    if plain is not head:
        raise RecordError(
            "its values have labels, as in ECG:512, or are split in two, or its leads take turns "
            "in the rows; send plain numbers, with one column for each lead"
        )
    time, channels = classify_columns(layout)
    chosen, notes = choose_leads(with_shown_names(channels, "column"), lead)
    parse, rows = parser_for(layout, chosen, time).parse, lines[layout.first_line - 1 :]
    if time and not layout.rates:
        early = parse(b"".join(lines[layout.first_line - 1 : _HEAD_LINES]))
        seconds = next(time.in_seconds([early])).columns[-1]
        own = _timed_rate(lambda start, stop: seconds[start:stop], len(seconds), time, [], fs)[0]
        check_given_rate(fs, own)
        fs = fs or own
    check_limits(fs := _untimed_rate(layout.rates, fs))
    return Stream(fs, notes, _samples(map(parse, chain([b"".join(rows)], blocks)), time, fs))


def _whole_lines(source: io.BufferedIOBase) -> Iterator[bytes]:
    """Empty lines are held back until a value follows, since their number says what they mean."""
    decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
    newlines, waiting = io.IncrementalNewlineDecoder(decoder, translate=True), ""
    while data := source.read1(_READ_BYTES):
        waiting += newlines.decode(data)
        if filled := len(waiting[: waiting.rfind("\n") + 1].rstrip()):
            end = waiting.index("\n", filled) + 1
            yield waiting[:end].encode()
            waiting = waiting[end:]
        if len(waiting) > _LONGEST_LINE:
            raise RecordError("it has no lines of numbers; send one sample a line")
    if waiting.strip():
        yield f"{waiting.rstrip()}\n".encode()


def _samples(blocks: Iterator[Block], time: TimeColumn | None, fs: float) -> Iterator[np.ndarray]:
    with reading("rows"):
        if not time:
            yield from (np.column_stack(block.columns) for block in blocks)
            return
        latest, held = np.nan, list[np.ndarray]()
        for (*signals, seconds), _ in time.in_seconds(blocks):
            timed = np.flatnonzero(~np.isnan(seconds))
            steps = np.diff(seconds[timed], prepend=latest)
            gaps = steps > _GAP_SECONDS
            first, *later = np.split(np.column_stack(signals), timed[gaps])
            parts = [*held, first]
            for step, run in zip(steps[gaps], later, strict=True):
                missing = round(min(step, KEPT_GAP_SECONDS) * fs) - 1
                parts += [np.broadcast_to(np.nan, (missing, len(signals))), run]
            # A last row far from the rest may be a row of totals, so it waits for the next.
            ready = 0 if held else len(parts)
            if len(timed):
                latest, ready = seconds[timed[-1]], len(parts) - 2 * gaps[-1]
            yield from parts[:ready]
            held = parts[ready:]
