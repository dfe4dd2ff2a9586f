"""Find the beats in a recording, and the stretches that cannot be read.

Each lead's QRS energy is measured against its local level (`energy`), the leads are pooled by
their local quality (`candidates`), the best series of peaks is chosen (`beat_selection`),
placed (`peaks`) and checked (`quality`). Nothing depends on a lead's sign or units.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from ecgflow.signal.beat_selection import REFRACTORY_SECONDS, choose_beats
from ecgflow.signal.candidates import find_candidates
from ecgflow.signal.conditioning import RATE, Conditioned
from ecgflow.signal.energy import measure_lead
from ecgflow.signal.filters import CHUNK_SECONDS
from ecgflow.signal.peaks import main_peaks
from ecgflow.signal.quality import assess_quality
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


def find_beats(signal: Conditioned, threads: int = 1) -> FoundBeats:
    """Detect the QRS complexes. They may lie in noisy stretches, but never in missing ones."""
    length = len(signal.samples)
    # Chunks are equally long, since a short last one would have few beats to compare.
    count = max(1, math.ceil(length / (CHUNK_SECONDS * RATE)))
    size = max(1, math.ceil(length / count / RATE)) * RATE
    with ThreadPoolExecutor(threads) as pool:
        chunks = (pool.map if threads > 1 else map)(
            lambda at: _search(signal, at, at + size), range(0, length, size)
        )
        peaks, gone, noisy, is_ecg = zip(*chunks, strict=True)

    positions = np.sort(np.concatenate(peaks))
    stretches = sorted(
        (start, stop, reason)
        for reason, marks in (("missing", gone), ("noise", noisy))
        for start, stop in runs(np.concatenate(marks)).tolist()
    )
    return FoundBeats(
        positions=positions[np.diff(positions, prepend=-np.inf) > _SAME_BEAT],
        unreadable=np.array([found[:2] for found in stretches]).reshape(-1, 2) / signal.rate,
        reasons=tuple(reason for _, _, reason in stretches),
        is_ecg=any(is_ecg),
    )


def _search(
    signal: Conditioned, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """A chunk's beats, which samples are missing, which are noise, and whether it is an ECG."""
    first = max(0, start - _MARGIN)
    samples = signal.samples[first : stop + _MARGIN].T.copy()
    missing = signal.missing[first : stop + _MARGIN].T.copy()
    gone = np.asarray(missing.all(axis=0))
    positions, noisy, is_ecg = np.zeros(0), ~gone, False
    if leads := [lead for lead in map(measure_lead, samples, missing) if lead]:
        candidates = find_candidates(leads)
        chosen, alike = choose_beats(candidates)
        is_ecg, noisy_seconds = assess_quality(leads, candidates, chosen, alike)
        noisy = np.repeat(noisy_seconds, RATE)[: len(gone)] & ~gone
        if is_ecg and len(chosen):
            peaks = main_peaks(leads, candidates.at[chosen], candidates.weights[chosen])
            positions = first + peaks[~(gone[peaks.astype(int)] | gone[np.ceil(peaks).astype(int)])]
    # Both chunks keep a beat on their seam, where they may differ by a fraction of a sample.
    own = (positions > start - _SAME_BEAT / 2) & (positions < stop + _SAME_BEAT / 2)
    inner = slice(start - first, stop - first)
    return positions[own], gone[inner], noisy[inner], is_ecg
