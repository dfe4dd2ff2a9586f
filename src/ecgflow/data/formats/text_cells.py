"""Turn blocks of a text table into numbers, with Arrow doing the work on each cell."""

import re
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ecgflow.data.formats.text_layout import Layout
from ecgflow.data.formats.values import CLOCK, NUMBER, decimal_mark

_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?"
_ZONE = r"(Z|[-+]\d\d:?\d\d)"
_TIME_OF_DAY = r"(?:(?P<h>\d+):)?(?P<m>\d+):(?P<s>\d\d(?:[.,]\d+)?) ?(?:(?P<half>[AaPp])[Mm])?"

Notation = Literal["number", "iso", "zoned", "clock"]


class Block(NamedTuple):
    columns: list[np.ndarray]
    """The signals, then any times, without the empty lines that are only spacing."""
    garbled: np.ndarray
    """For each line, whether a cell has digits and yet cannot be read."""


def notation_of(cells: list[str]) -> Notation:
    present = sorted(filter(None, cells), key=len)
    cell = present[len(present) // 2] if present else ""
    if iso := re.fullmatch(f"{_ISO}(?P<zone>{_ZONE})?", cell):
        return "zoned" if iso["zone"] else "iso"
    return "clock" if re.search(CLOCK, cell) else "number"


class BlockParser:
    """Reads the wanted columns of each block. Threads may share one."""

    def __init__(self, layout: Layout, signals: list[int], time: int | None) -> None:
        wanted = signals if time is None else [*signals, time]
        self._separator, self._width = layout.separator, len(layout.columns)
        self._timed = time is not None
        self._notations = {index: notation_of(layout.columns[index]) for index in wanted}
        numbers = [layout.columns[i] for i, n in self._notations.items() if n == "number"]
        self._decimal = "," if "," in map(decimal_mark, numbers) else "."

    def parse(self, text: bytes) -> Block:
        if self._separator == " ":  # Of the spaces that align columns, only the first separates.
            data = np.frombuffer(text, np.uint8)
            text = data[(data != ord(" ")) | np.r_[False, data[:-1] > ord(" ")]].tobytes()
        try:
            table = self._read_regular(text)
        except pa.ArrowInvalid:
            table = self._split_irregular(text)
        columns, garbled = [], np.zeros(len(table[0]), bool)
        for cells, notation in zip(table, self._notations.values(), strict=True):
            columns.append(to_numbers(cells, notation, self._decimal))
            if pa.types.is_string(cells.type) and (unread := np.isnan(columns[-1])).any():
                garbled |= unread & np.asarray(pc.match_substring_regex(cells, r"^[^#]*\pN"))
        if np.isnan(columns[0]).any():
            lines = text.translate(None, f" \t{self._separator}".encode())
            ends = np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n"))
            blank = np.flatnonzero(np.diff(ends, prepend=-1) == 1)
            # With no times to go by, several blank rows together are missing samples.
            spacing = blank if self._timed else np.setdiff1d(blank, np.r_[blank - 1, blank + 1])
            columns = [np.delete(column, spacing) for column in columns]
        return Block(columns, garbled)

    def _read_regular(self, text: bytes) -> list[pa.Array]:
        """The quick way, for rows of one length whose numbers are all plain."""
        types = {f"{i}": "double" if n == "number" else "utf8" for i, n in self._notations.items()}
        names = list(map(str, range(self._width)))
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
            csv.ConvertOptions(
                include_columns=list(types), column_types=types, decimal_point=self._decimal
            ),
        )
        if b'"' in text and len(table) < text.count(b"\n"):
            raise pa.ArrowInvalid("A quotation mark that was left open has swallowed rows.")
        return [column.combine_chunks() for column in table.columns]

    def _split_irregular(self, text: bytes) -> list[pa.Array]:
        mark = self._separator.encode()
        # While the rows are split, a separator inside quotation marks is set aside.
        masked = re.sub(rb'"[^"\n]*"', lambda quoted: quoted[0].replace(mark, b"\x1e"), text)
        lines = pc.split_pattern(pa.array([masked[:-1]], pa.string()), "\n").values
        rows = pc.split_pattern(lines, mark, max_splits=max(self._notations) + 1)
        starts, stops = rows.offsets.to_numpy()[:-1], rows.offsets.to_numpy()[1:]
        places = (pa.array(starts + i, mask=starts + i >= stops) for i in self._notations)
        table = [rows.values.take(place).fill_null("") for place in places]
        return table if masked == text else [pc.replace_substring(c, "\x1e", mark) for c in table]


def to_numbers(cells: pa.Array, notation: Notation, decimal: str) -> np.ndarray:
    """Times come in seconds, and a cell that cannot be read as NaN."""
    if notation == "clock":
        return _time_of_day(cells)
    if notation != "number":
        zoned = notation == "zoned"
        stamps = _cast(cells, _ISO + _ZONE * zoned, pa.timestamp("ns", "UTC" if zoned else None))
        return np.asarray(stamps.cast(pa.int64())) / 1e9
    if decimal == "," and pa.types.is_string(cells.type):
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    values = np.asarray(_cast(cells, NUMBER.replace("[.,]", "[.]"), pa.float64()))
    return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values


def _cast(cells: pa.Array, pattern: str, kind: pa.DataType) -> pa.Array:
    """Null where a cell, without its quotation marks and spaces, does not match `pattern`."""
    # A failing cast is slow, so a few cells go first.
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(kind)
        return cells.cast(kind)
    cells = pc.replace_substring(pc.utf8_trim(cells, " \t\"'\xa0"), "\N{MINUS SIGN}", "-")
    return pc.if_else(pc.match_substring_regex(cells, f"^(?:{pattern})$"), cells, None).cast(kind)


def _time_of_day(cells: pa.Array) -> np.ndarray:
    """Any date is passed over, since nothing says whether its day or its month comes first."""
    if usual := re.search(r"\d\d:\d\d:\d\d[.\d]*$", cells[0].as_py()):
        # Where the cells all end in hh:mm:ss.fff, they are far quicker read as ISO.
        dated = pc.binary_replace_slice(cells, 0, usual.start(), "1970-01-01T")
        with suppress(pa.ArrowInvalid):
            return np.asarray(dated.cast(pa.timestamp("ns")).cast(pa.int64())) / 1e9
    *parts, half = pc.extract_regex(cells, _TIME_OF_DAY).flatten()
    digits = (pc.utf8_lpad(pc.replace_substring(part, ",", "."), 1, "0") for part in parts)
    hours, minutes, seconds = (np.asarray(part.cast(pa.float64())) for part in digits)
    afternoon = np.asarray(pc.index_in(pc.utf8_lower(half), pa.array(["a", "p"])), float)
    hours = np.where(np.isnan(afternoon), hours, hours % 12 + 12 * afternoon)
    return np.asarray(3600 * hours + 60 * minutes + seconds)
