"""The light cleaning that the beat detector, the context network and the monitor share."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.signal import butter, iirnotch

from ecgflow.kernels import njit
from ecgflow.signal.fast_filters import filter_both_ways, resample_lead
from ecgflow.signal.filters import CHUNK_SECONDS, bridge_gaps, overlapping_chunks, rate_ratio
from ecgflow.signal.mains import fade_hum_at_the_ends, hum_notches
from ecgflow.signal.outline import BLOCKS_A_SECOND, outline
from ecgflow.signal.spikes import brief_samples, find_spikes

RATE = 128
BLOCK = RATE // BLOCKS_A_SECOND
"""Conditioned samples to one row of an outline."""
_MARGIN_SECONDS = 15
_NOTCH_WIDTH_HZ = 6


@dataclass(frozen=True)
class Conditioned:
    samples: np.ndarray
    """Samples by leads, float32 and finite, at about `RATE`."""
    missing: np.ndarray
    """Same shape: where the source had no sample, a sentinel, or one value for a second or more."""
    rate: float
    outline: np.ndarray
    """Leads by blocks by the columns of `signal.outline`: the source before it was filtered."""


def band_pass(fs: float) -> np.ndarray:
    """Butterworth sections that keep 0.5 to 40 Hz of a signal at `fs` Hz."""
    return butter(2, (0.5, 40), "bandpass", fs=fs, output="sos")


def condition(
    read: Callable[[int, int], np.ndarray], length: int, fs: float, threads: int = 1
) -> Conditioned:
    """Remove spikes and hum, resample to about 128 Hz and keep 0.5 to 40 Hz, an hour at a time.

    `read(start, stop)` gives samples by leads, in any unit; there are `length`, at `fs` Hz.
    """
    ratio = rate_ratio(fs, RATE)
    count, leads = math.ceil(length * ratio), read(0, 1).shape[1]
    # Whatever follows works on a lead at a time, so each lead lies in one piece.
    samples = np.empty((count, leads), np.float32, "F")
    missing = np.zeros(samples.shape, bool, "F")
    outlines = np.empty((leads, math.ceil(count / BLOCK), 3), np.float32)

    def in_blocks(part: slice) -> slice:
        return slice(part.start // BLOCK, part.stop // BLOCK)

    def fill(source: tuple[int, int], own: slice, target: slice) -> None:
        for lead, column in enumerate(read(*source).T):
            values, absent, blocks = _repair(column, fs, float(BLOCK / ratio))
            outlines[lead, in_blocks(target)] = blocks[in_blocks(own)]
            sections = _sections(hum_notches(values, fs))
            fade_hum_at_the_ends(values, fs)
            shifted = np.subtract(values, values[0], np.empty(len(values), np.float32))
            slow = resample_lead(shifted, ratio)
            samples[target, lead] = filter_both_ways(sections, slow, min(len(slow) - 1, RATE))[own]
            if absent.any():
                marks = np.zeros(len(slow), bool)
                marks[(np.flatnonzero(absent) * float(ratio)).astype(int)] = True
                if ratio > 1:
                    marks[1:] |= marks[:-1].copy()
                missing[target, lead] = marks[own]

    chunks = overlapping_chunks(length, ratio, CHUNK_SECONDS * RATE, _MARGIN_SECONDS * RATE, BLOCK)
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(lambda chunk: fill(*chunk), chunks))
    return Conditioned(samples, missing, fs * float(ratio), outlines)


@lru_cache(16)
def _sections(notches: tuple[float, ...]) -> np.ndarray:
    cuts = [np.r_[*iirnotch(hertz, hertz / _NOTCH_WIDTH_HZ, RATE)] for hertz in notches]
    return np.vstack([band_pass(RATE), *cuts])


def _repair(
    column: np.ndarray, fs: float, block: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One lead with a line drawn through its gaps and spikes; what is absent; and its outline."""
    values = np.array(column, float)
    absent, count = _absent(values, round(fs)), math.ceil(len(values) / block - 1e-9)

    def bridge(marks: np.ndarray) -> np.ndarray:
        return bridge_gaps(np.where(marks, np.nan, values)[:, None])[:, 0]

    repaired = bridge(absent) if absent.any() else values
    blocks = outline(repaired, block, count)
    if len(spikes := find_spikes(repaired, blocks, fs)):
        spoiled = absent.copy()
        for start, stop in spikes.tolist():
            spoiled[start:stop] = True
            absent[start:stop] |= stop - start > brief_samples(fs)
        repaired = bridge(spoiled)
        blocks = outline(repaired, block, count)
    return repaired, absent, blocks


@njit(cache=True, nogil=True)
def _absent(lead: np.ndarray, flat_length: int) -> np.ndarray:
    # The largest float is a common sentinel, and would overflow in any sum.
    absent = ~((lead > -1e30) & (lead < 1e30))
    # A flat run of that length holds one of these samples, so no others need be looked at.
    stop = 0
    for probe in range(0, len(lead), flat_length):
        if probe < stop:
            continue
        start, stop = probe, probe + 1
        while start > 0 and lead[start - 1] == lead[probe]:
            start -= 1
        while stop < len(lead) and lead[stop] == lead[probe]:
            stop += 1
        if stop - start >= flat_length:
            absent[start:stop] = True
    return absent
