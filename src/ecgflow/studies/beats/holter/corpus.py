"""Every training beat's waveform, and the recordings and strips that they form."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ecgflow.cache.load import RecordCache
from ecgflow.data.annotations import AAMI
from ecgflow.data.datasets.challenges import ALARM_SECONDS, alarm_verdict
from ecgflow.data.strips import Strip, stored_strips
from ecgflow.models.holter import BEATS, RHYTHMS
from ecgflow.signal.conditioning import Conditioned, condition
from ecgflow.signal.detection import find_beats
from ecgflow.signal.rhythm import rr_intervals
from ecgflow.signal.segments import CENTRE, beat_segments
from ecgflow.signal.witnesses import CONTEXT_BEATS
from ecgflow.studies.beats.holter import weak_labels
from ecgflow.studies.beats.holter.artefact import with_artefact, without_beats
from ecgflow.studies.beats.train.splicing import SINUS, UNKNOWN, Sequence, V

_MATCH_SECONDS = 0.15
_FEWEST_BEATS = 4
_USUAL_SHAPE = 0.9
"""The least correlation with a strip's median QRS."""
_ONE_LEAD_SHARE = 0.3


@dataclass(frozen=True)
class WeakSequence:
    """Consecutive rows of the segments, each with the sets of classes that it may have."""

    first: int
    interval: np.ndarray
    """As `rr_intervals` gives them."""
    beats: np.ndarray
    rhythms: np.ndarray
    present: int
    weight: float


@dataclass
class Corpus:
    segments: list[np.ndarray] = field(default_factory=list)
    count: int = 0
    clean: list[Sequence] = field(default_factory=list)
    noisy: list[Sequence] = field(default_factory=list)
    weak: list[WeakSequence] = field(default_factory=list)
    bundle_blocks: list[np.ndarray] = field(default_factory=list)
    """For each strip of a complete bundle-branch block, the rows of its usual beats."""

    def add_strip(self, strip: Strip, rng: np.random.Generator) -> None:
        label = weak_labels.strip_label(strip.labels)
        pairs = list(_lead_pairs(strip, label.weight, rng))
        for samples in pairs:
            signal = _conditioned_array(samples, strip.fs)
            positions = find_beats(signal).positions
            if alarm_verdict(strip.labels)[0]:
                positions = positions[positions > len(signal.samples) - ALARM_SECONDS * signal.rate]
            if len(positions) >= _FEWEST_BEATS:
                first, segments = self._add(signal, positions)
                usual, intervals = _are_usual(segments), rr_intervals(positions / signal.rate)
                if usual.any() and strip.labels & weak_labels.BUNDLE_BLOCKS:
                    self.bundle_blocks.append(first + np.flatnonzero(usual))
                beats = np.where(usual, label.usual_beats or label.beats, label.beats)
                rhythms, weight = np.full(len(beats), label.rhythms), label.weight / len(pairs)
                self.weak.append(
                    WeakSequence(first, intervals, beats, rhythms, label.present, weight)
                )

    def add_rhythm_record(self, cache: RecordCache) -> None:
        signal, fs = _conditioned(cache)
        positions = find_beats(signal).positions
        first, _ = self._add(signal, positions)
        names = cache.labels().rhythm_at(positions * fs / signal.rate)
        beats, rhythms = weak_labels.beats_in_rhythms(names)
        intervals = rr_intervals(positions / signal.rate)
        for start in range(0, len(positions) - CONTEXT_BEATS, CONTEXT_BEATS):
            own = slice(start, start + CONTEXT_BEATS)
            about = intervals[start : own.stop + 1], beats[own], rhythms[own]
            self.weak.append(WeakSequence(first + start, *about, 0, weight=2.5))

    def add_record(
        self, cache: RecordCache, copies: int, noises: list[np.ndarray], rng: np.random.Generator
    ) -> None:
        """As it is, and under artefact with the beats that the detector then finds."""
        (signal, fs), labels = _conditioned(cache), cache.labels()
        true, targets = labels.beat_samples * signal.rate / fs, beat_numbers(labels.beat_symbols)

        def sequence(signal: Conditioned, positions: np.ndarray, targets: np.ndarray) -> Sequence:
            rows = self._add(signal, positions)[0] + np.arange(len(positions))
            rhythms = weak_labels.rhythm_numbers(labels.rhythm_at(positions * fs / signal.rate))
            targets = np.where(rhythms == RHYTHMS.index("VFL"), BEATS.index("V"), targets)
            return _sequence(rows, positions / signal.rate, targets, rhythms)

        self.clean.append(sequence(signal, true, targets))
        for _ in range(copies):
            samples = with_artefact(signal, true, noises, rng)
            if rng.random() < _ONE_LEAD_SHARE:
                samples = samples[:, [rng.integers(samples.shape[1])]]
            noisy = _conditioned_array(samples, signal.rate)
            if len(found := find_beats(noisy).positions) >= _FEWEST_BEATS:
                nearest, is_beat = match(found / signal.rate, true / signal.rate)
                found_targets = np.where(is_beat, targets[nearest], BEATS.index("no beat"))
                self.noisy.append(sequence(noisy, found, found_targets))

    def ventricular_donors(self) -> list[np.ndarray]:
        """Each person's rows that can stand for a ventricular beat in another person."""
        donors = [record.beat[record.target == V] for record in self.clean]
        for strip in self.weak:
            # In a strip with a premature ventricular beat and one odd beat, that is the one.
            odd = np.flatnonzero(strip.beats & weak_labels.V)
            if strip.present == weak_labels.V and len(odd) == 1:
                donors.append(strip.first + odd)
        return [rows for rows in donors if len(rows)]

    def _add(self, signal: Conditioned, positions: np.ndarray) -> tuple[int, np.ndarray]:
        self.segments.append(beat_segments(signal, positions))
        self.count += len(positions)
        return self.count - len(positions), self.segments[-1]


def real_noises(caches: Iterable[RecordCache], partition: str) -> list[np.ndarray]:
    """Real artefact, from the strips that are labelled as too noisy to read."""
    strips = (strip for cache in caches for strip in stored_strips(cache, partition))
    noisy = (
        _conditioned_array(usual_leads(s), s.fs) for s in strips if "verdict:noisy" in s.labels
    )
    return [without_beats(signal, find_beats(signal).positions) for signal in noisy]


def match(found: np.ndarray, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each found time in s, the nearest true beat, and whether it is that beat's detection."""
    nearest = np.searchsorted((true[1:] + true[:-1]) / 2, found)
    own_nearest = np.searchsorted((found[1:] + found[:-1]) / 2, true)[nearest]
    is_close = np.abs(found - true[nearest]) <= _MATCH_SECONDS
    return nearest, is_close & (own_nearest == np.arange(len(found)))


def beat_numbers(symbols: np.ndarray) -> np.ndarray:
    """Indices of `BEATS`. Q stands for paced beats alone, so unclassifiable ones are `UNKNOWN`."""
    kinds, kind = np.unique(symbols, return_inverse=True)
    numbers = [UNKNOWN if s in "Q?" else BEATS.index(AAMI[s]) for s in kinds.astype(str)]
    return np.array(numbers, np.int8)[kind]


def timed_records(
    cache: RecordCache, partition: str
) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """From a source of beat times: each record's patient, times, beat and rhythm numbers."""
    for row in np.flatnonzero(cache["partition"] == partition):
        own = slice(*cache["starts"][row : row + 2])
        rhythms = weak_labels.rhythm_numbers(cache["rhythm"][own], unlabelled=SINUS)
        times = np.asarray(cache["time"][own])
        yield str(cache["patient"][row]), times, beat_numbers(cache["labels"][own]), rhythms


def timed_sequences(caches: Iterable[RecordCache]) -> list[Sequence]:
    return [
        _sequence(np.zeros(len(times)), times, beats, rhythms)
        for cache in caches
        for _, times, beats, rhythms in timed_records(cache, "train")
    ]


def _sequence(
    rows: np.ndarray, times: np.ndarray, targets: np.ndarray, rhythms: np.ndarray
) -> Sequence:
    rhythms = weak_labels.with_evident_sinus(rhythms, targets)
    return Sequence.recorded(rows, rr_intervals(times)[:-1], targets, rhythms)


def usual_leads(strip: Strip) -> np.ndarray:
    """Those that `annotate` would choose."""
    if strip.leads:
        return strip.samples[:, [strip.leads.index(name) for name in ("II", "V1")]].astype(float)
    return strip.samples[:, np.isfinite(strip.samples).any(0)].astype(float)


def _lead_pairs(strip: Strip, weight: float, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Users bring any lead, so rarer findings are also seen from more of the twelve."""
    yield usual_leads(strip)
    for _ in range(int(min(weight, 2) + rng.random()) if strip.leads else 0):
        yield strip.samples[:, rng.choice(len(strip.leads), 2, replace=False)].astype(float)


def _conditioned(cache: RecordCache) -> tuple[Conditioned, float]:
    recording = cache.recording()
    return condition(recording.read, recording.length, recording.fs), recording.fs


def _conditioned_array(samples: np.ndarray, fs: float) -> Conditioned:
    return condition(lambda start, stop: samples[start:stop], len(samples), fs)


def _are_usual(segments: np.ndarray) -> np.ndarray:
    qrs = segments[:, :, CENTRE - 14 : CENTRE + 15].astype(np.float32)
    qrs = (qrs - qrs.mean(-1, keepdims=True)).reshape(len(qrs), -1)
    usual = np.median(qrs, 0)
    return np.asarray(2 * qrs @ usual > _USUAL_SHAPE * ((qrs**2).sum(1) + usual @ usual))
