"""The cells of a user's CSV or xlsx file. Light enough to import while planning."""

import csv
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from difflib import get_close_matches
from io import BytesIO
from itertools import islice
from pathlib import Path
from zipfile import ZipFile

from ecgflow.data.formats import delimited
from ecgflow.errors import EcgflowError

Rows = dict[int, list[str]]
"""Cells by line or row number, from 1."""
IsTitles = Callable[[list[str]], bool]

MOST_MEGABYTES, TITLES_WITHIN = 200, 50
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

# Accents, soft hyphens and marks of no width.
_UNSEEN = re.compile("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufeff]")


def plain(cell: str) -> str:
    """What two spellings of one name share."""
    return " ".join(unicodedata.normalize("NFKC", cell).split()).casefold()


def person_key(cell: str) -> str:
    """What the spellings of one person's id share, erring toward one person.

    A spreadsheet turns `007` into `7` or `7.0`, and people type `P-07` for `p7` and leave out
    accents. Taking two people for one costs a split little; the reverse leaks.
    """
    letters = unicodedata.normalize("NFKD", re.sub(r"^(\d+)[.,]0+$", r"\1", plain(cell)))
    parts = re.findall(r"\d+|[^\d\s_.,:;#'/-]+", _UNSEEN.sub("", letters))
    return " ".join(part.lstrip("0") or "0" for part in parts)


def bare(title: str) -> str:
    """`Patient ID` and `patient_id` are one title."""
    return re.sub(r"[\W_]", "", title.casefold())


def listed(items: Sequence[object], most: int) -> str:
    """For a message: `2, 3 and 40 more`."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def not_found(what: str, wanted: str, cells: Mapping[str, str]) -> str:
    """For a message. A near miss among `cells` is given by its place, since it may be personal."""
    places = {cell.casefold(): place for place, cell in reversed(list(cells.items()))}
    near = get_close_matches(wanted.casefold(), places, 1)
    return f"it has no {what} '{wanted}'" + "".join(
        f"; the nearest is in {places[c]}" for c in near
    )


@dataclass(frozen=True)
class Sheet:
    """A table from its row of titles down."""

    titles: list[str]
    rows: Rows
    """Each as wide as the titles. None is empty."""
    notes: list[str]
    spelling: Callable[[str], str]

    def find(self, *titles: str) -> int | None:
        """The index of the column with the earliest of these titles."""
        held = list(map(self.spelling, self.titles))
        for title in titles:
            numbers = [n for n, one in enumerate(held, 1) if one == self.spelling(title)]
            if len(numbers) > 1:
                raise EcgflowError(
                    f"columns {listed(numbers, 8)} are all titled '{title}'; rename all but one"
                )
            if numbers:
                return numbers[0] - 1
        return None

    def cells(self, *titles: str) -> list[str] | None:
        column = self.find(*titles)
        return None if column is None else [row[column] for row in self.rows.values()]

    def check_ids(self, column: int) -> None:
        """Refuse people's ids that a code page may have made alike."""
        is_guessed, first = delimited.GUESSED in self.notes, dict[str, tuple[str, int]]()
        for number, row in self.rows.items():
            if (cell := row[column]) != "?" and re.search("[?\ufffd]", cell):
                raise EcgflowError(
                    f"the id in row {number} has a ? in place of a letter, so different people may "
                    "look alike; save the original again as xlsx or CSV UTF-8"
                )
            other, earlier = first.setdefault(person_key(cell), (cell, number))
            if is_guessed and other != cell and not (other + cell).isascii():
                raise EcgflowError(
                    f"it is not in Unicode, so the ids in rows {earlier} and {number} could be one "
                    "person's or two; save it as xlsx or CSV UTF-8"
                )


def read_sheet(path: Path, *needed: Sequence[str], spelling: Callable[[str], str] = bare) -> Sheet:
    """The table that has the `needed` columns, each given as the titles that it may have.

    Two titles are the same if they have the same `spelling`. Errors do not name the file.
    """
    wanted = [set(map(spelling, titles)) for titles in needed]

    def is_titles(row: list[str]) -> bool:
        return all(not titles.isdisjoint(map(spelling, row)) for titles in wanted)

    rows, notes = read_cells(path, is_titles=is_titles)
    if (line := title_line(rows, is_titles)) is None:
        first, *others = (titles[0] for titles in needed)
        if others:
            raise EcgflowError(f"it needs a header row with {first} and {', '.join(others)}")
        early = {
            f"row {number}, column {column}": cell
            for number, row in islice(rows.items(), 5)
            for column, cell in enumerate(row, 1)
        }
        raise EcgflowError(not_found("title", first, early) if rows else "it is empty")
    titles, width = rows[line], len(rows[line])
    body = {number: row for number, row in rows.items() if number > line and row != titles}
    for number, row in body.items():
        if any(row[width:]):
            raise EcgflowError(
                f"row {number} has more cells than there are titles. Give each column a title; "
                "with decimal commas, separate the columns by semicolons"
            )
        body[number] = (row + [""] * width)[:width]
    return Sheet(titles, body, notes, spelling)


def read_cells(
    path: Path, separators: str = delimited.SEPARATORS, is_titles: IsTitles | None = None
) -> tuple[Rows, list[str]]:
    """The rows that hold anything, and notes. Of a workbook, the first sheet with such titles."""
    try:
        _check_size(path.stat().st_size)
        data = path.read_bytes()
    except OSError as error:
        causes = {FileNotFoundError: "there is no such file", IsADirectoryError: "it is a folder"}
        raise EcgflowError(causes.get(type(error), error.strerror)) from error
    if data.startswith(_OLD_EXCEL):
        raise EcgflowError("it is an old or a locked workbook; save it as xlsx or CSV UTF-8")
    if data.startswith(_ZIP):
        sheets = read_workbook(data)
        fitting = (i for i, rows in enumerate(sheets) if title_line(rows, is_titles or any))
        if (index := next(fitting, None)) is None:
            return next(filter(None, sheets), {}), []
        return sheets[index], [f"Sheet {index + 1} is used."] * (len(sheets) > 1)
    lines = delimited.text_lines(data.decode(encoding := delimited.encoding_of(data)))
    if any("\0" in line for line in lines):
        raise EcgflowError("it holds zero bytes, so it is no text; save it as xlsx or CSV UTF-8")
    try:
        early = lines[: 2 * TITLES_WITHIN]
        separator = _find_separator(early, separators, is_titles) or ","
        # A quotation mark that is left open would swallow the rows below it.
        may_be_open = any(line.count('"') % 2 for line in lines)
        return split_rows(lines, separator, strict=may_be_open), delimited.encoding_notes(encoding)
    except csv.Error as error:
        raise EcgflowError(f"a quotation mark is out of place ({error}); remove it") from None


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Rows:
    """The rows that hold anything. One whose cell spans lines has the number of its last."""
    csv.field_size_limit(2**31 - 1)  # Under a wrong separator, a line is one field.
    ended = (line.strip(" ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)
    return filled_rows((reader.line_num, row) for row in reader)


def filled_rows(rows: Iterable[tuple[int, Iterable[str]]]) -> Rows:
    stripped = ((number, [cell.strip() for cell in row]) for number, row in rows)
    return {number: row for number, row in stripped if any(row)}


def title_line(rows: Rows, is_titles: IsTitles) -> int | None:
    """The fullest early row that could be the titles, since a heading may hold a title too."""
    early = islice(rows.items(), TITLES_WITHIN)
    filled = {number: sum(map(bool, row)) for number, row in early if is_titles(row)}
    return max(filled, key=filled.__getitem__, default=None)


def _find_separator(lines: list[str], among: str, is_titles: IsTitles | None) -> str | None:
    """The one that parts known titles best, if any does."""

    def titled_columns(separator: str) -> int:
        rows = split_rows(lines, separator) if is_titles else {}
        if not is_titles or (line := title_line(rows, is_titles)) is None:
            return 0
        below = (len(row) for number, row in rows.items() if number > line)
        return min(len(rows[line]), max(below, default=len(rows[line])))

    columns = {separator: titled_columns(separator) for separator in among}
    if any(columns.values()):
        # Spaces part the words of a title too, so they count only if nothing else does.
        return max(among, key=lambda s: (columns[s] > 1 and s != " ", columns[s]))
    return delimited.find_separator(lines, among)


def _check_size(size: int) -> None:
    if size > MOST_MEGABYTES * 1e6:
        raise EcgflowError(f"it holds over {MOST_MEGABYTES} MB; keep fewer rows or columns")


def read_workbook(data: bytes) -> list[Rows]:
    """The rows that hold anything, of each sheet of an xlsx file."""
    from openpyxl import load_workbook

    def text(value: object) -> str:
        return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)

    file, sheets = BytesIO(data), []
    try:
        _check_size(sum(member.file_size for member in ZipFile(file).infolist()))
        # Its warnings are about styles and extensions.
        with (
            warnings.catch_warnings(action="ignore"),
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()
                rows = enumerate((map(text, row) for row in sheet.values), 1)
                sheets.append(filled_rows(rows))
    except EcgflowError:
        raise
    except Exception:  # A damaged workbook raises whatever its parser meets, and may quote a cell.
        raise EcgflowError("it cannot be read as xlsx; save it again") from None
    return sheets
