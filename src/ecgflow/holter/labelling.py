"""Load a model, and apply it to a recording or to beat times."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from ecgflow.data.annotations import read_labels
from ecgflow.data.beat_times import BeatTimes
from ecgflow.data.cohort.checks import with_unit
from ecgflow.data.formats.beat_times import open_beat_times
from ecgflow.data.readers import open_file
from ecgflow.data.recording import Recording
from ecgflow.errors import EcgflowError
from ecgflow.holter.annotation import PACKAGED_MODEL, Annotation, Ecg
from ecgflow.holter.findings import LABELS
from ecgflow.holter.review.apply import apply_edits
from ecgflow.holter.review.groups import group_beats
from ecgflow.holter.source import digest_later
from ecgflow.holter.stored import Facts
from ecgflow.holter.timeline import Timeline
from ecgflow.keys import digest
from ecgflow.learning import beat_times
from ecgflow.learning.labelling import label_recording
from ecgflow.models.classifiers import Classifier, ModelSpec, load_classifier
from ecgflow.models.saving import ESTIMATOR, SPEC, WEIGHTS, open_model
from ecgflow.seals import sha256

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


def model_digest(folder: Path) -> str:
    files = (folder / name for name in (SPEC, WEIGHTS, ESTIMATOR))
    return digest([sha256(file) for file in files if file.exists()])


def annotate_file(
    path: Path,
    fs: float | None,
    lead: str | None,
    beats: str | None,
    classifier: Classifier,
    unit: str = "",
    cores: int | None = None,
) -> Annotation:
    """A file of an ECG or of beat times. `unit` serves an ECG that gives none."""
    if not lead and (series := open_beat_times(path, fs, beats)):
        return annotate_beat_times(series.path.stem, digest_later(series.path), series, classifier)
    recording = with_unit(open_file(path, fs, lead), unit)
    name = recording.path.stem if recording.path.is_file() else recording.path.name
    source = digest_later(recording.path)
    result = annotate_recording(name, source, recording, classifier, beats, cores)
    return replace(result, given_fs=fs)


def annotate_recording(
    name: str,
    source: Callable[[], str],
    recording: Recording,
    classifier: Classifier,
    beats: str | None = None,
    cores: int | None = None,
) -> Annotation:
    """`beats` names a WFDB annotator whose beat positions to use; its labels are not read."""
    samples = read_labels(recording, beats).beat_samples if beats else None
    # Whole sequences side by side use the cores better than torch's threads within one.
    threads_before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        threads = min(cores or os.cpu_count() or 1, _MOST_THREADS)
        labelled = label_recording(classifier, recording, samples, threads)
    finally:
        torch.set_num_threads(threads_before)
    timeline = Timeline.of_recording(recording, labelled).on_clock(recording)
    return _annotation(name, source, recording, timeline, classifier, Ecg(recording, labelled))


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
    return _annotation(name, source, beats, timeline, classifier)


def _annotation(
    name: str,
    source: Callable[[], str],
    read: Recording | BeatTimes,
    timeline: Timeline,
    classifier: Classifier,
    ecg: Ecg | None = None,
) -> Annotation:
    as_read = timeline.off_clock(ecg.recording) if ecg else timeline
    groups = group_beats(as_read, ecg.labelled.signal if ecg else None)
    timeline = apply_edits(replace(timeline, called=timeline.called | {"group": groups}), [])
    facts = Facts(
        # A channel's label may be personal.
        channels=[replace(one, label="") for one in ecg.recording.channels] if ecg else [],
        start=read.start,
        is_ecg=not ecg or ecg.labelled.found.is_ecg or set(timeline.reasons) <= {"missing"},
        racing_rate=ecg.labelled.found.racing_rate if ecg else None,
        reader_notes=read.notes,
        simulated_model=classifier.spec.simulated,
        packaged_model=classifier.spec == _packaged_spec(),
        names_rhythms=timeline.sustained is not None,
    )
    return Annotation(name, read.path, timeline, facts, source, ecg)


@cache
def _packaged_spec() -> ModelSpec:
    with open_model(PACKAGED_MODEL, "classifier") as saved:
        return ModelSpec(**saved.about)
