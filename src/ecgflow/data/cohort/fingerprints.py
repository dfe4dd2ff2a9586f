"""Tell copies of a recording by a few of its samples, whatever their format, unit or length."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence

import numpy as np

from ecgflow.data.recording import Recording

# The later windows tell apart recordings that open with the same calibration pulses.
_STARTS_S, _WINDOW_S, _POINTS = (0, 2, 4, 6, 8, 20, 60, 180, 600), 2, 32
_OPENING_S = 10
# Rounding to a microvolt keeps a copy above this, and another noise of 2% falls below it.
_LEAST_CORRELATION = 0.9998
_LEAST_WINDOWS = 2
_LEADS_AT_ONCE = 256


def windows(recording: Recording) -> np.ndarray:
    """The samples that stand for it: leads by windows by points, NaN where it has none."""
    fs = round(recording.fs)
    points = np.arange(_POINTS) * _WINDOW_S * fs // _POINTS
    found = np.full((len(recording.channels), len(_STARTS_S), _POINTS), np.nan)
    opening = recording.read(0, _OPENING_S * fs)
    for number, second in enumerate(_STARTS_S):
        start, stop = second * fs, (second + _WINDOW_S) * fs
        if stop <= recording.length:
            values = opening[start:stop] if second < _OPENING_S else recording.read(start, stop)
            found[:, number] = values[points].T
    return found


def fingerprint(values: np.ndarray) -> str:
    """The values from `windows`, without their offset and gain, as text for a JSON file."""
    centred = values - values.mean(2, keepdims=True)
    varies = np.ptp(values, axis=2, keepdims=True) > 0
    return b64encode(_unit(np.where(varies, centred, 0)).astype("<f2").tobytes()).decode()


def identical_pairs(these: Sequence[str], those: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The indices of fingerprints with a lead that agrees in all the windows that both have."""
    if not these or not those:
        return
    (left, left_has, left_of), (right, right_has, right_of) = _leads(these), _leads(those)
    for start in range(0, len(left), _LEADS_AT_ONCE):
        some = slice(start, start + _LEADS_AT_ONCE)
        shared = left_has[some] @ right_has.T
        same = (shared >= _LEAST_WINDOWS) & (left[some] @ right.T >= _LEAST_CORRELATION * shared)
        rows, columns = np.nonzero(same)
        yield from zip(left_of[some][rows].tolist(), right_of[columns].tolist(), strict=True)


def _leads(fingerprints: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row for each lead: its points, which windows it has, and whose it is."""
    shape = (-1, len(_STARTS_S), _POINTS)
    parts = [np.frombuffer(b64decode(text), "<f2").reshape(shape) for text in fingerprints]
    values = _unit(np.concatenate(parts).astype(np.float32))
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return values.reshape(len(values), -1), np.asarray(values.any(2), np.float32), owners


def _unit(values: np.ndarray) -> np.ndarray:
    size = np.linalg.norm(values, axis=2, keepdims=True)
    return np.asarray(values / np.where(size > 0, size, 1))
