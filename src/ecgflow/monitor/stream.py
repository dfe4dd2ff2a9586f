"""Samples in, alerts out. Scoring and `ecgflow monitor` take this same path."""

import numpy as np

from ecgflow.config.anomaly import Rules
from ecgflow.monitor.alerts import Alert, AlertRules
from ecgflow.monitor.features import FeatureExtractor
from ecgflow.monitor.inference import Predictor, RhythmInputs
from ecgflow.monitor.networks import MonitorModel

_SECONDS_AT_ONCE = 120


class AlertStream:
    """One recording of `leads` leads at `fs` Hz. `rules` replaces the model's own thresholds."""

    def __init__(
        self, model: MonitorModel, fs: float, leads: int, rules: Rules | None = None
    ) -> None:
        self._beats, self._rhythm = Predictor(model.beats), Predictor(model.rhythm)
        self._extractor, self._inputs = FeatureExtractor(fs, leads), RhythmInputs(leads)
        self._piece = round(_SECONDS_AT_ONCE * fs)
        self.rules = AlertRules(rules or Rules(**model.about["rules"]))

    def feed(self, samples: np.ndarray) -> list[Alert]:
        alerts = []
        for start in range(0, len(samples), self._piece):
            features = self._extractor.extract(samples[start : start + self._piece])
            if len(features.beat_times) or len(features.second_times):
                beats = self._beats(features.beat_leads, features.beat_common)
                rhythms = self._rhythm(*self._inputs(features, beats))
                alerts += self.rules.apply(features, beats, rhythms)
        return alerts
