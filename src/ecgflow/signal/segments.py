"""One second around each beat, free of units, polarity and where exactly the beat was marked."""

import numpy as np

from ecgflow.kernels import njit
from ecgflow.signal.conditioning import RATE, Conditioned
from ecgflow.signal.windows import sample_around

LEADS, LENGTH, CENTRE = 2, 128, 56
_BEATS_AT_ONCE = 8192
_QRS = slice(CENTRE - 10, CENTRE + 11)


def beat_segments(signal: Conditioned, positions: np.ndarray) -> np.ndarray:
    """`(beats, LEADS, LENGTH)` float16; a lead that is absent or flat is all zero.

    `positions` are in conditioned samples. Each lead is centred on its own QRS, and divided so that
    its median QRS is 1 high and upright.
    """
    segments = np.zeros((len(positions), LEADS, LENGTH), np.float16)
    offsets = np.arange(LENGTH, dtype=np.float64) - CENTRE
    for number, lead in enumerate(signal.samples.T[:LEADS]):
        at = np.clip(np.rint(positions).astype(int), 0, len(lead) - 1)
        present = np.flatnonzero(~signal.missing[at, number])
        if not len(present):
            continue
        centres = qrs_centres(lead, positions[present].astype(np.float64))
        some = centres[:: len(centres) // _BEATS_AT_ONCE + 1]
        qrs = sample_around(lead, some, np.tile(offsets[_QRS], (len(some), 1)))
        size = np.median(np.ptp(qrs, axis=1))
        if not size > 0:
            continue
        scale = np.copysign(size, np.median(qrs.max(axis=1) + qrs.min(axis=1)))
        for start in range(0, len(present), _BEATS_AT_ONCE):
            part = slice(start, start + _BEATS_AT_ONCE)
            around = np.broadcast_to(offsets, (len(centres[part]), LENGTH))
            values = sample_around(lead, centres[part], around) / scale
            segments[present[part], number] = values.clip(-30, 30)
    return segments


@njit(cache=True, nogil=True)
def qrs_centres(lead: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Move each mark to the nearby centre of steepness, on which marks from any source agree."""
    reach = round(0.12 * RATE)
    centres = positions.copy()
    for beat in range(len(centres)):
        for _ in range(4):
            weight, moment, near = 0.0, 0.0, int(centres[beat])
            for i in range(max(0, near - reach), min(len(lead) - 1, near + reach + 1)):
                away = i + 0.5 - centres[beat]
                taper = max(0.0, 1 - (away / reach) ** 2) ** 2
                steepness = taper * np.float64(lead[i + 1] - lead[i]) ** 2
                weight += steepness
                moment += steepness * away
            if weight > 0:
                centres[beat] += moment / weight
    return centres
