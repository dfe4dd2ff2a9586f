"""Recordings of seconds or minutes that are labelled as a whole, and their form in a cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ecgflow.errors import EcgflowError


@dataclass(frozen=True)
class Strip:
    name: str
    patient: str
    partition: str
    """`train`, `validation` or `test`, fixed for the source."""
    samples: np.ndarray
    """Samples by leads, in mV; NaN where there is none."""
    fs: float
    labels: frozenset[str]
    """Each as `set:class`."""
    leads: tuple[str, ...] = ()
    """Their names, if all of the source's strips have the same."""


class Arrays(Protocol):
    def __getitem__(self, name: str) -> np.ndarray: ...
    def __contains__(self, name: str) -> bool: ...


def strip_arrays(strips: Sequence[Strip]) -> dict[str, Any]:
    """What a catalog entry's `reader` returns for strips of unequal lengths."""
    if not strips:
        raise EcgflowError("None of the files that the config asks for is a record.")
    classes = sorted(frozenset().union(*(strip.labels for strip in strips)))
    return {
        "samples": np.concatenate([strip.samples for strip in strips], dtype=np.float32),
        "starts": np.cumsum([0, *(len(strip.samples) for strip in strips)]),
        "fs": np.array([strip.fs for strip in strips], float),
        "labels": np.array([[name in strip.labels for name in classes] for strip in strips]),
        "classes": np.array(classes),
        "record": np.array([strip.name for strip in strips]),
        "patient": np.array([strip.patient for strip in strips]),
        "partition": np.array([strip.partition for strip in strips]),
    }


def stored_strips(cache: Arrays, partition: str) -> Iterator[Strip]:
    """One partition of a cache of `strip_arrays`, or of frames that have a `partition`."""
    names, patients, labels, classes = (
        np.asarray(cache[name]) for name in ("record", "patient", "labels", "classes")
    )
    if framed := "frames" in cache:
        frames, leads = cache["frames"], tuple(cache["leads"].tolist())
        rates = np.full(len(frames), frames.shape[-1] / cache["seconds"][0])
    else:
        samples, starts, rates, leads = cache["samples"], cache["starts"], cache["fs"], ()
    for row in np.flatnonzero(cache["partition"] == partition):
        own = frames[row].T if framed else samples[starts[row] : starts[row + 1]]
        about = float(rates[row]), frozenset(classes[labels[row]].tolist()), leads
        yield Strip(str(names[row]), str(patients[row]), partition, np.asarray(own), *about)
