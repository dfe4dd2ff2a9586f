"""The searches, the comparisons, significance along the wave, the scores, and confidence."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from ecgflow.evaluation.scores import MAIN, select
from ecgflow.models.confidence import DENSITIES, LEAST_ASSURANCE, DensityConfidence
from ecgflow.report.style import COLOURS, GREY, legend_above, new_figure, one_panel
from ecgflow.studies.svm.metrics import Outcome, is_right
from ecgflow.studies.svm.plan import METHODS, SIGNIFICANCE

_MEASURE_TITLES = {
    "fisher": "Fisher\nratio",
    "pearson": "Pearson\ncorrelation",
    "kolmogorov-smirnov": "Kolmogorov-\nSmirnov",
    "linear-svm": "Linear SVM:\nloss saved",
    "mutual-information": "Mutual\ninformation",
    "sensitivity": "SVM\nsensitivity",
}
_STYLES: dict[str, dict[str, Any]] = {
    "gaussian": {"color": COLOURS[1], "lw": 1, "label": "Best-fit Gaussian"},
    "kernel": {"color": COLOURS[3], "lw": 1, "label": "Kernel smoothing"},
    "rsde": {"color": "k", "lw": 1, "label": "RSDE"},
}
_CALIBRATION_GROUPS = 5


def _panels(outcomes: Sequence[Outcome], height: float) -> tuple[Figure, list[Axes]]:
    """One titled panel for each experiment, with room above for a legend."""
    rows = math.ceil(len(outcomes) / 4)
    columns = math.ceil(len(outcomes) / rows)
    figure = new_figure(max(6, 3 * columns), height * rows + 0.5)
    places = enumerate(outcomes, 1)
    return figure, [figure.add_subplot(rows, columns, i, title=one.name) for i, one in places]


def search_figure(outcomes: Sequence[Outcome]) -> Figure:
    figure, axes = _panels(outcomes, 2.7)
    for axis, outcome in zip(axes, outcomes, strict=True):
        grid = {name: np.array(values) for name, values in outcome.searches["grid"].items()}
        points, scores = grid["points"], grid["scores"]
        costs, gammas = map(np.unique, points.T)
        surface = axis.pcolormesh(costs, gammas, scores.reshape(len(gammas), -1), cmap="Blues")
        figure.colorbar(surface, ax=axis, pad=0.02)
        near = points[grid["near_best"]]
        axis.plot(*near.T, "w.", ms=2, mec="#BBB", label="Within 2% of the best")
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
    figure, axes = _panels(outcomes, 2.8)
    for axis, outcome in zip(axes, outcomes, strict=True):
        own = means[means["experiment"] == outcome.name]
        for shift, metric, colour in ((-0.15, "accuracy", COLOURS[0]), (0.15, "AUC", COLOURS[1])):
            rows = own[own["metric"] == f"{metric.lower()}_difference"]
            places = np.arange(len(rows)) + shift
            axis.hlines(places, 100 * rows["ci_low"], 100 * rows["ci_high"], colour)
            axis.plot(100 * rows["value"], places, "o", color=colour, label=metric)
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
        middle = np.quantile(waves, [0.25, 0.75], 0)
        top.fill_between(places, *middle, color=colour, alpha=0.15, lw=0)
    top.set(title=outcome.name, ylabel="Mean, and\nmiddle half")
    top.legend()
    curves = outcome.first(SIGNIFICANCE)
    for axis, (measure, title) in zip(axes, _MEASURE_TITLES.items(), strict=True):
        for window, curve in select(curves, measure=measure).groupby("window"):
            colour, height = (COLOURS[3], 0.09) if window > 1 else ("k", 0.03)
            label = f"Window of {window} points" if window > 1 else "Pointwise"
            axis.plot(places, curve["score"], color=colour, marker=marker, lw=1, label=label)
            threshold = curve["threshold"].iloc[0]
            axis.axhline(threshold, color=colour, ls="--", lw=0.8, label=f"_{label}: threshold")
            found, below = places[curve["significant"].to_numpy()], axis.get_xaxis_transform()
            axis.plot(found, [height] * len(found), "s", color=colour, ms=2.5, transform=below)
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
    cells = []
    for name in names:
        his = [100 * values[name, method, "accuracy_unnested"] for method in METHODS]
        nested = [100 * values[name, method, "accuracy"] for method in METHODS]
        pairs = [f"{a:.1f} → {b:.1f}" for a, b in zip(his, nested, strict=True)]
        cells.append([name, published[name], *pairs, f"{values[name, 'best', 'auc']:.3f}"])
    figure, axis = one_panel(9.5, 1.1 + 0.36 * len(names), title="Accuracy (%)")
    axis.set_axis_off()
    table = axis.table([titles, *cells], cellLoc="center", edges="B", bbox=Bbox.unit())
    table.auto_set_font_size(False)
    for cell in table.get_celld().values():
        cell.set_edgecolor("#CCC")
    return figure


def density_figures(outcomes: Sequence[Outcome]) -> tuple[Figure, Figure]:
    """Densities of `best`'s held-out decisions; and support, confidence and their reliability."""
    densities, axes = _panels(outcomes, 2.5)
    confidence = new_figure(11, 0.7 + 2 * len(outcomes))
    grid = confidence.subplots(len(outcomes), 4, squeeze=False)
    for outcome, axis, row in zip(outcomes, axes, grid, strict=True):
        rows = select(outcome.first("best"), variant=MAIN)
        values, positive = rows[["decision"]].to_numpy(), rows["positive"].to_numpy()
        margin = 0.2 * np.ptp(values) or 1
        line = np.linspace(values.min(0) - margin, values.max(0) + margin, 300)
        edges = np.linspace(line[0, 0], line[-1, 0], 40).tolist()
        for side, colour in enumerate(COLOURS[:3:2]):
            own, label = values[positive == side], ("Negative class", "Positive class")[side]
            axis.hist(own, edges, density=True, color=colour, alpha=0.3, label=label)
        for name, density in DENSITIES.items():
            model, style = DensityConfidence(density()).fit(values, positive), _STYLES[name]
            first, second = (np.exp(one.score_samples(line)) for one in model.densities_)
            axis.plot(line, first, **style)
            hidden = f"_{style['label']}, positive class"
            axis.plot(line, second, color=style["color"], lw=1, label=hidden)
            # Each wave's own values, from its fold. Densities fitted to all would give others.
            row[0].plot(values, rows[f"support_{name}"], ".", ms=3, **style)
            row[1].plot(values, rows[f"confidence_{name}"], ".", ms=3, **style)
            _draw_reliability(row[2], row[3], rows, name)
        centres = np.concatenate([one.centres_ for one in model.densities_])
        axis.plot(centres, 0 * centres, "k|", ms=7, clip_on=False, label="Points that RSDE keeps")
        axis.set(xlabel="Decision value", ylabel="Density")
        unsure = rows[rows["assurance_rsde"] < LEAST_ASSURANCE]
        ring = {"color": GREY, "mfc": "none", "mew": 0.6, "ms": 6, "label": "RSDE abstains"}
        for one, column in zip(row, ("support_rsde", "confidence_rsde"), strict=False):
            one.plot(unsure["decision"], unsure[column], "o", **ring)
        row[0].set(xlabel="Decision value", ylabel="Support p(x)", title=outcome.name)
        row[1].set(xlabel="Decision value", ylabel="Confidence in the call")
        row[2].set(xlabel="Coverage", ylabel="Accuracy", xlim=(0, 1.03))
        row[3].set(xlabel="Stated confidence", ylabel="Accuracy")
        row[3].axline((1, 1), slope=1, color=GREY, lw=0.8, ls="--")
        for one in row[2:]:
            lowest = one.get_ylim()[0]
            one.set_ylim(lowest, 1 + 0.05 * (1 - lowest))
    legend_above(densities, axes[0], 3)
    legend_above(confidence, grid[0, 0], 4)
    return densities, confidence


def _draw_reliability(coverage: Axes, calibration: Axes, rows: pd.DataFrame, density: str) -> None:
    """From the nested predictions, whose densities saw none of the people whom they score."""
    colour, right = _STYLES[density]["color"], is_right(rows)
    assurance, stated = (rows[f"{c}_{density}"].to_numpy() for c in ("assurance", "confidence"))
    answered = np.arange(1, len(rows) + 1)
    curve = np.c_[answered / len(rows), right[np.argsort(-assurance)].cumsum() / answered]
    coverage.plot(*curve[len(rows) // 20 :].T, color=colour, lw=1)
    coverage.plot(*curve[: np.sum(assurance >= LEAST_ASSURANCE)][-1:].T, "o", color=colour)
    groups = np.array_split(stated.argsort(), _CALIBRATION_GROUPS)
    points = np.array([(stated[group].mean(), right[group].mean()) for group in groups])
    calibration.plot(*points.T, "o-", color=colour, lw=1)
