"""A user's table of waves, one a row: which columns are the wave, and which rows can be used."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ecgflow.data.formats.sheet import Sheet, bare, listed, not_found, person_key, plain, read_sheet
from ecgflow.data.formats.text_columns import to_numbers
from ecgflow.data.formats.values import (
    NUMBER,
    decimal_mark,
    has_thousands_marks,
    is_missing,
    to_number,
)
from ecgflow.errors import EcgflowError

LEAST_POINTS = 8
_IDENTIFIER = re.compile(
    r"|#|unnamed: \d+|index|row|nr\.?|no\.?|id\b.*|id_.*|.*[ _.-]id"
    r"|(subject|patient|person|participant|record|sample|trial)(id|[ _](no|nr|number)\.?)?"
)
_PEOPLE = re.compile(
    r"(id)?(pat|patient|pt|subj|subject|person|participant|individual|proband|volunteer|animal)s?"
    r"(id|no|nr|num|number|code|name)?|pid|mrn"
)
_NO_NAME = ("", "na", "n/a", "nan", "null", "?", "#n/a")


@dataclass(frozen=True)
class WaveTable:
    waves: np.ndarray
    """Waves by points, in the table's own unit."""
    labels: np.ndarray
    groups: np.ndarray | None
    rows: np.ndarray
    """Each wave's line or row in the file."""
    columns: list[int]
    """Each point's column in the file, from 1. The titles may be personal, and are not kept."""
    unit: str
    """Of the positions: `ms`, `s` or none."""
    positions: np.ndarray | None
    """The numbers in the titles, or else 1, 2, …; None if the columns are not a series."""
    notes: list[str]


def read_waves(
    path: Path, label: str, group: str | None = None, ignore: Sequence[str] = ()
) -> WaveTable:
    """`label`, `group` and `ignore` are the titles of the class, the person and unused columns."""
    sheet, named = read_sheet(path, [label], spelling=plain), []
    found = [] if group else _people_columns(sheet, [label, *ignore])
    group = sheet.titles[found[0]] if found else group
    for title in (label, *([group] if group else []), *ignore):
        if (column := sheet.find(title)) is None:
            places = {f"column {number}": one for number, one in enumerate(sheet.titles, 1)}
            raise EcgflowError(not_found("title", title, places))
        named.append(column)
    if len(set(named)) < len(named):
        raise EcgflowError("--label, --group and --ignore must name different columns")
    if group:
        sheet.check_ids(named[1])
    cells = np.array(list(sheet.rows.values()), object).reshape(-1, len(sheet.titles))
    rows, notes = np.array(list(sheet.rows), int), list(sheet.notes)
    notes += [f"Rows that agree in column {i + 1} are taken to be one person's." for i in found]

    def leave_out(unusable: np.ndarray, why: str) -> np.ndarray:
        if unusable.all():
            raise EcgflowError(f"no row is left once those {why} are left out")
        if unusable.any():
            notes.append(f"Rows {why} are left out: {listed(rows[unusable].tolist(), 8)}.")
        return ~unusable

    kept = leave_out(_names(cells[:, named[0]]) == "", "without a label")
    cells, rows = cells[kept], rows[kept]
    columns, positions, unit = _wave_columns(sheet, cells, named)
    used = {*columns, *named}
    others = [index + 1 for index, title in enumerate(sheet.titles) if title and index not in used]
    notes.append(
        f"The wave runs from column {columns[0] + 1} to column {columns[-1] + 1}: "
        f"{len(columns):,} points."
    )
    notes += [f"These columns are not used: {listed(others, 8)}."] * bool(others)
    waves = _numbers(cells[:, columns], rows, columns)
    kept = leave_out(np.isnan(waves).any(1), "with a missing value")
    cells, rows, waves = cells[kept], rows[kept], waves[kept]
    groups = _names(cells[:, named[1]], person_key) if group else None
    if groups is not None and (groups == "").any():
        advice = "fill it in on every row" + ", or --ignore that column" * bool(found)
        place = f"row {rows[groups == ''][0]}, column {named[1] + 1}"
        raise EcgflowError(f"{place} names no person; {advice}")
    labels, numbers = _names(cells[:, named[0]]), [index + 1 for index in columns]
    return WaveTable(waves, labels, groups, rows, numbers, unit, positions, notes)


def name_key(cell: str) -> str:
    """`Normal.` is `normal`, and `1.0` is `1`."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", plain(cell).removesuffix("."))


def _names(cells: np.ndarray, key: Callable[[str], str] = name_key) -> np.ndarray:
    """Each name as it is first spelled; empty if missing."""
    spellings: dict[str, str] = {}
    names = ["" if plain(c) in _NO_NAME else spellings.setdefault(key(c), c) for c in cells]
    return np.array(names, str)


def _people_columns(sheet: Sheet, taken: list[str]) -> list[int]:
    """The column whose title says that it names people, or else a bare `id`, if there is one."""
    free = {i: bare(t) for i, t in enumerate(sheet.titles) if plain(t) not in map(plain, taken)}
    found = [index for index, title in free.items() if _PEOPLE.fullmatch(title)]
    found = found or [index for index, title in free.items() if title == "id"]
    if len(found) > 1:
        numbers = listed([index + 1 for index in found], 8)
        raise EcgflowError(f"columns {numbers} could each name the people; choose with --group")
    return found


def _wave_columns(
    sheet: Sheet, cells: np.ndarray, named: list[int]
) -> tuple[list[int], np.ndarray | None, str]:
    """The series of numbered titles, if most columns are in one; or else all that hold numbers."""
    present = [
        index
        for index, title in enumerate(sheet.titles)
        if index not in named and not _IDENTIFIER.fullmatch(plain(title)) and cells[:, index].any()
    ]
    number = rf"(?:(?<![^\W\d_])-)?{NUMBER.removeprefix('[-+]?')}"
    shapes = {index: re.sub(number, "#", plain(sheet.titles[index])) for index in present}
    numbered = Counter(shapes[index] for index in present if re.search(r"\d", sheet.titles[index]))
    series = {shape for shape, count in numbered.items() if count >= LEAST_POINTS}
    columns = [index for index in present if shapes[index] in series]
    if 2 * len(columns) > len(present):
        found = [re.findall(number, sheet.titles[index]) for index in columns]
        positions = np.array([to_number(numbers[-1]) for numbers in found])
        if len(series) > 1 or len(set(positions)) < len(columns):
            return columns, np.arange(1.0, len(columns) + 1), ""
        unit = "".join(re.findall(r"#[ _]?[(\[]?(m?s)[)\]]?$", series.pop()))
        return [columns[index] for index in positions.argsort()], np.sort(positions), unit
    columns = [index for index in present if _holds_numbers(cells[:200, index])]
    if not columns:
        raise EcgflowError("no other column holds numbers; put one wave in each row")
    return columns, None, ""


def _holds_numbers(cells: np.ndarray) -> bool:
    """Numbers with a unit or a thousands mark count, so that they are refused and not dropped."""
    present = [cell for cell in cells if not is_missing(cell)]
    numbers = sum(
        bool(re.fullmatch(r"[-+\u2212(]?[\d.,' ]+([eE][-+]?\d+)?\D{0,3}", c)) for c in present
    )
    return 2 * numbers > len(present)


def _numbers(cells: np.ndarray, rows: np.ndarray, columns: list[int]) -> np.ndarray:
    flat = cells.ravel()
    sample = flat[np.random.default_rng(0).permutation(len(flat))[:5000]].tolist()
    mark = decimal_mark(sample)
    if has_thousands_marks(sample, plain=r"-?\d{3}"):
        raise EcgflowError("values such as 1,234 may have a thousands separator; export it without")
    values = to_numbers(pa.array(flat, pa.string()), "number", mark).reshape(cells.shape)
    for cell in dict.fromkeys(cells[~(np.abs(values) < 1e30)]):
        if not is_missing(cell):
            row, column = np.argwhere(cells == cell)[0]
            raise EcgflowError(
                f"row {rows[row]}, column {columns[column] + 1} is no plain "
                f"number below 1e30 with '{mark}' as its decimal mark; correct it, or --ignore "
                "that column"
            )
    return values
