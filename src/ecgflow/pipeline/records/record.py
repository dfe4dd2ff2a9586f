"""One loaded record or strip. Its samples stay on disk until they are asked for."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ecgflow.cache.collection import build_collection
from ecgflow.cache.entry import CacheEntry
from ecgflow.cache.load import RecordCache
from ecgflow.config.schema import Features, Source
from ecgflow.data.annotations import AAMI, read_labels
from ecgflow.data.formats.wfdb_record import open_wfdb
from ecgflow.data.recording import Annotations, Channel, RecordError, Recording
from ecgflow.data.strips import stored_strips
from ecgflow.holter.plot import plot_stretch
from ecgflow.holter.wording import duration

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Record:
    """A recording of a database, with its reference labels.

    Attributes:
        name: As the database has it, such as `202`.
        id: With its source, as `mitdb/202`.
        patient: The id of that person's first record, as `mitdb/201`.
        path: Its WFDB files without their suffix, for `ecgflow.annotate` or wfdb.
        source: The catalog's entry, with `title`, `licence` and `citation`.
        simulated: True if no person was recorded.

    Example::

        record = ecgflow.load("mitdb/100")[0]
        ventricular = record.beats.query("label == 'V'")
        around = record.read(start=ventricular["time_s"].iloc[0] - 1, seconds=2)
    """

    def __init__(self, entry: CacheEntry, source: Source, features: Features) -> None:
        self.name, self.id, self.patient, self.path = entry.name, entry.id, entry.patient, entry.raw
        self.source, self.simulated = source, source.simulated
        self._entry, self._features = entry, features

    @property
    def fs(self) -> float:
        """Samples a second."""
        return self._recording.fs

    @property
    def seconds(self) -> float:
        return self._recording.length / self.fs

    @property
    def leads(self) -> list[str]:
        """The names of `signal`'s columns, in the file's order."""
        return self._recording.lead_names

    @property
    def signal(self) -> np.ndarray:
        """All samples by leads, in mV, unfiltered and read-only; NaN where missing."""
        return _whole_signal(self)

    def read(self, start: float, seconds: float) -> np.ndarray:
        """As `signal`, for the part of that stretch which the record has. No more is read."""
        with self._naming_faults():
            return self._recording.read(round(start * self.fs), round((start + seconds) * self.fs))

    @property
    def beats(self) -> pd.DataFrame:
        """A row a beat: `sample`, `time_s`, its WFDB `symbol`, its AAMI `label`, and `rhythm`."""
        labels = self._labels
        samples, symbols = labels.beat_samples, pd.Series(labels.beat_symbols, dtype=str)
        table = pd.DataFrame({"sample": samples, "time_s": samples / self.fs, "symbol": symbols})
        table = table.assign(label=symbols.map(AAMI), rhythm=labels.rhythm_at(samples))
        return table if self.source.beat_labels else table[:0]

    @property
    def rhythms(self) -> pd.DataFrame:
        """A row for each labelled stretch: `rhythm`, `start_s` and `end_s`."""
        edges = np.append(self._labels.rhythm_samples / self.fs, self.seconds)
        columns = {"rhythm": self._labels.rhythms, "start_s": edges[:-1], "end_s": edges[1:]}
        return pd.DataFrame(columns)

    def plot(self, start: float = 0, seconds: float = 10, ax: "Axes | None" = None) -> "Axes":
        """Draw a stretch, in s, with each beat's AAMI label, and any rhythm but N shaded."""
        title, others = _title(self), self.rhythms.query("rhythm not in ('N', '')")
        return plot_stretch(
            title, self._recording, self.seconds, start, seconds, ax, self.beats, others
        )

    def cache(self) -> RecordCache:
        """The studies' arrays of this record, built if they are not on disk."""
        from ecgflow.cache.build import build_cache  # numba and scipy are slow to load.

        with self._naming_faults():
            build_cache(self._entry, self._features)
        return RecordCache(self._entry.folder)

    def __repr__(self) -> str:
        beats = f"{len(self.beats):,} beats" if self.source.beat_labels else "no beat labels"
        signal = f"{duration(self.seconds)} of {', '.join(self.leads)} at {self.fs:g} Hz"
        return f"<Record {_title(self)}: {signal}; {beats}>"

    def __reduce__(self) -> tuple[type, tuple[CacheEntry, Source, Features]]:
        """For joblib and torch's workers: an open recording cannot be pickled."""
        return Record, (self._entry, self.source, self._features)

    @cached_property
    def _recording(self) -> Recording:
        with self._naming_faults():
            file = open_wfdb(self.path)
            return file.load(file.channels)

    @cached_property
    def _labels(self) -> Annotations:
        recording = self._recording
        with self._naming_faults():
            return read_labels(recording)

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except RecordError as error:
            raise RecordError(f"Cannot use {self.id}: {error}.") from None


@lru_cache(maxsize=1)
def _whole_signal(record: Record) -> np.ndarray:
    """The latest is kept: slicing it beat by beat is quick, and a loop over days holds one."""
    signal = record.read(0, record.seconds)
    signal.flags.writeable = False
    return signal


@dataclass(frozen=True, repr=False, eq=False)
class Strip:
    """A short ECG that is labelled as a whole. What it shares with `Record` means the same."""

    name: str
    id: str
    patient: str
    source: Source
    stored: np.ndarray
    """The samples as the source's cache has them, memory-mapped."""
    fs: float
    leads: list[str]
    labels: frozenset[str]
    """Each as `set:class`."""
    partition: str
    """`train`, `validation` or `test`; empty if the source fixes none."""

    @property
    def signal(self) -> np.ndarray:
        """Samples by leads, in mV; `cardiology` has units of its own."""
        return self.stored.astype(float)

    @property
    def simulated(self) -> bool:
        return self.source.simulated

    @property
    def seconds(self) -> float:
        return len(self.stored) / self.fs

    def plot(self, start: float = 0, seconds: float = 10, ax: "Axes | None" = None) -> "Axes":
        """Draw a stretch, in s, under its labels."""
        unit = None if self.id.startswith("cardiology/") else 1.0
        channels = [Channel(index, name, unit) for index, name in enumerate(self.leads)]
        recording = Recording(
            Path(), self.fs, len(self.stored), channels, [], lambda a, b: self.signal[a:b]
        )
        title = f"{_title(self)}  {', '.join(sorted(self.labels))}"
        return plot_stretch(title, recording, self.seconds, start, seconds, ax)

    def __repr__(self) -> str:
        signal = f"{duration(self.seconds)} of {counted(len(self.leads), 'lead')} at {self.fs:g} Hz"
        return f"<Strip {_title(self)}: {signal}; {', '.join(sorted(self.labels)) or 'no label'}>"


def read_strips(entry: CacheEntry, source: Source) -> list[Strip]:
    """From the source's one cache. The frames of one recording are `NAME`, `NAME.2` and so on."""
    build_collection(entry)
    cache = RecordCache(entry.folder)
    arrays = {file.stem: cache[file.stem] for file in entry.folder.glob("*.npy")}
    partitions = np.unique(arrays.setdefault("partition", np.full(len(arrays["labels"]), "")))
    stored = [one for partition in partitions for one in stored_strips(arrays, str(partition))]
    strips, seen = [], Counter[str]()
    for one in sorted(stored, key=lambda one: one.name):
        seen[one.name] += 1
        name = one.name if seen[one.name] == 1 else f"{one.name}.{seen[one.name]}"
        strips.append(
            Strip(
                name=name,
                id=f"{entry.source}/{name}",
                patient=f"{entry.source}/{one.patient}",
                source=source,
                stored=one.samples,
                fs=one.fs,
                leads=list(one.leads) or [f"lead {n + 1}" for n in range(one.samples.shape[1])],
                labels=one.labels,
                partition=one.partition,
            )
        )
    return strips


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _title(one: Record | Strip) -> str:
    return f"{one.id} (simulated)" if one.simulated else one.id
