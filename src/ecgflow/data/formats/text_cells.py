"""Turn blocks of a text table into numbers, with Arrow doing the work on each cell."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ecgflow.data.formats.text_layout import Layout
from ecgflow.data.formats.values import CLOCK, NUMBER, decimal_mark
from ecgflow.data.recording import RecordError

_NEWLINE, _QUOTE, _SPACE = b'\n" '
_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?"
_ZONE = r"(Z|[-+]\d\d:?\d\d)"
_TIME_OF_DAY = (
    r"(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d\d(?:[.,]\d+)?) ?(?P<half>[AaPp][Mm])?"
)

Notation = Literal["number", "iso", "zoned", "clock"]


@dataclass(frozen=True)
class Block:
    columns: list[np.ndarray]
    """The signals, then any times, without the empty lines that are only spacing."""
    lines: int
    garbled: np.ndarray
    """The lines, from 0, where a cell has digits and yet cannot be read."""


def notation_of(cells: list[str]) -> Notation:
    present = sorted(filter(None, cells), key=len)
    cell = present[len(present) // 2] if present else ""
    if re.fullmatch(_ISO + _ZONE, cell):
        return "zoned"
    if re.fullmatch(_ISO, cell):
        return "iso"
    return "clock" if re.search(CLOCK, cell) else "number"


class BlockParser:
    """Reads the wanted columns of each block. Threads may share one."""

    def __init__(self, layout: Layout, signals: list[int], time: int | None) -> None:
        wanted = signals if time is None else [*signals, time]
        self._separator, self._timed = layout.separator, time is not None
        self._width = len(layout.columns)
        self._notations = {str(index): notation_of(layout.columns[index]) for index in wanted}
        numbers = [layout.columns[int(i)] for i, n in self._notations.items() if n == "number"]
        self._decimal = "," if any(decimal_mark(cells) == "," for cells in numbers) else "."
        self._ragged = False

    def parse(self, text: bytes) -> Block:
        table = None
        if self._separator == " ":
            text = _single_spaced(text)
        if not self._ragged:
            with suppress(pa.ArrowInvalid):
                table = self._read(text, self._width, typed=True)
        if table is None:
            padded, width, self._ragged = self._padded(text)
            try:
                table = self._read(padded, width, typed=True)
            except pa.ArrowInvalid:
                table = self._read(padded, width, typed=False)
        columns, garbled = [], np.zeros(len(table), bool)
        for name, notation in self._notations.items():
            cells = table[name].combine_chunks()
            values = to_numbers(cells, notation, self._decimal)
            if pa.types.is_string(cells.type) and np.isnan(values).any():
                has_digits = pc.match_substring_regex(cells, r"^[^#]*\pN").fill_null(False)
                garbled |= np.isnan(values) & has_digits.to_numpy(zero_copy_only=False)
            columns.append(values)
        if np.isnan(columns[0]).any() and len(spacing := self._spacing(text)):
            columns = [np.delete(column, spacing) for column in columns]
        return Block(columns, len(table), np.flatnonzero(garbled))

    def _read(self, text: bytes, width: int, typed: bool) -> pa.Table:
        types = {
            name: pa.float64() if typed and notation == "number" else pa.string()
            for name, notation in self._notations.items()
        }
        return csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(
                column_names=[str(index) for index in range(width)],
                use_threads=False,
                block_size=len(text) + 1,
            ),
            csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
            csv.ConvertOptions(
                include_columns=list(types), column_types=types, decimal_point=self._decimal
            ),
        )

    def _padded(self, text: bytes) -> tuple[bytes, int, bool]:
        """Give every row the same number of fields, which Arrow insists on."""
        if b'"' in text:
            # Only a quotation that opens a field is one. Others are remarks, or strays.
            opening = rf"(?<![^\n{re.escape(self._separator)}]) *".encode()
            text = re.sub(opening + rb'("[^"\n]*")|"[^"\n]*"|"', rb"\1", text)
        data = np.frombuffer(text, np.uint8)
        ends = np.flatnonzero(data == _NEWLINE)
        separators = np.flatnonzero(data == ord(self._separator))
        if b'"' in text:
            quotes = np.flatnonzero(data == _QUOTE)
            separators = separators[np.searchsorted(quotes, separators) % 2 == 0]
        fields = np.diff(np.searchsorted(separators, ends), prepend=0) + 1
        width = max(self._width, int(fields.max()))
        if width > self._width + 100:
            raise RecordError("a row has far more fields than the others; export it again")
        padded = np.insert(data, np.repeat(ends, width - fields), ord(self._separator))
        return padded.tobytes(), width, bool(np.any(fields != self._width))

    def _spacing(self, text: bytes) -> np.ndarray:
        """The blank rows. With no times to go by, several together are missing samples instead."""
        data = np.frombuffer(text.translate(None, f" \t{self._separator}".encode()), np.uint8)
        blank = np.flatnonzero(np.diff(np.flatnonzero(data == _NEWLINE), prepend=-1) == 1)
        return blank if self._timed else np.setdiff1d(blank, np.r_[blank - 1, blank + 1])


def _single_spaced(text: bytes) -> bytes:
    data = np.frombuffer(text, np.uint8)
    after_a_break = np.r_[True, data[:-1] <= _SPACE]
    return data[(data != _SPACE) | ~after_a_break].tobytes()


def to_numbers(cells: pa.Array, notation: Notation, decimal: str) -> np.ndarray:
    """Times come in seconds, and a cell that cannot be read as NaN."""
    if notation == "clock":
        return _time_of_day(cells)
    if notation != "number":
        return _instants(cells, zoned=notation == "zoned")
    if pa.types.is_string(cells.type):
        cells = pc.replace_substring(pc.utf8_trim(cells, " \t\"'\xa0"), "\N{MINUS SIGN}", "-")
        cells = _matching(cells, NUMBER.replace("[.,]", f"[{decimal}]"))
        cells = pc.replace_substring(cells, ",", ".").cast(pa.float64())
    values = cells.to_numpy(zero_copy_only=False)
    return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(cells, f"^(?:{pattern})$"), cells, None)


def _seconds(stamps: pa.Array) -> np.ndarray:
    return np.asarray(stamps.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e9)


def _instants(cells: pa.Array, zoned: bool) -> np.ndarray:
    kind = pa.timestamp("ns", "UTC" if zoned else None)
    with suppress(pa.ArrowInvalid):
        return _seconds(cells.cast(kind))
    return _seconds(_matching(pc.utf8_trim(cells, ' "'), _ISO + _ZONE * zoned).cast(kind))


def _time_of_day(cells: pa.Array) -> np.ndarray:
    """Any date is passed over, since nothing says whether its day or its month comes first."""
    if usual := re.search(r"\d\d:\d\d:\d\d[.\d]*$", cells[0].as_py()):
        # Where the cells all end in hh:mm:ss.fff, they are far quicker read as ISO.
        dated = pc.binary_replace_slice(cells, 0, usual.start(), "1970-01-01T")
        with suppress(pa.ArrowInvalid):
            return _seconds(dated.cast(pa.timestamp("ns")))
    parts = pc.extract_regex(cells, _TIME_OF_DAY)

    def part(name: str) -> np.ndarray:
        digits = pc.replace_substring(pc.struct_field(parts, name), ",", ".")
        numbers = pc.utf8_lpad(digits, 1, "0").cast(pa.float64())
        return np.asarray(numbers.to_numpy(zero_copy_only=False))

    half = pc.utf8_lower(pc.struct_field(parts, "half")).fill_null("")
    morning, afternoon = (pc.equal(half, x).to_numpy(zero_copy_only=False) for x in ("am", "pm"))
    hours = part("hours")
    hours = np.where(morning | afternoon, hours % 12 + 12 * afternoon, hours)
    return np.asarray(3600 * hours + 60 * part("minutes") + part("seconds"))
