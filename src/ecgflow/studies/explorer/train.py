"""One run for each page. It leaves the page in its folder, and each map's votes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ecgflow.cache.load import BeatSet, RecordCache
from ecgflow.config.explorer import Digits, Heartbeats
from ecgflow.errors import EcgflowError
from ecgflow.evaluation.predictions import read_predictions
from ecgflow.explorer.examples import ExampleTopology
from ecgflow.explorer.maps import ExampleMap, embed, even_sample
from ecgflow.explorer.neighbours import Distances, neighbour_votes
from ecgflow.explorer.page import Listing, beat_name, render_page
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import ABOUT, Run
from ecgflow.report.style import SIMULATED
from ecgflow.signal.rhythm import rr_intervals
from ecgflow.signal.windows import beat_edges
from ecgflow.storage import read_json

_GROUPS = {"no loop": "123457", "one loop (0, 6, 9)": "069", "two loops (8)": "8"}
_GROUP_OF = {digit: group for group, members in _GROUPS.items() for digit in members}
PAGE = "page.html"
UNEMBEDDED = "unembedded"
"""The method whose neighbours come from the distances that the maps are drawn from."""


def digits(run: Run, recorder: Recorder) -> None:
    """The page of handwritten digits, as TopoEmbedding published it."""
    settings: Digits = run.settings["page"]
    cache = RecordCache(run.entries[0].folder)
    labels = cache["labels"].astype(str)
    if not (cache.folder / "images.npy").exists() or not set(labels) <= _GROUP_OF.keys():
        raise EcgflowError(f"{settings.source} holds no images of the digits 0 to 9.")
    chosen = even_sample(labels, settings.examples, run.seed)
    mapped = embed(ExampleTopology.of_images(cache["images"][chosen]), settings.layout)
    shown = labels[chosen]
    groups = np.array([_GROUP_OF[digit] for digit in shown])
    listing = Listing(
        title=f"The loops of {len(chosen):,} handwritten digits",
        noun="digit",
        names=[f"Image {number}" for number in chosen],
        facets={"group": groups, "digit": shown},
        details={"image": chosen},
        glyphs="digit",
        warning=" ".join(f"{settings.source} {note}." for note in cache.meta["notes"]),
    )
    # The writers are unknown, so each digit counts as a person of its own.
    examples = pd.DataFrame({"patient": chosen.astype(str), "digit": shown, "label": groups})
    _record(recorder, mapped, listing, examples, "loop_group_accuracy")


def beats(run: Run, recorder: Recorder) -> None:
    """The page of one beat-study run's test beats, as its cached windows hold them."""
    settings: Heartbeats = run.settings["page"]
    (model,) = run.needs
    wanted = {"experiment": model.experiment, "partition": "test", "variant": "main"}
    tested = read_predictions(model.folder, **wanted)
    beat_set = BeatSet(entry.folder for entry in run.entries)
    position = ["record", "sample"]
    cached = beat_set.table[[*position, "beat"]].reset_index(names="row").drop_duplicates(position)
    tested = tested.merge(cached, on=position)
    rows = tested.iloc[even_sample(tested["label"].to_numpy(str), settings.examples, run.seed)]
    windows = beat_set.arrays(rows, ["window"])["window"][:, 0]
    edges = np.vstack([_edges(cache) for cache in beat_set.caches.values()])[rows["row"]]
    mapped = embed(ExampleTopology.of_signals(windows, edges=edges), settings.layout)

    rates = {name: cache.meta["fs"] for name, cache in beat_set.caches.items()}
    seconds = rows["sample"] / rows["record"].map(rates)
    listing = Listing(
        title=f"{len(rows):,} test beats, as the model “{model.method}” labels them",
        noun="beat",
        names=list(map(beat_name, rows["record"], seconds)),
        facets={
            "true_class": rows["label"],
            "predicted_class": rows["predicted"],
            "patient": rows["patient"],
        },
        details={
            "record": rows["record"],
            "sample": rows["sample"],
            "time_s": seconds.round(3),
            "confidence": rows["confidence"].astype(np.float64).round(4),
        },
        notes=[
            f"Predictions are from the run {model.title}. Of its {len(tested):,} test beats, these "
            "are drawn as evenly from the true classes as their sizes allow, so their share of "
            "errors is not the model's."
        ],
    )
    examples = rows[["patient", "record", "sample", "label"]]
    _record(recorder, mapped, listing, examples, "class_accuracy")


def _edges(cache: RecordCache) -> np.ndarray:
    intervals = rr_intervals(cache["sample"] / cache.meta["fs"])
    return beat_edges(intervals, cache.meta["config"]["window_beats"])


def _record(
    recorder: Recorder, mapped: ExampleMap, listing: Listing, examples: pd.DataFrame, metric: str
) -> None:
    """`examples` has each one's `patient`, and the `label` that its neighbours are to recover."""
    if recorder.redistributable:
        sources = read_json(recorder.folder / ABOUT)["data"].values()
        credits = [f"{s['title']} ({s['licence']}): {s['citation']}" for s in sources]
        warning = SIMULATED if recorder.simulated else listing.warning
        listing = replace(listing, notes=[*listing.notes, *credits], warning=warning)
        (recorder.folder / PAGE).write_bytes(render_page(mapped, listing))

    labels, patients = (examples[column].to_numpy(str) for column in ("label", "patient"))
    tables, metrics = [], {}
    for method, places in (mapped.places | {UNEMBEDDED: None}).items():
        distances = mapped.distances if places is None else Distances.euclidean(places)
        votes = neighbour_votes(distances, labels, patients, recorder.run.settings["voters"])
        x, y = (np.nan, np.nan) if places is None else places.T
        tables.append(examples.assign(method=method, predicted=votes, x=x, y=y))
        metrics[f"{method}/{metric}"] = np.mean(votes == labels)
    recorder.save_result(pd.concat(tables), metrics, metric=metric)
