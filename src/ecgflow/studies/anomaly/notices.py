"""Score the notice `unusual_shape` against the changes of conduction that a record's labels show.

The monitor's other networks play no part, so nothing holds the notice back as their alerts do.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from torch import nn

from ecgflow.cache.load import RecordCache
from ecgflow.data.recording import Annotations, Recording
from ecgflow.learning.runs import Run
from ecgflow.monitor.alerts import UNUSUAL_SHAPE, Episodes
from ecgflow.monitor.detection import BEAT_DELAY
from ecgflow.monitor.features import FeatureExtractor
from ecgflow.monitor.unusual_shape import ShapeWatch

_Row = tuple[str, str, float, float, bool, float]
_COLUMNS = ["row", "kind", "start_s", "end_s", "hit", "score"]
_CONDUCTION = {"N": "normal", "L": "left block", "R": "right block", "/": "paced"}
_SUSTAINED_SECONDS, _SETTLING_SECONDS, _USUAL_SECONDS = 40.0, 60.0, 600.0
_SECONDS_A_READ = 120


def notice_rows(run: Run, autoencoder: nn.Module) -> pd.DataFrame:
    """For each of the run's test records, the rows of `compare` and the course of the departure."""
    tables = []
    for name, records in run.tests.items():
        for entry in (entry for entry in run.entries if entry.id in records):
            cache = RecordCache(entry.folder)
            recording = cache.recording()
            rows = list(_watch(recording, autoencoder))
            held = [(start, end) for row, _, start, end, *_ in rows if row == "notice"]
            rows += compare(held, conduction(cache.labels(), recording.fs))
            rows.append(("watched", "", 0.0, recording.length / recording.fs, False, np.nan))
            who = {"experiment": name, "patient": entry.patient, "record": entry.id}
            tables.append(pd.DataFrame(rows, columns=_COLUMNS).assign(**who))
    return pd.concat(tables, ignore_index=True)


def _watch(recording: Recording, autoencoder: nn.Module) -> Iterator[_Row]:
    extractor = FeatureExtractor(recording.fs, len(recording.channels))
    watch, episodes, last = ShapeWatch(autoencoder), Episodes(), 0.0
    size = round(_SECONDS_A_READ * recording.fs)
    for start in range(0, recording.length, size):
        features = extractor.extract(recording.read(start, start + size))
        for beat in np.flatnonzero(~features.weak).tolist():
            now = features.beat_times[beat] + BEAT_DELAY
            episodes.end_lapsed(now, now)
            if watch.add(features, beat):
                episodes.hold(UNUSUAL_SHAPE, now, watch.departure, watch.onset, now)
            if watch.departure != last:
                yield "departure", "", now, now, False, (last := watch.departure)
    for alert in episodes.take_news():
        if alert.kind == UNUSUAL_SHAPE:
            yield "notice", alert.kind, alert.time_s, alert.until_s, False, alert.score


def conduction(labels: Annotations, fs: float) -> list[tuple[str, float, float]]:
    """Each stretch of beats that are conducted alike: its kind, start and end in seconds."""
    own = np.isin(labels.beat_symbols, list(_CONDUCTION))
    samples = labels.beat_samples[own]
    kinds = np.array([_CONDUCTION[symbol] for symbol in labels.beat_symbols[own]], object)
    kinds[labels.rhythm_at(samples) == "PREX"] = "pre-excited"
    firsts = np.flatnonzero(kinds != np.r_[[""], kinds[:-1]])
    edges = np.r_[samples[firsts], samples[-1:]] / fs
    return list(zip(kinds[firsts], edges[:-1], edges[1:], strict=True))


def compare(
    held: list[tuple[float, float]], stretches: list[tuple[str, float, float]]
) -> Iterator[_Row]:
    """A row for each stretch. One that lasts, of another kind than filled most of the last ten
    minutes, is an event, which is found if a notice holds at the time that it has lasted."""
    for kind, start, end in stretches:
        yield "conduction", kind, start, end, False, np.nan
        if end - start < _SUSTAINED_SECONDS or start < _SETTLING_SECONDS:
            continue
        before: dict[str, float] = {}
        for other, first, last in stretches:
            overlap = min(last, start) - max(first, start - _USUAL_SECONDS)
            before[other] = before.get(other, 0.0) + max(overlap, 0.0)
        if kind != max(before, key=before.__getitem__):
            hit = any(on <= start + _SUSTAINED_SECONDS <= off for on, off in held)
            yield "event", kind, start, end, hit, np.nan
