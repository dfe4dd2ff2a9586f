"""Apply a beat classifier to a recording. Scoring and `annotate` take this same path."""

from dataclasses import dataclass

import numpy as np

from ecgflow.config.schema import Features
from ecgflow.data.recording import RecordError, Recording
from ecgflow.learning.sequences import Reading, read_sequences
from ecgflow.models.classifiers import Classifier, NetworkClassifier, verdicts
from ecgflow.signal.conditioning import Conditioned, condition
from ecgflow.signal.detection import FoundBeats, find_beats
from ecgflow.signal.filters import clean_chunks, rate_ratio
from ecgflow.signal.gaps import judge_gaps
from ecgflow.signal.segments import beat_segments
from ecgflow.signal.sliding import runs
from ecgflow.signal.stretches import touched, within

_DROPOUT_SECONDS = 0.04


@dataclass(frozen=True)
class Labelled:
    signal: Conditioned
    found: FoundBeats
    samples: np.ndarray
    """Each beat's position, at the recording's own rate."""
    intervals: np.ndarray
    """Seconds since the previous beat; NaN for the first, and across `found.breaks`."""
    called: dict[str, np.ndarray]
    """See `verdicts`. A beat in an unreadable stretch or in flutter is Q, with no confidence."""
    rhythm: np.ndarray | None = None
    """The sustained rhythm at each beat: N, AFIB, AFL or VFL. None if the model names none."""


def label_recording(
    classifier: Classifier,
    recording: Recording,
    samples: np.ndarray | None = None,
    threads: int = 1,
) -> Labelled:
    """Label the beats at `samples` (at the recording's rate), or else those that are detected."""
    signal = condition(recording.read, recording.length, recording.fs, threads)
    dropouts = _forgive_dropouts(signal)
    found = find_beats(signal, threads)
    given = samples is not None
    if samples is None:
        times = found.positions / signal.rate
        samples = np.rint(times * recording.fs).astype(np.int64).clip(0, recording.length - 1)
    else:
        times = samples / recording.fs

    reading = _read_beats(
        classifier, recording, signal, times, _intervals(times, found), not given, threads
    )
    kept = reading.is_beat
    times, samples = times[kept], samples[kept]
    found = found.with_flutter(reading.flutter).with_unreadable(reading.noise)
    found = judge_gaps(signal, found, times)

    called = verdicts(classifier.spec, reading.probabilities[kept])
    unread = within(found.breaks, times)
    for name, values in called.items():
        values[unread] = "Q" if name == "predicted" else 0
    # The model may use an interval across a dropout, but none is reported.
    found = found.with_unreadable(dropouts, "missing")
    rhythm = None if reading.rhythm is None else reading.rhythm[kept]
    labelled = Labelled(signal, found, samples, _intervals(times, found), called, rhythm)
    if isinstance(classifier, NetworkClassifier) and classifier.spec.adapter:
        from ecgflow.learning.adapting import NetworkLabels  # It needs torch.

        return NetworkLabels(classifier.spec, labelled, recording.fs).adapted(classifier.adapter)
    return labelled


def _read_beats(
    classifier: Classifier,
    recording: Recording,
    signal: Conditioned,
    times: np.ndarray,
    intervals: np.ndarray,
    may_reject: bool,
    threads: int,
) -> Reading:
    """Call the model on the beats at `times`, whose `intervals` are NaN where unknown."""
    if not len(times):
        probabilities = np.empty((0, len(classifier.spec.classes)), np.float32)
    elif classifier.spec.reads_sequences:
        segments = beat_segments(signal, times * signal.rate)[:, : signal.samples.shape[1]]
        beats = classifier.spec.shapes["segment"][0], segments, intervals, times
        if isinstance(classifier, NetworkClassifier) and classifier.spec.rhythms:
            from ecgflow.learning.rhythm_reading import read_signal  # It needs torch.

            return read_signal(classifier.module.eval(), *beats, may_reject, threads)
        probabilities = read_sequences(classifier.predict_proba, *beats, threads)
    else:
        probabilities = _window_probabilities(classifier, recording, times)
    rhythm = np.empty(0, str) if classifier.spec.rhythms else None
    return Reading(probabilities, np.ones(len(times), bool), rhythm)


def _intervals(times: np.ndarray, found: FoundBeats) -> np.ndarray:
    intervals = np.diff(times, prepend=np.nan)
    intervals[1:][touched(found.breaks, times[:-1], times[1:])] = np.nan
    return intervals


def _forgive_dropouts(signal: Conditioned) -> np.ndarray:
    """Unmark gaps too brief to hide a beat, and return the seconds of those in every lead."""
    longest = _DROPOUT_SECONDS * signal.rate
    shared = runs(np.asarray(signal.missing.all(axis=1)))
    for lead in signal.missing.T:
        gaps = runs(lead)
        for start, stop in gaps[np.diff(gaps)[:, 0] <= longest].tolist():
            lead[start:stop] = False
    return shared[~signal.missing[shared[:, 0]].all(axis=1)] / signal.rate


def _window_probabilities(
    classifier: Classifier, recording: Recording, times: np.ndarray
) -> np.ndarray:
    """For models of the caches' arrays: compute those as the cache would."""
    from ecgflow.cache.describe import describe_beats

    features = Features.model_validate(classifier.spec.features)
    leads = len(features.leads)
    if len(recording.lead_names) < leads:
        raise RecordError(f"this model needs {leads} leads")
    if not recording.in_millivolts:
        raise RecordError("this model needs millivolts, and the file gives no unit")
    chunks = clean_chunks(
        lambda start, stop: recording.read(start, stop)[:, :leads],
        recording.length,
        recording.fs,
        features,
    )
    clean = np.concatenate([chunk.astype(np.float32) for chunk in chunks])
    rate = recording.fs * float(rate_ratio(recording.fs, features.rate))
    blocks = describe_beats(lambda start, stop: clean[start:stop], rate, times * rate, features)
    return np.concatenate([classifier.predict_proba(block.arrays) for block in blocks])
