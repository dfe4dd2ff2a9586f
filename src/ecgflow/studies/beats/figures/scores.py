"""Figures of the scores."""

import re

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from ecgflow.config.beats import Scoring
from ecgflow.evaluation.metrics import classification_metrics
from ecgflow.evaluation.scores import select
from ecgflow.report.panels import legend_above, one_panel
from ecgflow.report.plots import draw_confusion, interval_text
from ecgflow.report.style import COLOURS, GREY, new_figure
from ecgflow.studies.beats.confusions import BANDS, Confusions
from ecgflow.studies.beats.metrics import HEADLINE, difference_name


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
    accuracy = [
        classification_metrics(counted.tested(m), counted.classes)["accuracy"] for m in methods
    ]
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
