"""What one recording adds to the scores."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ecgflow.evaluation.ec57 import match_beats, match_fibrillation
from ecgflow.holter.annotation import Annotation
from ecgflow.holter.cohort.batch import annotate_entry
from ecgflow.holter.cohort.register import Entry
from ecgflow.holter.page import clock
from ecgflow.holter.scoring.reference import Reference, label_file, read_reference
from ecgflow.learning.training_set import was_trained_on
from ecgflow.models.classifiers import Classifier


@dataclass(frozen=True)
class Counts:
    beats: np.ndarray
    """See `match_beats`."""
    fibrillation: np.ndarray
    """See `match_fibrillation`. Zeros if the model or the labels name no rhythm."""
    in_training_set: bool | None
    """None if the model does not record its training set."""
    unreviewed: float
    """The share of the labels that are known to be a model's own."""
    notes: list[str]

    @property
    def errors(self) -> int:
        """Beats that are missed, false, or of another class."""
        return int(self.beats.sum() - self.beats.trace())


def count_entry(classifier: Classifier, annotator: str, entry: Entry, threads: int = 1) -> Counts:
    # Where the recording itself is missing, its reader says so.
    file = label_file(entry, annotator) if Path(entry.path).exists() else Path()
    result = annotate_entry(entry, classifier, threads)
    return count(result, read_reference(file, result.recording), classifier, bool(entry.beats))


def count(
    result: Annotation, reference: Reference, classifier: Classifier, beats_given: bool = False
) -> Counts:
    """Of the labels that `classifier` gave in `result`, to detected beats or to given ones."""
    recording, labelled, labels = result.recording, result.labelled, reference.labels
    part = recording.fs, reference.start, reference.stop
    beats, fibrillation = match_beats(reference.marks(), labelled, *part), np.zeros((2, 2))
    if labelled.rhythm is not None:
        fibrillation = match_fibrillation(labels, labelled, *part)

    notes, unreviewed, trained = list(result.facts.reader_notes), reference.unreviewed, None
    if (trained_on := classifier.spec.trained_on) is not None:
        trained = was_trained_on(trained_on, recording, labels.beat_samples / recording.fs)
    if trained:
        notes.append("It was in the model's training set, so its scores are too good.")
    if unreviewed is None:
        # A copy of its labels shows only by being the same to the sample.
        same_beats = not beats_given and np.array_equal(labels.beat_samples, labelled.samples)
        unreviewed = float(
            same_beats and (labels.beat_symbols == labelled.called["predicted"]).all()
        )
    if unreviewed:
        share = "Its labels" if unreviewed == 1 else f"{unreviewed:.1%} of its labels"
        notes.append(f"{share} are the model's own, unreviewed: that measures only agreement.")
    if (reference.start, reference.stop) != (0, recording.length):
        start, stop = (clock(recording.clock_seconds(at / recording.fs)) for at in part[1:])
        notes.append(f"Its labels run only from {start} to {stop}, so the rest is not scored.")
    return Counts(beats, fibrillation, trained, unreviewed, notes)
