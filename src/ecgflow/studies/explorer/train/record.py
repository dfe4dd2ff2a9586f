"""What both pages' runs leave in their folders: the page, and each map's votes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ecgflow.explorer.maps import ExampleMap
from ecgflow.explorer.neighbours import Distances, neighbour_votes
from ecgflow.explorer.page import Listing, write_page
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import ABOUT
from ecgflow.report.style import SIMULATED
from ecgflow.storage import read_json

PAGE = "page.html"
UNEMBEDDED = "unembedded"
"""The method whose neighbours come from the distances that the maps are drawn from."""


def record(
    recorder: Recorder, mapped: ExampleMap, listing: Listing, examples: pd.DataFrame, metric: str
) -> None:
    """`examples` has each one's `patient`, and the `label` that its neighbours are to recover."""
    if recorder.redistributable:
        sources = read_json(recorder.folder / ABOUT)["data"].values()
        credits = [f"{s['title']} ({s['licence']}): {s['citation']}" for s in sources]
        listing = replace(
            listing,
            notes=[*listing.notes, *credits],
            warning=SIMULATED if recorder.simulated else listing.warning,
        )
        write_page(recorder.folder / PAGE, mapped, listing)

    labels, patients = (examples[column].to_numpy(str) for column in ("label", "patient"))
    tables, metrics = [], {}
    for method, places in (mapped.places | {UNEMBEDDED: None}).items():
        distances = mapped.distances if places is None else Distances.euclidean(places)
        votes = neighbour_votes(distances, labels, patients, recorder.run.settings["voters"])
        x, y = (np.nan, np.nan) if places is None else places.T
        tables.append(examples.assign(method=method, predicted=votes, x=x, y=y))
        metrics[f"{method}/{metric}"] = np.mean(votes == labels)
    recorder.save_result(pd.concat(tables), metrics, metric=metric)
