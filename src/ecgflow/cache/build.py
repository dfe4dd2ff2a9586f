"""Build one record's cache, in memory that does not grow with the signal."""

import logging
import math
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ecgflow.cache.describe import describe_beats
from ecgflow.cache.entry import ANNOTATIONS, FORMAT, META, CacheEntry
from ecgflow.cache.recording import RECORDING, store
from ecgflow.config.schema import Features
from ecgflow.data.annotations import open_recording, read_annotations
from ecgflow.data.formats.leads import choose_leads
from ecgflow.data.formats.wfdb_record import open_wfdb
from ecgflow.data.recording import RecordError, check_limits
from ecgflow.seals import build_folder
from ecgflow.signal.filters import clean_chunks, rate_ratio
from ecgflow.signal.rhythm import heart_rate, rr_intervals
from ecgflow.storage import write_json

log = logging.getLogger(__name__)

Meta = dict[str, Any]


def build_cache(entry: CacheEntry, features: Features) -> None:
    def fill(draft: Path) -> None:
        # A run is keyed by the writers of the parts that it reads, so no logic belongs here.
        meta: Meta = {"format": FORMAT, "checksums": entry.checksums, "config": features}
        for write in (write_signal, write_labels, write_frames, write_beats, write_recording):
            meta |= write(draft, entry, features, meta)
        write_json(draft / META, meta)

    build_folder(entry.folder, fill)


def write_signal(draft: Path, entry: CacheEntry, features: Features, meta: Meta) -> Meta:
    recording = open_recording(entry.raw, features.leads)
    for note in recording.notes:
        log.warning("%s %s", entry.id, note)
    ratio = rate_ratio(recording.fs, features.rate)
    chunks = clean_chunks(recording.read, recording.length, recording.fs, features)
    blocks = ({"signal": chunk.astype(np.float32)} for chunk in chunks)
    _write_rows(draft, math.ceil(recording.length * ratio), blocks)
    return {
        "fs": recording.fs,
        "length": recording.length,
        "rate": recording.fs * float(ratio),
        "leads": recording.lead_names,
        "notes": recording.notes,
    }


def write_labels(draft: Path, entry: CacheEntry, features: Features, meta: Meta) -> Meta:
    labels = read_annotations(entry.raw, meta["fs"], meta["length"])
    np.save(draft / "rhythm_sample.npy", labels.rhythm_samples)
    np.save(draft / "rhythm.npy", labels.rhythms)
    if entry.beat_labels:
        if not len(labels.beat_samples):
            raise RecordError("its annotations hold no beat")
        rates = heart_rate(rr_intervals(labels.beat_samples / meta["fs"]))
        np.save(draft / "sample.npy", labels.beat_samples)
        np.save(draft / "symbol.npy", labels.beat_symbols)
        np.save(draft / "heart_rate.npy", rates.astype(np.float32))
    shutil.copyfile(f"{entry.raw}.atr", draft / ANNOTATIONS)
    beats = len(labels.beat_samples) if entry.beat_labels else 0
    return {"record": entry.id, "patient": entry.patient, "beats": beats}


def write_frames(draft: Path, entry: CacheEntry, features: Features, meta: Meta) -> Meta:
    """The rhythm in force at each frame's start; empty before the first label."""
    length = round(features.frame_seconds * features.rate)
    count = len(np.load(draft / "signal.npy", mmap_mode="r")) // length
    starts = np.arange(count) * length / float(rate_ratio(meta["fs"], features.rate))
    changes_so_far = np.searchsorted(np.load(draft / "rhythm_sample.npy"), starts, "right")
    rhythms = np.concatenate([[""], np.load(draft / "rhythm.npy")])
    np.save(draft / "frame_rhythm.npy", rhythms[changes_so_far])
    return {"frame_length": length}


def write_beats(draft: Path, entry: CacheEntry, features: Features, meta: Meta) -> Meta:
    feature_names: list[str] = []

    def read(start: int, stop: int) -> np.ndarray:
        # Mapped anew each time, so that pages already used do not count as held.
        return np.asarray(np.load(draft / "signal.npy", mmap_mode="r")[start:stop])

    def blocks() -> Iterable[dict[str, np.ndarray]]:
        peaks = np.load(draft / "sample.npy") * float(rate_ratio(meta["fs"], features.rate))
        for block in describe_beats(read, meta["rate"], peaks, features):
            feature_names[:] = block.feature_names
            yield block.arrays

    if entry.beat_labels:
        _write_rows(draft, meta["beats"], blocks())
    return {"feature_names": feature_names}


def write_recording(draft: Path, entry: CacheEntry, features: Features, meta: Meta) -> Meta:
    """The leads that `ecgflow annotate` would choose. Only methods that need them fail without."""
    source = open_wfdb(entry.raw.absolute())
    try:
        recording = source.load(choose_leads(source.channels, None)[0])
        check_limits(recording.fs, recording.length)
    except RecordError as error:
        return {"recording": {"refused": str(error)}}
    return {"recording": store(recording, draft / RECORDING)}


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
