"""Redraw spliced training sequences with what few training people have.

Arrays are (sequences, beats).
"""

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from torch import Tensor

from ecgflow.signal.conditioning import RATE
from ecgflow.signal.rhythm import RR_LIMITS_S
from ecgflow.signal.segments import CENTRE, LENGTH
from ecgflow.studies.beats.train.splicing import AFL, FIBRILLATING, SINUS, N, S, V

_SINUS_ARRHYTHMIA, _BLOCK, _FLUTTER = 0.1, 0.06, 0.07
_FOREIGN_FOCUS, _BUNDLE_BLOCK = 0.2, 0.12
"""The share of sequences that gets each."""


def with_mimics(spliced: dict[str, np.ndarray], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Turn some sinus sequences into rhythms in which a normal beat seems early."""
    interval, target = spliced["interval"][..., 0], spliced["target"]
    edges = np.cumsum([_SINUS_ARRHYTHMIA, _BLOCK, _FLUTTER])
    kind = np.searchsorted(edges, rng.random((len(target), 1)))
    is_sinus = (spliced["rhythm"] <= SINUS).all(1, keepdims=True)
    is_sinus &= (target == N).mean(1, keepdims=True) > 0.7
    usual = np.median(interval, 1, keepdims=True)
    breathing, blocked, fluttering = (is_sinus & (kind == number) for number in range(3))

    breathing = breathing & (usual > 0.65) & (target == N)
    interval = np.where(breathing, interval * _breaths(target.shape, rng), interval)
    blocked = blocked & (usual < 1.1) & (target == N) & (np.roll(target, 1, 1) == N)
    interval = np.where(blocked, interval * _dropped_beats(target.shape, rng), interval)
    fluttering = fluttering & _spells(target.shape, 60, 2000, 0.8, rng)
    conducted = fluttering & ((target == N) | (target == S))
    irregular, cycle, delay = _conducted_flutter(target.shape, rng)
    interval = np.where(conducted, irregular, interval)

    return _retimed(spliced, interval) | {
        "target": np.where(conducted, N, target),
        "atria": np.where(conducted, FIBRILLATING, spliced["atria"]),
        "rhythm": np.where(fluttering, AFL, spliced["rhythm"]),
        "flutter_cycle": (cycle * fluttering).astype(np.float32),
        "flutter_delay": delay.astype(np.float32),
    }


def with_foreign_foci(
    spliced: dict[str, np.ndarray], donors: list[np.ndarray], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Give some sequences another person's ventricular beats, for their own or for normal ones.

    Each person has a few such shapes, which a network soon learns by heart.
    """
    if not donors:
        return spliced
    interval, target = spliced["interval"][..., 0], spliced["target"]
    shape, each = target.shape, (len(target), 1)
    chosen = (rng.random(each) < _FOREIGN_FOCUS) & (spliced["rhythm"] <= AFL)
    is_plain = (target == N) & (np.roll(target, 1, 1) == N) & (np.roll(target, -1, 1) == N)
    new = _spells(shape, 1, 30, 0.3, rng) & (np.arange(shape[1]) % rng.integers(2, 9, each) == 0)
    new &= chosen & is_plain & ((target == V).mean(1, keepdims=True) < 0.02)
    new[:, -1] = False  # Its pause would lie outside.
    foreign = new | (chosen & (target == V))
    coupling = rng.uniform(0.5, 0.85, each) * rng.lognormal(0, rng.uniform(0, 0.12, each), shape)
    gained = np.where(new, interval - (interval * coupling.clip(max=1)).clip(min=0.3), 0)
    grafted = _grafted(spliced, foreign, donors, rng)
    return _retimed(grafted, interval - gained + np.roll(gained, 1, 1)) | {
        "target": np.where(new, V, target),
        "atria": np.where(new, FIBRILLATING, spliced["atria"]),  # Which removes the P wave.
    }


def with_bundle_block(
    spliced: dict[str, np.ndarray], donors: list[np.ndarray], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Give spells of conducted beats the QRS of a person in bundle-branch block.

    They keep their P waves, times and labels, so that a new, wide shape is not always ventricular.
    """
    if not donors:
        return spliced
    interval, target = spliced["interval"][..., 0], spliced["target"]
    each = len(target), 1
    # Such a block often comes on above some rate.
    pace = uniform_filter1d(interval, 5, axis=1)
    is_fast = pace < np.take_along_axis(pace, rng.integers(target.shape[1], size=each), 1)
    spells = np.where(rng.random(each) < 0.5, is_fast, _spells(target.shape, 6, 200, 0.5, rng))
    chosen = (rng.random(each) < _BUNDLE_BLOCK) & (spliced["rhythm"] <= SINUS)
    return _grafted(spliced, chosen & spells & ((target == N) | (target == S)), donors, rng)


def _grafted(
    spliced: dict[str, np.ndarray],
    beats: np.ndarray,
    donors: list[np.ndarray],
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """The marked `beats` of a sequence take the QRS and T waves of a few beats of one donor."""
    partner = spliced["partner"].copy()
    for row in np.flatnonzero(beats.any(1)):
        donor = donors[rng.integers(len(donors))]
        nearby = rng.integers(len(donor)) + rng.integers(6, size=beats[row].sum())
        partner[row, beats[row]] = donor[nearby % len(donor)]
    blend = rng.uniform(0.8, 1, (len(beats), 1)).astype(np.float32)
    return spliced | {"partner": partner, "blend": np.where(beats, blend, spliced["blend"])}


def _retimed(spliced: dict[str, np.ndarray], before: np.ndarray) -> dict[str, np.ndarray]:
    intervals = np.hstack([before, spliced["interval"][:, -1:, 1]]).clip(*RR_LIMITS_S)
    around = np.stack([intervals[:, :-1], intervals[:, 1:]], -1)
    return spliced | {"interval": around.astype(np.float32)}


def _spells(
    shape: tuple[int, ...], shortest: float, longest: float, share: float, rng: np.random.Generator
) -> np.ndarray:
    """True in about that share of spells, whose mean length in beats differs by sequence."""
    mean = shortest * (longest / shortest) ** rng.random((shape[0], 1))
    spell = (rng.random(shape) < 1 / mean).cumsum(1) % shape[1]
    return np.take_along_axis(rng.random(shape) < share, spell, 1)


def _breaths(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Factors on the intervals. The vagus slows a heart at once, and lets go gradually."""
    each = shape[0], 1
    phase = (rng.lognormal(0, 0.2, shape) * 2 * np.pi / rng.uniform(3, 9, each)).cumsum(1)
    wave = np.sin(phase) + rng.uniform(0, 0.4, each) * np.sin(2 * phase)
    depth = rng.uniform(0.03, 0.17, each) * np.where(_spells(shape, 4, 40, 0.6, rng), 1, 0.5)
    return np.asarray(np.exp(depth * wave))


def _dropped_beats(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Factors on the intervals, for second-degree block and blocked early P waves."""
    each = shape[0], 1
    every = rng.choice([1, 2, 3, 5], each, p=[0.6, 0.1, 0.15, 0.15])
    dropped = _spells(shape, 1.5, 150, 0.4, rng) & (np.arange(shape[1]) % every == 0)
    # In Wenckebach's block, and after a blocked early P wave, the pause is less than two cycles.
    pause = np.where(
        rng.random(each) < 0.5, rng.uniform(1.5, 2, each), rng.uniform(1.85, 2.05, each)
    )
    return np.where(dropped, pause * rng.lognormal(0, 0.02, shape), 1)


def _conducted_flutter(
    shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In seconds: intervals of two to four waves, the atria's cycle, and each QRS's delay."""
    each = shape[0], 1
    waves = 2 + _spells(shape, 1, 30, 0.6, rng) * rng.choice([1, 2], each, p=[0.3, 0.7])
    waves = np.where(_spells(shape, 1, 3, 0.3, rng) & (rng.random(each) < 0.5), 3, waves)
    # The node conducts more slowly when it has had less rest.
    delay = rng.uniform(0, 0.06, each) * (4 - waves) + rng.normal(
        0, rng.uniform(0, 0.02, each), shape
    )
    cycle = rng.uniform(0.155, 0.27, each)
    return cycle * waves + delay - np.roll(delay, 1, 1), cycle, delay


def with_flutter_waves(beats: Tensor, cycle: Tensor, delay: Tensor) -> Tensor:
    """Add a sawtooth to (sequences, beats, leads, samples), at each beat whose `cycle` is not 0."""
    rows = cycle.any(1).nonzero()[:, 0]
    own, cycle, delay = beats[rows], cycle[rows, :, None, None], delay[rows, :, None, None]
    time = (torch.arange(LENGTH, device=beats.device) - CENTRE) / RATE + delay
    angle, each = 2 * torch.pi * time / cycle.clamp_min(0.1), own[:, :1, :, :1]
    waves = torch.zeros_like(own)
    for harmonic in (1, 2, 3):
        height = 1 if harmonic == 1 else torch.rand_like(each) * 1.4 / harmonic
        waves += height * (harmonic * angle + 2 * torch.pi * torch.rand_like(each)).sin()
    size = 0.012 * 12 ** torch.rand_like(each)
    return beats.index_add(0, rows, waves * size * (cycle > 0) * own.any(-1, keepdim=True))
