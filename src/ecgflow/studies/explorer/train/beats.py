"""The page of one beat-study run's test beats, as its cached windows hold them."""

import numpy as np

from ecgflow.cache.load import BeatSet, RecordCache
from ecgflow.config.explorer import Heartbeats
from ecgflow.evaluation.predictions import read_predictions
from ecgflow.explorer.examples import ExampleTopology
from ecgflow.explorer.maps import embed, even_sample
from ecgflow.explorer.page import Listing, beat_name
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.signal.rhythm import rr_intervals
from ecgflow.signal.windows import beat_edges
from ecgflow.studies.explorer.train.record import record


def explore(run: Run, recorder: Recorder) -> None:
    settings: Heartbeats = run.settings["page"]
    (model,) = run.needs
    wanted = {"experiment": model.experiment, "partition": "test", "variant": "main"}
    tested = read_predictions(model.folder, **wanted)
    beats = BeatSet(entry.folder for entry in run.entries)
    position = ["record", "sample"]
    cached = beats.table[[*position, "beat"]].reset_index(names="row").drop_duplicates(position)
    tested = tested.merge(cached, on=position)
    rows = tested.iloc[even_sample(tested["label"].to_numpy(str), settings.examples, run.seed)]
    windows = beats.arrays(rows, ["window"])["window"][:, 0]
    edges = np.vstack([_edges(cache) for cache in beats.caches.values()])[rows["row"]]
    mapped = embed(ExampleTopology.of_signals(windows, edges=edges), settings.layout)

    rates = {name: cache.meta["fs"] for name, cache in beats.caches.items()}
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
    record(recorder, mapped, listing, examples, "class_accuracy")


def _edges(cache: RecordCache) -> np.ndarray:
    intervals = rr_intervals(cache["sample"] / cache.meta["fs"])
    return beat_edges(intervals, cache.meta["config"]["window_beats"])
