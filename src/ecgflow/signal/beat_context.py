"""A beat among its neighbours, as one row for each lead: what the context autoencoder rebuilds.

A row holds the person's usual beat; how the last beat, this one and the next differ from it; and
the intervals around them. Nothing depends on a lead's sign or units.
"""

import numpy as np

OFFSETS = np.r_[-36:-12:3, -12:13, 15:45:3]
"""Of a shape's points, in conditioned samples: all of the QRS, and every third one around it."""
POINTS, QRS = len(OFFSETS), slice(8, 33)
REACH = 8
"""Intervals to either side of the one that the beat ends."""
SCALE = 5.0
"""Multiplies differences and intervals, which are otherwise far smaller than the usual beat."""

USUAL = slice(0, POINTS)
DIFFERENCES, OWN_DIFFERENCE = slice(POINTS, 4 * POINTS), slice(2 * POINTS, 3 * POINTS)
INTERVALS = slice(4 * POINTS, 4 * POINTS + 2 * REACH + 1)
"""Logarithms, less their mean, which is the last column. One beyond the recording is 0."""
OWN_INTERVAL, LENGTH = INTERVALS.start + REACH, INTERVALS.stop + 1


def context_rows(shapes: np.ndarray, usual: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """`(beats, leads, LENGTH)`, from `(beats, leads, POINTS)` and the seconds before each beat.

    `usual` is one shape for all the beats, or one for each. Its QRS is made upright and 1 high.
    """
    count, leads = shapes.shape[:2]
    high, low = usual[..., QRS].max(-1, keepdims=True), usual[..., QRS].min(-1, keepdims=True)
    size = np.copysign(np.where(high > low, high - low, np.inf), high + low)
    # At either end, the one neighbour stands for both.
    padded = np.concatenate([shapes[1:2], shapes, shapes[-2:-1]] if count > 1 else [shapes] * 3)
    differences = [(padded[first : first + count] - usual) / size for first in range(3)]

    places = np.arange(count)[:, None] + np.arange(-REACH, REACH + 1)
    is_real = (places >= 0) & (places < count)
    around = np.log(intervals).take(places, mode="clip") * is_real
    mean = around.sum(axis=1, keepdims=True) / is_real.sum(axis=1, keepdims=True)

    rows = np.empty((count, leads, LENGTH), np.float32)
    rows[..., USUAL] = usual / size
    rows[..., DIFFERENCES] = SCALE * np.concatenate(differences, -1).clip(-2, 2)
    # The small term keeps a real interval from being exactly 0.
    rows[..., INTERVALS] = ((SCALE * (around - mean) + 1e-4) * is_real)[:, None]
    rows[..., -1] = mean
    return rows


def earliness(residuals: np.ndarray) -> np.ndarray:
    """From rows less their reconstructions: the logarithm of rebuilt over true interval."""
    return np.asarray(-residuals[..., OWN_INTERVAL] / SCALE)
