"""Peaks of QRS energy that may be beats, with what the leads together say about each."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import find_peaks

from ecgflow.kernels import njit
from ecgflow.signal.energy import STEP, Lead
from ecgflow.signal.fast_filters import convolve
from ecgflow.signal.sliding import around, band_kernel

_LOWEST = 0.1
_LEAST_TRUST = 0.03
_SHAPE_BAND = band_kernel(4, 30)
_HALF_SHAPE, _ROW = 14, 32
_SLACK = 3
"""Samples by which two shapes may be shifted to fit."""
_NEIGHBOURS = 12
ALIKE = 0.9
"""The similarity of two beats of one kind."""


@dataclass(frozen=True)
class Candidates:
    at: np.ndarray
    height: np.ndarray
    """The envelope as a share of a typical beat's nearby."""
    floor: np.ndarray
    """The envelope between beats, on the same scale."""
    sharpness: np.ndarray
    """The size of the second derivative, which is small in even a tall T wave."""
    weights: np.ndarray
    """Candidates by leads; each row sums to 1."""
    shapes: np.ndarray
    """Candidates by leads by samples, in units of the lead's level."""


def find_candidates(leads: list[Lead]) -> Candidates:
    def each_sample(steps: np.ndarray) -> np.ndarray:
        return np.repeat(steps, STEP)[: len(leads[0].wave)]

    trusts = np.stack([each_sample(lead.trust) * ~lead.missing for lead in leads])
    # A far worse lead is left out, since a large enough artefact would outweigh any small share.
    trusts *= trusts > _LEAST_TRUST * trusts.max(axis=0)
    pooling = trusts / np.maximum(trusts.sum(axis=0), 1e-30)
    heights = np.stack([lead.envelope / each_sample(lead.level) for lead in leads])
    energy = (pooling * heights).sum(axis=0) ** 2
    # The padding lets a beat at the very edge count as a peak.
    at = find_peaks(np.pad(energy, 1), height=_LOWEST**2, distance=STEP)[0] - 1

    weights = pooling[:, at].T.copy()
    levels = np.stack([lead.level[at // STEP] for lead in leads], axis=1)
    floors = np.stack([lead.floor[at // STEP] for lead in leads], axis=1)
    reach = _HALF_SHAPE + _SLACK
    shapes = np.stack([around(convolve(lead.wave, _SHAPE_BAND), at, reach) for lead in leads], 1)
    shapes /= levels[:, :, None]
    bends = np.diff(shapes[:, :, reach // 2 : -(reach // 2)], 2)
    return Candidates(
        at=at,
        height=np.sqrt(energy[at]),
        floor=np.sqrt((weights * (floors / levels) ** 2).sum(axis=1)),
        sharpness=np.sqrt(np.einsum("ij,ijk,ijk->i", weights, bends, bends)) + 1e-9,
        weights=weights,
        shapes=shapes,
    )


def similarity(candidates: Candidates, beats: np.ndarray) -> np.ndarray:
    """How well each candidate matches two other beats nearby in shape and size, up to `ALIKE`."""
    following = np.searchsorted(beats, np.arange(len(candidates.at)))
    return _similarity(candidates.shapes, candidates.weights, beats, following)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _similarity(
    shapes: np.ndarray, weights: np.ndarray, beats: np.ndarray, following: np.ndarray
) -> np.ndarray:
    leads, shifts = shapes.shape[1], 2 * _SLACK + 1
    # Each shape is laid out as one row, which fills whole vector registers.
    theirs = np.zeros((len(beats), leads * _ROW), np.float32)
    their_power = np.zeros((len(beats), leads), np.float32)
    for index in range(len(beats)):
        for lead in range(leads):
            for sample in range(2 * _HALF_SHAPE):
                value = shapes[beats[index], lead, _SLACK + sample]
                theirs[index, lead * _ROW + sample] = value
                their_power[index, lead] += value * value
    mine, my_power = np.zeros((shifts, leads * _ROW), np.float32), np.empty(shifts, np.float32)
    result = np.zeros(len(shapes))
    for own in range(len(shapes)):
        for shift in range(shifts):
            power = np.float32(1e-12)
            for lead in range(leads):
                weight = np.float32(weights[own, lead])
                for sample in range(2 * _HALF_SHAPE):
                    value = shapes[own, lead, np.uint64(shift + sample)]
                    mine[shift, np.uint64(lead * _ROW + sample)] = weight * value
                    power += weight * value * value
            my_power[shift] = power
        best = second = 0.0
        for turn in range(2 * _NEIGHBOURS):
            # Nearest first, on alternate sides, since the search ends at two good matches.
            index = following[own] + (turn // 2 if turn % 2 else -1 - turn // 2)
            if index < 0 or index >= len(beats) or beats[index] == own:
                continue
            match, other, power = 0.0, np.uint64(index), np.float32(0)
            for lead in range(leads):
                power += np.float32(weights[own, lead]) * their_power[other, lead]
            for shift in range(shifts):
                shared = np.float32(0)
                for start in range(0, leads * _ROW, _ROW):
                    for sample in range(_ROW):
                        column = np.uint64(start + sample)
                        shared += mine[shift, column] * theirs[other, column]
                match = max(match, 2 * shared / (my_power[shift] + power))
            second = max(second, min(best, match))
            best = max(best, match)
            if second > ALIKE:
                break
        result[own] = min(second, ALIKE)
    return result
