"""The light cleaning that the beat detector and the context network share."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.signal import butter, sosfiltfilt

from ecgflow.signal.filters import CHUNK_SECONDS, bridge_gaps, rate_ratio, resample

RATE = 128
_MARGIN_SECONDS = 15
_BAND = butter(2, (0.5, 40), "bandpass", fs=RATE, output="sos")


@dataclass(frozen=True)
class Conditioned:
    samples: np.ndarray
    """Samples by leads, float32 and finite, at about `RATE`."""
    missing: np.ndarray
    """Same shape: where the source had no sample, or one value for a second or more."""
    rate: float


def condition(
    read: Callable[[int, int], np.ndarray], length: int, fs: float, threads: int = 1
) -> Conditioned:
    """Resample to about 128 Hz and keep 0.5 to 40 Hz, an hour at a time."""
    ratio = rate_ratio(fs, RATE)
    total, stride = math.ceil(length * ratio), ratio.numerator
    margin = math.ceil(_MARGIN_SECONDS * RATE / stride) * stride
    size = math.ceil(CHUNK_SECONDS * RATE / stride) * stride
    samples = np.empty((total, read(0, 1).shape[1]), np.float32)
    missing = np.zeros(samples.shape, bool)

    def fill(start: int) -> None:
        first = max(0, start - margin)
        raw = read(int(first / ratio), min(length, int((start + size + margin) / ratio)))
        own = slice(start - first, start - first + size)
        for lead, column in enumerate(raw.T):
            absent = _absent(column, round(fs))
            values = bridge_gaps(np.where(absent, np.nan, column)[:, None])[:, 0]
            slow = resample((values - values[0]).astype(np.float32), ratio)
            filtered = sosfiltfilt(_BAND, slow, padtype="even", padlen=min(len(slow) - 1, RATE))
            samples[start : start + size, lead] = filtered[own]
            if absent.any():
                marks = np.zeros(len(slow), bool)
                marks[(np.flatnonzero(absent) * float(ratio)).astype(int)] = True
                if ratio > 1:
                    marks[1:] |= marks[:-1].copy()
                missing[start : start + size, lead] = marks[own]

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, range(0, total, size)))
    return Conditioned(samples, missing, fs * float(ratio))


def _absent(lead: np.ndarray, flat_length: int) -> np.ndarray:
    absent: np.ndarray = ~np.isfinite(lead)
    changes = np.flatnonzero(np.r_[True, lead[1:] != lead[:-1], True])
    for run in np.flatnonzero(np.diff(changes) >= flat_length):
        absent[changes[run] : changes[run + 1]] = True
    return absent
