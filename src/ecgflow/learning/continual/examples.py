"""Frames and what is known of them, as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.signal import resample
from torch import Tensor

from ecgflow.cache.load import RecordCache

Examples = dict[str, Tensor]
"""One row an example: `frames`, `labels` (1, 0 or `UNKNOWN` for each class), `patient` (a number)
and `origin` (its cache, frame and lead, or -1). A learner adds `task`; a strategy may add
more."""
UNKNOWN = -1


@dataclass(frozen=True)
class Task:
    name: str
    classes: list[str]
    examples: Examples
    """With a column of `labels` for each of its own classes."""


def take(examples: Examples, rows: Tensor | np.ndarray) -> Examples:
    return {name: values[torch.as_tensor(rows)] for name, values in examples.items()}


def join(parts: Sequence[Examples]) -> Examples:
    """Keeps the fields that all parts have; an empty dict is no part."""
    held = [part for part in parts if part]
    shared = [name for name in held[0] if all(name in part for part in held)] if held else []
    return {name: torch.cat([part[name] for part in held]) for name in shared}


def prepare(frames: np.ndarray, length: int, unit_range: bool) -> Tensor:
    """Resample frames to a network's length, and perhaps scale each to [0, 1]."""
    values = np.array(frames, np.float32)
    if values.shape[1] != length:
        values = resample(values, length, axis=1)
    if unit_range:
        values -= values.min(1, keepdims=True)
        values /= np.maximum(values.max(1, keepdims=True), 1e-8)
    return torch.from_numpy(values)


def cached_frames(
    caches: Sequence[RecordCache], origin: Tensor, length: int, unit_range: bool
) -> Tensor:
    frames, (cache, frame, lead) = torch.empty(len(origin), length), origin.numpy().T
    for number in np.unique(cache):
        own = cache == number
        stored = caches[number]["frames"][frame[own], lead[own]]
        frames[torch.from_numpy(own)] = prepare(stored, length, unit_range)
    return frames
