"""The columns of a table that may be one of beats, with what their titles and values show."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np

from ecgflow.data.formats import names
from ecgflow.data.formats.beat_stamps import clock_seconds
from ecgflow.data.formats.values import CLOCK, has_thousands_marks, is_missing, to_number

Cells = list[list[str]]

_TITLES_WITHIN, _ROWS_ALIKE = 200, 5
_VALUE = re.compile(rf"[-+\[]?[.,]?\d[-+\d.,|eE\s\]]*(ms|s)?|.*{CLOCK}.*")
_UNIT_OR_SPACE = re.compile(r"\s*m?s$|(?<=\d)\s(?=\d{3}\b)")
# Patterns match a title's words, joined by spaces.
INTERVAL = re.compile(
    r"\b(rr[is]?|r r|r to r|ibis?|ppi|p ?p interval\w*|nni?|rr(interval|data|ms)\w*|inter ?beat"
    r"|beat to beat|heart period)\b|^(beat )?(interval+[es]?|duration)( in)?( m?s| m?sec\w*)?$"
)
_STATISTIC = re.compile(r"\b(mean|avg|average|median|sd|std|max|rmssd|count|rpm|bpm)\b")


@dataclass(frozen=True, eq=False)
class Column:
    title: str
    cells: list[str]

    def says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(" ".join(names.words(self.title))))

    @cached_property
    def is_clock(self) -> bool:
        return any(re.search(CLOCK, cell) for cell in self.cells[len(self.cells) // 2 :][:3])

    @cached_property
    def values(self) -> np.ndarray:
        return clock_seconds(self.cells) if self.is_clock else numbers(self.cells)

    @cached_property
    def steps(self) -> np.ndarray:
        return np.diff(self.values[np.isfinite(self.values)])

    @property
    def rises(self) -> bool:
        return len(self.steps) > 1 and bool(np.mean(self.steps > 0) > 0.95)

    @property
    def is_even(self) -> bool:
        """As a count of rows is, or a sampled signal's clock."""
        return self.rises and np.mean(np.isclose(self.steps, np.median(self.steps), 1e-4)) > 0.95

    @property
    def is_time(self) -> bool:
        # Empatica puts the start of the session where the title would be.
        return self.is_clock or names.is_time(self.title) or bool(re.match(r"\d{4}", self.title))

    @property
    def names_intervals(self) -> bool:
        return self.says(INTERVAL) and not self.says(_STATISTIC) and not self.rises

    @property
    def unit(self) -> float | None:
        return 1.0 if self.is_clock else names.unit_to_seconds(self.title)


def columns_of(rows: Cells) -> list[Column]:
    """The table below any heading. There are none if the heading gives a sampling rate."""
    first = _first_data_row(rows[:_TITLES_WITHIN])
    if first is None or any(re.search(r"(?i)\d\s*Hz\b", " ".join(row)) for row in rows[:first]):
        return []
    titles = _titles(rows[:first])
    body = [_trimmed(row) for row in rows[first:] if not row[0].startswith("#")]
    body = [row for row in body if row != titles]
    while len(body) > 1 and (not _values_in(body[-1]) or _words_in(body[-1]) > _words_in(body[0])):
        body.pop()
    if len(body) == 1 and len(titles) <= 1:
        body = [[cell] for cell in body[0]]
    elif len(titles) <= 1 and _parted_at_commas(body):
        body = [[",".join(row)] for row in body]
    width = int(np.median([len(row) for row in body])) if body else 0
    begins_with_time = Column("", [row[0] for row in body]).rises
    if len(titles) > 1 and not begins_with_time and all(len(row) == 1 for row in body):
        titles = [" ".join(titles)]
    elif len(titles) > begins_with_time and Column(titles[-1], []).names_intervals:
        # A message's several intervals may run on past the last title, as Movesense's do.
        last = len(titles) - 1
        body, width = [[*row[:last], "|".join(row[last:])] for row in body], len(titles)
    elif len(titles) < width:
        titles = [""] * width
    cells = zip_longest(*body, fillvalue="")
    return [Column(title, list(held)) for title, held in zip(titles, cells, strict=False)]


def numbers(cells: list[str]) -> np.ndarray:
    """NaN where a cell holds none."""
    if has_thousands_marks(cells, r"\d{3}"):
        cells = [re.sub("[.,]", "", cell) for cell in cells]
    values = np.array([to_number(cell) for cell in cells])
    for at in np.flatnonzero(np.isnan(values)):
        values[at] = to_number(_UNIT_OR_SPACE.sub("", cells[at]))
    return np.where(np.isfinite(values), values, np.nan)


def _values_in(row: list[str]) -> int:
    return sum(bool(_VALUE.fullmatch(cell)) for cell in row)


def _words_in(row: list[str]) -> int:
    return sum(not is_missing(cell) for cell in row) - _values_in(row)


def _first_data_row(rows: Cells) -> int | None:
    """A line of a heading may hold a number too, but more words beside it than the table's do."""
    valued, words = [_values_in(row) > 0 for row in rows], [_words_in(row) for row in rows]
    for at in range(len(rows)):
        below = range(at + 1, min(at + _ROWS_ALIKE, len(rows)))
        fewest = min((words[row] for row in below if valued[row]), default=words[at])
        if valued[at] and words[at] <= fewest and all(valued[n] or not words[n] for n in below):
            return at
    return None


def _titles(heading: Cells) -> list[str]:
    """The heading's last row, passing over a first value that is missing, with a row of units."""
    rows = [_trimmed(row) for row in heading if not row[0] or not is_missing(row[0])]
    last = rows[-1] if rows else []
    has_unit = any(len(names.words(cell)) == 1 and names.unit_to_seconds(cell) for cell in last)
    if has_unit and len(rows) > 1 and len(_trimmed(rows[-2])) >= len(last):
        return [" ".join(parts) for parts in zip_longest(*rows[-2:], fillvalue="")]
    return last


def _trimmed(row: list[str]) -> list[str]:
    while row and not row[-1]:
        row = row[:-1]
    return row


def _parted_at_commas(body: Cells) -> bool:
    """Whether rows such as `0,812` and `1,024` are one number each."""
    pairs = [row for row in body if len(row) > 1]
    if not pairs or not all(len(row) == 2 and all(map(str.isdecimal, row)) for row in pairs):
        return False
    steps = np.diff([float(row[0]) for row in pairs])
    # Two columns would be a row's number or a time in ms, and then a value.
    is_count, is_clock = np.all(steps == steps[:1]) and np.all(steps > 0), np.all(steps > 5)
    return len(pairs) < 0.9 * len(body) or not (is_count or is_clock)
