"""Tell a text table's columns apart: which gives the time, and which could be signals."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ecgflow.data.formats import names
from ecgflow.data.formats.text_cells import BlockParser, notation_of, to_numbers
from ecgflow.data.formats.text_layout import Layout, holds_values
from ecgflow.data.formats.timeline import typical_step
from ecgflow.data.formats.values import decimal_mark, has_thousands_marks
from ecgflow.data.recording import Channel, RecordError

_DAY_SECONDS = 86_400.0
_UNITS = {1.0: "seconds", 1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}
_UNITS |= {_DAY_SECONDS: "days"}
_MIDDLE_RATE = 450


@dataclass(frozen=True)
class TimeColumn:
    index: int
    to_seconds: float
    early_step: float
    """Roughly the seconds between the first rows; 0 if they do not tell."""
    is_time_of_day: bool
    notes: list[str]

    def seconds(self, column: np.ndarray, latest: float = np.nan) -> tuple[np.ndarray, float]:
        """A block's times, counted on from the `latest` before it, and the new latest."""
        seconds = column * self.to_seconds
        known = ~np.isnan(seconds)
        if not len(times := seconds[known]):
            return seconds, latest
        if self.is_time_of_day:
            steps = np.diff(times, prepend=times[0] if np.isnan(latest) else latest)
            # A step back of over two hours is a new day; a smaller one is jitter or a clock change.
            days = np.cumsum(np.maximum(np.ceil((-steps - 7200) / _DAY_SECONDS), 0))
            seconds[known] = times = times + days * _DAY_SECONDS
        return seconds, float(times[-1])


def classify_columns(layout: Layout) -> tuple[TimeColumn | None, list[Channel]]:
    """The best column of times, if there is one, and every column that could be a signal."""
    times, signals, constant = [], [], set()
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
        elif (
            (timed or rises)
            and not has_thousands_marks(cells)
            and (column := _time_column(index, title, values, notation, timed))
        ):
            # The sensor's own clock is steadier than the time of arrival, and quicker to read.
            times.append(((not rises, notation != "number", bool(column.notes), index), column))
    signals = [index for index in signals if index not in constant] or signals
    best = min(times, key=lambda pair: pair[0])[1] if times else None
    return best, [_channel(layout, index, alone=len(signals) == 1) for index in signals]


def _time_column(
    index: int, title: str, values: np.ndarray, notation: str, named_as_time: bool
) -> TimeColumn | None:
    step = abs(typical_step(values))
    if notation != "number":
        return TimeColumn(index, 1.0, step, notation == "clock", [])
    if not step or (not named_as_time and title):
        return None
    if unit := names.unit_to_seconds(title):
        return TimeColumn(index, unit, step * unit, False, [])
    # Steps of one may count rows as well as milliseconds, unless they count from 1970.
    if step == 1 and np.nanmax(values) < 1e11:
        return None
    # The units are further apart than the usual rates, so at most one of them fits.
    plausible = [unit for unit in _UNITS if unit <= 1 or step < 1e-6]
    unit = min(plausible, key=lambda unit: abs(math.log(step * unit * _MIDDLE_RATE)))
    note = f"Column {index + 1} is taken as the time in {_UNITS[unit]}, going by its steps."
    return TimeColumn(index, unit, step * unit, False, [note])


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
    return BlockParser(layout, [channel.index for channel in chosen], time.index if time else None)
