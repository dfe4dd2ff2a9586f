"""Learning curves, the table of results, the ablations, and CLOPS's storage scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ecgflow.cache.load import RecordCache
from ecgflow.config.continual import Ablations
from ecgflow.learning.runs import CURVES, Run
from ecgflow.report.plots import interval_text
from ecgflow.report.style import COLOURS, GREY, new_figure, one_panel, panel_row
from ecgflow.storage import read_json
from ecgflow.studies.continual.plan import RULES, grid_variant
from ecgflow.studies.continual.similarity import task_similarity

_TITLES = {"average_auc": "Average AUC", "bwt": "BWT", "bwt_t": "BWT_t", "bwt_lambda": "BWT_λ"}
_RULE_TITLES = ("Store highest (CLOPS)", "Store lowest", "Random storage", "Random acquisition")
_SHOWN = 2


def _task_colours(count: int) -> list[Any]:
    # Darkened, or the greens would be lost on the shading.
    many = 0.8 * colormaps["turbo"](np.linspace(0.04, 0.96, count))[:, :3]
    return [*(COLOURS[:count] if count <= len(COLOURS) else many)]


def curves_figure(traced: Mapping[str, list[Run]]) -> Figure:
    """A panel for each method, averaged over its runs. A line is dotted until its task begins."""
    scenario = next(iter(traced.values()))[0].settings["scenario"]
    names, epochs = [task.name for task in scenario.tasks], scenario.epochs
    figure, axes = panel_row(traced, 5 * len(traced), 3.6, sharey=True)
    for axis, (method, runs) in zip(axes, traced.items(), strict=True):
        histories = [pd.DataFrame(read_json(run.folder / CURVES)["learning"]) for run in runs]
        mean = pd.concat(histories).groupby(level=0).mean().rename(lambda epoch: epoch + 1)
        for number, (name, colour) in enumerate(zip(names, _task_colours(len(names)), strict=True)):
            start, curve = number * epochs, mean.get(f"auc/{name}", pd.Series())
            axis.axvspan(start, start + epochs, color=colour, alpha=0.1, linewidth=0)
            axis.plot(curve.loc[: start + 1], ":", color=colour, linewidth=0.8)
            axis.plot(curve.loc[start + 1 :], color=colour, linewidth=1.4)
            label = axis.text(start + epochs / 2, 1.01, name, color=colour, fontweight="bold")
            label.set(transform=axis.get_xaxis_transform(), ha="center", fontsize=8)
        axis.set(xlim=(0, len(names) * epochs), xlabel="Epoch")
        axis.set_title(method, pad=16)
    axes[0].set_ylabel("Validation AUC")
    return figure


def table_figure(means: pd.DataFrame, title: str) -> Figure:
    """`means` has one scenario's rows of the variant `main`."""
    cells = {(row.method, row.partition, row.metric): row for row in means.itertuples()}
    methods, sides = list(dict.fromkeys(means["method"])), ["test", "validation"]
    figure, axis = one_panel(11, 0.25 * len(methods) + 1.1)
    axis.set(xlim=(0, 1), ylim=(len(methods) - 0.4, -2.6), title=title)
    axis.set_axis_off()
    axis.axhline(-0.55, color=GREY, linewidth=0.8)
    for row, method in enumerate(methods):
        axis.text(0, row, method, va="center", fontweight="bold")
        axis.axhspan(row - 0.5, row + 0.5, color=GREY, alpha=0.1 * (row % 2), linewidth=0)
    for column, metric in enumerate(_TITLES):
        right = 0.3 + 0.205 * column + np.array([0, 0.07])
        axis.text(right[0], -2, _TITLES[metric], ha="center", va="center", fontweight="bold")
        texts = {}
        for side in sides:
            show = interval_text if (column, side) == (0, "test") else lambda s: f"{s.value:.3f}"
            found = [cells.get((method, side, metric)) for method in methods]
            texts[side.replace("validation", "valid.")] = [show(s) if s else "" for s in found]
        for x, (heading, own) in zip(right, texts.items(), strict=True):
            for row, text in enumerate([heading, *own], -1):
                axis.text(x, row, text, ha="right", va="center")
    return figure


def ablation_figure(means: pd.DataFrame, ablations: Ablations) -> Figure:
    """`means` has the test rows of the variants of CLOPS."""
    auc = means[means["metric"] == "average_auc"].set_index("variant")["value"]
    rows, columns = ablations.storage, ablations.acquisition
    grids = np.array(
        [[[auc[grid_variant(rule, b, a)] for a in columns] for b in rows] for rule in RULES]
    )
    figure, axes = panel_row(_RULE_TITLES, 11, 3.1, sharey=True)
    for axis, grid in zip(axes, grids, strict=True):
        table = pd.DataFrame(grid, [f"{b:g}" for b in rows], [f"{a:g}" for a in columns])
        _draw_grid(axis, table, grids.min(), grids.max())
        axis.set(xlabel="Acquisition fraction a")
    axes[0].set_ylabel("Storage fraction b")
    return figure


def _draw_grid(axis: Axes, grid: pd.DataFrame, low: float, high: float) -> None:
    axis.imshow(grid, cmap="Blues", vmin=low, vmax=high, aspect="auto")
    for (row, column), value in np.ndenumerate(grid):
        colour = "white" if value > low + 0.6 * (high - low) else "black"
        axis.text(column, row, f"{value:.3f}", ha="center", va="center", color=colour, fontsize=8)
    axis.set_xticks(range(grid.shape[1]), grid.columns)
    axis.set_yticks(range(grid.shape[0]), grid.index)


def storage_figure(storage: pd.DataFrame, drawable: pd.DataFrame, run: Run) -> Figure:
    """The scores' distributions and, from the rows in `drawable`, the extreme frames."""
    figure = new_figure(11 if len(drawable) else 6.5, 3.6)
    grid = figure.add_gridspec(_SHOWN, 3 if len(drawable) else 1)
    axis, tasks = figure.add_subplot(grid[:, 0]), storage.groupby("task", sort=False)["score"]
    bins = np.histogram_bin_edges(storage["score"], 30).tolist()
    for (name, scores), colour in zip(tasks, _task_colours(len(tasks)), strict=True):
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
    figure = new_figure(11, 3.4)
    left, *axes = figure.subplots(1, 3, width_ratios=[3, 2, 2])
    _draw_grid(left, task_similarity(storage), 0, 1)
    left.set_title("Task similarity")
    for axis, metric, title in zip(axes, ("average_auc", "bwt"), ("AUC", "BWT"), strict=True):
        rows = orders[orders["metric"] == metric]
        axis.hlines(rows["variant"], rows["ci_low"], rows["ci_high"], color=COLOURS[0])
        axis.plot(rows["value"], rows["variant"], "o", color=COLOURS[0])
        axis.axvline(0, color="black", linewidth=0.6)
        axis.set(title=f"Change in test {title} from CLOPS", ylim=(len(rows) - 0.5, -0.5))
    axes[1].set_yticks([])
    return figure
