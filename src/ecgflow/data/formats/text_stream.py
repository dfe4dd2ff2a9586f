"""Read delimited text as it arrives, with the parsers that read it from a file."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ecgflow.data.formats.leads import choose_leads
from ecgflow.data.formats.text_cells import BlockParser
from ecgflow.data.formats.text_columns import TimeColumn, classify_columns, parser_for
from ecgflow.data.formats.text_file import untimed_rate
from ecgflow.data.formats.text_layout import layout_of
from ecgflow.data.formats.text_preamble import stated_rates
from ecgflow.data.formats.timeline import UnusableTimes, fit_timeline
from ecgflow.data.recording import RecordError, check_given_rate, check_limits

HEAD_LINES = 300
"""The layout is taken from this many lines, however they arrive."""
_READ_BYTES, _LONGEST_LINE = 1 << 18, 1 << 20
# Rows may come in batches, so only a longer step in their times is a gap.
_GAP_SECONDS, _LONGEST_GAP_SECONDS = 1.0, 86_400


@dataclass(frozen=True)
class Stream:
    fs: float
    notes: list[str]
    chunks: Iterator[np.ndarray]
    """Samples by leads; NaN where missing."""


def open_stream(source: io.BufferedIOBase, fs: float | None, lead: str | None) -> Stream:
    """Wait for the first lines. `fs`, in Hz, and `lead` are as in `readers.open_file`."""
    if fs is not None:
        check_limits(fs)
    blocks, lines = _whole_lines(source), []
    for block in blocks:
        lines += block.splitlines(keepends=True)
        if len(lines) >= HEAD_LINES:
            break
    if not lines:
        raise RecordError("no samples came")
    layout = layout_of(b"".join(lines[:HEAD_LINES]))
    time, channels = classify_columns(layout)
    chosen, notes = choose_leads(channels, lead)
    parser = parser_for(layout, chosen, time)
    stated = stated_rates(layout.preamble)
    if time and not stated:
        head = parser.parse(b"".join(lines[layout.first_line - 1 : HEAD_LINES])).columns[-1]
        fs = _timed_rate(time.seconds(head)[0], fs)
    fs = untimed_rate(stated, fs)
    check_limits(fs)
    text = chain([b"".join(lines[layout.first_line - 1 :])], blocks)
    return Stream(fs, notes, _samples(text, parser, time, fs))


def _whole_lines(source: io.BufferedIOBase) -> Iterator[bytes]:
    """Empty lines are held back until a value follows, since their number says what they mean."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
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
        yield waiting.encode()


def _timed_rate(seconds: np.ndarray, given: float | None) -> float:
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
    for block in map(parser.parse, text):
        rows = np.column_stack(block.columns)
        start = 0
        if time:
            before, (seconds, latest) = latest, time.seconds(rows[:, -1], latest)
            timed = np.flatnonzero(~np.isnan(seconds))
            steps, rows = np.diff(seconds[timed], prepend=before), rows[:, :-1]
            for row, step in zip(
                timed[steps > _GAP_SECONDS], steps[steps > _GAP_SECONDS], strict=True
            ):
                yield rows[start:row]
                missing = round(min(step, _LONGEST_GAP_SECONDS) * fs) - 1
                yield np.broadcast_to(np.nan, (missing, rows.shape[1]))
                start = row
        yield rows[start:]
