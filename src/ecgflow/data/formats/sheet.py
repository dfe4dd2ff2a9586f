"""The cells of a user's CSV or xlsx file, from the row of titles down."""

import csv
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from zipfile import ZipFile

from ecgflow.config.schema import unknown
from ecgflow.errors import EcgflowError

MOST_MEGABYTES = 200
_TITLES_WITHIN = 50
_SEPARATORS = "\t;,| "
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
Rows = dict[int, list[str]]
"""By line or row number."""
IsTitle = Callable[[str], bool]


@dataclass(frozen=True)
class Sheet:
    titles: list[str]
    rows: Rows
    """Each as wide as the titles. None is empty."""
    notes: list[str]

    def column(self, title: str) -> int:
        found = [index for index, one in enumerate(self.titles) if plain(one) == plain(title)]
        if len(found) > 1:
            raise EcgflowError(f"{len(found)} columns are titled '{title}'; rename all but one")
        if not found:
            raise EcgflowError(unknown("column", title, self.titles))
        return found[0]


def plain(cell: str) -> str:
    """What two spellings of one name share."""
    return " ".join(cell.split()).casefold()


def bare(title: str) -> str:
    """`Patient ID` and `patient_id` are one title."""
    return re.sub(r"[\W_]", "", title.casefold())


def read_sheet(path: Path, title: str, spelling: Callable[[str], str] = plain) -> Sheet:
    """The table whose row of titles has `title` in it. Of a workbook, the first sheet with one.

    Two titles are the same if they have the same `spelling`.
    """

    def is_title(cell: str) -> bool:
        return spelling(cell) == spelling(title)

    if not path.is_file():
        raise EcgflowError("it is a folder" if path.is_dir() else "there is no such file")
    with path.open("rb") as file:
        opening = file.read(4)
    _check_size(path.stat().st_size)
    if opening == _OLD_EXCEL:
        raise EcgflowError("it is an old or a locked workbook; save it as xlsx or CSV UTF-8")
    rows, notes = _workbook(path, is_title) if opening == _ZIP else (_text(path, is_title), [])
    line = _title_line(rows.items(), is_title)
    if line is None:
        widest = max(islice(rows.values(), _TITLES_WITHIN), key=len, default=[])
        titles = [
            cell for row in islice(rows.values(), 5) if len(row) == len(widest) for cell in row
        ]
        raise EcgflowError(unknown("column", title, titles) if titles else "it is empty")
    titles = rows[line]
    body = {number: row for number, row in rows.items() if number > line and row != titles}
    width = len(titles)
    for number, row in body.items():
        if any(row[width:]):
            raise EcgflowError(
                f"row {number} has more cells than there are titles. Give each column a title; "
                "with decimal commas, separate the columns by semicolons"
            )
    return Sheet(titles, {n: (row + [""] * width)[:width] for n, row in body.items()}, notes)


def _check_size(size: int) -> None:
    if size > MOST_MEGABYTES * 1e6:
        raise EcgflowError(f"it holds over {MOST_MEGABYTES} MB; keep fewer rows or columns")


def _filled(rows: Iterable[tuple[int, Iterable[str]]]) -> Rows:
    stripped = ((number, [cell.strip() for cell in row]) for number, row in rows)
    return {number: row for number, row in stripped if any(row)}


def _title_line(rows: Iterable[tuple[int, list[str]]], is_title: IsTitle) -> int | None:
    """The fullest early row that has the title, since a heading may hold the word too."""
    early = islice(rows, _TITLES_WITHIN)
    filled = {n: sum(map(bool, row)) for n, row in early if any(map(is_title, row))}
    return max(filled, key=filled.__getitem__, default=None)


def _text(path: Path, is_title: IsTitle) -> Rows:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise EcgflowError("it is neither xlsx nor UTF-8 text; save it as xlsx or CSV UTF-8")
    lines = [line.strip(" \n") + "\n" for line in text.split("\n")]

    def split(some: list[str], separator: str, strict: bool = False) -> Rows:
        reader = csv.reader(some, delimiter=separator, skipinitialspace=True, strict=strict)
        return _filled((reader.line_num, row) for row in reader)

    def fit(separator: str) -> tuple[bool, int]:
        """Whether it parts the titles, and into how many columns that the next row has too."""
        early = split(lines[: 2 * _TITLES_WITHIN], separator)
        line = _title_line(early.items(), is_title)
        widths = [len(row) for number, row in early.items() if number >= (line or 0)]
        return line is not None, min(widths[0], max(widths[1:], default=1)) if widths else 0

    csv.field_size_limit(MOST_MEGABYTES << 20)  # Under a wrong separator, a line is one field.
    try:
        return split(lines, max(_SEPARATORS, key=fit), strict=True)
    except csv.Error as error:
        raise EcgflowError(f"a quotation mark is out of place ({error}); remove it") from None


def _workbook(path: Path, is_title: IsTitle) -> tuple[Rows, list[str]]:
    from openpyxl import load_workbook

    def text(value: object) -> str:
        return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)

    first: Rows = {}
    try:
        with ZipFile(path) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()))
        # Its warnings are about styles and extensions. Given a file, it ignores the suffix.
        with (
            warnings.catch_warnings(action="ignore"),
            path.open("rb") as file,
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()
                rows = _filled(enumerate((map(text, row) for row in sheet.values), 1))
                if _title_line(rows.items(), is_title) is not None:
                    return rows, [f"The sheet '{sheet.title}' is used."] * (
                        len(book.worksheets) > 1
                    )
                first = first or rows
    except EcgflowError:
        raise
    except Exception as error:  # A damaged workbook raises whatever its parser meets.
        raise EcgflowError(f"it cannot be read as xlsx ({error}); save it again") from error
    return first, []
