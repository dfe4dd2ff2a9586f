"""Figures of the scores, and of the beats themselves."""

import re

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from ecgflow.cache.load import BeatSet
from ecgflow.config.beats import Scoring
from ecgflow.data.annotations import AAMI, AAMI_SYMBOLS
from ecgflow.evaluation.metrics import classification_metrics
from ecgflow.evaluation.scores import select
from ecgflow.report.plots import draw_confusion, interval_text
from ecgflow.report.style import COLOURS, GREY, legend_above, new_figure, one_panel, panel_row
from ecgflow.studies.beats.metrics import BANDS, HEADLINE, Confusions, difference_name
from ecgflow.studies.beats.tasks import thin
from ecgflow.topology import barcodes, betti_curves

_LEVEL = 0.45


def topology_table(headline: pd.DataFrame, pairs: list[tuple[str, str]]) -> Figure:
    cells = []
    for (experiment, metric), rows in headline.groupby(["experiment", "metric"], sort=False):
        texts = {row.method: interval_text(row) for row in rows.itertuples()}
        for pair in pairs:
            if (difference := difference_name(pair)) in texts:
                scores = [texts[method] for method in (*pair, difference)]
                cells.append([f"{experiment}, {pair[0]}", metric, *scores])
    figure, axis = one_panel(10, 0.9 + 0.32 * len(cells))
    axis.set_axis_off()
    axis.set_title("With and without topology: test scores, with 95% intervals over patients")
    header = ["Experiment and method", "Metric", "With", "Without", "Paired difference"]
    table = axis.table([header, *cells], cellLoc="left", edges="B", bbox=Bbox.unit())
    table.auto_set_font_size(False)
    table.auto_set_column_width(range(len(header)))
    for (row, _), cell in table.get_celld().items():
        cell.set_edgecolor(GREY if row else "black")
        cell.set_linewidth(0.4 if row else 1)
        cell.set_text_props(fontweight="normal" if row else "bold")
    return figure


def confusion_figure(counted: Confusions) -> Figure:
    columns = min(3, len(counted.methods))
    rows = -(-len(counted.methods) // columns)
    side = max(3.0, 0.38 * len(counted.classes))
    figure = new_figure(side * columns, side * rows + 0.4)
    for number, method in enumerate(counted.methods, 1):
        axis = figure.add_subplot(rows, columns, number)
        # A line for each swept option.
        title = re.sub(r"\.(?=[^\W\d])", "\n", method)
        draw_confusion(axis, counted.tested(method).sum(0), counted.classes, title)
    figure.suptitle(f"{counted.experiment}: percent of each true class, over all runs")
    return figure


def patient_figure(counted: Confusions) -> Figure:
    methods = counted.methods[:3]
    counts = np.array([counted.tested(method) for method in methods])
    accuracy = classification_metrics(counts, counted.classes)["accuracy"]
    order = np.argsort(accuracy[0])[: np.isfinite(accuracy[0]).sum()]
    figure, axis = one_panel(float(np.clip(0.14 * len(order), 7, 14)), 3.8)
    for method, values, colour, marker in zip(methods, accuracy, COLOURS, "ox+", strict=False):
        axis.plot(values[order], marker, color=colour, markersize=4, label=method)
    named = range(0, len(order), len(order) // 120 + 1)
    axis.set_xticks(named, [counted.patients[order[i]] for i in named], rotation=90, fontsize=7)
    axis.set(title=f"{counted.experiment}: accuracy for each test patient", ylabel="Accuracy")
    axis.legend(loc="lower right")
    return figure


def heart_rate_figure(
    means: pd.DataFrame, experiments: list[Confusions], pair: tuple[str, str], scoring: Scoring
) -> Figure:
    """For each experiment: scores by heart-rate band, under `stretch` and under `warp`."""
    slow, fast = scoring.heart_rate_edges
    figure = new_figure(10, 0.4 + 2.5 * len(experiments))
    axes = figure.subplots(len(experiments), 3, sharey="row", squeeze=False)
    for row, counted in zip(axes, experiments, strict=True):
        metric = HEADLINE[counted.task][0]
        scores = select(means, experiment=counted.experiment, metric=metric)
        for axis, kind in zip(row, ("rate", "stretch", "warp"), strict=True):
            for shift, method, colour in zip((-1, 1), pair, COLOURS, strict=False):
                rows = scores[(scores["method"] == method) & scores["variant"].str.startswith(kind)]
                if kind == "rate":
                    at = np.array([BANDS.index(band) for band in rows["variant"]]) + 0.06 * shift
                else:
                    at = np.array([float(v.split("-")[1]) for v in rows["variant"]]) + 0.01 * shift
                order = at.argsort()
                style = "o" if kind == "rate" else "o-"
                axis.plot(at[order], rows["value"].iloc[order], style, color=colour, label=method)
                axis.vlines(at, rows["ci_low"], rows["ci_high"], color=colour, linewidth=1)
        row[0].set_xticks(range(3), [f"to {slow:g}", f"{slow:g} to {fast:g}", f"over {fast:g}"])
        row[0].set(ylabel=f"{counted.experiment}\n{metric}", xlim=(-0.5, 2.5))
    titles = ("By heart rate", "Whole recording stretched", "Central beat stretched")
    labels = ("Beats a minute", "Factor in time", "Factor in time")
    for top, bottom, title, label in zip(axes[0], axes[-1], titles, labels, strict=True):
        top.set_title(title)
        bottom.set_xlabel(label)
    legend_above(figure, axes[0, 0], 2)
    return figure


def filtration_figure(beats: BeatSet) -> Figure:
    """A normal and a ventricular beat of one record, each with its barcode and Betti curves."""
    table = beats.table
    record = table.assign(v=table["symbol"] == "V").groupby("record")["v"].sum().idxmax()
    groups = dict(list(table[table["record"] == record].groupby("symbol")))
    symbols = [symbol for symbol in "NV" if symbol in groups] or list(groups)[:1]
    figure = new_figure(10, 0.4 + 2.5 * len(symbols))
    axes = figure.subplots(len(symbols), 3, sharey=True, width_ratios=[3, 1.3, 1.3], squeeze=False)
    grid = np.linspace(0, 1, 200)
    for (wave, bars, curves), symbol in zip(axes, symbols, strict=True):
        rows = groups[symbol]
        window = beats.arrays(rows.iloc[[len(rows) // 2]], ["window"])["window"][:, 0].astype(float)
        points = np.arange(window.shape[1])
        components = betti_curves(window, [_LEVEL])[0, 0]
        wave.plot(points, window[0], color="black", linewidth=1, label="Window")
        below = window[0] <= _LEVEL
        wave.fill_between(points, window[0], _LEVEL, where=below, color=COLOURS[0], alpha=0.25)
        wave.set_title(f"{record}, central beat {symbol}; components below the line: {components}")
        wave.set(xlabel="Point of the window", ylabel="Level", ylim=(-0.03, 1.08))
        births, deaths = np.array(sorted(barcodes(window)[0].tolist())).T
        alive = (births <= _LEVEL) & (deaths > _LEVEL)
        colours = [COLOURS[0] if crosses else GREY for crosses in alive]
        bars.vlines(np.arange(len(births)), births, deaths.clip(max=1.08), colours, linewidth=1.5)
        bars.set(title="Sublevel barcode", xlabel="Bar, by birth")
        curves.step(betti_curves(window, grid)[0], grid, color=COLOURS[0], label="at or below")
        above = betti_curves(-window, -grid[::-1])[0, ::-1]
        curves.step(above, grid, color=COLOURS[1], label="at or above")
        curves.set(title="Betti curves", xlabel="Components")
        curves.locator_params("x", integer=True)
        curves.legend(loc="upper right")
        for axis in (wave, bars, curves):
            axis.axhline(_LEVEL, color=GREY, linestyle=":", linewidth=1)
    return figure


def mean_curves_figure(beats: BeatSet) -> Figure:
    """Each AAMI class's mean Betti curves, as a mean over patients with their middle half."""
    rows = thin(beats.table.assign(target=beats.table["symbol"].map(AAMI)), 100)
    curves = beats.arrays(rows, ["betti"])["betti"][:, 0]
    members = rows.groupby(["target", "patient"]).indices
    figure, axes = panel_row(["Sublevel sets", "Superlevel sets"], 10, 3.6, sharey=True)
    levels = np.linspace(0, 1, curves.shape[-1])
    for name, colour in zip(AAMI_SYMBOLS, COLOURS, strict=False):
        patients = [at for (label, _), at in members.items() if label == name]
        means = np.array([curves[at].mean(0) for at in patients])
        for side, axis in enumerate(axes if len(means) else []):
            label = f"{name} ({len(means)} patients)"
            axis.plot(levels, means[:, side].mean(0), color=colour, label=label)
            middle = np.quantile(means[:, side], [0.25, 0.75], axis=0)
            axis.fill_between(levels, *middle, color=colour, alpha=0.1, linewidth=0)
    axes[0].set(xlabel="Level of the window", ylabel="Components")
    axes[1].set(xlabel="Level of the negated window")
    axes[0].legend()
    return figure
