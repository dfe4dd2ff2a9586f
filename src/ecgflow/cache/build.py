"""Build one record's cache, in memory that does not grow with the signal."""

import logging
import math
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from ecgflow.cache.describe import describe_beats
from ecgflow.cache.entry import FORMAT, META, CacheEntry
from ecgflow.config.schema import Features
from ecgflow.data.annotations import Annotations, RecordError, open_recording, read_labels
from ecgflow.signal.filters import clean_chunks, rate_ratio
from ecgflow.signal.rhythm import heart_rate, rr_intervals
from ecgflow.storage import build_folder, write_json

log = logging.getLogger(__name__)


def build_cache(entry: CacheEntry, features: Features) -> None:
    build_folder(entry.folder, lambda draft: _fill(draft, entry, features))


def _fill(draft: Path, entry: CacheEntry, features: Features) -> None:
    recording = open_recording(entry.raw, features.leads)
    labels = read_labels(recording)
    if entry.beat_labels and not len(labels.beat_samples):
        raise RecordError("its annotations hold no beat")
    for note in recording.notes:
        log.warning("%s %s", entry.id, note)
    ratio = rate_ratio(recording.fs, features.rate)
    rate, length = recording.fs * float(ratio), math.ceil(recording.length * ratio)

    chunks = clean_chunks(recording.read, recording.length, recording.fs, features)
    _write_rows(draft, length, ({"signal": chunk.astype(np.float32)} for chunk in chunks))
    frame_length = round(features.frame_seconds * features.rate)
    starts = np.arange(length // frame_length) * frame_length / float(ratio)
    np.save(draft / "frame_rhythm.npy", _rhythm_at(labels, starts))
    np.save(draft / "rhythm_sample.npy", labels.rhythm_samples)
    np.save(draft / "rhythm.npy", labels.rhythms)

    feature_names: list[str] = []
    if entry.beat_labels:
        peaks = labels.beat_samples * float(ratio)
        np.save(draft / "sample.npy", labels.beat_samples)
        np.save(draft / "symbol.npy", labels.beat_symbols)
        np.save(draft / "heart_rate.npy", heart_rate(rr_intervals(peaks / rate)).astype(np.float32))

        def read(start: int, stop: int) -> np.ndarray:
            # Mapped anew each time, so that pages already used do not count as held.
            return np.asarray(np.load(draft / "signal.npy", mmap_mode="r")[start:stop])

        def blocks() -> Iterable[dict[str, np.ndarray]]:
            for block in describe_beats(read, rate, peaks, features):
                feature_names[:] = block.feature_names
                yield block.arrays

        _write_rows(draft, len(peaks), blocks())

    meta = {
        "format": FORMAT,
        "record": entry.id,
        "patient": entry.patient,
        "checksums": entry.checksums,
        "fs": recording.fs,
        "rate": rate,
        "leads": recording.lead_names,
        "notes": recording.notes,
        "beats": len(labels.beat_samples) if entry.beat_labels else 0,
        "frame_length": frame_length,
        "feature_names": feature_names,
        "config": features,
    }
    write_json(draft / META, meta)


def _rhythm_at(labels: Annotations, samples: np.ndarray) -> np.ndarray:
    """The rhythm in force at each sample; empty before the first label."""
    changes_so_far = np.searchsorted(labels.rhythm_samples, samples, "right")
    return np.asarray(np.concatenate([[""], labels.rhythms])[changes_so_far])


def _write_rows(folder: Path, rows: int, blocks: Iterable[dict[str, np.ndarray]]) -> None:
    """Append blocks to one `.npy` file a name. Unlike a mapping, a write reports a full disk."""
    with ExitStack() as stack:
        files = {}
        for block in blocks:
            for name, array in block.items():
                if name not in files:
                    files[name] = stack.enter_context((folder / f"{name}.npy").open("wb"))
                    header = {
                        "descr": array.dtype.str,
                        "fortran_order": False,
                        "shape": (rows, *array.shape[1:]),
                    }
                    npy.write_array_header_1_0(files[name], header)
                files[name].write(np.ascontiguousarray(array).data)
