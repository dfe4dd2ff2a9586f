"""Apply a beat classifier to a recording. Scoring and `annotate` take this same path."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ecgflow.config.schema import Features
from ecgflow.data.recording import RecordError, Recording
from ecgflow.models.classifiers import Classifier, verdicts
from ecgflow.signal.conditioning import Conditioned, condition
from ecgflow.signal.detection import FoundBeats, find_beats
from ecgflow.signal.filters import clean_chunks, rate_ratio
from ecgflow.signal.rhythm import rr_intervals
from ecgflow.signal.segments import beat_segments
from ecgflow.signal.sliding import runs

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
    """Seconds since the previous beat; NaN for the first, and across an unreadable stretch."""
    called: dict[str, np.ndarray]
    """See `verdicts`. A beat in an unreadable stretch is Q, with no confidence."""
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
    if samples is None:
        times = found.positions / signal.rate
        samples = np.rint(times * recording.fs).astype(np.int64).clip(0, recording.length - 1)
    else:
        times = samples / recording.fs

    # An odd number of edges before a time means that it lies in an unreadable stretch.
    edges_before = np.searchsorted(found.unreadable.ravel(), times, "right")
    unreadable = edges_before % 2 == 1
    intervals = np.diff(times, prepend=np.nan)
    intervals[(np.diff(edges_before, prepend=0) != 0) | unreadable] = np.nan

    if not len(times):
        probabilities = np.empty((0, len(classifier.spec.classes)), np.float32)
    elif classifier.spec.reads_sequences:
        segments = beat_segments(signal, times * signal.rate)[:, : signal.samples.shape[1]]
        probabilities = _sequence_probabilities(
            classifier, segments, _without_breaks(intervals), times, threads
        )
    else:
        probabilities = _window_probabilities(classifier, recording, times)
    called = verdicts(classifier.spec, probabilities)
    for name, values in called.items():
        values[unreadable] = "Q" if name == "predicted" else 0

    # The model may use an interval across a dropout, but none is reported.
    after = np.searchsorted(times, dropouts[:, 0])
    intervals[after[after < len(times)]] = np.nan
    return Labelled(signal, _with_dropouts(found, dropouts), samples, intervals, called)


def _forgive_dropouts(signal: Conditioned) -> np.ndarray:
    """Unmark gaps too brief to hide a beat, and return the seconds of those in every lead."""
    longest = _DROPOUT_SECONDS * signal.rate
    shared = runs(np.asarray(signal.missing.all(axis=1)))
    for lead in signal.missing.T:
        gaps = runs(lead)
        for start, stop in gaps[np.diff(gaps)[:, 0] <= longest].tolist():
            lead[start:stop] = False
    return shared[~signal.missing[shared[:, 0]].all(axis=1)] / signal.rate


def _with_dropouts(found: FoundBeats, dropouts: np.ndarray) -> FoundBeats:
    apart = dropouts[np.searchsorted(found.unreadable.ravel(), dropouts[:, 0], "right") % 2 == 0]
    stretches = np.vstack([found.unreadable, apart])
    order, reasons = stretches[:, 0].argsort(), [*found.reasons, *["missing"] * len(apart)]
    return replace(found, unreadable=stretches[order], reasons=tuple(reasons[i] for i in order))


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
