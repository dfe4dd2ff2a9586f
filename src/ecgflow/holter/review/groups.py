"""Groups of beats of like shape and timing, so that one decision can label many.

Weighted k-means, begun by bisection. A group never mixes the model's labels, so confirming it
changes nothing. Doubtful beats weigh most, which spends the few groups where the errors are.
"""

import heapq
from itertools import count

import numpy as np
from scipy.ndimage import median_filter

from ecgflow.holter.findings import LABELS
from ecgflow.holter.timeline import Timeline
from ecgflow.signal.conditioning import Conditioned
from ecgflow.signal.segments import qrs_centres
from ecgflow.signal.windows import sample_around

_MOST_GROUPS = {10: 6, 1800: 20, 86_400: 60}
"""By the recording's seconds."""
# In conditioned samples from the centre of the QRS.
_P_WAVE, _QRS, _T_WAVE = np.arange(-34, -10, 2), np.arange(-12, 16), np.arange(16, 44, 3)
_COMPONENTS, _LOCAL_BEATS = 8, 15
_FITTED_BEATS, _ROUNDS = 8000, 6
_ALIKE = 0.45
"""A group stays whole if its halves lie closer than this."""


def group_beats(timeline: Timeline, signal: Conditioned | None = None) -> np.ndarray:
    """Each beat's group, from 1, by label and then size; 0 in an unreadable stretch."""
    called, groups = timeline.called, np.zeros(len(timeline.samples), np.int16)
    read = called["confidence"] > 0
    if not read.any():
        return groups
    probabilities = np.column_stack([called[f"p_{name}"][read] for name in LABELS])
    shapes = _shapes(signal, timeline.times[read]) if signal else []
    points = np.hstack(
        [*shapes, _timing(timeline.intervals)[read], 2 * np.sqrt(probabilities)], dtype=np.float32
    )
    weights = (1.01 - probabilities.max(1)) ** 0.75 * (1.01 - probabilities[:, 0]) ** 0.5
    seconds, counts = zip(*_MOST_GROUPS.items(), strict=True)
    most = round(np.interp(np.log(timeline.seconds), np.log(seconds), counts)) - (not read.all())

    labels = called["predicted"][read]
    classes = [rows for name in LABELS if len(rows := np.flatnonzero(labels == name))]
    samples = [_weighted_sample(weights, rows) for rows in classes]
    found, numbered = np.empty(len(points), np.int16), 0
    for rows, (some, mass), centres in zip(
        classes, samples, _bisect(points, samples, most), strict=True
    ):
        nearest = _nearest(points[rows], _k_means(points[some], mass, centres))
        _, firsts, own, sizes = np.unique_all(nearest)
        found[rows] = numbered + 1 + np.lexsort((firsts, -sizes)).argsort()[own]
        numbered += len(sizes)
    groups[read] = found
    return groups


def _shapes(signal: Conditioned, times: np.ndarray) -> list[np.ndarray]:
    """How each beat's P wave, QRS and T wave differ from the usual ones, in few numbers."""
    positions, offsets = times * signal.rate, np.r_[_P_WAVE, _QRS, _T_WAVE].astype(float)
    every = slice(None, None, len(times) // 2000 + 1)
    waves = np.empty((len(times), signal.samples.shape[1], len(offsets)), np.float32)
    around = np.broadcast_to(offsets, (len(times), len(offsets)))
    for number, lead in enumerate(signal.samples.T):
        waves[:, number] = sample_around(lead, qrs_centres(lead, positions), around)
    p_wave, qrs, t_wave = np.split(waves, np.cumsum([len(_P_WAVE), len(_QRS)]), axis=2)
    height = np.median(np.ptp(qrs[every], axis=2), axis=0)

    def reduced(wave: np.ndarray, trend: int, scale: np.ndarray) -> np.ndarray:
        """Principal components, after a polynomial of degree `trend` is taken from each lead."""
        basis = np.linalg.qr(np.vander(np.arange(wave.shape[2]), trend + 1))[0]
        gains = np.divide(1, scale, np.zeros(len(scale)), where=scale > 0)
        detrend = np.kron(np.diag(gains), np.eye(len(basis)) - basis @ basis.T)
        flat = wave.reshape(len(wave), -1)
        some = flat[every] @ detrend
        some -= (usual := np.median(some, axis=0))
        axes = np.linalg.eigh(some.T @ some)[1][:, -_COMPONENTS:]
        scores = flat @ (detrend @ axes).astype(np.float32) - (usual @ axes).astype(np.float32)
        # Far from the usual beat, a given difference means less.
        length = np.linalg.norm(scores, axis=1, keepdims=True) + 1e-9
        return np.asarray(scores * (np.log1p(length) / length))

    return [
        0.15 * reduced(p_wave, 1, height / 4),
        0.65 * reduced(qrs, 0, height / 2),
        0.15 * reduced(t_wave, 0, height / 3.5),
    ]


def _timing(intervals: np.ndarray) -> np.ndarray:
    known = np.isfinite(intervals)
    usual = np.median(intervals[known]) if known.any() else 1.0
    before = np.log(np.where(known, intervals, usual).clip(0.2, 2.5))
    local = median_filter(before, _LOCAL_BEATS, mode="reflect")
    after, change = np.r_[before[1:], before[-1]], np.diff(before, prepend=before[0])
    return 0.6 * np.column_stack([2 * (before - local), after - local, change, before])


def _weighted_sample(weights: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Few enough of `rows` to fit quickly, with weights that make them stand for all."""
    if len(rows) <= _FITTED_BEATS:
        return rows, weights[rows]
    total = np.cumsum(weights[rows], dtype=float)
    step = total[-1] / _FITTED_BEATS
    drawn = np.searchsorted(total, (np.arange(_FITTED_BEATS) + 0.5) * step)
    drawn, times = np.unique(drawn, return_counts=True)
    return rows[drawn], (times * step).astype(np.float32)


def _bisect(
    points: np.ndarray, classes: list[tuple[np.ndarray, np.ndarray]], most: int
) -> list[np.ndarray]:
    """Each class's centres, from halving whichever group loses the most variance by it."""
    heap: list[tuple[float, int, int, np.ndarray, list[tuple[np.ndarray, np.ndarray]]]] = []
    order = count()

    def add(label: int, rows: np.ndarray, mass: np.ndarray) -> None:
        centre = mass @ points[rows] / mass.sum()
        around = points[rows] - centre
        axis = np.linalg.eigh((around.T * mass) @ around)[1][:, -1]
        halves = _k_means(around, mass, np.array([axis, -axis]))
        side, apart = _nearest(around, halves) == 1, np.linalg.norm(halves[0] - halves[-1])
        gain = (apart > _ALIKE) * apart**2 * mass[side].sum() * mass[~side].sum() / mass.sum()
        parts = [(rows[half], mass[half]) for half in (side, ~side)]
        heapq.heappush(heap, (-gain, next(order), label, centre, parts))

    for label, sample in enumerate(classes):
        add(label, *sample)
    while len(heap) < most and heap[0][0] < 0:
        _, _, label, _, parts = heapq.heappop(heap)
        for part in parts:
            add(label, *part)
    return [np.array([one[3] for one in heap if one[2] == n]) for n in range(len(classes))]


def _k_means(points: np.ndarray, mass: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """A centre that is left without points is dropped."""
    for _ in range(_ROUNDS):
        members = (_nearest(points, centres) == np.arange(len(centres))[:, None]) * mass
        totals = members.sum(1, keepdims=True)
        centres = (members @ points)[totals[:, 0] > 0] / totals[totals > 0][:, None]
    return centres


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.asarray((points @ centres.T - (centres**2).sum(1) / 2).argmax(1))
