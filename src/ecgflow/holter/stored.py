"""`.STEM.model.npz`: the model's own labels, and all else that a review needs without the model."""

import io
from dataclasses import dataclass
from datetime import time
from json import dumps, loads
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from ecgflow.data.recording import Channel
from ecgflow.errors import EcgflowError
from ecgflow.holter.review.overlays import Overlays
from ecgflow.holter.review.places import stored_file
from ecgflow.holter.timeline import Timeline

FORMAT = 1
_ARRAYS = ("samples", "intervals", "sustained", "unreadable", "found_flutter")


@dataclass(frozen=True)
class Facts:
    """What is known of a recording beside its beats."""

    channels: list[Channel]
    """Empty if it holds beat times alone."""
    start: time | None
    is_ecg: bool
    racing_rate: float | None
    reader_notes: list[str]
    simulated_model: bool
    packaged_model: bool
    names_rhythms: bool

    @property
    def in_millivolts(self) -> bool:
        return all(channel.to_millivolts for channel in self.channels)


@dataclass(frozen=True)
class Origin:
    source: str
    """A digest of the recording."""
    paths: list[str]
    """Where it was: absolute, and from the results' folder. Empty for an array."""
    given_fs: float | None
    recipe: str


@dataclass(frozen=True)
class Stored:
    timeline: Timeline
    facts: Facts
    origin: Origin
    overlays: Overlays | None

    def as_bytes(self) -> bytes:
        line, out = self.timeline, io.BytesIO()
        about = {"format": FORMAT, "fs": line.fs, "seconds": line.seconds, "reasons": line.reasons}
        about |= {"facts": to_jsonable_python(self.facts), "origin": vars(self.origin)}
        arrays = {name: getattr(line, name) for name in _ARRAYS if getattr(line, name) is not None}
        arrays |= {f"called/{name}": values for name, values in line.called.items()}
        arrays |= (
            {f"overlays/{k}": v for k, v in vars(self.overlays).items()} if self.overlays else {}
        )
        np.savez(out, allow_pickle=False, about=np.bytes_(dumps(about)), **arrays)
        return out.getvalue()

    @classmethod
    def read(cls, page: Path) -> "Stored":
        try:
            with stored_file(page).open("rb") as file, np.load(file) as packed:
                arrays = dict(packed)
            about = loads(arrays["about"].item())
            if about["format"] > FORMAT:
                raise EcgflowError(f"A newer ecgflow wrote {stored_file(page)}: upgrade this one.")
        except (FileNotFoundError, BadZipFile, EOFError, ValueError, KeyError):
            raise EcgflowError(
                f"{stored_file(page)} is missing or damaged. Delete any that is there, and run "
                "ecgflow annotate again, which keeps the edits."
            ) from None
        called, cut = (
            {name.removeprefix(part): arrays[name] for name in arrays if name.startswith(part)}
            for part in ("called/", "overlays/")
        )
        own: dict[str, Any] = {name: arrays.get(name) for name in _ARRAYS}
        own |= {"called": called, "reasons": tuple(about["reasons"])}
        return cls(
            Timeline(about["fs"], about["seconds"], **own),
            TypeAdapter(Facts).validate_python(about["facts"]),
            Origin(**about["origin"]),
            Overlays(**cut) if cut else None,
        )
