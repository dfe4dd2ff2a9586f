"""What names a record's cache. Light enough to import while planning."""

from dataclasses import dataclass
from pathlib import Path

FORMAT = 1
META = "meta.json"
BEAT_INPUTS = ("window", "betti", "spectrum", "features")


@dataclass(frozen=True)
class CacheEntry:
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

    @property
    def id(self) -> str:
        return f"{self.source}/{self.name}"
