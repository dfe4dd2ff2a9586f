"""From the pages' runs to their scores, figures and links."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ecgflow.evaluation.predictions import read_predictions
from ecgflow.evaluation.scores import ALL
from ecgflow.learning.runs import Run
from ecgflow.report.summary import Summary
from ecgflow.studies.explorer.figures import maps_figure
from ecgflow.studies.explorer.metrics import score
from ecgflow.studies.explorer.train import PAGE, UNEMBEDDED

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
        name, votes = run.experiment, read_predictions(run.folder)
        scores.append(score(run, votes))
        fractions = votes["label"].value_counts(normalize=True)
        summary.notes.append(
            f"Calling all {name} “{fractions.index[0]}” would score {fractions.iloc[0]:.3f}."
        )
        caption = f"The {name}, mapped by their topology alone."
        summary.add_figure(f"explorer-{name}", maps_figure(votes), caption)
        if all(map(summary.may_show, run.entries)):
            summary.add_page(f"explorer/{name}.html", run.folder / PAGE, _PAGES[name])
        else:
            summary.notes.append(f"The {name} may not be redistributed, so they have no page.")
    table = pd.concat(scores)
    means, used = table["seed"] == ALL, {run.experiment: run.entries for run in runs}
    summary.add_scores(pd.concat([table[~means], table[means]]), table[means], used)
