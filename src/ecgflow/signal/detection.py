"""Find the beats in a recording, and the stretches that cannot be read.

Each lead's QRS energy is measured against its local level (`energy`), the leads are pooled by
their local quality (`candidates`), the best series of peaks is chosen (`beat_selection`),
placed (`peaks`) and checked (`quality`, `artefact`, `flutter`, `racing`).
Nothing depends on a lead's sign or units.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from ecgflow.signal.artefact import find_bursts, find_jumps
from ecgflow.signal.beat_selection import REFRACTORY_SECONDS, choose_beats
from ecgflow.signal.candidates import find_candidates
from ecgflow.signal.conditioning import BLOCK, RATE, Conditioned
from ecgflow.signal.energy import measure_lead
from ecgflow.signal.filters import CHUNK_SECONDS
from ecgflow.signal.peaks import main_peaks
from ecgflow.signal.quality import assess_quality
from ecgflow.signal.racing import racing_rate
from ecgflow.signal.sliding import runs
from ecgflow.signal.stretches import merged, no_stretches, without

_MARGIN = 30 * RATE
_SAME_BEAT = REFRACTORY_SECONDS * RATE / 2


@dataclass(frozen=True)
class FoundBeats:
    positions: np.ndarray
    """Each QRS's main peak, rising, in conditioned samples with a fraction."""
    unreadable: np.ndarray
    """Rows of start and end in seconds, sorted and not overlapping."""
    reasons: tuple[str, ...]
    """For each row of `unreadable`, "missing" or "noise"."""
    is_ecg: bool
    flutter: np.ndarray = field(default_factory=no_stretches)
    """Ventricular flutter or fibrillation, in rows like `unreadable`'s and outside those."""
    racing_rate: float | None = None
    """Beats a minute, if they seem to come faster than a human's, so that most are missed."""

    @property
    def breaks(self) -> np.ndarray:
        """The stretches in which no beat counts, and across which no interval does."""
        return merged(self.unreadable, self.flutter)

    def with_unreadable(self, stretches: np.ndarray, reason: str = "noise") -> "FoundBeats":
        """Add rows of seconds, in any order. What is flutter, or has another reason, stays so."""
        same = np.array(self.reasons, str) == reason
        others = self.unreadable[~same]
        own = without(merged(self.unreadable[same], stretches), merged(others, self.flutter))
        rows = np.vstack([others, own])
        reasons = [kept for kept in self.reasons if kept != reason] + [reason] * len(own)
        order = rows[:, 0].argsort()
        return replace(self, unreadable=rows[order], reasons=tuple(reasons[i] for i in order))

    def with_flutter(self, stretches: np.ndarray) -> "FoundBeats":
        """Add rows of seconds, in any order. They replace noise, but not what is missing."""
        noisy = np.array(self.reasons, str) == "noise"
        missing = self.unreadable[~noisy]
        flutter = without(merged(self.flutter, stretches), missing)
        rest = replace(
            self, unreadable=missing, reasons=("missing",) * len(missing), flutter=flutter
        )
        return rest.with_unreadable(self.unreadable[noisy])


@dataclass(frozen=True)
class _Chunk:
    """Stretches are rows of samples from the recording's start."""

    peaks: np.ndarray
    missing: np.ndarray
    noise: np.ndarray
    flutter: np.ndarray
    is_ecg: bool
    distinct: int


def find_beats(signal: Conditioned, threads: int = 1) -> FoundBeats:
    """Detect the QRS complexes. They may lie in noise or flutter, but never in what is missing."""
    length = len(signal.samples)
    # Chunks are equally long, since a short last one would have few beats to compare.
    count = max(1, math.ceil(length / (CHUNK_SECONDS * RATE)))
    size = max(1, math.ceil(length / count / RATE)) * RATE
    with ThreadPoolExecutor(threads) as pool:
        each = pool.map if threads > 1 else map
        chunks = list(each(lambda at: _search(signal, at, at + size), range(0, length, size)))

    positions = np.sort(np.concatenate([chunk.peaks for chunk in chunks]))
    missing = merged(*(chunk.missing for chunk in chunks)) / signal.rate
    found = FoundBeats(
        positions=positions[np.diff(positions, prepend=-np.inf) > _SAME_BEAT],
        unreadable=missing,
        reasons=("missing",) * len(missing),
        is_ecg=any(chunk.is_ecg for chunk in chunks),
    )
    flutter = merged(*(chunk.flutter for chunk in chunks)) / signal.rate
    noise = merged(*(chunk.noise for chunk in chunks)) / signal.rate
    # Where beats stand clear, whatever races beside them is interference.
    is_blurred = 3 * sum(chunk.distinct for chunk in chunks) <= len(positions)
    if len(flutter):
        found = found.with_flutter(flutter)
    elif is_blurred:
        found = replace(found, racing_rate=racing_rate(signal))
    return found.with_unreadable(noise) if len(noise) else found


def _search(signal: Conditioned, start: int, stop: int) -> _Chunk:
    first, stop = max(0, start - _MARGIN), min(stop, len(signal.samples))
    samples = np.ascontiguousarray(signal.samples[first : stop + _MARGIN].T)
    missing = np.ascontiguousarray(signal.missing[first : stop + _MARGIN].T)
    gone = np.asarray(missing.all(axis=0))
    positions, is_ecg, distinct = np.zeros(0), False, 0
    noise, flutter = np.array([[0, len(gone) / RATE]]), no_stretches()
    if leads := [lead for lead in map(measure_lead, samples, missing) if lead]:
        candidates = find_candidates(leads)
        chosen, alike = choose_beats(candidates)
        quality = assess_quality(leads, candidates, chosen, alike)
        if is_ecg := quality.is_ecg:
            at, distinct = candidates.at[chosen], quality.distinct
            outlines = signal.outline[:, first // BLOCK : -(-(first + len(gone)) // BLOCK)]
            bursts, jumps = find_bursts(leads, at, alike), find_jumps(samples, outlines, at)
            noise, flutter = merged(runs(quality.noisy), bursts, jumps), quality.flutter
        if is_ecg and len(chosen):
            peaks = main_peaks(leads, candidates.at[chosen], candidates.weights[chosen])
            positions = first + peaks[~(gone[peaks.astype(int)] | gone[np.ceil(peaks).astype(int)])]
    # Both chunks keep a beat on their seam, where they may differ by a fraction of a sample.
    own = (positions > start - _SAME_BEAT / 2) & (positions < stop + _SAME_BEAT / 2)
    stretches = (runs(gone), noise * RATE, flutter * RATE)
    absent, noise, flutter = ((first + rows).clip(start, stop) for rows in stretches)
    return _Chunk(positions[own], absent, noise, flutter, is_ecg, distinct)
