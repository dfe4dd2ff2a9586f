"""From samples to what the monitor's networks see."""

from dataclasses import dataclass

import numpy as np

from ecgflow.monitor.beat_features import beat_state, describe_beats
from ecgflow.monitor.conditioning import MISSING, LiveSignal
from ecgflow.monitor.detection import COLUMN, WEAK, detect_beats, detector_state
from ecgflow.monitor.quality import judge_leads, quality_state
from ecgflow.monitor.rhythm_features import describe_windows
from ecgflow.signal.conditioning import RATE


@dataclass(frozen=True)
class Features:
    """The networks' inputs for each candidate beat and whole second. Times are in seconds."""

    beat_times: np.ndarray
    weak: np.ndarray
    """Whether the detector doubts each; the beat network decides."""
    beat_leads: np.ndarray
    beat_common: np.ndarray
    beat_shapes: np.ndarray
    """For `unusual_shape`: each lead at `beat_context.OFFSETS`, in the input's units."""
    second_times: np.ndarray
    """When each ended."""
    lost: np.ndarray
    """Whether every lead was missing at some time in it."""
    second_leads: np.ndarray
    quality: np.ndarray
    """The verdict of `judge_leads` on the best lead."""


class FeatureExtractor:
    def __init__(self, fs: float, leads: int) -> None:
        self._signal = LiveSignal(fs, leads)
        self._detector, self._beats = detector_state(leads), beat_state(leads)
        self._quality = quality_state(leads)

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
            judge_leads(rows, ends, levels, self._quality).min(axis=1),
        )
