"""The study's figures."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from ecgflow.data.recording import Recording
from ecgflow.evaluation.scores import select
from ecgflow.monitor.episodes import GRACE_SECONDS
from ecgflow.monitor.unusual_shape import DEPARTED
from ecgflow.report.style import COLOURS, GREY, legend_above, new_figure, one_panel, panel_row
from ecgflow.studies.anomaly.metrics import NORMAL

Examples = Mapping[str, np.ndarray]
_SHOWN, _STRIP_SECONDS = 5, 8
_NORMAL, _ABNORMAL = COLOURS[0], COLOURS[2]


def examples_figure(examples: Examples, rows: pd.DataFrame) -> Figure:
    """`rows` has a prediction for each example."""
    labels = [NORMAL, *sorted(set(rows["label"]) - {NORMAL})]
    figure, axes = panel_row(["Normal", *labels[1:]], 2.1 * len(labels) + 0.4, 2.5, sharey=True)
    for axis, label in zip(axes, labels, strict=True):
        beats = examples["beats"][rows["label"] == label]
        axis.plot(beats.T, color=_colour(label), lw=0.6, alpha=0.6)
        axis.set_xlabel("Sample")
    return figure


def epochs_figure(examples: Mapping[str, Examples]) -> Figure:
    figure, axes = panel_row(examples, 4.8 * len(examples), 3.2, sharey=True)
    for axis, own in zip(axes, examples.values(), strict=True):
        scale = ScalarMappable(Normalize(0, own["epochs"][-1]), colormaps["viridis"])
        for epoch, snapshot in zip(own["epochs"], own["snapshots"], strict=True):
            axis.plot(snapshot, color=scale.to_rgba(epoch), lw=0.9, label=f"_Epoch {epoch}")
        axis.plot(own["followed"], color="black", lw=1.2, ls=":", label="The beat")
        axis.set(xlabel="Sample")
        axis.legend()
        figure.colorbar(scale, ax=axis, label="Epoch")
    return figure


def loss_figure(curves: Mapping[str, list[pd.DataFrame]]) -> Figure:
    figure, axes = panel_row(curves, 4.4 * len(curves), 3)
    for axis, seeds in zip(axes, curves.values(), strict=True):
        for history in seeds:
            for column, colour in zip(("loss", "validation_loss"), COLOURS, strict=False):
                axis.plot(history.index + 1, history[column], color=colour, lw=1)
        axis.legend(["Training", "Validation"])
        axis.set(xlabel="Epoch", ylabel="Loss")
    return figure


def density_figure(rows: pd.DataFrame, thresholds: Mapping[str, float]) -> Figure:
    figure, axes = panel_row(thresholds, 2.9 * len(thresholds) + 0.4, 2.8)
    for axis, (method, threshold) in zip(axes, thresholds.items(), strict=True):
        own = rows[rows["method"] == method]
        edges = np.histogram_bin_edges(own["score"], 50, tuple(own["score"].quantile([0, 0.995])))
        scores, normal = own["score"].clip(upper=edges[-1]), own["label"] == NORMAL
        for side, name, colour in ((normal, "Normal", _NORMAL), (~normal, "Abnormal", _ABNORMAL)):
            axis.hist(scores[side], list(edges), density=True, color=colour, alpha=0.6, label=name)
        axis.axvline(threshold, color="black", ls="--", lw=1, label="Threshold")
        axis.set(xlabel="Score", yticks=[])
    axes[0].set_ylabel("Density")
    legend_above(figure, axes[0], 3)
    return figure


def reconstruction_figure(examples: Examples, rows: pd.DataFrame) -> Figure:
    figure = new_figure(2.1 * _SHOWN + 0.4, 4.2)
    axes = figure.subplots(2, _SHOWN, sharex=True, sharey=True)
    # The abnormal classes take turns.
    order = rows.groupby("label").cumcount().to_numpy().argsort(kind="stable")
    is_normal = (rows["label"] == NORMAL).to_numpy()[order]
    for line, chosen in zip(axes, (order[is_normal], order[~is_normal]), strict=True):
        for axis, at in zip(line, chosen, strict=False):
            beat, rebuilt, row = examples["beats"][at], examples["rebuilt"][at], rows.iloc[at]
            colour = _colour(row["label"])
            axis.plot(beat, color="black", lw=0.9, label="Beat")
            axis.plot(rebuilt, color=colour, lw=0.9, label="Rebuilt")
            axis.fill_between(range(len(beat)), beat, rebuilt, color=colour, alpha=0.25, lw=0)
            verdict = ", flagged" if row["flagged"] else ""
            axis.set_title(f"{row['label']}: {row['score']:.1f}{verdict}")
    axes[0, 0].legend()
    return figure


def roc_figure(rows: pd.DataFrame) -> Figure:
    figure, axis = one_panel(4.8, 3.8)
    for number, (method, own) in enumerate(rows.groupby("method", sort=False)):
        for turn, (_, one) in enumerate(own.groupby("seed")):
            false, true, _ = roc_curve(one["label"] != NORMAL, one["score"])
            colour = COLOURS[number % len(COLOURS)]
            axis.plot(false, true, color=colour, lw=1, alpha=0.8, label=None if turn else method)
    axis.set_xscale("symlog", linthresh=0.01)
    axis.set_xticks([0, 0.01, 0.1, 1], ["0", "0.01", "0.1", "1"])
    axis.set(xlabel="Share of normal beats flagged", ylabel="Share of abnormal beats flagged")
    axis.set_xlim(0, 1)
    legend_above(figure, axis, 4)
    return figure


def record_figure(scores: pd.DataFrame) -> Figure:
    """`scores` has each method's AUC in each record."""
    table = scores.pivot(index="variant", columns="method", values="value")
    figure, axis = one_panel(max(5.0, 0.38 * len(table)), 3.2, xlabel="Record", ylabel="AUC")
    for number, method in enumerate(table):
        colour = COLOURS[number % len(COLOURS)]
        axis.plot(table[method].to_numpy(), "os^D"[number % 4], color=colour, label=method)
    records = [name.rpartition("/")[2] for name in table.index]
    axis.set_xticks(range(len(records)), records, rotation=90)
    axis.legend()
    return figure


def alert_figure(rows: pd.DataFrame) -> Figure:
    """One run's episodes and urgent alerts, a line for each record."""
    records = sorted(set(rows["record"]))
    figure, axis = one_panel(10, 0.27 * len(records) + 1.4)
    rows = rows.assign(line=pd.Index(records).get_indexer(rows["record"]))
    events = rows[(rows["row"] == "event") & rows["kind"].isin(["episode", "run", "pause"])]
    found = f"Event found in {GRACE_SECONDS:g} s"
    for hit, colour, name in ((True, GREY, found), (False, COLOURS[1], "Event missed")):
        own = events[events["hit"] == hit]
        starts, widths = own["start_s"] / 60, (own["end_s"] - own["start_s"]).clip(lower=5) / 60
        if len(own):
            axis.barh(own["line"], widths, 0.7, starts, color=colour, alpha=0.6, label=name)
    for hit, style, colour in ((True, "|", COLOURS[0]), (False, "x", COLOURS[2])):
        own = select(rows, row="urgent", hit=hit)
        axis.plot(own["start_s"] / 60, own["line"], style, color=colour, ms=6, label=f"{hit} alert")
    axis.set_yticks(range(len(records)), records)
    axis.set(xlabel="Minutes", xlim=(0, None), ylim=(len(records) - 0.4, -0.6))
    legend_above(figure, axis, 4)
    return figure


def notice_figure(rows: pd.DataFrame, recordings: Mapping[str, Recording]) -> Figure:
    """From `notice_rows`, a line of panels for each of the records, which all have an event."""
    figure = new_figure(11, 1.8 * len(recordings) + 0.8)
    axes = figure.subplots(len(recordings), 2, squeeze=False, width_ratios=[2, 1])
    kinds = sorted(set(select(rows, row="conduction")["kind"]) - {"normal"})
    for (course, strip), (record, recording) in zip(axes, recordings.items(), strict=True):
        own = select(rows, record=record).eval(
            "start = start_s / 60\nwidth = (end_s - start_s) / 60"
        )
        departure = select(own, row="departure")
        top = max(departure["score"].max(), 2 * DEPARTED)
        for kind, colour in zip(kinds, COLOURS[3:] + COLOURS[1:2], strict=False):
            if len(part := select(own, row="conduction", kind=kind)):
                spans = top / 2, part["width"], top, part["start"]
                course.barh(*spans, color=colour, alpha=0.3, label=f"Labelled {kind}")
        course.plot(
            departure["start"], departure["score"], "k", lw=0.9, ds="steps-post", label="Departure"
        )
        course.axhline(DEPARTED, color=GREY, ls="--", lw=0.8, label="Threshold")
        if len(part := select(own, row="notice")):
            spans = 1.1 * top, part["width"].clip(0.05), 0.1 * top, part["start"]
            course.barh(*spans, color=_ABNORMAL, label="Notice holds")
        course.set(title=record, ylabel="QRS heights", xlim=(0, own["end_s"].max() / 60))

        at, fs = select(own, row="event")["start_s"].iloc[0], recording.fs
        first = round((at - _STRIP_SECONDS / 2) * fs)
        samples = recording.read(first, first + round(_STRIP_SECONDS * fs))
        heights = np.nanmax(samples, axis=0) - np.nanmin(samples, axis=0) + 1e-9
        leads = (samples - np.nanmin(samples, axis=0)) / heights - np.arange(samples.shape[1])
        strip.plot((first + np.arange(len(leads))) / fs - at, leads, "k", lw=0.6)
        strip.set(title=f"At {at / 60:.1f} minutes", yticks=[])
    axes[-1, 0].set_xlabel("Minutes")
    axes[-1, 1].set_xlabel("Seconds from the change")
    keys = {
        label: handle
        for axis in axes[:, 0]
        for handle, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    figure.legend(keys.values(), keys.keys(), loc="outside upper center", ncols=len(keys))
    return figure


def _colour(label: str) -> str:
    return _NORMAL if label == NORMAL else _ABNORMAL
