"""Apply a beat classifier to a recording. Scoring and `annotate` take this same path."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ecgflow.config.schema import Features
from ecgflow.data.recording import RecordError, Recording
from ecgflow.models.classifiers import Classifier, verdicts
from ecgflow.signal.conditioning import Conditioned, condition
from ecgflow.signal.detection import FoundBeats, find_beats
from ecgflow.signal.filters import clean_chunks, rate_ratio
from ecgflow.signal.gaps import judge_gaps
from ecgflow.signal.rhythm import rr_intervals
from ecgflow.signal.segments import beat_segments
from ecgflow.signal.sliding import runs
from ecgflow.signal.stretches import no_stretches, touched, within

_SEQUENCES_AT_ONCE = 64
_ANCHOR_SECONDS = 150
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


@dataclass(frozen=True)
class _Reading:
    """What a model makes of the beats that it is shown."""

    probabilities: np.ndarray
    is_beat: np.ndarray
    """False for a detection that the model rejects. Beats that the caller gave are all kept."""
    rhythm: np.ndarray | None = None
    noise: np.ndarray = field(default_factory=no_stretches)
    """Rows of start and end in seconds, in any order, that the model cannot read."""
    flutter: np.ndarray = field(default_factory=no_stretches)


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

    reading = _read_beats(classifier, recording, signal, times, _intervals(times, found), threads)
    kept = reading.is_beat | given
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
    return Labelled(signal, found, samples, _intervals(times, found), called, rhythm)


def _read_beats(
    classifier: Classifier,
    recording: Recording,
    signal: Conditioned,
    times: np.ndarray,
    intervals: np.ndarray,
    threads: int,
) -> _Reading:
    """Call the model on the beats at `times`, whose `intervals` are NaN where unknown."""
    if not len(times):
        probabilities = np.empty((0, len(classifier.spec.classes)), np.float32)
    elif classifier.spec.reads_sequences:
        segments = beat_segments(signal, times * signal.rate)[:, : signal.samples.shape[1]]
        probabilities = _sequence_probabilities(
            classifier, segments, _without_breaks(intervals), times, threads
        )
    else:
        probabilities = _window_probabilities(classifier, recording, times)
    return _Reading(probabilities, is_beat=np.ones(len(times), bool))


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


def _without_breaks(intervals: np.ndarray) -> np.ndarray:
    """The intervals around each beat, with a usual one in place of each that is unknown."""
    known = np.flatnonzero(np.isfinite(intervals))
    filled = intervals.copy()
    for beat in np.flatnonzero(np.isnan(intervals)):
        at = np.searchsorted(known, beat)
        near = known[max(0, at - 5) : at + 5]
        filled[beat] = np.median(intervals[near]) if len(near) else 1.0
    around = rr_intervals(filled.cumsum())
    return np.column_stack([around[:-1], around[1:]]).astype(np.float32)


def _sequence_starts(times: np.ndarray, length: int) -> np.ndarray:
    """Tied to the clock, not to the count of beats, so that a gap moves no distant sequence."""
    anchors = np.searchsorted(times, np.arange(times[0], times[-1] + 1, _ANCHOR_SECONDS))
    starts = [
        np.linspace(first, after, math.ceil((after - first) / (0.8 * length)), endpoint=False)
        for first, after in pairwise([*anchors, len(times)])
    ]
    last = len(times) - length
    return np.unique(np.r_[*starts, last].astype(int).clip(max=last))


def _sequence_probabilities(
    classifier: Classifier,
    segments: np.ndarray,
    intervals: np.ndarray,
    times: np.ndarray,
    threads: int,
) -> np.ndarray:
    """Read overlapping sequences, and fade from each into the next."""
    count = len(segments)
    length = min(count, classifier.spec.shapes["segment"][0])
    beats = _sequence_starts(times, length)[:, None] + np.arange(length)
    groups = np.split(beats, range(_SEQUENCES_AT_ONCE, len(beats), _SEQUENCES_AT_ONCE))

    def read(group: np.ndarray) -> np.ndarray:
        return classifier.predict_proba({"segment": segments[group], "interval": intervals[group]})

    with ThreadPoolExecutor(threads) as pool:
        probabilities = np.concatenate(list(pool.map(read, groups)))
    fade = np.minimum(np.arange(1, length + 1), np.arange(length, 0, -1))[:, None]
    totals = np.zeros((count, probabilities.shape[-1]), np.float32)
    np.add.at(totals, beats, (probabilities * fade).astype(np.float32))
    return totals / totals.sum(1, keepdims=True)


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
