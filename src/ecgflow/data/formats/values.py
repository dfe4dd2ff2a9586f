"""How cells spell numbers and missing values. Light enough to import while planning."""

import math
import re
from contextlib import suppress
from datetime import time

NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
CLOCK = r"\d:\d\d"
TIME_OF_DAY = r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)\s*(?:([ap])\.?m)?"
_MISSING = re.compile(r"|[-+]?(nan|inf|infinity)|n/?a|null|none|-+|\?|#[A-Z/0]+[!?]?", re.I)


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def to_number(cell: str) -> float:
    """With either decimal mark; NaN if it is no number."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def to_hertz(cell: str) -> float:
    """No ECG is sampled at 1.024 Hz, so in a rate that mark separates thousands."""
    return to_number(re.sub(r"^(\d)[., ](\d{3})$", r"\1\2", cell))


def decimal_mark(cells: list[str]) -> str:
    text = " ".join(cells)
    return "," if len(re.findall(r"\d,\d", text)) > text.count(".") else "."


def has_thousands_marks(cells: list[str], plain: str = "[^.,]+") -> bool:
    """Whether every cell with a mark is like 1,234, and some other matches `plain`, as 987 does."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    return (
        bool(marked)
        and all(re.fullmatch(r"-?[1-9]\d{0,2}([.,]\d{3})+", cell) for cell in marked)
        and any(re.fullmatch(plain, cell) and not is_missing(cell) for cell in cells)
    )


def time_of_day(stamp: str) -> time | None:
    """None for a stamp in UTC, which tells nothing of day and night where it was recorded."""
    found = re.search(TIME_OF_DAY, stamp := stamp.lower())
    if not found or not found[1] or re.search(r"(\dz|utc|gmt)\W*$", stamp):
        return None
    hour = int(found[1]) % 12 + 12 * (found[4] == "p") if found[4] else int(found[1])
    with suppress(ValueError):
        start = time(hour, int(found[2]), int(found[3][:2]))
        # A clock that opens at 0:00 counts from the start.
        return start if start >= time(0, 1) else None
    return None
