"""The beats that fine-tuning sees: a weighted sample, so that its cost is bounded."""

from collections.abc import Sequence

import numpy as np
import torch

from ecgflow.data.annotations import AAMI
from ecgflow.data.recording import Annotations
from ecgflow.holter.review.apply import same_beat
from ecgflow.learning.adapting import NetworkLabels
from ecgflow.learning.continual.examples import UNKNOWN, Examples, join, take
from ecgflow.models.adapter import network_logits

FOLDS = 3
MOST_BEATS = 12_000
_MOST_FROM_A_RECORDING = 3000
_LEAST_INTEREST = 0.02


def recording_examples(
    beats: NetworkLabels, reviewed: Annotations | None, recordings: int = 1
) -> Examples:
    """One of so many `recordings`: each beat's `traits`, reviewed `label` or `UNKNOWN`, `weight`
    (the beats that it stands for) and `part` (which of `FOLDS` stretches of the reviewed beats).
    """
    samples = beats.labelled.samples[beats.readable]
    labels, parts = np.full((2, len(samples)), UNKNOWN)
    if reviewed is not None:
        rows = same_beat(samples, reviewed.beat_samples, beats.fs)
        classes = [beats.spec.classes.index(AAMI[symbol]) for symbol in reviewed.beat_symbols]
        labels[rows[rows >= 0]] = np.array(classes, int)[rows >= 0]
        parts[rows[rows >= 0]] = parts_in_time(len(rows))[rows >= 0]
    arrays = {"traits": beats.traits, "label": labels, "part": parts}
    examples = {name: torch.from_numpy(values) for name, values in arrays.items()}
    examples["weight"] = torch.ones(len(labels))
    most = min(_MOST_FROM_A_RECORDING, 8 * MOST_BEATS // recordings + 1)
    return join([thinned(take(examples, rows), most) for rows in (labels >= 0, labels < 0)])


def parts_in_time(count: int) -> np.ndarray:
    return np.arange(count) * FOLDS // max(count, 1)


def pooled(recordings: Sequence[Examples], people: Sequence[object]) -> Examples:
    """With the numbers of each beat's `recording` and `person`, in the order given."""
    numbers = {person: number for number, person in enumerate(dict.fromkeys(people))}
    return join(
        [
            own
            | {"recording": torch.full_like(own["label"], number)}
            | {"person": torch.full_like(own["label"], numbers[person])}
            for number, (own, person) in enumerate(zip(recordings, people, strict=True))
        ]
    )


def interest(examples: Examples) -> torch.Tensor:
    """High where the network is wrong or, without a label, unsure."""
    logs, labels = network_logits(examples["traits"]), examples["label"]
    given = logs.gather(1, labels.clamp(min=0)[:, None])[:, 0]
    return (-given.where(labels != UNKNOWN, logs.amax(1))).clamp(0, 1) + _LEAST_INTEREST


def thinned(examples: Examples, most: int, seed: int = 0) -> Examples:
    """The most telling beats, and some of the rest with the weight of those left out.

    This is priority sampling, under which sums of weights stay unbiased.
    """
    if len(examples["weight"]) <= most:
        return examples
    size = examples["weight"] * interest(examples)
    priority = size / (1 - torch.rand(len(size), generator=torch.Generator().manual_seed(seed)))
    top = priority.topk(most + 1)
    kept = take(examples, rows := top.indices[:-1].sort().values)
    return kept | {"weight": kept["weight"] * (top.values[-1] / size[rows]).clamp(min=1)}
