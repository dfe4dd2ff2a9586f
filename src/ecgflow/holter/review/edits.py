"""`STEM.edits.json`: what a reviewer decided, apart from what the model said.

An edit names beats by their samples, never by row or group, so it holds for any model's beats.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, NonNegativeInt

from ecgflow.errors import EcgflowError
from ecgflow.holter.review.places import edits_file
from ecgflow.storage import lock, read_versioned, replacing

FORMAT = 1
Verdict = Literal["N", "S", "V", "F", "Q", "deleted"]
Rhythm = Literal["N", "AFIB", "AFL", "VFL", "VT", "IVR", "SVTA", "B", "T", "AB", "P"]
State = Rhythm | Literal["unreadable", "readable", "complete"]


class Stretch(BaseModel):
    """From sample `start` up to `end`. A `complete` one holds no beats but those in the edits."""

    model_config = ConfigDict(extra="forbid")
    start: NonNegativeInt
    end: NonNegativeInt
    state: State


class Edit(BaseModel):
    """One decision, which is undone as a whole. Where two overlap, the later one holds."""

    model_config = ConfigDict(extra="forbid")
    id: str
    summary: str = ""
    beats: dict[Verdict, list[NonNegativeInt]] = {}
    """Samples, by what each is. A confirmed beat is listed under the label that it had."""
    stretches: list[Stretch] = []
    whole_group: bool = False
    placed: bool = False
    """Whether the reviewer chose these samples, which then replace a model's nearby ones."""
    undone: bool = False

    @property
    def first_sample(self) -> int:
        firsts = (min(samples) for samples in self.beats.values() if samples)
        return min((*firsts, *(stretch.start for stretch in self.stretches)), default=0)


class _Stored(BaseModel):
    format: int = FORMAT
    source: str
    edits: list[Edit]


@dataclass(frozen=True)
class EditsFile:
    path: Path
    source: str
    """A digest of the recording."""

    @classmethod
    def beside(cls, page: Path, source: str) -> "EditsFile":
        return cls(edits_file(page), source)

    def read(self) -> list[Edit]:
        """In the order made; none if there is no file."""
        try:
            stored = _Stored.model_validate(read_versioned(self.path, FORMAT))
        except FileNotFoundError:
            return []
        except (ValueError, KeyError, TypeError):
            raise EcgflowError(
                f"{self.path} is damaged. Restore it, or move it away to review afresh."
            ) from None
        if stored.source != self.source:
            raise EcgflowError(
                f"{self.path} holds the review of another recording of that name. "
                "Use another --out, or move that file."
            )
        return stored.edits

    @contextmanager
    def changing(self) -> Iterator[list[Edit]]:
        """Yield the edits as they are on disk, and save the list, while other writers wait."""
        with lock(self.path):
            yield (edits := self.read())
            stored = _Stored(format=FORMAT, source=self.source, edits=edits)
            with replacing(self.path) as draft:
                draft.write_text(stored.model_dump_json(exclude_unset=True), "utf-8")
