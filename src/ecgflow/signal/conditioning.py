"""The light cleaning that the beat detector, the context network and the monitor share."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.signal import butter, sosfiltfilt

from ecgflow.signal.filters import (
    CHUNK_SECONDS,
    bridge_gaps,
    overlapping_chunks,
    rate_ratio,
    resample,
)

RATE = 128
_MARGIN_SECONDS = 15


@dataclass(frozen=True)
class Conditioned:
    samples: np.ndarray
    """Samples by leads, float32 and finite, at about `RATE`."""
    missing: np.ndarray
    """Same shape: where the source had no sample, or one value for a second or more."""
    rate: float


def band_pass(fs: float) -> np.ndarray:
    """Butterworth sections that keep 0.5 to 40 Hz of a signal at `fs` Hz."""
    return butter(2, (0.5, 40), "bandpass", fs=fs, output="sos")


def condition(
    read: Callable[[int, int], np.ndarray], length: int, fs: float, threads: int = 1
) -> Conditioned:
    """Resample to about 128 Hz and keep 0.5 to 40 Hz, an hour at a time.

    `read(start, stop)` gives samples by leads, in any unit; there are `length`, at `fs` Hz.
    """
    ratio = rate_ratio(fs, RATE)
    samples = np.empty((math.ceil(length * ratio), read(0, 1).shape[1]), np.float32)
    missing, band = np.zeros(samples.shape, bool), band_pass(RATE)

    def fill(source: tuple[int, int], own: slice, target: slice) -> None:
        for lead, column in enumerate(read(*source).T):
            absent = _absent(column, round(fs))
            values = bridge_gaps(np.where(absent, np.nan, column)[:, None])[:, 0]
            slow = resample((values - values[0]).astype(np.float32), ratio)
            filtered = sosfiltfilt(band, slow, padtype="even", padlen=min(len(slow) - 1, RATE))
            samples[target, lead] = filtered[own]
            if absent.any():
                marks = np.zeros(len(slow), bool)
                marks[(np.flatnonzero(absent) * float(ratio)).astype(int)] = True
                if ratio > 1:
                    marks[1:] |= marks[:-1].copy()
                missing[target, lead] = marks[own]

    chunks = overlapping_chunks(length, ratio, CHUNK_SECONDS * RATE, _MARGIN_SECONDS * RATE)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda chunk: fill(*chunk), chunks))
    return Conditioned(samples, missing, fs * float(ratio))


def _absent(lead: np.ndarray, flat_length: int) -> np.ndarray:
    absent: np.ndarray = ~np.isfinite(lead)
    changes = np.flatnonzero(np.r_[True, lead[1:] != lead[:-1], True])
    for run in np.flatnonzero(np.diff(changes) >= flat_length):
        absent[changes[run] : changes[run + 1]] = True
    return absent
