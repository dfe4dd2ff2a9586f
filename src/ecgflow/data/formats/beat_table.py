"""Find the RR intervals or beat times in a table's cells, as heart-rate apps export them."""

import re
from dataclasses import replace
from datetime import time
from pathlib import Path

import numpy as np

from ecgflow.data.beat_times import (
    MILLISECONDS,
    BeatTimes,
    are_plausible,
    from_intervals,
    from_times,
    seconds_per_unit,
)
from ecgflow.data.formats import names
from ecgflow.data.formats.beat_columns import INTERVAL, Cells, Column, columns_of, numbers
from ecgflow.data.formats.beat_stamps import gaps_before
from ecgflow.data.formats.tachogram import kind_of_series
from ecgflow.data.formats.values import time_of_day
from ecgflow.data.recording import RecordError

_FEWEST_UNTITLED = 10
_HEART_RATE = re.compile(r"\b(hr|bpm|heart ?rate|pulse rate|herzfrequenz)\b")
_POSITION = re.compile(r"\b(samples?|r? ?peaks?|beats?|qrs|onsets?)\b")
_LOST = re.compile(r"^(offline|blocker)$")
# A cell may list several intervals. A comma without a space after it is part of a number.
_LISTED = re.compile(r"-?[.,]?(?:\d{1,2}\s\d{3}\b|\d+)(?:[.,]\d+)*(?:[eE][-+]?\d+)?")
# FIT files fill a message's unused places with the largest 16-bit number.
_PADDING = (65_535, 65.535)
# Whole numbers that rise by less than this may as well be sample numbers at up to 500 Hz.
_SURELY_MILLISECONDS = 600


def may_hold_beats(opening: Cells) -> bool:
    """Whether a table that begins with these rows is worth reading to its end."""
    try:
        return read_beat_table(Path(), opening, None) is not None
    except RecordError:
        return True


def read_beat_table(path: Path, rows: Cells, fs: float | None) -> BeatTimes | None:
    """None if the table is not one of beats."""
    columns = columns_of(rows)
    if any(names.lead_rank(c.title) is not None and not c.says(INTERVAL) for c in columns):
        return None
    titled = [column for column in columns if column.names_intervals]
    others = [
        column
        for column in columns
        if column not in titled and not column.rises and np.isfinite(column.values).mean() > 0.5
    ]
    if titled:
        if any(names.is_generic(c.title) and not names.is_not_ecg(c.title) for c in others):
            return None
        return _intervals(path, titled[0], columns, fs)
    others = [column for column in others if not column.is_clock]
    if any(c.says(_HEART_RATE) for c in others) and all(names.is_not_ecg(c.title) for c in others):
        raise RecordError(
            "it holds heart rates, which are averaged over beats; export RR intervals or the ECG"
        )
    if len(columns) == 0 or len(columns[0].cells) < _FEWEST_UNTITLED:
        return None
    uneven = [column for column in columns if column.rises and not column.is_even]
    if len(others) == 1 and not _names_another_thing(others[0].title):
        return _untitled_intervals(path, others[0], columns, fs)
    if uneven and all(_names_another_thing(column.title) for column in others):
        return _times(path, max(uneven, key=lambda column: column.is_time), fs)
    return None


def _names_another_thing(title: str) -> bool:
    """Neither an ECG nor intervals, as a bare unit of time may be."""
    return names.is_not_ecg(title) and not (
        len(names.words(title)) == 1 and names.unit_to_seconds(title)
    )


def _untitled_intervals(
    path: Path, column: Column, columns: list[Column], fs: float | None
) -> BeatTimes | None:
    if not (unit := seconds_per_unit(column.values)) or names.split_unit(column.title)[1]:
        return None
    if np.mean(column.values < 0) > 0.05:
        return None
    if clocks := [c for c in columns if c is not column and (c.is_time or c.rises)]:
        # Beside a beat's time, its interval is the time's step.
        usual = np.nanmedian(column.values) * unit
        for clock in (c for c in clocks if c.rises and not c.is_even):
            step = np.median(clock.steps)
            if np.isclose([step, step / MILLISECONDS], usual, rtol=0.1).any():
                return _intervals(path, column, columns, None)
        if not all(c.is_even and np.median(c.steps) == 1 and not c.is_time for c in clocks):
            return None
    kind = kind_of_series(column.values)
    if kind == "waveform" or (fs and kind == "either"):
        return None
    if fs:
        raise RecordError(
            "its values look like RR intervals, yet --fs says that they are samples. Leave out "
            "--fs; or if it is an ECG, title the column ECG"
        )
    if kind == "either":
        raise RecordError(
            "its values could be RR intervals or an ECG's samples. Title the column RR, or give "
            "the ECG's rate in Hz with --fs"
        )
    return _intervals(path, column, columns, None)


def _intervals(path: Path, column: Column, columns: list[Column], fs: float | None) -> BeatTimes:
    clocks = [c for c in columns if c is not column and (c.is_time or (c.rises and not c.is_even))]
    clocks = [clock for clock in clocks if len(clock.steps) and clock.steps.any()]
    # With no clock to say how long it was, an empty cell is one lost beat.
    parts = [_LISTED.findall(cell) or [""] * (not clocks) for cell in column.cells]
    rows = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    values = numbers([cell for part in parts for cell in part])
    kept = ~np.isin(values, _PADDING) & ((values > 0) | (not clocks))
    values, rows = values[kept], rows[kept]

    in_samples = "samples" in names.words(column.title)
    if in_samples and not fs:
        raise RecordError("its intervals are counted in samples; give the rate in Hz with --fs")
    unit = 1 / fs if in_samples and fs else column.unit or seconds_per_unit(values)
    if unit is None or not are_plausible(values * unit):
        raise RecordError(
            "its column of intervals holds no heart's RR intervals; check its unit, s or ms"
        )
    values, lost = values * unit, np.zeros(len(values), bool)
    for flags in (c for c in columns if c.says(_LOST)):
        lost |= np.isin(np.char.lower(flags.cells), ("1", "true"))[rows]

    if clocks:
        stamps = clocks[0].values
        if np.mean(clocks[0].steps < 0) > 0.5:  # The newest row comes first.
            values, lost, rows = values[::-1], lost[::-1], rows[::-1]
        gaps = gaps_before(values, stamps[rows], np.diff(rows, append=-1) != 0)
        at = np.flatnonzero(gaps)
        values, lost = np.insert(values, at, gaps[at]), np.insert(lost, at, True)
    notes = [] if column.names_intervals else [_read_as("RR intervals", unit)]
    return replace(from_intervals(path, values, notes, lost), start=_start(clocks))


def _times(path: Path, column: Column, fs: float | None) -> BeatTimes | None:
    is_named = column.is_time or column.says(_POSITION) or column.says(INTERVAL)
    # A phone stamps a message's arrival, whose scatter would pass for fibrillation.
    if (names.is_not_ecg(column.title) and not is_named) or "phone" in names.words(column.title):
        return None
    whole = bool(np.all(column.steps % 1 == 0))
    unit = column.unit or seconds_per_unit(column.steps)
    if whole and column.unit is None and not (column.is_time and unit):
        if fs:
            return from_times(path, column.values / fs, [], fs)
        step = np.median(column.steps)
        if step > 30 and (unit is None or step < _SURELY_MILLISECONDS or column.says(_POSITION)):
            raise RecordError(
                "its rising numbers could be samples or milliseconds. Give the rate in Hz with "
                "--fs, which for milliseconds is 1000"
            )
    if unit is None or not are_plausible(column.steps * unit):
        return None
    if whole and unit >= 1:
        raise RecordError("its times are in whole seconds, too coarse for beats")
    notes = [] if column.unit else [_read_as("beat times", unit)]
    return replace(from_times(path, column.values * unit, notes), start=_start([column]))


def _start(columns: list[Column]) -> time | None:
    """The earliest stamp of the first column that shows a clock."""
    clock = next((c for c in columns if c.is_clock and np.isfinite(c.values).any()), None)
    return time_of_day(clock.cells[np.nanargmin(clock.values)]) if clock else None


def _read_as(what: str, unit: float) -> str:
    return f"No title says so, but the numbers are read as {what} in {'s' if unit == 1 else 'ms'}."
