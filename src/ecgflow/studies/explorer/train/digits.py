"""The page of handwritten digits, as TopoEmbedding published it."""

import numpy as np
import pandas as pd

from ecgflow.cache.load import RecordCache
from ecgflow.config.explorer import Digits
from ecgflow.errors import EcgflowError
from ecgflow.explorer.examples import ExampleTopology
from ecgflow.explorer.maps import embed, even_sample
from ecgflow.explorer.page import Listing
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.studies.explorer.train.record import record

_GROUPS = {"no loop": "123457", "one loop (0, 6, 9)": "069", "two loops (8)": "8"}
_GROUP_OF = {digit: group for group, digits in _GROUPS.items() for digit in digits}


def explore(run: Run, recorder: Recorder) -> None:
    settings: Digits = run.settings["page"]
    cache = RecordCache(run.entries[0].folder)
    labels = cache["labels"].astype(str)
    if not (cache.folder / "images.npy").exists() or not set(labels) <= _GROUP_OF.keys():
        raise EcgflowError(f"{settings.source} holds no images of the digits 0 to 9.")
    chosen = even_sample(labels, settings.examples, run.seed)
    mapped = embed(ExampleTopology.of_images(cache["images"][chosen]), settings.layout)
    groups = np.array([_GROUP_OF[digit] for digit in labels[chosen]])
    listing = Listing(
        title=f"The loops of {len(chosen):,} handwritten digits",
        noun="digit",
        names=[f"Image {number}" for number in chosen],
        facets={"group": groups, "digit": labels[chosen]},
        details={"image": chosen},
        glyphs="digit",
        warning=" ".join(f"{settings.source} {note}." for note in cache.meta["notes"]),
    )
    # The writers are unknown, so each digit counts as a person of its own.
    examples = pd.DataFrame(
        {"patient": chosen.astype(str), "digit": labels[chosen], "label": groups}
    )
    record(recorder, mapped, listing, examples, "loop_group_accuracy")
