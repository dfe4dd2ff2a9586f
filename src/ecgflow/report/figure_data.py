"""A figure's data, read back from what was drawn, so that the two cannot differ."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection, PathCollection, QuadMesh
from matplotlib.colors import to_hex
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.lines import AxLine, Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, ScalarFormatter

COLUMNS = [
    *("panel", "title", "x_axis", "y_axis", "mark", "kind", "series", "colour"),
    *("x", "y", "x_end", "y_end", "value", "x_name", "y_name", "text"),
]
_UNNAMED = re.compile(r"(_(child|container|nolegend_)\d*)?")
Mark = dict[str, Any]
"""Some of the columns, each as one value or one for each row."""


def figure_data(figure: Figure) -> pd.DataFrame:
    """A row for each point, segment, bar, cell and text."""
    legends = [*figure.legends, *filter(None, (axis.get_legend() for axis in figure.axes))]
    keys = {
        handle: text.get_text()
        for legend in legends
        for handle, text in zip(legend.legend_handles, legend.get_texts(), strict=True)
        if handle
    }
    # Coloured words may stand in for a legend.
    words = [text for axis in figure.axes for text in axis.texts]
    keys |= {text: text.get_text() for text in words if _colour(text) not in ("#000000", "#ffffff")}
    panels = [axis for axis in figure.axes if axis.get_label() != "<colorbar>"]
    tables = []
    for panel, axis in enumerate(panels, 1):
        marks = [pd.DataFrame(m).assign(mark=n) for n, m in enumerate(_marks(axis, keys), 1)]
        if not (marks := [mark for mark in marks if len(mark)]):
            continue
        table = pd.concat(marks, ignore_index=True).reindex(columns=COLUMNS)
        for side, scale in (("x", axis.xaxis), ("y", axis.yaxis)) if axis.axison else ():
            table[f"{side}_axis"] = scale.get_label_text()
            # Marks may be nudged off their tick, to stand side by side.
            middle = table[[side, f"{side}_end"]].mean(axis=1).round()
            table[f"{side}_name"] = middle.map(_tick_names(scale))
        tables.append(table.assign(panel=panel, title=axis.get_title()))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


def _marks(axis: Axes, keys: dict[Artist, str]) -> Iterator[Mark]:
    bars = {
        group[0]: group for group in axis.containers if isinstance(group, BarContainer) and group
    }
    further = {bar for group in bars.values() for bar in group[1:]}
    # Without axes, a panel is a table and its lines are ornament.
    for artist in [*axis.lines, *axis.collections, *axis.patches] if axis.axison else ():
        if artist in further or isinstance(artist, AxLine):
            continue
        labels = (str(one.get_label() or "") for one in (artist, bars.get(artist, artist)))
        # A leading underscore keeps a label out of the legend, but it still names its data.
        named = [label.lstrip("_") for label in labels if not _UNNAMED.fullmatch(label)]
        series = named[0] if named else _legend_entry(artist, keys)
        # A position such as "the whole height" is no value.
        transform = Artist.get_transform(artist)
        relative = {"x": axis.get_yaxis_transform(), "y": axis.get_xaxis_transform()}
        blank = {s + end: np.nan for s in "xy" if transform is relative[s] for end in ("", "_end")}
        for mark in _shapes(bars.get(artist, artist)):
            yield {"series": series, "colour": _colour(artist)} | mark | blank
    for image in axis.images:
        values = np.asarray(image.get_array(), float)
        rows, columns = np.indices(values.shape).reshape(2, -1)
        yield {"kind": "cell", "x": columns, "y": rows, "value": values.ravel()}
    if axis.texts and not axis.images:
        x, y = np.array([text.get_position() for text in axis.texts], float).T
        words = pd.Series([text.get_text() for text in axis.texts])
        first_in_row = words.groupby(y).transform("first")
        yield {"kind": "text", "x": x, "y": y, "y_name": first_in_row, "text": words}
    for table in axis.tables:
        texts = {place: cell.get_text().get_text() for place, cell in table.get_celld().items()}
        body = [(row, column) for row, column in texts if row and column]
        yield {
            "kind": "cell",
            "x": [column for _, column in body],
            "y": [row for row, _ in body],
            "x_name": [texts[0, column] for _, column in body],
            "y_name": [texts[row, 0] for row, _ in body],
            "text": [texts[place] for place in body],
        }


def _shapes(artist: Any) -> Iterator[Mark]:
    def points(kind: str, places: Any) -> Mark:
        x, y = np.asarray(places, float).reshape(-1, 2).T
        return {"kind": kind, "x": x, "y": y}

    def spans(kind: str, corners: Any) -> Mark:
        sides = np.asarray(corners, float).reshape(-1, 4).T
        return {"kind": kind, **dict(zip(("x", "y", "x_end", "y_end"), sides, strict=True))}

    if isinstance(artist, Line2D):
        joined = artist.get_linestyle() != "None" and artist.get_linewidth() > 0
        yield points("line" if joined else "point", artist.get_xydata())
    elif isinstance(artist, BarContainer | Rectangle):
        bars = artist if isinstance(artist, BarContainer) else [artist]
        yield spans("bar", [bar.get_bbox().extents for bar in bars])
    elif isinstance(artist, Patch):
        yield points("outline", artist.get_patch_transform().transform(artist.get_path().vertices))
    elif isinstance(artist, LineCollection):
        lines = [line[[0, -1]] for line in artist.get_segments() if len(line) > 1]
        colours = [to_hex(colour) for colour in np.asarray(artist.get_edgecolor())]
        yield spans("segment", lines) | ({"colour": colours} if len(colours) == len(lines) else {})
    elif isinstance(artist, PathCollection):
        yield points("point", artist.get_offsets())
    elif isinstance(artist, QuadMesh):
        corners = np.asarray(artist.get_coordinates())
        centres = (corners[:-1, :-1] + corners[1:, 1:]) / 2
        yield points("cell", centres) | {"value": np.ravel(np.asarray(artist.get_array()))}
    else:
        for path in artist.get_paths():
            edges = pd.Series(path.vertices[:, 1]).groupby(path.vertices[:, 0]).agg(["min", "max"])
            low, high = edges.to_numpy().T
            yield {"kind": "band", "x": edges.index.to_numpy(), "y": low, "y_end": high}


def _colour(artist: Any) -> str:
    if isinstance(artist, Line2D | Text):
        return to_hex(artist.get_color())
    if isinstance(artist, QuadMesh):
        return ""
    paints = np.append(artist.get_facecolor(), artist.get_edgecolor()).reshape(-1, 4)
    return next((to_hex(paint) for paint in paints if paint[3]), "")


def _legend_entry(artist: Artist, keys: dict[Artist, str]) -> str:
    """What a reader would take an unlabelled artist for: the one entry of its kind and colour."""
    kind = (Patch if isinstance(artist, Patch) else Line2D, Text)
    colour = _colour(artist)
    names = {name for key, name in keys.items() if isinstance(key, kind) and _colour(key) == colour}
    return names.pop() if len(names) == 1 else ""


def _tick_names(scale: Axis) -> dict[float, str]:
    """The ticks that were given names, such as classes and records."""
    formatter, places = scale.get_major_formatter(), np.asarray(scale.get_majorticklocs())
    if isinstance(formatter, ScalarFormatter | LogFormatter) or np.any(places % 1):
        return {}
    return dict(zip(map(float, places), formatter.format_ticks(list(places)), strict=True))
