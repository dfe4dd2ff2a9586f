"""One look for every figure, and the layouts that they share."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#D55E00", "#009E73", "#CC79A7", "#56B4E9")
GREY = "#8A8A8A"
SIMULATED = "Simulated data: supports no claim"

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}


def new_figure(width: float, height: float) -> Figure:
    """An empty figure in the shared style. Sizes are in inches."""
    matplotlib.style.use(STYLE)
    return Figure((width, height), dpi=130, layout="constrained")


def save_figure(figure: Figure, *paths: Path, simulated: bool) -> None:
    if simulated:
        figure.supxlabel(SIMULATED, color=COLOURS[2], fontweight="bold", fontsize=9)
    for path in paths:
        figure.savefig(path)
        figure.set_layout_engine("none")  # Laid out once; that is half the cost of a save.


def one_panel(width: float, height: float, **properties: Any) -> tuple[Figure, Axes]:
    figure = new_figure(width, height)
    return figure, figure.add_subplot(**properties)


def panel_row(
    titles: Collection[str], width: float, height: float, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """A panel for each title, side by side. The sizes are the figure's, in inches."""
    figure = new_figure(width, height)
    axes = figure.subplots(1, len(titles), sharey=sharey, squeeze=False)[0]
    for axis, title in zip(axes, titles, strict=True):
        axis.set_title(title)
    return figure, list(axes)


def legend_above(figure: Figure, axis: Axes, columns: int) -> None:
    figure.legend(*axis.get_legend_handles_labels(), loc="outside upper center", ncols=columns)
