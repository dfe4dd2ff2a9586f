"""The study's figures."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ecgflow.explorer import EMBEDDINGS, in_order
from ecgflow.report.style import COLOURS, panel_row

_PAGE_COLOURS = [COLOURS[i] for i in (0, 3, 2, 4, 1, 5)]


def maps_figure(votes: pd.DataFrame) -> Figure:
    figure, axes = panel_row(EMBEDDINGS.values(), 10, 3.6)
    counts = votes["label"].value_counts()
    looks = zip(in_order(counts.index), cycle(_PAGE_COLOURS), cycle("o^sDv"), strict=False)
    styles = {label: (marker, colour) for label, colour, marker in looks}
    for axis, method in zip(axes, EMBEDDINGS, strict=True):
        places = votes[votes["method"] == method]
        size = float(np.clip(100 / np.sqrt(len(places)), 1.2, 4))
        for label in counts.index:  # Rare ones are drawn last, on top.
            x, y = places.loc[places["label"] == label, ["x", "y"]].to_numpy().T
            marker, colour = styles[label]
            axis.plot(x, y, marker, c=colour, lw=0, ms=size, mew=0, label=label, rasterized=True)
        axis.set(xticks=[], yticks=[])
        axis.set_aspect("equal", "datalim")
    handles, names = axis.get_legend_handles_labels()
    figure.legend(handles, names, loc="outside right center", markerscale=6 / size)
    return figure
