"""From a text file to cells, for every kind of table. Light enough to import while planning."""

import csv
import io
import re

SEPARATORS = "\t;|, "
"""The least likely to occur inside a cell comes first."""
BLOCK_BYTES, HEAD_BYTES = 2 << 20, 256 << 10
GUESSED = "The file is read as Windows-1252; if it is in another alphabet, save it as UTF-8."


def encoding_of(data: bytes) -> str:
    """By a byte-order mark, or else the first that fits. Statistics misjudge tables of digits."""
    from bs4 import UnicodeDammit

    found = UnicodeDammit(data or b" ", user_encodings=["utf-8", "cp1252", "latin-1"])
    return str(found.original_encoding)


def encoding_notes(encoding: str) -> list[str]:
    return [] if encoding.startswith("utf") else [GUESSED]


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


def find_separator(lines: list[str], among: str = SEPARATORS) -> str | None:
    """The first that most lines hold unquoted."""
    unquoted = [without_quoted(line) for line in lines if line.strip()]
    holding = {s: sum(s in line for line in unquoted) for s in among}
    common = [s for s in among if 2 * holding[s] > len(unquoted)]
    # Rows may be ragged, with most of them holding one field. A stray comma or space tells nothing.
    return next(iter(common + [s for s in among if holding[s] and s not in ", "]), None)


def without_quoted(line: str) -> str:
    return re.sub(r'"[^"]*"', "q", line).strip(" ")
