"""What names a record's cache, and what its arrays depend on. Light enough for planning."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ecgflow.config.schema import Features

FORMAT = 2
META, ANNOTATIONS = "meta.json", "annotations.atr"
BEAT_INPUTS = ("window", "betti", "spectrum", "features")

_CLEANING = ("leads", "rate", "baseline_wavelet", "band", "kalman_ratio")
_WINDOW = (*_CLEANING, "window_beats", "window_samples")
_BEAT_WRITERS = ("write_signal", "write_beats")
# For each part of a cache, the functions of `build` that it comes from and the options they read.
PARTS = {
    "labels": (("write_labels",), ()),
    "frames": (("write_signal", "write_frames"), (*_CLEANING, "frame_seconds")),
    "recording": (("write_recording",), ()),
    "signal": (("write_signal",), _CLEANING),
    "window": (_BEAT_WRITERS, _WINDOW),
    "betti": (_BEAT_WRITERS, (*_WINDOW, "betti_levels", "betti_convention")),
    "spectrum": (_BEAT_WRITERS, (*_WINDOW, "spectrum_bins")),
    "features": (_BEAT_WRITERS, _WINDOW),
}


@dataclass(frozen=True)
class CacheEntry:
    """One cache: a record's, or the only one of a source that has a `reader`."""

    source: str
    name: str
    patient: str
    checksums: dict[str, str]
    beat_labels: bool
    key: str
    raw: Path
    """The raw record, without a suffix; for a reader, the source's folder."""
    folder: Path
    reader: str = ""
    files: tuple[str, ...] = ()
    """A reader's files, if they are so many that `checksums` has one digest for them all."""
    data_key: str = ""
    """A digest of the raw files, the patient and the terms of use, without code or options."""

    @property
    def id(self) -> str:
        return f"{self.source}/{self.name}"

    @property
    def has_beats(self) -> bool:
        """Whether it is a record with a signal and labelled beats."""
        return self.beat_labels and not self.reader


def parts_recipe(parts: Iterable[str], features: Features) -> tuple[list[str], dict[str, Any]]:
    """The import paths of the code behind these parts of a record's cache, and their options."""
    writers, options = zip(*(PARTS[part] for part in ("labels", *parts)), strict=True)
    code = sorted({f"ecgflow.cache.build.{name}" for names in writers for name in names})
    return code, {name: getattr(features, name) for names in options for name in names}
