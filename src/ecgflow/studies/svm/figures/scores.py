"""The searches, the comparisons, significance along the wave, and the table of scores."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from ecgflow.report.panels import legend_above, one_panel
from ecgflow.report.style import COLOURS, GREY, new_figure
from ecgflow.studies.svm.metrics import Outcome
from ecgflow.studies.svm.plan import METHODS, SIGNIFICANCE

MEASURE_TITLES = {
    "fisher": "Fisher\nratio",
    "pearson": "Pearson\ncorrelation",
    "kolmogorov-smirnov": "Kolmogorov-\nSmirnov",
    "linear-svm": "Linear SVM:\nloss saved",
    "mutual-information": "Mutual\ninformation",
    "sensitivity": "SVM\nsensitivity",
}


def panels(outcomes: Sequence[Outcome], height: float) -> tuple[Figure, list[Axes]]:
    """One titled panel for each experiment, with room above for a legend."""
    rows = math.ceil(len(outcomes) / 4)
    columns = math.ceil(len(outcomes) / rows)
    figure = new_figure(max(6, 3 * columns), height * rows + 0.5)
    places = enumerate(outcomes, 1)
    return figure, [figure.add_subplot(rows, columns, i, title=one.name) for i, one in places]


def search_figure(outcomes: Sequence[Outcome]) -> Figure:
    figure, axes = panels(outcomes, 2.7)
    for axis, outcome in zip(axes, outcomes, strict=True):
        grid = {name: np.array(values) for name, values in outcome.searches["grid"].items()}
        points, scores = grid["points"], grid["scores"]
        costs, gammas = map(np.unique, points.T)
        surface = axis.pcolormesh(costs, gammas, scores.reshape(len(gammas), -1), cmap="Blues")
        figure.colorbar(surface, ax=axis, pad=0.02)
        axis.plot(
            *points[grid["near_best"]].T, "w.", ms=2, mec="#BBB", label="Within 2% of the best"
        )
        axis.plot(*points[scores == scores.max()].T, "wo", mec="k", mew=0.5, ms=3.5, label="Best")
        axis.plot(*grid["centre"], "*", ms=15, color=COLOURS[1], mec="k", label="Centre of mass")
        marks = {"grid": ("s", 4.5, 2), "anneal": ("D", 6, 4), "strikes": ("^", 7, 3)}
        for method, (shape, size, colour) in marks.items():
            chosen, label = outcome.searches[method]["chosen"], f"Choice of {method}"
            axis.plot(*chosen, shape, ms=size, color=COLOURS[colour], mec="k", label=label)
        axis.set(xlabel="ln C", ylabel="ln gamma")
    legend_above(figure, axes[0], 3)
    return figure


def comparison_figure(outcomes: Sequence[Outcome], means: pd.DataFrame) -> Figure:
    figure, axes = panels(outcomes, 2.8)
    for axis, outcome in zip(axes, outcomes, strict=True):
        own = means[means["experiment"] == outcome.name]
        for shift, metric, colour in ((-0.15, "accuracy", COLOURS[0]), (0.15, "auc", COLOURS[1])):
            rows = own[own["metric"] == f"{metric}_difference"]
            places = np.arange(len(rows)) + shift
            axis.hlines(places, 100 * rows["ci_low"], 100 * rows["ci_high"], colour)
            axis.plot(
                100 * rows["value"], places, "o", color=colour, label=metric.replace("auc", "AUC")
            )
        axis.set_yticks(range(len(rows)), rows["variant"].str.removeprefix("view-"))
        axis.axvline(0, color=GREY, lw=0.8)
        axis.set(xlabel="Gain (points)", ylim=(len(rows) - 0.5, -0.5))
        tests = own[own["metric"] == "p_any_difference"].itertuples()
        found = ", ".join(f"{test.variant} p = {test.value:.2g}" for test in tests)
        axis.set_title(f"{outcome.name}\n{found}", fontsize=8)
    legend_above(figure, axes[0], 2)
    return figure


def significance_figure(outcome: Outcome) -> Figure:
    dataset, figure = outcome.dataset, new_figure(8, 8.5)
    top, *axes = figure.subplots(7, sharex=True, height_ratios=[2.2, *[1] * 6])
    places, marker = dataset.places, "o" if dataset.positions is None else ""
    for side, (name, colour) in enumerate(zip(dataset.classes, COLOURS[:3:2], strict=True)):
        waves = dataset.waves[dataset.positive == side]
        label = f"Class {name} ({len(waves):,})"
        top.plot(places, waves.mean(0), color=colour, marker=marker, label=label)
        top.fill_between(
            places, *np.quantile(waves, [0.25, 0.75], 0), color=colour, alpha=0.15, lw=0
        )
    top.set(title=outcome.name, ylabel="Mean, and\nmiddle half")
    top.legend()
    curves = outcome.first(SIGNIFICANCE)
    for axis, (measure, title) in zip(axes, MEASURE_TITLES.items(), strict=True):
        windows = curves[curves["measure"] == measure].groupby("window")
        for row, ((window, curve), colour) in enumerate(
            zip(windows, ("k", COLOURS[3]), strict=False)
        ):
            label = f"Window of {window} points" if window > 1 else "Pointwise"
            axis.plot(places, curve["score"], color=colour, marker=marker, lw=1, label=label)
            threshold = curve["threshold"].iloc[0]
            axis.axhline(threshold, color=colour, ls="--", lw=0.8, label=f"_{label}: threshold")
            found, below = places[curve["significant"].to_numpy()], axis.get_xaxis_transform()
            axis.plot(
                found, [0.03 + 0.06 * row] * len(found), "s", color=colour, ms=2.5, transform=below
            )
        highest = axis.get_ylim()[1]
        axis.set(ylabel=title, ylim=(-0.18 * highest, highest))
    axes[-1].set_xlabel(dataset.axis_title)
    if dataset.positions is None:
        axes[-1].locator_params("x", integer=True)
    figure.align_ylabels()
    legend_above(figure, axes[0], 2)
    return figure


def table_figure(headline: pd.DataFrame, published: Mapping[str, str]) -> Figure:
    values = headline.set_index(["experiment", "method", "metric"])["value"].to_dict()
    names = list(dict.fromkeys(headline["experiment"]))
    titles = ["", "Boardman", *(f"{method}\nhis way → nested" for method in METHODS), "best\nAUC"]
    cells = [
        [
            name,
            published[name],
            *(
                f"{100 * values[name, method, 'accuracy_unnested']:.1f} → "
                f"{100 * values[name, method, 'accuracy']:.1f}"
                for method in METHODS
            ),
            f"{values[name, 'best', 'auc']:.3f}",
        ]
        for name in names
    ]
    figure, axis = one_panel(9.5, 1.1 + 0.36 * len(names), "Accuracy (%)")
    axis.set_axis_off()
    table = axis.table([titles, *cells], cellLoc="center", edges="B", bbox=Bbox.unit())
    table.auto_set_font_size(False)
    for cell in table.get_celld().values():
        cell.set_edgecolor("#CCC")
    return figure
