"""The cache of a source that is a set of short, labelled frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecgflow.errors import EcgflowError


@dataclass(frozen=True)
class FramedRecord:
    name: str
    patient: str
    frames: np.ndarray
    """Frames by leads by samples."""
    labels: set[str]
    """Each as `set:class`, since a source may label its records in several ways."""
    date: str = "NaT"
    site: int = -1


def frame_arrays(
    records: Sequence[FramedRecord], leads: Sequence[str], classes: Sequence[str], seconds: float
) -> dict[str, Any]:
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
