"""Rewrite exports of other shapes as the plain table that the text reader takes."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from io import StringIO
from itertools import pairwise, zip_longest
from typing import TextIO

from ecgflow.data.formats import names
from ecgflow.data.formats.delimited import HEAD_BYTES, split_line, text_lines
from ecgflow.data.formats.leads import best_leads
from ecgflow.data.formats.sheet import plain
from ecgflow.data.formats.text_columns import classify_columns
from ecgflow.data.formats.text_layout import SPLIT_NUMBERS, Layout, find_layout, leaps, stated_lead
from ecgflow.data.formats.values import NUMBER
from ecgflow.data.recording import RecordError

Text = Callable[[], TextIO]
Signals = dict[str, list[tuple[int, str, str]]]
"""By label, each sample's line, value and time."""
_MOST_COLUMNS, _MOST_ROWS = 512, 64
_TWO_NUMBERS = re.compile(r'\d[\t;, "]+[-+]?\d')
_LABELLED = re.compile(r"([^\W\d][\w ]*)[:=] ?([-+]?\d+(?:\.\d+)?)(?![\d:])")


def as_plain_table(text: Text) -> tuple[Text, Layout, list[str]]:
    """With one sample a row and one signal a column, and notes; `text` itself if it is so."""
    head, notes = _lines(text, HEAD_BYTES), list[str]()
    late = list(filter(None, head[len(head) // 2 :][:200]))
    if any(map(_is_sideways, head)):
        table = _transposed(_lines(text))
    elif sum(bool(_LABELLED.match(line.lstrip('>"'))) for line in late) > max(10, len(late) / 2):
        table, notes = _from_labelled(_lines(text))
    elif halves := _halves(layout := find_layout(_with_plain_header(head))):
        table = _rejoined(text, layout, *halves)
    elif long_form := _from_long_form(text, layout):
        table, notes = long_form
    else:
        return text, layout, notes
    text = partial(StringIO, table)
    return text, find_layout(_lines(text, HEAD_BYTES)), notes


def as_table(above: list[str], rows: Iterable[Iterable[str]]) -> str:
    return "\n".join([*above, *map("\t".join, rows), ""])


def _lines(text: Text, about: int = -1) -> list[str]:
    with text() as file:
        return text_lines("".join(file.readlines(about)))


def _with_plain_header(lines: list[str]) -> list[str]:
    """A device's header as a rate and a row of titles, in as many lines as it had."""
    top = "\n".join(lines[: 2 * _MOST_COLUMNS])
    if found := re.match(r"# OpenSignals.*\n# (\{.*\})\s*\n# EndOfHeader", top):
        titles, end = [], 3
        for device in json.loads(found[1]).values():
            sensors = dict(zip(device["label"], device["sensor"], strict=False))
            titles += [sensors.get(name, name).removesuffix("BIT") for name in device["column"]]
            fs = device["sampling rate"]
        separator = "\t"
    elif found := re.search(rf"^({NUMBER}) msec/sample\W*\n(\d+) channels?", top, re.M):
        # AcqKnowledge: a name and a unit for each channel, then CH1, CH2, then the sample counts.
        first, count = top.count("\n", 0, found.end()) + 1, int(found[2])
        about, end = lines[first : first + 2 * count], first + 2 * count + 2
        separator = next((s for s in "\t;," if s in lines[end - 2]), "\t")
        titles = ["index"] * (not lines[end - 2].startswith("CH")) + [
            f"{name} ({unit})".replace(separator, " ")
            for name, unit in zip(about[::2], about[1::2], strict=True)
        ]
        fs = 1000 / float(found[1].replace(",", "."))
    else:
        return lines
    return [f"fs = {fs:.4f}", *[""] * (end - 2), separator.join(titles), *lines[end:]]


def _is_sideways(line: str) -> bool:
    """Whether a line holds a whole signal."""
    return len(line) > _MOST_COLUMNS and len(_TWO_NUMBERS.findall(line)) > _MOST_COLUMNS


def _transposed(lines: list[str]) -> str:
    signals = [line.strip("[] ") for line in lines if _is_sideways(line)]
    if len(signals) > _MOST_ROWS:
        raise RecordError(
            f"it has over {_MOST_COLUMNS} columns and {_MOST_ROWS} rows; "
            "export the ECG alone, with one sample a row"
        )
    separator = next(s for s in ("\t", ";", ", ", " ", ",") if signals[0].count(s) > 100)[0]
    rows = zip_longest(*(split_line(line, separator) for line in signals), fillvalue="")
    return as_table([line for line in lines if not _is_sideways(line)], rows)


def _halves(layout: Layout) -> tuple[int, int] | None:
    """Two neighbouring columns that hold the whole part and the decimals of -0,013."""
    for pair in pairwise(range(len(layout.columns))):
        for order in (pair, pair[::-1]):
            whole, decimals = (layout.columns[index] for index in order)
            is_signed = any(re.fullmatch(r"-\d+", cell) for cell in set(whole))
            is_padded = is_signed and any(re.fullmatch(r"0\d+", cell) for cell in set(decimals))
            if is_padded and ("-0" in whole or leaps(decimals)):
                return order
    return None


def _rejoined(text: Text, layout: Layout, whole: int, decimals: int) -> str:
    """One column of decimal commas, after a program has taken them for separators."""
    if max(whole, decimals) > 1 or any(c[-1:].isdigit() for x in layout.columns[2:] for c in x):
        raise RecordError(SPLIT_NUMBERS)
    rows = ([*split_line(line, layout.separator), "", ""] for line in _lines(text))
    # The rate was split too, as in `Messrate;512;414 Hertz`.
    cells = ([r[whole], r[decimals], *(c for c in r[2:] if c[:1].isdigit())] for r in rows)
    lines = [",".join(row).rstrip(",") for row in cells]
    # Swapped columns are certain only if `Lead,Lead I` was swapped with them.
    if whole > decimals and not stated_lead(lines[: layout.first_line]):
        raise RecordError(SPLIT_NUMBERS)
    return as_table(lines, [])


def _from_labelled(lines: list[str]) -> tuple[str, list[str]]:
    """Rows like `ECG:512,LO:0`, as Arduino's serial plotter takes them."""
    signals: Signals = defaultdict(list)
    for number, line in enumerate(lines, 1):
        # A damaged line, or a sign that the leads are off, stands in a sample's place.
        for name, value in _LABELLED.findall(line) or [(s, "nan") for s in signals if line.strip()]:
            signals[name.casefold()].append((number, value, ""))
    return _side_by_side([x for x in lines[:20] if re.search("[HhRr]z|fs", x)], signals, "")


def _names_leads(title: str, cells: list[str]) -> bool:
    """Whether a column says which signal each row belongs to."""
    kinds = set(cells) - {""}
    if not 0 < len(kinds) <= _MOST_ROWS or cells.count("") > len(cells) / 2:
        return False
    are_words = all(kind[0].isalpha() for kind in kinds)
    if re.fullmatch(rf"(?:{names.LEAD}|channel|kanal)(?:[ _]?(?:id|name|no))?", title, re.I):
        return are_words or len(kinds) <= 16
    leads = {kind for kind in kinds if names.lead_rank(kind) is not None and kind != "V"}
    is_key = are_words and title.casefold() in ("signal", "variable", "sensor")
    return is_key or sum(cell in leads for cell in cells) > len(cells) / 20


def _from_long_form(text: Text, layout: Layout) -> tuple[str, list[str]] | None:
    """Rows like `II,-0.84`, then `V1,-0.40`. None if they are all of one signal."""
    keys = [i for i, c in enumerate(layout.columns) if _names_leads(layout.titles[i], c)]
    time, channels = classify_columns(layout) if keys else (None, [])
    if not (values := [channel for channel in channels if channel.index != keys[0]]):
        return None
    title = layout.titles[value := best_leads(values)[0][0].index]
    unit = f" ({names.words(title)[-1]})" if names.split_unit(title)[1] else ""
    signals: Signals = defaultdict(list)
    for number, line in enumerate(_lines(text)[layout.first_line - 1 :], layout.first_line):
        row = split_line(line, layout.separator) + [""] * len(layout.columns)
        label = plain(row[keys[0]]).rstrip(".")
        name = label and f"{'channel ' * label.isdigit()}{label}{unit}"
        signals[name].append((number, row[value], row[time.column] if time else ""))
    clock = (layout.titles[time.column] or "time") if time else ""
    return _side_by_side(layout.preamble, signals, clock) if len({*signals} - {""}) > 1 else None


def _side_by_side(above: list[str], signals: Signals, clock: str) -> tuple[str, list[str]]:
    """The best lead, the signals that keep step with it, and its times if `clock` titles any."""

    def merit(name: str) -> tuple[bool, bool, int]:
        is_lead = names.lead_rank(names.split_unit(name)[0]) is not None
        return is_lead, not names.is_not_ecg(name), len(signals[name])

    best = signals[max(filter(None, signals), key=merit)]
    start, stamps, columns, lost = best[0][0], {time for *_, time in best[:9]}, [], []
    for name, samples in signals.items():
        is_beside = any(time in stamps or abs(n - start) < _MOST_ROWS for n, _, time in samples[:9])
        if name and is_beside and abs(len(samples) - len(best)) < 2:
            columns.append([name, *(value for _, value, _ in samples)])
        elif not names.is_not_ecg(name):
            lines = [n for n, value, _ in samples if re.search(r"\d", value)]
            # A lone line above the samples, such as `fs=250`, is a heading.
            lost += [(len(lines), n) for n in lines if n > start or len(lines) > 1]
    columns += [[clock, *(time for *_, time in best)]] if clock else []
    note = "Rows whose label is missing or out of step with the ECG's are left out"
    notes = [f"{note}: {len(lost):,}, such as line {min(lost)[1]:,}."] if lost else []
    return as_table(above, zip_longest(*columns, fillvalue="")), notes
