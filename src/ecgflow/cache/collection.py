"""Build the one cache of a source that has a reader of its own."""

from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from ecgflow.cache.entry import FORMAT, META, CacheEntry
from ecgflow.seals import build_folder
from ecgflow.storage import write_json


def build_collection(entry: CacheEntry) -> None:
    def fill(draft: Path) -> None:
        arrays = resolve_name(entry.reader)(entry.raw, list(entry.files or entry.checksums))
        notes = arrays.pop("notes", [])
        count = arrays.pop("record_count", len(arrays["labels"]))
        for name, array in arrays.items():
            np.save(draft / f"{name}.npy", array, allow_pickle=False)
        about = {"record": entry.id, "checksums": entry.checksums, "notes": list(notes)}
        write_json(draft / META, {"format": FORMAT, "examples": count, **about})

    build_folder(entry.folder, fill)
