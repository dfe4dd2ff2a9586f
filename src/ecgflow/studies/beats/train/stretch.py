"""Test beats stretched in time, to see whether topology withstands slow and fast hearts.

`stretch` plays the whole recording slower or faster. A window spans a fixed count of beats, so it
stays the same and only intervals and wave measurements move. `warp` widens the central beat inside
its window, which moves the waveform and leaves its topology alone.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ecgflow.cache.describe import describe_beats
from ecgflow.cache.load import RecordCache
from ecgflow.config.schema import Features
from ecgflow.learning.runs import Run
from ecgflow.models.classifiers import Classifier
from ecgflow.studies.beats.tasks import Task, predict, thin


def predict_stretched(classifier: Classifier, task: Task, run: Run) -> Iterator[pd.DataFrame]:
    features, stretching = run.settings["features"], run.settings["stretching"]
    for record, rows in thin(task.test, stretching.per_patient_class).groupby("record"):
        cache = task.beats.caches[record]
        for factor in stretching.factors:
            for kind in ("stretch", "warp"):
                if factor == 1:
                    arrays = task.beats.arrays(rows, list(classifier.spec.shapes))
                else:
                    arrays = stretched_beats(cache, rows["beat"], features, **{kind: factor})
                yield predict(classifier, rows, arrays, "test", f"{kind}-{factor:g}")


def stretched_beats(
    cache: RecordCache,
    beats: pd.Series | np.ndarray,
    features: Features,
    stretch: float = 1.0,
    warp: float = 1.0,
) -> dict[str, np.ndarray]:
    signal, rate = cache["signal"], cache.meta["rate"]
    peaks = cache["sample"] * (rate / cache.meta["fs"])
    wanted = np.isin(np.arange(len(peaks)), beats)
    blocks = list(
        describe_beats(
            lambda start, stop: signal[start:stop], rate / stretch, peaks, features, wanted, warp
        )
    )
    return {name: np.concatenate([b.arrays[name] for b in blocks]) for name in blocks[0].arrays}
