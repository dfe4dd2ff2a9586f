"""Find the beats in a recording."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import find_peaks

from ecgflow.signal.conditioning import Conditioned
from ecgflow.signal.energy import STEP, measure_lead


@dataclass(frozen=True)
class FoundBeats:
    positions: np.ndarray
    """Each QRS's main peak, rising, in conditioned samples with a fraction."""
    unreadable: np.ndarray
    """Rows of start and end in seconds, sorted and not overlapping."""
    reasons: tuple[str, ...]
    """For each row of `unreadable`, "missing" or "noise"."""
    is_ecg: bool


def find_beats(signal: Conditioned, threads: int = 1) -> FoundBeats:
    leads = [measure_lead(*pair) for pair in zip(signal.samples.T, signal.missing.T, strict=True)]
    step = np.arange(len(signal.samples)) // STEP
    height = sum(lead.envelope * (lead.trust / lead.level)[step] for lead in leads)
    height = height / sum(lead.trust for lead in leads)[step]
    peaks = find_peaks(height, height=0.35, distance=30)[0]
    edges = np.flatnonzero(np.diff(signal.missing.all(axis=1), prepend=False, append=False))
    gaps = edges.reshape(-1, 2) / signal.rate
    return FoundBeats(peaks.astype(float), gaps, ("missing",) * len(gaps), True)
