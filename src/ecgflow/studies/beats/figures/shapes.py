"""Figures of the beats themselves."""

import numpy as np
from matplotlib.figure import Figure

from ecgflow.cache.load import BeatSet
from ecgflow.data.annotations import AAMI, AAMI_SYMBOLS
from ecgflow.report.panels import panel_row
from ecgflow.report.style import COLOURS, GREY, new_figure
from ecgflow.studies.beats.tasks import thin
from ecgflow.topology import barcodes, betti_curves

_LEVEL = 0.45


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
        wave.fill_between(
            points, window[0], _LEVEL, where=window[0] <= _LEVEL, color=COLOURS[0], alpha=0.25
        )
        wave.set(
            title=f"{record}, central beat {symbol}; components below the line: {components}",
            xlabel="Point of the window",
            ylabel="Level",
            ylim=(-0.03, 1.08),
        )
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
        means = np.array(
            [curves[at].mean(0) for (label, _), at in members.items() if label == name]
        )
        for side, axis in enumerate(axes if len(means) else []):
            label = f"{name} ({len(means)} patients)"
            axis.plot(levels, means[:, side].mean(0), color=colour, label=label)
            middle = np.quantile(means[:, side], [0.25, 0.75], axis=0)
            axis.fill_between(levels, *middle, color=colour, alpha=0.1, linewidth=0)
    axes[0].set(xlabel="Level of the window", ylabel="Components")
    axes[1].set(xlabel="Level of the negated window")
    axes[0].legend()
    return figure
