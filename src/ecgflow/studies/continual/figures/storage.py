"""Figures of CLOPS's storage scores."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ecgflow.cache.load import RecordCache
from ecgflow.learning.runs import Run
from ecgflow.report.style import COLOURS, new_figure
from ecgflow.studies.continual.figures.scores import draw_grid, task_colours
from ecgflow.studies.continual.similarity import task_similarity

_SHOWN = 2


def storage_figure(storage: pd.DataFrame, drawable: pd.DataFrame, run: Run) -> Figure:
    """The scores' distributions and, from the rows in `drawable`, the extreme frames."""
    figure = new_figure(11 if len(drawable) else 6.5, 3.6)
    grid = figure.add_gridspec(_SHOWN, 3 if len(drawable) else 1)
    axis, tasks = figure.add_subplot(grid[:, 0]), storage.groupby("task", sort=False)["score"]
    bins = np.histogram_bin_edges(storage["score"], 30).tolist()
    for (name, scores), colour in zip(tasks, task_colours(len(tasks)), strict=True):
        axis.hist(scores, bins, density=True, histtype="step", color=colour, label=name)
    axis.set(xlabel="Storage score s (high is easy)", ylabel="Density")
    axis.ticklabel_format(axis="x", useOffset=False)
    axis.locator_params("x", nbins=4)
    axis.legend(fontsize=8, ncols=1 + len(tasks) // 7)
    ranked = drawable.sort_values("score")
    extremes = {"Hardest": ranked.head(_SHOWN), "Easiest": ranked.tail(_SHOWN)[::-1]}
    scenario = run.settings["scenario"]
    sets = {task.name: task.labels or scenario.labels for task in scenario.tasks}
    for column, (kind, frames) in enumerate(extremes.items(), 1):
        for row, one in enumerate(frames.itertuples()):
            cache = RecordCache(run.entries[one.cache].folder)
            axis = figure.add_subplot(grid[row, column])
            signal = cache["frames"][one.frame, one.lead].astype(float)
            time = np.linspace(0, cache["seconds"][0], len(signal), endpoint=False)
            axis.plot(time, signal, color=COLOURS[2 if column == 1 else 0], linewidth=0.7)
            labels = [name.split(":") for name in cache["classes"][cache["labels"][one.frame]]]
            classes = "+".join(name for label_set, name in labels if label_set == sets[one.task])
            about = f"{cache['record'][one.frame]}, lead {cache['leads'][one.lead]}"
            axis.set_title(f"{kind}: {classes} ({about})", fontsize=9)
            axis.set(ylabel="mV", xlabel="Seconds" if row == _SHOWN - 1 else "")
    return figure


def order_figure(storage: pd.DataFrame, orders: pd.DataFrame) -> Figure:
    """`orders` has the rows of scores for each variant, less CLOPS itself."""
    figure, alike = new_figure(11, 3.4), task_similarity(storage)
    left, *axes = figure.subplots(1, 3, width_ratios=[3, 2, 2])
    draw_grid(left, alike.to_numpy(), list(alike.index), list(alike.columns), (0, 1))
    left.set_title("Task similarity")
    for axis, metric, title in zip(axes, ("average_auc", "bwt"), ("AUC", "BWT"), strict=True):
        rows = orders[orders["metric"] == metric]
        axis.hlines(rows["variant"], rows["ci_low"], rows["ci_high"], color=COLOURS[0])
        axis.plot(rows["value"], rows["variant"], "o", color=COLOURS[0])
        axis.axvline(0, color="black", linewidth=0.6)
        axis.set(title=f"Change in test {title} from CLOPS", ylim=(len(rows) - 0.5, -0.5))
    axes[1].set_yticks([])
    return figure
