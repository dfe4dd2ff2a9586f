"""A lasting departure from this person's own beats, from the context autoencoder's error.

The autoencoder rebuilds what normal beats do, such as growing with posture or riding on a drifting
baseline. Of what is left, only the part that many beats share counts.
"""

from collections import deque
from pathlib import Path

import numpy as np
from torch import nn

from ecgflow.monitor.features import Features
from ecgflow.signal.beat_context import (
    OFFSETS,
    OWN_DIFFERENCE,
    POINTS,
    QRS,
    SCALE,
    context_rows,
    earliness,
)
from ecgflow.signal.rhythm import RR_LIMITS_S
from ecgflow.signal.segments import LEADS

PACKAGED_AUTOENCODER = Path(__file__).with_name("autoencoder")
DEPARTED, _STILL_DEPARTED = 0.05, 0.025
"""In heights of the usual QRS."""
_BLOCK, _BLOCKS_SUSTAINED, _BLOCKS_SETTLING, _BLOCKS_REMEMBERED = 8, 3, 4, 64
_EARLY, _FEWEST_ON_TIME, _LEAST_SHARE, _SCATTER_WEIGHT = 0.1, 3, 0.1, 0.5
_LONGEST_SILENCE = 5.0
# Beats that are closer than this reach into each other's shapes.
_CROWDED = 0.42
# Each point counts for the time that it spans. The peak counts less, as posture moves it most, and
# the P wave not at all, as at fast rates the last T wave lies over it.
_WEIGHTS = np.gradient(OFFSETS) * np.where(abs(OFFSETS) < 5, 0.3, 1)
_WEIGHTS[: QRS.start] = 0
_WEIGHTS /= _WEIGHTS.sum()


class ShapeWatch:
    """Judges beats eight at a time: the network costs little, and no chunk changes its batches."""

    def __init__(self, autoencoder: nn.Module) -> None:
        """`autoencoder` is a `ContextAutoencoder`, which is run in NumPy, as in `Predictor`."""
        linear = (layer for layer in autoencoder.modules() if isinstance(layer, nn.Linear))
        self._layers = [
            [values.detach().cpu().numpy().T.copy() for values in layer.parameters()]
            for layer in linear
        ]
        # Each beat's time, the interval before it, and its shape.
        self._beats: deque[tuple[float, float, np.ndarray]] = deque(maxlen=2 * _BLOCK)
        # For each lead, a ring of its median beats in the blocks in which it was sound.
        self._past = np.zeros((LEADS, POINTS, _BLOCKS_REMEMBERED), np.float32)
        self._counts = np.zeros(LEADS, int)
        # The last blocks' starts and departures.
        self._recent = deque([(0.0, 0.0)], maxlen=_BLOCKS_SUSTAINED)
        self._last, self._waiting, self._is_unusual = 0.0, 0, False

    @property
    def onset(self) -> float:
        return self._recent[0][0]

    @property
    def departure(self) -> float:
        """The least of the last blocks'."""
        return min(departure for _, departure in self._recent)

    def add(self, features: Features, beat: int) -> bool:
        """Take the next beat, and say whether the last ones are unusual."""
        time = float(features.beat_times[beat])
        interval, self._last = time - self._last, time
        if interval > _LONGEST_SILENCE:
            self._beats.clear()
            self._recent.append((time, 0.0))
            self._waiting, self._is_unusual = 0, False
        interval = min(max(interval, RR_LIMITS_S[0]), RR_LIMITS_S[1])
        self._beats.append((time, interval, features.beat_shapes[beat].astype(np.float32)))
        self._waiting = (self._waiting + 1) % _BLOCK
        if not self._waiting:
            departure = self._judge_block(features.beat_leads[beat, :, 1] > _LEAST_SHARE)
            goes_on = self._is_unusual and max(departure, self._recent[-1][1]) > _STILL_DEPARTED
            self._recent.append((self._beats[-_BLOCK][0], departure))
            self._is_unusual = goes_on or self.departure > DEPARTED
        return self._is_unusual

    def _judge_block(self, sound: np.ndarray) -> float:
        """The departure, averaged over the sound leads whose usual beat is known."""
        _, intervals, shapes = map(np.array, zip(*self._beats, strict=True))
        counts = self._counts[: len(sound)]
        usual = np.array(
            [
                _median(self._past[lead, :, :count].T if count else shapes[:, lead])
                for lead, count in enumerate(counts.tolist())
            ]
        )
        rows = context_rows(shapes, usual, intervals)[-_BLOCK:]
        residuals = rows - self.rebuild(rows)
        # Early beats have notices of their own, and in bigeminy would be half of the block.
        on_time = earliness(residuals).min(axis=1) < _EARLY
        apart = intervals[-_BLOCK:] > _CROWDED
        on_time &= apart
        on_time[:-1] &= apart[1:]
        if on_time.sum() < _FEWEST_ON_TIME:
            return 0.0
        latest = _median(shapes[-_BLOCK:][on_time])
        self._past[sound.nonzero()[0], :, counts[sound] % _BLOCKS_REMEMBERED] = latest[sound]
        counts += sound

        errors = residuals[on_time, :, OWN_DIFFERENCE] / SCALE
        shared = _median(errors)
        # Noise leaves a median too, but its beats differ as much from each other.
        excess = np.abs(shared) - _SCATTER_WEIGHT * np.abs(errors - shared).mean(axis=0)
        known = sound & (counts > _BLOCKS_SETTLING)
        return float(known @ excess @ _WEIGHTS / max(known.sum(), 1))

    def rebuild(self, rows: np.ndarray) -> np.ndarray:
        values = rows.reshape(-1, rows.shape[-1])
        for number, (weight, bias) in enumerate(self._layers):
            values = (np.maximum(values, 0) if number else values) @ weight + bias
        return np.asarray(values.reshape(rows.shape))


def _median(values: np.ndarray) -> np.ndarray:
    """The upper one, along the first axis, in a fraction of `np.median`'s time."""
    return np.asarray(np.sort(values, axis=0)[len(values) // 2])
