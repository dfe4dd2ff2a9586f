"""Layouts that the studies' figures share."""

from collections.abc import Collection

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ecgflow.report.style import new_figure


def one_panel(width: float, height: float, title: str = "") -> tuple[Figure, Axes]:
    figure, (axis,) = panel_row([title], width, height)
    return figure, axis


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
