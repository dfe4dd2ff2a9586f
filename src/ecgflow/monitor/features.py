"""From samples to what the monitor's networks see."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ecgflow.monitor.beat_features import beat_state, describe_beats
from ecgflow.monitor.conditioning import MISSING, LiveSignal
from ecgflow.monitor.detection import COLUMN, WEAK, detect_beats, detector_state
from ecgflow.monitor.rhythm_features import SWING, describe_windows
from ecgflow.signal.conditioning import RATE


@dataclass(frozen=True)
class Features:
    """The networks' inputs for each candidate beat and whole second. Times are in seconds."""

    beat_times: np.ndarray
    weak: np.ndarray
    """Whether the detector doubts each; the beat network decides."""
    beat_leads: np.ndarray
    beat_common: np.ndarray
    second_times: np.ndarray
    """When each ended."""
    lost: np.ndarray
    """Whether every lead was missing at some time in it."""
    second_leads: np.ndarray

    @cached_property
    def swinging(self) -> np.ndarray:
        """Whether every lead's last seconds swung far wider than its beats."""
        present, swing = self.second_leads[:, :, 0], self.second_leads[:, :, SWING]
        return np.asarray(((swing > np.log(2.5)) | (present == 0)).all(axis=1))


class FeatureExtractor:
    def __init__(self, fs: float, leads: int) -> None:
        self._signal = LiveSignal(fs, leads)
        self._detector, self._beats = detector_state(leads), beat_state(leads)

    def extract(self, samples: np.ndarray) -> Features:
        rows, first = self._signal.extend(np.array(samples, np.float64, order="C"))
        found, levels = detect_beats(rows, first, *self._detector)
        ends, windows = describe_windows(rows, first, levels)
        gone = rows[MISSING].min(axis=0)
        return Features(
            (first + found[:, COLUMN]) / RATE,
            found[:, WEAK] > 0,
            *describe_beats(rows, first, found, levels, *self._beats),
            (first + ends + 1) / RATE,
            gone[ends[:, None] - np.arange(RATE)].any(axis=1),
            windows,
        )
