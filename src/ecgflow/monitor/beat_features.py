"""Describe each possible beat against the shapes and the rhythm that came before it.

Shapes are clustered without labels. The one that fills the most time, unhurried and on time, is
the patient's usual beat. Nothing depends on a lead's sign or units.
"""

import numpy as np

from ecgflow.kernels import njit
from ecgflow.monitor.conditioning import HISTORY, MISSING, WAVE
from ecgflow.monitor.copying import put
from ecgflow.monitor.detection import COLUMN, FLOOR, HEIGHT, LEVEL, LOOKAHEAD, WEAK, WEIGHT
from ecgflow.signal.beat_context import OFFSETS, QRS
from ecgflow.signal.conditioning import RATE
from ecgflow.signal.segments import qrs_centres

_OFFSETS, _QRS_START, _QRS_STOP = OFFSETS.astype(np.float64), QRS.start, QRS.stop
_POINTS, _CLUSTERS, _MOST_SHIFT = len(_OFFSETS), 10, 9
_SAME_SHAPE, _MEMORY_SECONDS = 0.85, 180.0
# Of each cluster: its claim to be the usual beat, its beats, and their mean log interval ratio.
_CREDIT, _COUNT, _EARLINESS = range(3)
_LAST_SAMPLE, _LAST_INTERVAL, _USUAL_INTERVAL, _IRREGULARITY, _SEEN = range(5)
LEAD_MEASURES, BEAT_MEASURES = 13, 12
LIKENESS = 4
"""Among a lead's measures, the similarity to the usual beat."""
LEAD_VALUES = LEAD_MEASURES + 2 * _POINTS


def beat_state(leads: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `shapes`, `stats` and `rhythm` that `describe_beats` carries from call to call."""
    # The clusters, and after them the last two beats.
    shapes = np.zeros((_CLUSTERS + 2, leads, _POINTS))
    return shapes, np.zeros((_CLUSTERS, 3)), np.array([-0.8 * RATE, 0.8, 0.8, 0.05, 0.0])


@njit(cache=True)
def describe_beats(
    rows: np.ndarray,
    first: int,
    found: np.ndarray,
    in_force: np.ndarray,
    shapes: np.ndarray,
    stats: np.ndarray,
    rhythm: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`(beats, leads, LEAD_VALUES)`, all zero for a missing lead; `(beats, BEAT_MEASURES)`; and
    the shapes in the input's units."""
    leads = rows.shape[1]
    by_lead = np.zeros((len(found), leads, LEAD_VALUES))
    common = np.zeros((len(found), BEAT_MEASURES))
    cut = np.zeros((len(found), leads, _POINTS))
    for beat in range(len(found)):
        column = int(found[beat, COLUMN])
        levels = in_force[column + LOOKAHEAD - HISTORY]
        near = rows[WAVE, :, column - LOOKAHEAD : column + LOOKAHEAD + 1]
        shape = _cut(near)
        matches = np.zeros(_CLUSTERS)
        for cluster in range(_CLUSTERS):
            for lead in range(leads):
                similarity = _similarity(shape[lead], shapes[cluster, lead])
                matches[cluster] += levels[WEIGHT, lead] * similarity
        own, usual = matches.argmax(), stats[:, _CREDIT].argmax()
        is_new = matches[own] < _SAME_SHAPE
        for lead in range(leads):
            put(cut[beat, lead], shape[lead])
            if not rows[MISSING, lead, column] and levels[LEVEL, lead]:
                template = shapes[usual, lead] if shapes[usual, lead].any() else shape[lead]
                last, out = shapes[_CLUSTERS:, lead], by_lead[beat, lead]
                _measure(shape[lead], template, last, near[lead], levels[:, lead], out)

        seconds = (first + column - rhythm[_LAST_SAMPLE]) / RATE
        interval = min(max(seconds, 0.2), 2.5)
        earliness = np.log(interval / rhythm[_USUAL_INTERVAL])
        change = np.log(interval / rhythm[_LAST_INTERVAL])
        measures = (
            np.log(interval),
            earliness,
            change,
            np.log(rhythm[_USUAL_INTERVAL]),
            np.sqrt(rhythm[_IRREGULARITY]),
            np.log(found[beat, HEIGHT]),
            found[beat, WEAK],
            matches[own],
            0.0 if is_new else np.sqrt(stats[own, _CREDIT] / stats[usual, _CREDIT]),
            0.0 if is_new else stats[own, _EARLINESS],
            stats[usual, _CREDIT] / max(stats[:, _CREDIT].sum(), 1e-30),
            min(rhythm[_SEEN], 10) / 10,
        )
        put(common[beat], measures)
        if found[beat, WEAK]:
            continue

        put(stats[:, _CREDIT], stats[:, _CREDIT] * np.exp(-min(seconds, 5.0) / _MEMORY_SECONDS))
        if is_new:
            own = stats[:, _CREDIT].argmin()
            stats[own] = 0
        stats[own, _COUNT] += 1
        pace = max(1 / stats[own, _COUNT], 0.08)
        for lead in range(leads):
            put(shapes[own, lead], shapes[own, lead] + pace * (shape[lead] - shapes[own, lead]))
            put(shapes[-1, lead], shapes[-2, lead])
            put(shapes[-2, lead], shape[lead])
        stats[own, _EARLINESS] += pace * (earliness - stats[own, _EARLINESS])
        stats[own, _CREDIT] += min(interval, 0.7) ** 4 * np.exp(4 * min(change, 0.0))
        rhythm[_SEEN] += 1
        if (own == usual or rhythm[_SEEN] < 10) and rhythm[_SEEN] > 1:
            pace = max(1 / (rhythm[_SEEN] - 1), 0.1)
            rhythm[_USUAL_INTERVAL] *= np.exp(pace * earliness)
            rhythm[_IRREGULARITY] += 0.05 * (min(abs(earliness), 0.3) - rhythm[_IRREGULARITY])
        rhythm[_LAST_SAMPLE], rhythm[_LAST_INTERVAL] = first + column, interval
    return by_lead, common, cut


@njit(cache=True)
def _cut(near: np.ndarray) -> np.ndarray:
    """Each lead around its own centre of steepness, less its mean."""
    shape = np.empty((len(near), _POINTS))
    for lead, wave in enumerate(near):
        centre = qrs_centres(wave, np.full(1, float(LOOKAHEAD)))[0]
        centre = min(max(centre, LOOKAHEAD - _MOST_SHIFT), LOOKAHEAD + _MOST_SHIFT)
        for point, offset in enumerate(_OFFSETS):
            place = centre + offset
            before = int(place)
            shape[lead, point] = wave[before] + (wave[before + 1] - wave[before]) * (place - before)
        put(shape[lead], shape[lead] - shape[lead].mean())
    return shape


@njit(cache=True)
def _similarity(one: np.ndarray, other: np.ndarray) -> float:
    """1 for two QRS of the same shape and size."""
    product = power = sum_one = sum_other = 0.0
    for point in range(_QRS_START, _QRS_STOP):
        product += one[point] * other[point]
        power += one[point] ** 2 + other[point] ** 2
        sum_one, sum_other = sum_one + one[point], sum_other + other[point]
    points = _QRS_STOP - _QRS_START
    power -= (sum_one**2 + sum_other**2) / points
    return 2 * (product - sum_one * sum_other / points) / power if power > 0 else 0.0


@njit(cache=True)
def _roughness(values: np.ndarray) -> float:
    total = 0.0
    for point in range(1, len(values)):
        total += (values[point] - values[point - 1]) ** 2
    return float(np.sqrt(total))


@njit(cache=True)
def _measure(
    shape: np.ndarray,
    template: np.ndarray,
    last: np.ndarray,
    near: np.ndarray,
    levels: np.ndarray,
    out: np.ndarray,
) -> None:
    qrs, usual_qrs = shape[_QRS_START:_QRS_STOP], template[_QRS_START:_QRS_STOP]
    tiny = 1e-3 * levels[LEVEL]
    size, usual_size = np.ptp(qrs) + tiny, np.ptp(usual_qrs) + tiny
    sign = 1.0 if usual_qrs.max() + usual_qrs.min() >= 0 else -1.0
    spread, usual_spread = shape.std() + tiny, template.std() + tiny
    measures = (
        1.0,
        levels[WEIGHT],
        np.log(levels[FLOOR] / levels[LEVEL] + 0.01),
        np.log(size / usual_size),
        _similarity(shape, template),
        _similarity(shape, last[0]),
        _similarity(shape, last[1]),
        _similarity(last[0], template),
        (shape * template).mean() / (spread * usual_spread),
        np.log((_roughness(qrs) + tiny) / spread),
        np.log((_roughness(usual_qrs) + tiny) / usual_spread),
        np.log((_roughness(near[-30:]) + tiny) / size),
        np.log(np.ptp(near) / size + 0.01),
    )
    put(out, measures)
    put(out[LEAD_MEASURES:], shape * sign / max(size, usual_size))
    put(out[LEAD_MEASURES + _POINTS :], (shape - template) * sign / max(size, usual_size))
