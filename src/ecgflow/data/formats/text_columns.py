"""Tell a text table's columns apart: which gives the time, and which could be signals."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ecgflow.data.formats import names
from ecgflow.data.formats.text_cells import Block, BlockParser, notation_of, to_numbers
from ecgflow.data.formats.text_layout import Layout, holds_values
from ecgflow.data.formats.timeline import typical_step
from ecgflow.data.formats.values import decimal_mark, has_thousands_marks
from ecgflow.data.recording import Channel, RecordError

_DAY = 86_400
_UNITS = {1: "seconds", 1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}
_UNITS |= {_DAY: "days"}
_MIDDLE_RATE = 450


class TimeColumn(NamedTuple):
    column: int
    to_seconds: float
    is_time_of_day: bool
    notes: list[str]

    def in_seconds(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Convert each block's last column, counting on past midnight."""
        latest = np.empty(0)
        for block in blocks:
            seconds = block.columns[-1] = block.columns[-1] * self.to_seconds
            if self.is_time_of_day and len(times := seconds[known := ~np.isnan(seconds)]):
                steps = np.diff(times, prepend=latest if len(latest) else times[0])
                # A step back of over two hours is a new day; less is jitter or a clock change.
                seconds[known] += _DAY * np.cumsum(np.maximum(np.ceil((-steps - 7200) / _DAY), 0))
                latest = seconds[known][-1:]
            yield block


def classify_columns(layout: Layout) -> tuple[TimeColumn | None, list[Channel]]:
    """The best column of times, if there is one, and every column that could be a signal."""
    times, signals, constant = {}, [], set()
    for index, (title, cells) in enumerate(zip(layout.titles, layout.columns, strict=True)):
        is_lead = names.lead_rank(names.split_unit(title)[0]) is not None
        if not is_lead and (not holds_values(cells) or not (title or any(cells))):
            continue
        notation = notation_of(cells)
        values = to_numbers(pa.array(cells), notation, decimal_mark(cells))
        steps = np.diff(values[np.isfinite(values)])
        rises = len(steps) > 1 and bool(np.all(steps > 0))
        timed = notation != "number" or names.is_time(title)
        # A packet counter wraps around, so it does not always rise.
        counts = rises or np.count_nonzero(steps == 1) > 0.7 * len(steps)
        if is_lead or not (timed or (counts and len(layout.columns) > 1)):
            signals.append(index)
            if not title and not steps.any():
                constant.add(index)
        elif (timed or (rises and not title)) and (time := _time(index, title, cells, values)):
            # The sensor's own clock is steadier than the time of arrival, and quicker to read.
            times[not rises, notation != "number", bool(time.notes), index] = time
    signals = [index for index in signals if index not in constant] or signals
    channels = [_channel(layout, index, alone=len(signals) == 1) for index in signals]
    return times[min(times)] if times else None, channels


def _time(index: int, title: str, cells: list[str], values: np.ndarray) -> TimeColumn | None:
    if (notation := notation_of(cells)) != "number":
        return TimeColumn(index, 1.0, notation == "clock", [])
    if not (step := abs(typical_step(values))) or has_thousands_marks(cells):
        return None
    if unit := names.unit_to_seconds(title):
        return TimeColumn(index, unit, False, [])
    # Steps of one may count rows as well as milliseconds, unless they count from 1970.
    if step == 1 and np.nanmax(values) < 1e11:
        return None
    # The units are further apart than the usual rates, so at most one of them fits.
    plausible = [unit for unit in _UNITS if unit <= 1 or step < 1e-6]
    unit = min(plausible, key=lambda unit: abs(math.log(step * unit * _MIDDLE_RATE)))
    note = f"Column {index + 1} is taken as the time in {_UNITS[unit]}, going by its steps."
    return TimeColumn(index, unit, False, [note])


def _channel(layout: Layout, index: int, alone: bool) -> Channel:
    label, scale = names.split_unit(layout.titles[index])
    if alone and names.lead_rank(label) is None and not names.is_not_ecg(label):
        label = layout.lead or label
    return Channel(index, label, scale or layout.to_millivolts)


def parser_for(layout: Layout, chosen: list[Channel], time: TimeColumn | None) -> BlockParser:
    for channel in chosen:
        if has_thousands_marks(layout.columns[channel.index]):
            raise RecordError(
                f"in {channel.name}, values such as 1,234 or 1.234 could be thousands or decimals; "
                "export it without thousands separators"
            )
    return BlockParser(layout, [c.index for c in chosen], time.column if time else None)
