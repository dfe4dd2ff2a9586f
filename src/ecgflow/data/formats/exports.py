"""Rewrite exports of other shapes as the plain table that the text reader takes."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path

from ecgflow.data.formats import names
from ecgflow.data.formats.delimited import (
    HEAD_BYTES,
    encoding_of,
    read_blocks,
    split_line,
    text_lines,
)
from ecgflow.data.formats.leads import best_leads
from ecgflow.data.formats.text_columns import classify_columns
from ecgflow.data.formats.text_layout import Layout, find_layout
from ecgflow.data.formats.values import NUMBER
from ecgflow.data.recording import RecordError
from ecgflow.errors import EcgflowError

_MOST_COLUMNS, _MOST_ROWS = 512, 64
_LABELLED = re.compile(r"([^\W\d][\w ]*)[:=] ?([-+]?\d+(?:\.\d+)?)(?![\d:])")

Text = Callable[[int], Iterator[bytes]]
"""Gives a table's blocks, after skipping a number of lines."""


def text_of(path: Path) -> Text:
    with path.open("rb") as file:
        # Without a last character that may be cut in two.
        encoding = encoding_of(file.read(HEAD_BYTES).rstrip(bytes(range(128, 256))))
    return partial(read_blocks, lambda: path.open("rb"), encoding)


def text_of_workbook(path: Path) -> Text:
    """The sheet with the most rows."""
    from ecgflow.data.formats.sheet import read_workbook

    try:
        rows = max(read_workbook(path.read_bytes()), key=len)
    except EcgflowError as error:
        raise RecordError(str(error)) from None
    return _in_memory(_as_table([], (rows.get(n + 1, []) for n in range(max(rows, default=0)))))


def as_plain_table(text: Text) -> tuple[Text, Layout]:
    """With one sample a row and one signal a column."""
    head, table = _head(text), None
    if any(map(_is_sideways, head)):
        table = _transposed(_lines(text))
    elif _is_labelled(head):
        table = _from_labelled(_lines(text))
    elif (key := _key_column(layout := find_layout(_with_plain_header(head)))) is not None:
        time, channels = classify_columns(layout)
        if values := [channel for channel in channels if channel.index != key]:
            lines, value = _lines(text), best_leads(values)[0][0].index
            rows = (split_line(line, layout.separator) for line in lines[layout.first_line - 1 :])
            above, at = lines[: layout.title_line - 1], time.index if time else None
            table = _from_long_form(above, layout.titles, rows, key, value, at)
    if table is None:
        return text, layout
    return _in_memory(table), find_layout(_head(_in_memory(table)))


def stream_layout(head: bytes) -> Layout:
    """A stream cannot be rewritten whole, so it must be a plain table already."""
    lines = text_lines(head.decode())
    if _is_labelled(lines):
        raise RecordError("its values have labels, as in ECG:512; send the numbers alone")
    layout = find_layout(_with_plain_header(lines))
    if (key := _key_column(layout)) is not None and len(set(layout.columns[key])) > 1:
        raise RecordError("its leads take turns in the rows; send one column for each lead")
    return layout


def _in_memory(table: bytes) -> Text:
    return partial(read_blocks, partial(io.BytesIO, table), "utf-8")


def _lines(text: Text) -> list[str]:
    return [line for block in text(0) for line in text_lines(block.decode())]


def _head(text: Text) -> list[str]:
    head = b""
    for block in text(0):
        if len(head := head + block) >= HEAD_BYTES:
            break
    return text_lines(head[: head.find(b"\n", HEAD_BYTES) + 1 or None].decode())


def _key_column(layout: Layout) -> int | None:
    is_key = map(_names_leads, layout.titles, layout.columns)
    return next((i for i, found in enumerate(is_key) if found and len(layout.columns) > 1), None)


def _as_table(above: list[str], rows: Iterable[Iterable[str]]) -> bytes:
    return "\n".join([*above, *map("\t".join, rows), ""]).encode()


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
    return (
        len(line) > 2 * _MOST_COLUMNS
        and len(re.findall(r'\d[\t;, "]+[-+]?\d', line)) > _MOST_COLUMNS
    )


def _transposed(lines: list[str]) -> bytes:
    signals = [line.strip("[] ") for line in lines if _is_sideways(line)]
    if len(signals) > _MOST_ROWS:
        raise RecordError(
            f"it has over {_MOST_COLUMNS} columns and {_MOST_ROWS} rows; "
            "export the ECG alone, with one sample a row"
        )
    separator = next(s for s in ("\t", ";", ", ", " ", ",") if signals[0].count(s) > 100)[0]
    rows = zip_longest(*(split_line(line, separator) for line in signals), fillvalue="")
    return _as_table([line for line in lines if not _is_sideways(line)], rows)


def _is_labelled(lines: list[str]) -> bool:
    """Whether rows are like `ECG:512,LO:0`, as Arduino's serial plotter takes them."""
    late = [line for line in lines[len(lines) // 2 :][:200] if line]
    return (
        len(late) > 20 and sum(bool(_LABELLED.match(x.lstrip(">"))) for x in late) > len(late) / 2
    )


def _from_labelled(lines: list[str]) -> bytes:
    signals = defaultdict(list)
    for name, value in _LABELLED.findall("\n".join(lines)):
        signals[name].append(value)
    return _side_by_side(
        [line for line in lines[:20] if re.search("[HhRr]z|fs", line)], signals, {}
    )


def _names_leads(title: str, cells: list[str]) -> bool:
    """Whether a column says which signal each row belongs to."""
    kinds = set(cells) - {""}
    if not 0 < len(kinds) <= _MOST_ROWS or cells.count("") > len(cells) / 2:
        return False
    if re.fullmatch(rf"(?:{names.LEAD}|channel|kanal)(?:[ _]?(?:id|name|no))?", title, re.I):
        return len(kinds) <= 16 or not any(re.fullmatch(NUMBER, kind) for kind in kinds)
    leads = {kind for kind in kinds if names.lead_rank(kind) is not None and kind != "V"}
    is_key = re.fullmatch("signal|variable|sensor", title, re.I) and all(
        k[0].isalpha() for k in kinds
    )
    return bool(is_key) or sum(cell in leads for cell in cells) > len(cells) / 20


def _from_long_form(
    above: list[str],
    titles: list[str],
    rows: Iterable[list[str]],
    key: int,
    value: int,
    time: int | None,
) -> bytes | None:
    """`key`, `value` and `time` are columns' indices. None if the rows are all of one signal."""
    unit = names.split_unit(titles[value])
    suffix = f" ({names.words(titles[value])[-1]})" if unit[1] else ""
    signals, times = defaultdict(list), defaultdict(list)
    for row in rows:
        row += [""] * (max(key, value, time or 0) + 1 - len(row))
        if row[key]:
            name = f"{'channel ' * row[key].isdigit()}{row[key]}{suffix}"
            signals[name].append(row[value])
            if time is not None:
                times[name].append(row[time])
    if len(signals) < 2:
        return None
    title = "" if time is None else titles[time] or "time"
    return _side_by_side(above, signals, {name: [title, *cells] for name, cells in times.items()})


def _side_by_side(
    above: list[str], signals: dict[str, list[str]], times: dict[str, list[str]]
) -> bytes:
    """The best lead, with its times and the signals that have as many samples as it has."""

    def merit(name: str) -> tuple[bool, bool, int]:
        is_lead = names.lead_rank(names.split_unit(name)[0]) is not None
        return is_lead, not names.is_not_ecg(name), len(signals[name])

    best = max(signals, key=merit)
    columns = [
        [n, *cells] for n, cells in signals.items() if abs(len(cells) - len(signals[best])) < 2
    ]
    return _as_table(above, zip_longest(*columns, *([times[best]] if times else []), fillvalue=""))
