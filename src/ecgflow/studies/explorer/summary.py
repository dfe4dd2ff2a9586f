"""From the pages' runs to their scores, figures and links."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ecgflow.evaluation.intervals import estimate_with_interval, patient_weights
from ecgflow.explorer import EMBEDDINGS, in_order
from ecgflow.learning.runs import PREDICTIONS, RESULT, Run
from ecgflow.report.style import COLOURS, new_figure
from ecgflow.report.summary import Summary
from ecgflow.storage import read_json
from ecgflow.studies.explorer.train.record import PAGE, UNEMBEDDED

_RESAMPLES = 2000
_PAGE_COLOURS = [COLOURS[i] for i in (0, 3, 2, 4, 1, 5)]
_PAGES = {
    "digits": "see why two digits are near or far.",
    "beats": "the test beats' topology, and each error's nearest neighbours.",
}


def summarise(runs: list[Run], settings: Mapping[str, Any], summary: Summary) -> None:
    summary.notes.append(
        f"A score is the share of examples whose group wins the vote of their {settings['voters']} "
        f"nearest neighbours on a map, or before any map is drawn ({UNEMBEDDED}). A beat's own "
        "patient has no vote. For digits, the intervals resample digits."
    )
    scores = []
    for run in runs:
        name, votes = run.experiment, pd.read_parquet(run.folder / PREDICTIONS)
        metric = read_json(run.folder / RESULT)["metric"]
        scores.append(_scores(votes).assign(experiment=name, metric=metric, split=0, seed=run.seed))
        shares = votes["label"].value_counts(normalize=True)
        summary.notes.append(
            f"Calling all {name} “{shares.index[0]}” would score {shares.iloc[0]:.3f}."
        )
        summary.add_figure(
            f"explorer-{name}", _maps_figure(votes), f"The {name}, mapped by their topology alone."
        )
        if all(map(summary.may_show, run.entries)):
            summary.add_page(f"explorer/{name}.html", run.folder / PAGE, _PAGES[name])
        else:
            summary.notes.append(f"The {name} may not be redistributed, so they have no page.")
    each = pd.concat(scores).assign(study="explorer", variant="main", partition="test")
    headline = each.assign(split="all", seed="all")
    used = {run.experiment: run.entries for run in runs}
    summary.add_scores(pd.concat([each, headline]), headline, used)


def _scores(votes: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for method, own in votes.groupby("method", sort=False):
        right = (own["predicted"] == own["label"]).groupby(own["patient"]).agg(["sum", "size"])
        hits, counts = (patient_weights(len(right), _RESAMPLES) @ right.to_numpy()).T
        rows.append((method, *estimate_with_interval(hits / counts)))
    return pd.DataFrame(rows, columns=["method", "value", "ci_low", "ci_high"])


def _maps_figure(votes: pd.DataFrame) -> Figure:
    figure = new_figure(10, 3.6)
    counts = votes["label"].value_counts()
    looks = zip(in_order(counts.index), cycle(_PAGE_COLOURS), cycle("o^sDv"), strict=False)
    styles = {label: {"color": colour, "marker": marker} for label, colour, marker in looks}
    for axis, (method, title) in zip(figure.subplots(1, 3), EMBEDDINGS.items(), strict=True):
        places = votes[votes["method"] == method]
        size = float(np.clip(100 / np.sqrt(len(places)), 1.2, 4))
        for label in counts.index:  # Rare ones are drawn last, on top.
            x, y = places.loc[places["label"] == label, ["x", "y"]].to_numpy().T
            axis.plot(x, y, lw=0, ms=size, mew=0, label=label, rasterized=True, **styles[label])
        axis.set(title=title, xticks=[], yticks=[])
        axis.set_aspect("equal", "datalim")
    handles, names = axis.get_legend_handles_labels()
    figure.legend(handles, names, loc="outside right center", markerscale=6 / size)
    return figure
