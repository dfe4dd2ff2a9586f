"""Short, labelled frames: cutting them, and the cache of a source that is a set of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecgflow.data.recording import Recording
from ecgflow.errors import EcgflowError


@dataclass(frozen=True)
class FramedRecord:
    """Frames of one recording that share their labels. Scenarios split by `date` and `site`."""

    name: str
    patient: str
    frames: np.ndarray
    """Frames by leads by samples."""
    labels: set[str]
    """Each as `set:class`, since a source may label its records in several ways."""
    date: str = "NaT"
    """As YYYY-MM-DD."""
    site: int = -1


def frame_arrays(
    records: Sequence[FramedRecord], leads: Sequence[str], classes: Sequence[str], seconds: float
) -> dict[str, Any]:
    """What a catalog entry's `reader` returns for a source of frames, with a row for each frame.

    `leads` names the frames' second axis, `classes` lists every label as `set:class`, and a frame
    lasts `seconds`.
    """
    if not records:
        raise EcgflowError("None of the files that the config asks for is a record.")

    def for_each_frame(values: list[Any], kind: Any) -> np.ndarray:
        return np.repeat(np.array(values, kind), [len(record.frames) for record in records], 0)

    return {
        "frames": np.concatenate([record.frames for record in records]),
        "labels": for_each_frame([[name in r.labels for name in classes] for r in records], bool),
        "record": for_each_frame([record.name for record in records], str),
        "patient": for_each_frame([record.patient for record in records], str),
        "date": for_each_frame([record.date for record in records], "datetime64[D]"),
        "site": for_each_frame([record.site for record in records], np.int16),
        "leads": np.array(leads),
        "classes": np.array(classes),
        "seconds": np.array([seconds]),
        "record_count": len({record.name for record in records}),
    }


def cut_frames(recording: Recording, seconds: float, length: int) -> tuple[np.ndarray, int]:
    """The first lead in frames of `seconds` and `length` samples, and the number lost to gaps."""
    from scipy.signal import resample  # Slow to load, and most importers do without.

    samples = round(seconds * recording.fs)
    cut = recording.read(0, recording.length // samples * samples)[:, 0].reshape(-1, samples)
    whole = cut[np.isfinite(cut).all(1)].astype(np.float32)
    return resample(whole, length, axis=1), len(cut) - len(whole)
