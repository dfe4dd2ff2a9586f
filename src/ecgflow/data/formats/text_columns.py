"""Read a text table's columns as a time and signals, with Arrow doing the work on each cell."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ecgflow.data.formats import names
from ecgflow.data.formats.text_layout import Layout, holds_values, stated_lead, stated_unit
from ecgflow.data.formats.timeline import typical_step
from ecgflow.data.formats.values import CLOCK, NUMBER, decimal_mark, has_thousands_marks
from ecgflow.data.recording import Channel, RecordError

_DAY = 86_400
_UNITS = {1: "seconds", 1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}
_UNITS |= {_DAY: "days"}
_MIDDLE_RATE = 450
_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?"
_TIME_OF_DAY = r"(?:(?P<h>\d+):)?(?P<m>\d+):(?P<s>\d\d(?:[.,]\d+)?) ?(?:(?P<half>[AaPp])[Mm])?"
_NOTATIONS = {
    "iso": (_ISO, pa.timestamp("ns")),
    "zoned": (rf"{_ISO}(Z|[-+]\d\d:?\d\d)", pa.timestamp("ns", "UTC")),
    "clock": (f".*{CLOCK}.*", pa.string()),
    "number": (NUMBER.replace("[.,]", "[.]"), pa.float64()),
}


class TimeColumn(NamedTuple):
    column: int
    to_seconds: float
    notes: list[str]


class Block(NamedTuple):
    signals: np.ndarray
    """Rows by leads, without the empty lines that are only spacing."""
    seconds: np.ndarray
    """Empty if the table has no times."""
    garbled: np.ndarray
    """For each line, whether a cell has digits and yet cannot be read."""


def classify_columns(layout: Layout) -> tuple[TimeColumn | None, list[Channel]]:
    """The best column of times, if there is one, and every column that could be a signal."""
    times, signals, constant = {}, list[Channel](), list[Channel]()
    unit = stated_unit(layout.preamble)
    for index, (title, cells) in enumerate(zip(layout.titles, layout.columns, strict=True)):
        label, scale = names.split_unit(title)
        is_lead = names.lead_rank(label) is not None
        if not is_lead and (not holds_values(cells) or not (title or any(cells))):
            continue
        is_stamp = (notation := _notation_of(cells)) != "number"
        values = to_numbers(pa.array(cells), notation, decimal_mark(cells))
        steps = np.diff(values[np.isfinite(values)])
        rises = len(steps) > 1 and bool(np.all(steps > 0))
        timed = is_stamp or names.is_time(title)
        # A packet counter wraps around, so it does not always rise.
        counts = rises or np.count_nonzero(steps == 1) > 0.7 * len(steps)
        if is_lead or not (timed or (counts and len(layout.columns) > 1)):
            channel = Channel(index, label, scale or unit)
            (signals if title or steps.any() else constant).append(channel)
        elif is_stamp:
            times[not rises, True, False, index] = TimeColumn(index, 1.0, [])
        elif (timed or (rises and not title)) and (time := _time(index, title, cells, values)):
            times[not rises, False, bool(time.notes), index] = time
    signals = signals or constant
    if len(signals) == 1 and names.lead_rank(label := signals[0].name) is None:
        lead = None if names.is_not_ecg(label) else stated_lead(layout.preamble)
        signals = [replace(signals[0], name=lead or label)]
    # The sensor's own clock is steadier than the time of arrival, and quicker to read.
    return times[min(times)] if times else None, signals


def _time(index: int, title: str, cells: list[str], values: np.ndarray) -> TimeColumn | None:
    if not (step := abs(typical_step(values))) or has_thousands_marks(cells):
        return None
    if unit := names.unit_to_seconds(title):
        return TimeColumn(index, unit, [])
    # Steps of one may count rows as well as milliseconds, unless they count from 1970.
    if step == 1 and np.nanmax(values) < 1e11:
        return None
    # The units are further apart than the usual rates, so at most one of them fits.
    plausible = [unit for unit in _UNITS if unit <= 1 or step < 1e-6]
    unit = min(plausible, key=lambda unit: abs(np.log(step * unit * _MIDDLE_RATE)))
    note = f"Column {index + 1} is taken as the time in {_UNITS[unit]}, going by its steps."
    return TimeColumn(index, unit, [note])


def _notation_of(cells: list[str]) -> str:
    present = sorted(filter(None, cells), key=len) or [""]
    usual = present[len(present) // 2]
    return next((n for n, (form, _) in _NOTATIONS.items() if re.fullmatch(form, usual)), "number")


class BlockParser:
    def __init__(self, layout: Layout, chosen: list[Channel], time: TimeColumn | None) -> None:
        if marked := [c.name for c in chosen if has_thousands_marks(layout.columns[c.index])]:
            raise RecordError(
                f"in {marked[0]}, values such as 1,234 or 1.234 could be thousands or decimals; "
                "export it without thousands separators"
            )
        self._separator, self._width, self._time = layout.separator, len(layout.columns), time
        wanted = [channel.index for channel in chosen] + ([time.column] if time else [])
        self._notations = {index: _notation_of(layout.columns[index]) for index in wanted}
        numbers = [layout.columns[i] for i, n in self._notations.items() if n == "number"]
        self._decimal = "," if "," in map(decimal_mark, numbers) else "."

    def read(self, texts: Iterable[bytes], ahead: int = 0) -> Iterator[Block]:
        """Threads parse up to `ahead` further blocks meanwhile. Times count on past midnight."""
        latest, wraps = np.empty(0), [*self._notations.values()][-1] == "clock"
        with ThreadPoolExecutor(2) as pool:
            jobs = (pool.submit(self._parse, text) for text in texts)
            pending = list(islice(jobs, ahead))
            while pending := [*pending, *islice(jobs, 1)]:
                _, seconds, _ = block = pending.pop(0).result()
                if wraps and len(times := seconds[known := ~np.isnan(seconds)]):
                    steps = np.diff(times, prepend=latest if len(latest) else times[0])
                    # A step back of over two hours is a new day; less is jitter or a clock change.
                    seconds[known] += _DAY * np.ceil((-steps - 7200) / _DAY).clip(0).cumsum()
                    latest = seconds[known][-1:]
                yield block

    def _parse(self, text: bytes) -> Block:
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
            rests = pc.ascii_ltrim(_lines(text), f" \t{self._separator}")
            blank = np.flatnonzero(pc.equal(rests, ""))
            # With no times to go by, several blank rows together are missing samples.
            spacing = blank if self._time else np.setdiff1d(blank, np.r_[blank - 1, blank + 1])
            columns = [np.delete(column, spacing) for column in columns]
        seconds = columns.pop() * self._time.to_seconds if self._time else np.empty(0)
        return Block(np.column_stack(columns), seconds, garbled)

    def _read_regular(self, text: bytes) -> list[pa.Array]:
        """The quick way, for rows of one length whose numbers are all plain."""
        types = {f"{i}": "double" if n == "number" else "utf8" for i, n in self._notations.items()}
        titles = list(map(str, range(self._width)))
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(column_names=titles, use_threads=False, block_size=len(text) + 1),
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
        rows = pc.split_pattern(_lines(masked), mark, max_splits=max(self._notations) + 1)
        starts, stops = rows.offsets.to_numpy()[:-1], rows.offsets.to_numpy()[1:]
        places = (pa.array(starts + i, mask=starts + i >= stops) for i in self._notations)
        table = [rows.values.take(place).fill_null("") for place in places]
        return table if masked == text else [pc.replace_substring(c, "\x1e", mark) for c in table]


def _lines(text: bytes) -> pa.Array:
    return pc.split_pattern(pa.array([text[:-1]], pa.string()), "\n").values


def to_numbers(cells: pa.Array, notation: str, decimal: str) -> np.ndarray:
    """Times come in seconds, and a cell that cannot be read as NaN."""
    if notation == "clock":
        return _time_of_day(cells)
    if notation != "number":
        return np.asarray(_cast(cells, *_NOTATIONS[notation]).cast(pa.int64())) / 1e9
    if decimal == "," and pa.types.is_string(cells.type):
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    values = np.asarray(_cast(cells, *_NOTATIONS[notation]))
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
