"""Electrode motion and muscle noise to add to clean recordings, some of it real."""

import numpy as np
from scipy.signal import butter, sosfilt

from ecgflow.data.simulated_motion import motion
from ecgflow.signal.conditioning import RATE, Conditioned
from ecgflow.signal.sliding import around

_BEAT_REACH = RATE * 3 // 8


def without_beats(signal: Conditioned, positions: np.ndarray) -> np.ndarray:
    """A noisy strip's first lead, less its median beat at each detection, with a spread of 1."""
    rest, at = signal.samples[:, 0].copy(), np.rint(positions).astype(int)
    at = at[(at >= _BEAT_REACH) & (at < len(rest) - _BEAT_REACH)]
    if len(at):
        beat = np.median(around(rest, at, _BEAT_REACH), 0) * np.hanning(2 * _BEAT_REACH + 1) ** 0.5
        for centre in at:
            rest[centre - _BEAT_REACH : centre + _BEAT_REACH + 1] -= beat
    # What is left of a QRS is sharper than most motion, and must not be taught as no beat.
    smooth = sosfilt(butter(4, 18, fs=RATE, output="sos"), rest)
    clipped = smooth.clip(*np.percentile(smooth, [0.5, 99.5]))
    return np.asarray(clipped / (clipped.std() + 1e-9), np.float32)


def real_noise(real: list[np.ndarray], length: int, rng: np.random.Generator) -> np.ndarray:
    """Results of `without_beats`, joined at random."""
    pieces, total = [], 0
    while total < length:
        piece = real[rng.integers(len(real))]
        pieces.append(piece[:: rng.choice([-1, 1])] * rng.choice([-1, 1]))
        total += len(piece)
    return np.concatenate(pieces)[:length]


def qrs_heights(signal: Conditioned, positions: np.ndarray) -> np.ndarray:
    at = np.rint(positions).astype(int).clip(0, len(signal.samples) - 1)
    return np.array([np.median(np.ptp(around(lead, at, 8), axis=1)) for lead in signal.samples.T])


def with_artefact(
    signal: Conditioned, positions: np.ndarray, real: list[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """In bursts of 2 to 60 s, at 21 to 0 dB as the MIT-BIH noise stress test counts them."""
    samples, heights, start = signal.samples.copy(), qrs_heights(signal, positions), 0
    while start < len(samples) - RATE:
        burst = samples[start : start + round(RATE * 2 * 30 ** rng.random() ** 0.6)]
        level, is_real = 0.03 * 12 ** rng.random(), bool(real) and rng.random() < 0.4
        fade = np.minimum(np.arange(len(burst)), np.arange(len(burst))[::-1]).clip(max=16) / 16
        noises = np.column_stack(
            [
                real_noise(real, len(burst), rng) if is_real else motion(len(burst), RATE, rng)
                for _ in heights
            ]
        )
        # Leads share electrodes, and so some of their noise.
        noises += rng.uniform(-0.8, 0.8) * noises[:, ::-1] * (len(heights) > 1)
        spared = rng.choice([1, 1, 0.5, 0.1], len(heights))
        burst += noises / noises.std(0) * fade[:, None] * level * heights * spared
        start += len(burst) + round(RATE * rng.exponential(4))
    return np.where(signal.missing, np.nan, samples)
