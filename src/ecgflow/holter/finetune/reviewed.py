"""A recording as the network labels it, beside the labels that a person has vouched for."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ecgflow.data.cohort.checks import TABLES
from ecgflow.data.recording import Annotations, RecordError, Recording
from ecgflow.holter.annotation import Annotation, Ecg
from ecgflow.holter.cohort.batch import annotate_entry
from ecgflow.holter.cohort.register import Entry
from ecgflow.holter.files import ANNOTATOR
from ecgflow.holter.labelling import annotate_recording
from ecgflow.holter.results import done
from ecgflow.holter.review.apply import same_beat
from ecgflow.holter.review.places import edits_file
from ecgflow.holter.review.session import Session
from ecgflow.holter.scoring.records import Counts, count
from ecgflow.holter.scoring.reference import Reference, label_file, read_reference, reviewed_samples
from ecgflow.learning.adapting import NetworkLabels
from ecgflow.learning.labelling import Labelled
from ecgflow.models.adapter import Adapter
from ecgflow.models.classifiers import NetworkClassifier
from ecgflow.signal.stretches import no_stretches


@dataclass(frozen=True)
class Reviewed:
    result: Annotation
    network: NetworkLabels
    reference: Reference
    is_partial: bool
    """Whether beats between the reference's may be unreviewed, and so are not false."""

    def count(self, labelled: Labelled, classifier: NetworkClassifier, beats_given: bool) -> Counts:
        """As `evaluate` counts these labels of its beats, but without rhythms."""
        labelled, recording = replace(labelled, rhythm=None), self.result.recording
        if self.is_partial:
            rows = same_beat(labelled.samples, self.reference.labels.beat_samples, recording.fs)
            rows = np.unique(rows[rows >= 0])
            called = {name: values[rows] for name, values in labelled.called.items()}
            labelled = replace(labelled, samples=labelled.samples[rows], called=called)
        result = replace(self.result, ecg=Ecg(recording, labelled))
        return count(result, self.reference, classifier, beats_given)


def network_labels(start: NetworkClassifier, result: Annotation) -> NetworkLabels:
    return NetworkLabels(start.spec, result.labelled, result.recording.fs)


def open_reviewed(
    start: NetworkClassifier, annotator: str, entry: Entry, threads: int
) -> Reviewed | None:
    """None if nobody has reviewed any of its beats."""
    network = start.with_adapter(Adapter())
    if entry.annotations.endswith(".html"):
        page = Path(entry.annotations)
        session = Session(page, [Path(entry.path)])
        now, file = session.now(), page.with_suffix(".beats.csv")
        if not edits_file(page).exists() and done(page, now.stored.origin.recipe) == []:
            return None
        if not now.stored.facts.channels:
            raise RecordError("it holds beat times alone, and fine-tuning needs an ECG")
        recording = session.recording(now.stored)
        if edits_file(page).exists():  # The table may lag behind them.
            line = now.timeline
            samples, symbols = line.samples[line.reviewed], line.called["predicted"][line.reviewed]
            labels = _some_beats(recording.off_clock(samples), symbols, recording), True
        else:
            labels = _read_labels(file, recording)
        if not len(labels[0].labels.beat_samples):
            return None
        result = annotate_recording(page.stem, str, recording, network, entry.beats, threads)
    else:
        # Where the recording itself is missing, its reader says so.
        file = label_file(entry, annotator) if Path(entry.path).exists() else Path()
        if file.suffix == f".{ANNOTATOR}":
            raise RecordError("that file does not say which beats were reviewed; name its folder")
        result = annotate_entry(entry, network, threads)
        labels = _read_labels(file, result.recording)
    reviewed = Reviewed(result, network_labels(start, result), *labels)
    return reviewed if len(reviewed.reference.labels.beat_samples) else None


def _read_labels(file: Path, recording: Recording) -> tuple[Reference, bool]:
    reference = read_reference(file, recording)
    if file.suffix.lower() not in TABLES or (marks := reviewed_samples(file, recording)) is None:
        return reference, False
    labels = reference.labels
    kept = np.isin(labels.beat_samples, marks)
    return _some_beats(labels.beat_samples[kept], labels.beat_symbols[kept], recording), True


def _some_beats(samples: np.ndarray, symbols: np.ndarray, recording: Recording) -> Reference:
    labels = Annotations(samples, symbols, np.empty(0, np.int64), np.empty(0, str))
    return Reference(labels, no_stretches().astype(np.int64), 0, recording.length, unreviewed=0)
