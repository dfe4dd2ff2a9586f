"""Read the signals of delimited text, from a file or as it arrives, in bounded memory."""

import codecs
import io
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from ecgflow.data.formats import exports
from ecgflow.data.formats.leads import choose_leads, with_shown_names
from ecgflow.data.formats.text_cells import Block, BlockParser
from ecgflow.data.formats.text_columns import TimeColumn, classify_columns, parser_for
from ecgflow.data.formats.timeline import KEPT_GAP_SECONDS, Runs, UnusableTimes, fit_timeline
from ecgflow.data.recording import (
    HIGHEST_RATE,
    LOWEST_RATE,
    Channel,
    EmptySignal,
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

    def __init__(self, dtype: type, width: int) -> None:
        self._dtype, self._width, self._lock = np.dtype(dtype), width, threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, columns: list[np.ndarray]) -> None:
        rows = np.empty((len(columns[0]), self._width), self._dtype)
        with np.errstate(over="ignore"):
            for index, column in enumerate(columns):
                rows[:, index] = column
        self._file.write(rows.data)

    def read(self, start: int, stop: int) -> np.ndarray:
        rows = np.empty((stop - start, self._width), self._dtype)
        with self._lock:
            self._file.seek(start * self._width * self._dtype.itemsize)
            self._file.readinto(rows.data)
        return rows


@dataclass
class _Table:
    signals: _Spill
    times: _Spill
    rows: int = 0
    notes: list[str] = field(default_factory=list)


def open_text(path: Path, text: exports.Text, given_fs: float | None) -> Source:
    """`given_fs`, in Hz, serves if neither a time column nor the preamble gives the rate."""
    text, layout = exports.as_plain_table(text)
    time, channels = classify_columns(layout)

    def load(chosen: list[Channel]) -> Recording:
        blocks = _parsed_blocks(text(layout.first_line - 1), parser_for(layout, chosen, time))
        # What can be refused from the first lines is refused before the rest is read.
        if time:
            rough_fs = 1 / time.early_step if time.early_step and given_fs is None else None
            if rough_fs and not 0.8 * LOWEST_RATE < rough_fs < 1.2 * HIGHEST_RATE:
                check_limits(rough_fs)
            table = _read_table(blocks, layout.first_line, chosen, time)
            fs, runs, notes = _timed_rate(table, time, layout.rates, given_fs)
        else:
            fs = _untimed_rate(layout.rates, given_fs)
            table = _read_table(blocks, layout.first_line, chosen, time)
            runs, notes = Runs.unbroken(table.rows), []
        return runs.recording(path, fs, chosen, notes + table.notes, table.signals.read)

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
    table: _Table, time: TimeColumn, stated: list[float], given: float | None
) -> tuple[float, Runs, list[str]]:
    try:
        fs, runs = fit_timeline(lambda start, stop: table.times.read(start, stop)[:, 0], table.rows)
        if stated and not any(same_rate(fs, rate) for rate in [*stated, given or stated[0]]):
            raise UnusableTimes(f"gives {fs:g} Hz, where the lines above it say {stated[0]:g} Hz")
    except UnusableTimes as problem:
        if given is None:
            raise RecordError(
                f"its time column {problem}; correct it, "
                "or give --fs to read the rows as evenly spaced"
            ) from None
        note = f"The time column {problem}, so it is ignored, and any gap in it goes unseen."
        return _untimed_rate(stated, given), Runs.unbroken(table.rows), [note]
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


def _read_table(
    blocks: Iterator[Block], line: int, chosen: list[Channel], time: TimeColumn | None
) -> _Table:
    table = _Table(_Spill(np.float32, len(chosen)), _Spill(np.float64, 1))
    stored, numbers, latest = 0, 0, np.nan
    garbled_count, garbled_line = 0, 0
    ends = [0, 0]  # The row after the last value, and after the last time.
    for block in blocks:
        if len(block.garbled):
            garbled_count += len(block.garbled)
            garbled_line = garbled_line or line + int(block.garbled[0])
        line, columns = line + block.lines, block.columns
        if not len(columns[0]):
            continue
        table.signals.append(columns[: len(chosen)])
        valued = ~np.logical_and.reduce([np.isnan(x) for x in columns[: len(chosen)]])
        numbers += int(np.count_nonzero(~np.isnan(columns[0])))
        if time:
            seconds, latest = time.seconds(columns[-1], latest)
            table.times.append([seconds])
        for side, filled in enumerate([valued, ~np.isnan(columns[-1])] if time else [valued]):
            if filled.any():
                ends[side] = stored + len(filled) - int(filled[::-1].argmax())
        stored += len(columns[0])
    # What follows the last value and the last time is a footer, and so is `Total,123`.
    table.rows = ends[-1] if time and ends[0] <= ends[-1] + 1 else ends[0]
    if garbled_count > max(3, stored // 10_000):
        raise RecordError(
            f"{garbled_count:,} rows, starting at line {garbled_line:,}, hold a value that is no "
            "plain number or time; export it with one decimal mark, and without units, "
            "brackets or thousands separators in the cells"
        )
    if not ends[0] or not table.rows:
        raise EmptySignal(f"{chosen[0].name} holds no numbers; choose another column with --lead")
    if garbled_count:
        table.notes.append(f"Values that cannot be read, from line {garbled_line:,}, are left out.")
    if numbers < table.rows:
        table.notes.append(
            f"{chosen[0].name} has no value in {table.rows - numbers:,} of {table.rows:,} rows."
        )
    return table


@dataclass(frozen=True)
class Stream:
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
    with reading("first lines"):
        layout = exports.stream_layout(b"".join(lines[:_HEAD_LINES]))
    time, channels = classify_columns(layout)
    chosen, notes = choose_leads(with_shown_names(channels, "column"), lead)
    parser = parser_for(layout, chosen, time)
    if time and not layout.rates:
        head = parser.parse(b"".join(lines[layout.first_line - 1 : _HEAD_LINES])).columns[-1]
        fs = _early_rate(time.seconds(head)[0], fs)
    fs = _untimed_rate(layout.rates, fs)
    check_limits(fs)
    text = chain([b"".join(lines[layout.first_line - 1 :])], blocks)
    return Stream(fs, notes, _samples(text, parser, time, fs))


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


def _early_rate(seconds: np.ndarray, given: float | None) -> float:
    try:
        own = fit_timeline(lambda start, stop: seconds[start:stop], len(seconds))[0]
    except UnusableTimes as problem:
        if given is None:
            raise RecordError(f"its time column {problem}; give the rate with --fs") from None
        return given
    check_given_rate(given, own)
    return given or own


def _samples(
    text: Iterator[bytes], parser: BlockParser, time: TimeColumn | None, fs: float
) -> Iterator[np.ndarray]:
    latest = np.nan
    held: list[np.ndarray] = []
    for lines in text:
        with reading("rows"):
            rows = np.column_stack(parser.parse(lines).columns)
        if not time:
            yield rows
            continue
        before, (seconds, latest) = latest, time.seconds(rows[:, -1], latest)
        timed = np.flatnonzero(~np.isnan(seconds))
        steps, rows = np.diff(seconds[timed], prepend=before), rows[:, :-1]
        gaps, parts = steps > _GAP_SECONDS, held
        first, *later = np.split(rows, timed[gaps])
        parts.append(first)
        for step, run in zip(steps[gaps], later, strict=True):
            missing = round(min(step, KEPT_GAP_SECONDS) * fs) - 1
            parts += [np.broadcast_to(np.nan, (missing, rows.shape[1])), run]
        # A last row far from the rest may be a row of totals, so it waits for the next.
        waiting = (
            2 if len(gaps) and gaps[-1] else 0 if len(timed) or len(parts) == 1 else len(parts)
        )
        yield from parts[: len(parts) - waiting]
        held = parts[len(parts) - waiting :]
