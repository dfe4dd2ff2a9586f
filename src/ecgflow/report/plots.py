"""Pieces that several figures and pages share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes


def interval_text(score: Any) -> str:
    """A row of `scores.csv` as `value (low to high)`."""
    if score.ci_low is None or np.isnan(score.ci_low):
        return f"{score.value:.3f}"
    return f"{score.value:.3f} ({score.ci_low:.3f} to {score.ci_high:.3f})"


def draw_confusion(axis: Axes, counts: np.ndarray, classes: Sequence[str], title: str) -> None:
    """Each true class's row in percent, with its count beside its name."""
    totals = counts.sum(1)
    percent = 100 * counts / np.maximum(totals, 1)[:, None]
    axis.imshow(percent, cmap="Blues", vmin=0, vmax=100)
    for row, column in np.argwhere(percent >= 0.5):
        value = percent[row, column]
        colour = "white" if value > 55 else "black"
        axis.text(column, row, f"{value:.0f}", ha="center", va="center", color=colour, fontsize=8)
    axis.set_xticks(range(len(classes)), classes)
    names = [f"{name} ({total:,})" for name, total in zip(classes, totals, strict=True)]
    axis.set_yticks(range(len(classes)), names)
    axis.set(title=title, xlabel="Predicted", ylabel="True")
