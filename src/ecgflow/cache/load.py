"""Read caches, memory-mapped."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ecgflow.cache.entry import BEAT_INPUTS, FORMAT, META
from ecgflow.errors import EcgflowError
from ecgflow.storage import is_whole, read_versioned


class RecordCache:
    """One record's arrays by name, such as `cache["window"]`; `meta` describes them."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        if not is_whole(self.folder):
            raise EcgflowError(f"{folder} is missing or cut short; run the workflow to rebuild it.")
        self.meta = read_versioned(self.folder / META, FORMAT)

    def __getitem__(self, name: str) -> np.ndarray:
        array: np.ndarray = np.load(self.folder / f"{name}.npy", mmap_mode="r")
        return array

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
