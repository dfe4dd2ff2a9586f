"""Apply a fine-tuned model's adapter to the beats that its network has labelled."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ecgflow.learning.labelling import Labelled
from ecgflow.learning.sequences import without_breaks
from ecgflow.models.adapter import TRAITS, Adapter, beat_traits
from ecgflow.models.classifiers import ModelSpec, verdicts
from ecgflow.signal.segments import beat_segments


@dataclass(frozen=True)
class NetworkLabels:
    """A recording's labels before any adapter. Those of unreadable beats are never changed."""

    spec: ModelSpec
    labelled: Labelled
    fs: float

    @cached_property
    def readable(self) -> np.ndarray:
        return np.flatnonzero(self.labelled.called["confidence"] > 0)

    @cached_property
    def probabilities(self) -> np.ndarray:
        columns = [self.labelled.called[f"p_{name}"] for name in self.spec.classes]
        return np.column_stack(columns)[self.readable]

    @cached_property
    def traits(self) -> np.ndarray:
        """Of the readable beats."""
        if not len(self.readable):
            return np.empty((0, TRAITS), np.float32)
        signal, samples = self.labelled.signal, self.labelled.samples[self.readable]
        segments = beat_segments(signal, samples * signal.rate / self.fs)
        intervals = without_breaks(self.labelled.intervals)[self.readable]
        return beat_traits(segments[:, : signal.samples.shape[1]], intervals, self.probabilities)

    def adapted(self, adapter: Adapter) -> Labelled:
        called = {name: values.copy() for name, values in self.labelled.called.items()}
        corrected = adapter.correct(self.traits, self.probabilities)
        for name, values in verdicts(self.spec, corrected).items():
            called[name][self.readable] = values
        return replace(self.labelled, called=called)
