"""Mains hum at 50 or 60 Hz, which may be many times the size of the ECG."""

from functools import lru_cache

import numpy as np

MAINS_HZ = (50, 60)
HUM_SECONDS = 0.2
"""Hum is steady for this long."""


def hum_notches(values: np.ndarray, fs: float) -> tuple[float, ...]:
    """The frequencies to cut out. A band that ends at 40 Hz stops 60 Hz well enough, but not 50."""
    if fs < 116:
        # Here 60 Hz folds down among the ECG's own frequencies, so it is cut only if it is there.
        size = round(HUM_SECONDS * fs)
        pieces = values[: len(values) // size * size].reshape(-1, size)
        if len(pieces) and _fit(pieces, 60, fs)[1].mean() > 0.1:
            return 50, fs - 60
    return (50,)


def fade_hum_at_the_ends(values: np.ndarray, fs: float) -> None:
    """Hum that stops abruptly would ring in every filter, as tall as a QRS."""
    size = round(HUM_SECONDS * fs)
    if len(values) < 2 * size:
        return
    for hertz in MAINS_HZ:
        hum, strong = _fit(np.stack([values[:size], values[: -size - 1 : -1]]), hertz, fs)
        if strong.any():
            hum *= strong[:, None] * np.cos(np.linspace(0, np.pi / 2, size)) ** 2
            values[:size] -= hum[0]
            values[-size:] -= hum[1, ::-1]


def _fit(pieces: np.ndarray, hertz: float, fs: float) -> tuple[np.ndarray, np.ndarray]:
    """The hum in each row, and whether it makes most of the change between samples."""
    waves, inverse = _basis(hertz, fs, pieces.shape[1])
    hum = pieces @ inverse @ waves
    changes, rest = np.diff(pieces), np.diff(pieces - hum)
    return hum, np.vecdot(rest, rest) < 0.25 * np.vecdot(changes, changes)


@lru_cache(16)
def _basis(hertz: float, fs: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    phase, ramp = 2 * np.pi * hertz * np.arange(size) / fs, np.linspace(-1, 1, size)
    # The ramped pair follows a frequency that is slightly off.
    waves = np.stack([np.cos(phase), np.sin(phase), ramp * np.cos(phase), ramp * np.sin(phase)])
    return waves, np.linalg.pinv(np.vstack([waves, np.ones(size), ramp]), 1e-6)[:, : len(waves)]
