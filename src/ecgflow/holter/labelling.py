"""Load a model, and apply it to a recording or to beat times."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from ecgflow.data.annotations import read_labels
from ecgflow.data.beat_times import BeatTimes
from ecgflow.data.recording import Recording
from ecgflow.errors import EcgflowError
from ecgflow.holter.annotation import Annotation, Ecg
from ecgflow.holter.findings import LABELS
from ecgflow.holter.timeline import Timeline
from ecgflow.learning import beat_times
from ecgflow.learning.labelling import label_recording
from ecgflow.models.classifiers import Classifier, load_classifier
from ecgflow.models.saving import SPEC

_MOST_THREADS = 4


def load_model(folder: Path) -> Classifier:
    if not (folder / SPEC).is_file():
        raise EcgflowError(
            f"{folder} holds no {SPEC}: name a run's folder, or an MLflow model URI."
        )
    classifier = load_classifier(folder)
    if classifier.spec.classes != list(LABELS):
        raise EcgflowError(
            f"That model tells {', '.join(classifier.spec.classes)} apart. "
            "Choose a run of an experiment whose task is `aami`."
        )
    return classifier


def annotate_recording(
    name: str,
    source: Callable[[], str],
    recording: Recording,
    classifier: Classifier,
    beats: str | None = None,
) -> Annotation:
    """`beats` names a WFDB annotator whose beat positions to use; its labels are not read."""
    samples = read_labels(recording, beats).beat_samples if beats else None
    # Whole sequences side by side use the cores better than torch's threads within one.
    threads_before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        threads = min(os.cpu_count() or 1, _MOST_THREADS)
        labelled = label_recording(classifier, recording, samples, threads)
    finally:
        torch.set_num_threads(threads_before)
    as_read = Timeline.of_recording(recording, labelled)
    timeline, ecg = as_read.on_clock(recording), Ecg(recording, labelled, as_read)
    simulated = classifier.spec.simulated
    return Annotation(name, recording.path, timeline, recording.notes, simulated, source, ecg)


def annotate_beat_times(
    name: str, source: Callable[[], str], beats: BeatTimes, classifier: Classifier
) -> Annotation:
    called, rhythm = beat_times.label_beat_times(classifier, beats.intervals)
    samples = np.rint(beats.times * beats.fs).astype(np.int64)
    timeline = Timeline(
        beats.fs,
        beats.seconds,
        samples,
        beats.intervals,
        called,
        rhythm,
        beats.unreadable,
        beats.reasons,
    )
    return Annotation(name, beats.path, timeline, beats.notes, classifier.spec.simulated, source)
