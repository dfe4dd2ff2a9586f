"""Read caches, memory-mapped."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ecgflow.cache.entry import ANNOTATIONS, BEAT_INPUTS, FORMAT, META
from ecgflow.cache.recording import RECORDING, reopen
from ecgflow.data.recording import Annotations, RecordError, Recording
from ecgflow.errors import EcgflowError
from ecgflow.seals import is_whole, verify
from ecgflow.storage import read_versioned


class RecordCache:
    """One record's arrays by name, such as `cache["window"]`; `meta` describes them."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        if not is_whole(self.folder):
            raise EcgflowError(f"{folder} is missing or damaged; run the workflow to rebuild it.")
        self._verified: set[str] = set()
        self.meta = read_versioned(self.file(META), FORMAT)

    def __getitem__(self, name: str) -> np.ndarray:
        array: np.ndarray = np.load(self.file(f"{name}.npy"), mmap_mode="r")
        return array

    def __contains__(self, name: str) -> bool:
        return (self.folder / f"{name}.npy").exists()

    def file(self, name: str) -> Path:
        """One of its files, checked against the seal when it is first asked for."""
        if name not in self._verified:
            verify(self.folder, name)
            self._verified.add(name)
        return self.folder / name

    def recording(self, leads: int | None = None) -> Recording:
        """The uncleaned samples at the record's own rate, of its best lead or two.

        Args:
            leads: How many of those to keep; all by default.
        """
        about = self.meta.get("recording", {"refused": "its cache is of format 1, which has none"})
        if "refused" in about:
            raise RecordError(
                f"Cannot use the samples of {self.meta['record']}: {about['refused']}"
            )
        return reopen(self.file(RECORDING), about, leads)

    def labels(self) -> Annotations:
        """The reference beats and rhythms, at the positions of `recording`."""
        from ecgflow.data.annotations import read_annotations  # wfdb takes 0.5 s to import.

        recording = self.recording()
        stem = self.file(ANNOTATIONS).with_suffix("")
        return read_annotations(stem, recording.fs, recording.length)

    def frames(self) -> tuple[np.ndarray, np.ndarray]:
        """Consecutive frames as `(n, leads, length)`, and the rhythm at the start of each."""
        signal, rhythms, length = self["signal"], self["frame_rhythm"], self.meta["frame_length"]
        frames = signal[: len(rhythms) * length].reshape(-1, length, signal.shape[1])
        return frames.transpose(0, 2, 1), rhythms


class BeatSet:
    """The beats of several records: a table of all, and the arrays of any rows of it."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self.caches = {cache.meta["record"]: cache for cache in map(RecordCache, folders)}
        tables = [
            pd.DataFrame(
                {name: cache[name] for name in ("sample", "symbol", "heart_rate")}
                | {"record": record, "patient": cache.meta["patient"]}
            )
            for record, cache in self.caches.items()
        ]
        self.table = pd.concat(tables).rename_axis("beat").reset_index()

    def arrays(
        self, rows: pd.DataFrame, names: Sequence[str] = BEAT_INPUTS
    ) -> dict[str, np.ndarray]:
        first = next(iter(self.caches.values()))
        arrays = {n: np.empty((len(rows), *first[n].shape[1:]), first[n].dtype) for n in names}
        beats = rows["beat"].to_numpy()
        for record, positions in rows.groupby("record").indices.items():
            for name, array in arrays.items():
                array[positions] = self.caches[record][name][beats[positions]]
        return arrays
