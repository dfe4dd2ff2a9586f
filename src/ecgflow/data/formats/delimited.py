"""From a text file to cells, for every kind of table. Light enough to import while planning."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import BinaryIO

SEPARATORS = "\t;|, "
"""The least likely to occur inside a cell comes first."""
TITLES_WITHIN = 50
BLOCK_BYTES, HEAD_BYTES = 2 << 20, 256 << 10

Rows = dict[int, list[str]]
"""Cells by line or row number, from 1."""
IsTitles = Callable[[list[str]], bool]


def encoding_of(data: bytes) -> str:
    """By a byte-order mark, or else the first that fits. Statistics misjudge tables of digits."""
    from bs4 import UnicodeDammit

    found = UnicodeDammit(data or b" ", user_encodings=["utf-8", "cp1252", "latin-1"])
    return str(found.original_encoding)


def read_blocks(open_file: Callable[[], BinaryIO], encoding: str, skip: int = 0) -> Iterator[bytes]:
    """Whole lines in UTF-8, each ending in a line feed, after the first `skip`."""
    with io.TextIOWrapper(open_file(), encoding, "replace") as text:
        for _ in range(skip):
            text.readline()
        while block := text.read(BLOCK_BYTES):
            rest = text.readline()
            end = "" if (rest or block).endswith("\n") else "\n"
            yield (block + rest + end).removeprefix("\ufeff").encode()


def text_lines(text: str) -> list[str]:
    return [line.removeprefix("\ufeff").removesuffix("\n") for line in io.StringIO(text, None)]


def split_line(line: str, separator: str) -> list[str]:
    """For tables whose cells never span lines, so that a stray quotation mark spoils only one."""
    if line and separator != " " and '"' not in line:
        cells = line.split(separator)  # Several times quicker.
    else:
        line = line.strip() if separator == " " else line
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip().strip("'") for cell in cells]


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


def find_separator(
    lines: list[str], among: str = SEPARATORS, is_titles: IsTitles | None = None
) -> str | None:
    """The one that parts known titles best, or else the first that most lines hold unquoted."""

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
    unquoted = [without_quoted(line) for line in lines if line.strip()]
    holding = {s: sum(s in line for line in unquoted) for s in among}
    common = [s for s in among if 2 * holding[s] > len(unquoted)]
    # Rows may be ragged, with most of them holding one field. A stray comma or space tells nothing.
    return next(iter(common + [s for s in among if holding[s] and s not in ", "]), None)


def without_quoted(line: str) -> str:
    return re.sub(r'"[^"]*"', "q", line).strip(" ")
