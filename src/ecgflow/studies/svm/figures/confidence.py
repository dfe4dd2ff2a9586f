"""Densities over `best`'s held-out decision values, and the confidence that follows from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ecgflow.evaluation.scores import MAIN, select
from ecgflow.models.confidence import DENSITIES, LEAST_ASSURANCE, DensityConfidence
from ecgflow.report.panels import legend_above
from ecgflow.report.style import COLOURS, GREY, new_figure
from ecgflow.studies.svm.figures.scores import panels
from ecgflow.studies.svm.metrics import Outcome, is_right

_STYLES: dict[str, dict[str, Any]] = {
    "gaussian": {"color": COLOURS[1], "lw": 1, "label": "Best-fit Gaussian"},
    "kernel": {"color": COLOURS[3], "lw": 1, "label": "Kernel smoothing"},
    "rsde": {"color": "k", "lw": 1, "label": "RSDE"},
}
_CALIBRATION_GROUPS = 5


def density_figures(outcomes: Sequence[Outcome]) -> tuple[Figure, Figure]:
    """The density estimates; and support, confidence, coverage and calibration."""
    densities, axes = panels(outcomes, 2.5)
    confidence = new_figure(11, 0.7 + 2 * len(outcomes))
    grid = confidence.subplots(len(outcomes), 4, squeeze=False)
    for outcome, axis, row in zip(outcomes, axes, grid, strict=True):
        rows = select(outcome.first("best"), variant=MAIN)
        values, positive = rows[["decision"]].to_numpy(), rows["positive"].to_numpy()
        margin = 0.2 * np.ptp(values) or 1
        line = np.linspace(values.min(0) - margin, values.max(0) + margin, 300)
        edges = np.linspace(line[0, 0], line[-1, 0], 40).tolist()
        for side, colour in enumerate(COLOURS[:3:2]):
            label = ("Negative class", "Positive class")[side]
            axis.hist(
                values[positive == side], edges, density=True, color=colour, alpha=0.3, label=label
            )
        for name, density in DENSITIES.items():
            model, style = DensityConfidence(density()).fit(values, positive), _STYLES[name]
            first, second = (np.exp(one.score_samples(line)) for one in model.densities_)
            axis.plot(line, first, **style)
            hidden = f"_{style['label']}, positive class"
            axis.plot(line, second, color=style["color"], lw=1, label=hidden)
            row[0].plot(line, model.support(line), **style)
            row[1].plot(line, model.predict_proba(line)[:, 1], **style)
            _draw_reliability(row[2], row[3], rows, name)
        centres = np.concatenate([one.centres_ for one in model.densities_])
        axis.plot(centres, 0 * centres, "k|", ms=7, clip_on=False, label="Points that RSDE keeps")
        axis.set(xlabel="Decision value", ylabel="Density")
        shading = {"color": GREY, "alpha": 0.2, "lw": 0, "label": "RSDE abstains"}
        for one in row[:2]:
            upright = one.get_xaxis_transform()
            one.fill_between(line[:, 0], 0, 1, model.abstains(line), transform=upright, **shading)
        row[0].set(xlabel="Decision value", ylabel="Support p(x)", title=outcome.name)
        row[1].set(xlabel="Decision value", ylabel="Confidence p(+|x)")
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
