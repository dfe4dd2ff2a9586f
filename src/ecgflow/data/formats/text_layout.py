"""Find the table in a text file, from its first lines, and what the lines above it state."""

import re
from itertools import pairwise, takewhile, zip_longest
from statistics import median
from typing import NamedTuple

from ecgflow.data.formats import delimited, names
from ecgflow.data.formats.delimited import split_line
from ecgflow.data.formats.sheet import plain
from ecgflow.data.formats.values import CLOCK, NUMBER, is_missing, to_hertz, to_number
from ecgflow.data.recording import RecordError, rate_is_supported

NO_SEPARATOR = "\x1f"
SPLIT_NUMBERS = (
    "its rows have more fields than columns, as when commas both separate columns "
    "and mark decimals; export it with semicolons or decimal points"
)
_VALUE = re.compile(
    rf"[(\u2212]?[-+.,]?\d[-+.,\d\seE)]*|(?:\[|(?:[A-Z][a-z]{{2}} )?\d.*)?\d?{CLOCK}.*"
)
_UNIT_KEY = r"units?|einheit|unit[éà]|unidade?|eenheid"
_PERSONAL_KEY = re.compile(r"name|nom|patient|subject|birth|dob|geburt|naissance", re.I)
_AMOUNT = r"(\d+(?:[.,]\d+)?)"
_RATE_KEY = r"sampl\w*[ _-]?(?:rate|freq\w*)|\bfs\b|\bsrate|messrate|abtast\w+|chantillonnage"
_RATE_KEY += r"|muestreo|campionamento|amostragem|^\W*(?:rate|frequency)\b"
_PERIOD = rf"(?:^\W*|sampl\w*\W)(?:interval|period)\W+{_AMOUNT} ?(\w+)"
_HERTZ = r"hz|hertz|herc|sps|гц|герц|赫|ヘルツ|헤르츠"
_OTHER_FREQUENCY = r"filt|pass|notch|band|mains|cut|\b[hl]pf?\b|\bacc|resp|ppg"


class Layout(NamedTuple):
    """Where a table of signals lies in its file. `first_line`, from 1, holds the first sample."""

    separator: str
    preamble: list[str]
    """The lines above the titles. They may be personal, so only a rate, unit and lead are taken."""
    titles: list[str]
    """One a column, with its unit; empty where the file gives none."""
    columns: list[list[str]]
    """The first cells of each column."""
    first_line: int


def stated_rates(preamble: list[str]) -> list[float]:
    """In Hz: those under a known key or, since phones translate the keys, any amount in hertz."""
    keyed, in_hertz = set(), set()
    for line in map(plain, preamble):
        rate = re.search(rf"(?:{_RATE_KEY})\D{{0,16}}{_AMOUNT}(?: ?khz)?", line)
        if re.search(_OTHER_FREQUENCY, line[: rate.end()] if rate else line):
            continue
        if rate:
            keyed.add(1000 * to_number(rate[1]) if "khz" in rate[0] else to_hertz(rate[1]))
        elif period := re.search(_PERIOD, line):
            seconds = to_number(period[1]) * (names.unit_to_seconds(period[2]) or 0)
            keyed |= {1 / seconds} if seconds else set()
        in_hertz |= set(map(to_hertz, re.findall(rf"{_AMOUNT}\W?(?:{_HERTZ})", line)))
    return sorted(keyed or set(filter(rate_is_supported, in_hertz)) or in_hertz)


def stated_unit(preamble: list[str]) -> float | None:
    """From a line such as `Unit,µV`. A line with a number gives a gain or a range instead."""
    about_unit = re.compile(r"\D*([^\W\d][v\u0432]\b|volt|unit|einheit)\D*", re.I).fullmatch
    lines = (re.sub(r'[:;="\t|]', " ", line).strip(", ") for line in filter(about_unit, preamble))
    scales = {names.split_unit(line)[1] for line in lines} - {None}
    return scales.pop() if len(scales) == 1 else None


def stated_lead(preamble: list[str]) -> str | None:
    """From a line such as `Lead,Lead I`."""
    pattern = rf"\W*(?:(?:{names.LEAD})\W+){{1,2}}(I{{1,3}}|MLII|aV[RLF]|V\d)\W*"
    return next((m[1] for line in preamble if (m := re.fullmatch(pattern, line, re.I))), None)


def find_layout(lines: list[str]) -> Layout:
    if sum(line.count("\0") for line in lines) > sum(map(len, lines)) / 500:
        raise RecordError(
            "it is in no format that ecgflow knows, and has no WFDB header (.hea) beside it; "
            "export the ECG as CSV UTF-8, EDF or WFDB"
        )
    separator = _separator(lines)
    rows = [split_line(line, separator) for line in lines]
    first = _first_data_row(rows)
    while first and _is_damaged_sample(rows[first - 1], rows[first - 2] if first > 1 else []):
        first -= 1
    table = [row for row in rows[first:] if any(row)] or rows[first:]
    title_row, titles = _titles(rows[:first], width := median(map(_width, table[:200])))
    if separator == "," and titles and width > len(titles):
        raise RecordError(SPLIT_NUMBERS)
    columns = [list(cells[1:]) for cells in zip_longest(titles, *table, fillvalue="")]
    titles += [""] * (len(columns) - len(titles))
    return Layout(separator, lines[:title_row], titles, columns, first + 1)


def leaps(cells: list[str]) -> bool:
    """A signal moves smoothly, where the digits after a decimal mark leap about."""
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    steps = [abs(a - b) for a, b in pairwise(numbers)]
    return bool(steps) and 8 * median(steps) > median(numbers)


def _is_damaged_sample(row: list[str], above: list[str]) -> bool:
    """Whether a row just above the samples is one of them, and no title, unit or setting."""
    text = " ".join(row).strip(" -=_|:`")
    if not text or text[0] == "#" or any(map(names.is_known, row)) or stated_rates([text]):
        return False
    known = [names.is_known(names.split_unit(c)[0]) and not re.search(r"\d{3}", c) for c in above]
    if len(above) >= len(row) and all(known) and not _is_unit_row(row):
        return len(row) > 1 or not text.replace(" ", "").isalpha()
    return bool(re.search(r"\d", row[0])) and not re.search(r"[^\W\d]{2}|^[^\W\d]\d\d?$", row[0])


def holds_values(cells: list[str]) -> bool:
    """Whether a column holds numbers or times, rather than words."""
    present = [cell for cell in _spread(cells) if not is_missing(cell)]
    return sum(bool(_VALUE.fullmatch(cell)) for cell in present) * 2 >= len(present)


def _spread(items: list[str]) -> list[str]:
    return items[:: len(items) // 200 + 1]


def _width(row: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _separator(lines: list[str]) -> str:
    numeric = [line for line in lines if re.match(r"""[\s"'\[(,;]*[-+.\u2212]?\d""", line)]
    body = _spread(numeric or [line for line in lines if line.strip()])
    body = list(map(delimited.without_quoted, body[len(body) // 2 :]))
    if (separator := delimited.find_separator(body)) and separator != ",":
        return separator
    # Commas may mark decimals instead.
    if separator and all(re.fullmatch(rf"{NUMBER}((?<!,) +{NUMBER})+", line) for line in body):
        return " "
    single = sum(bool(re.fullmatch(r"[-\u2212]?\d+(,\d+)?([eE][-+]?\d+)?", x)) for x in body)
    heading = takewhile(lambda line: not _VALUE.fullmatch(line), lines)
    cells = split_line(above := ["", *(line for line in heading if line.strip(", "))][-1], ",")
    is_setting = len(cells) < 2 or _is_setting(cells, 2) or _is_unit_row(cells) or _is_detail(cells)
    if any(map(names.is_known, cells)) and not is_setting:
        return ","
    are_columns = separator and (single < 0.9 * len(body) or _are_two_numbers(numeric, above))
    return "," if are_columns else NO_SEPARATOR


def _are_two_numbers(lines: list[str], above: str) -> bool:
    """Whether untitled rows such as `12,345` hold two numbers each, rather than one."""
    pairs = re.findall(r"(?m)^ *(-?\d+),(\d+) *$", "\n".join(lines).replace("\u2212", "-"))
    is_one_lead = names.split_unit(above)[1] or names.lead_rank(above) is not None
    if is_one_lead or not pairs or any(a == "-0" or re.match(r"0\d", b) for a, b in pairs):
        return False
    whole, decimals = map(list, zip(*pairs, strict=True))
    if leaps(decimals) and not all(int(a) < int(b) for a, b in pairwise(whole)):
        raise RecordError(
            "its rows could be one column with decimal commas or two of whole numbers; "
            "add a first row of column titles, such as ECG or ECG1,ECG2"
        )
    return True


def _first_data_row(rows: list[list[str]]) -> int:
    filled = [index for index, row in enumerate(rows) if any(row) or row == [""]]
    late = zip_longest(*(rows[index] for index in filled[len(filled) // 2 :]), fillvalue="")
    numeric = [at for at, cells in enumerate(map(list, late)) if any(cells) and holds_values(cells)]

    def is_data(row: list[str]) -> bool:
        cells = [row[index] for index in numeric if index < len(row) and row[index].strip("-")]
        values = sum(bool(_VALUE.fullmatch(cell)) or is_missing(cell) for cell in cells)
        # As pandas writes the titles of a table that has none.
        numbered_titles = len(row) > 1 and row == ["", *map(str, range(len(row) - 1))]
        return (values * 2 > len(cells) and not numbered_titles) or row == [""]

    for position, index in enumerate(filled if numeric else []):
        following = [is_data(rows[at]) for at in filled[position : position + 8]]
        if all(following[:3]) and sum(following) >= 0.75 * len(following):
            return index
    raise RecordError(
        "it holds no table of plain numbers; export the ECG with one sample a row, "
        "as CSV, EDF or WFDB"
    )


def _titles(above: list[list[str]], width: float) -> tuple[int, list[str]]:
    """The row of titles and its cells, joined with any row of units below it."""
    at, units = len(above), list[str]()
    for index in [index for index, row in enumerate(above) if any(row)][:-4:-1]:
        row = [cell.lstrip("#%- ") for cell in above[index]]
        if _is_setting(row, width):
            break
        if _is_unit_row(row) and not units:
            at, units = index, row
        elif _is_title_row(row, width):
            pairs = zip_longest(row, units, fillvalue="")
            return index, [f"{a} ({b.strip('()[]')})" if b not in a else a for a, b in pairs]
    return at, units


def _is_setting(row: list[str], width: float) -> bool:
    """Such as `Unit,mV` or `Lead,Lead I`."""
    if width == 1 and len(row) == 1:
        return bool(re.search(r"[,;:=\t]", row[0]))
    has_key = any(re.fullmatch(f"{names.LEAD}|{_UNIT_KEY}", cell, re.I) for cell in row)
    return has_key and not any(names.is_time(cell) or names.is_generic(cell) for cell in row)


def _is_unit_row(row: list[str]) -> bool:
    is_unit = [
        bool(names.unit_to_millivolts(cell) or names.unit_to_seconds(cell) or ":mm" in cell)
        for cell in row
        if cell and not names.is_generic(cell) and not re.search(r"\w\W*[ _(\[]\w", cell)
    ]
    has_lead = any(names.lead_rank(cell) is not None and cell != "V" for cell in row)
    return any(is_unit) and not has_lead and not any(re.search(r"\d|time", c, re.I) for c in row)


def _is_title_row(row: list[str], width: float) -> bool:
    is_wide_enough = _width(row) * 2 > width or (_width(row) > 1 and names.is_time(row[0]))
    names_signal = any(names.lead_rank(c) is not None or names.is_generic(c) for c in row)
    has_number = any(re.fullmatch(NUMBER, cell) for cell in row)
    return is_wide_enough and not has_number and (names_signal or not _is_detail(row))


def _is_detail(row: list[str]) -> bool:
    """Such as a name, a date or a serial number."""
    return bool(_PERSONAL_KEY.search(row[0]) or re.search(r"\d{3}", " ".join(row)))
