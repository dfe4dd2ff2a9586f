"""Any few seconds of a recording, read from its file and made fit to draw.

It filters with NumPy alone, since loading SciPy would double the time that a review takes to open.
"""

import math

import numpy as np

from ecgflow.data.recording import Recording

_BAND_HZ = (0.5, 40)
_MARGIN_SECONDS = 3


def read_tracing(recording: Recording, start: float, end: float, filtered: bool) -> np.ndarray:
    """Samples by leads, around zero, between two times on the file's clock; NaN where none is."""
    margin = round(_MARGIN_SECONDS * recording.fs)
    first, last = (round(seconds * recording.fs) for seconds in (start, end))
    values = _on_clock(recording, np.arange(first - margin, last + margin))
    rows = np.arange(len(values))
    for lead in values.T:
        if not (known := np.abs(lead) < 1e30).any():
            lead[:] = np.nan
            continue
        lead[:] = np.interp(rows, rows[known], lead[known]) - np.median(lead[known])
        if filtered:
            lead[:] = _band_passed(lead, recording.fs)
        lead[~known] = np.nan
    return values[margin:-margin]


def thinned(values: np.ndarray, most: int) -> tuple[np.ndarray, float]:
    """About `most` rows or fewer that keep every peak, and how many samples apart they lie."""
    if (block := math.ceil(2 * len(values) / most)) <= 2:
        return values, 1
    blocks = values[: len(values) // block * block].reshape(-1, block, values.shape[1])
    low, high, rising = blocks.min(1), blocks.max(1), blocks.argmin(1) < blocks.argmax(1)
    pairs = np.stack([np.where(rising, low, high), np.where(rising, high, low)], axis=1)
    return pairs.reshape(-1, values.shape[1]), block / 2


def _on_clock(recording: Recording, samples: np.ndarray) -> np.ndarray:
    places = recording.off_clock(samples)
    held = (places >= 0) & (places < recording.length) & (recording.on_clock(places) == samples)
    values = np.full((len(samples), len(recording.channels)), np.nan)
    if len(places := places[held]):
        values[held] = recording.read(int(places[0]), int(places[-1]) + 1)[places - places[0]]
    return values


def _band_passed(lead: np.ndarray, fs: float) -> np.ndarray:
    """As a second-order Butterworth filter run both ways."""
    length = 2 ** math.ceil(math.log2(len(lead)))
    level = lead - np.linspace(lead[0], lead[-1], len(lead))
    low, high = ((np.fft.rfftfreq(length, 1 / fs) / corner) ** 4 for corner in _BAND_HZ)
    return np.fft.irfft(np.fft.rfft(level, length) * low / (1 + low) / (1 + high))[: len(lead)]
