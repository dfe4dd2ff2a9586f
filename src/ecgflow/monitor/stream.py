"""Samples in, alerts out. Scoring and `ecgflow monitor` take this same path."""

import numpy as np

from ecgflow.config.anomaly import Rules
from ecgflow.monitor.alerts import Alert, AlertRules
from ecgflow.monitor.features import Observer
from ecgflow.monitor.inference import Frozen, RhythmInputs
from ecgflow.monitor.networks import MonitorModel

_SECONDS_AT_ONCE = 120


class Watcher:
    def __init__(
        self, model: MonitorModel, fs: float, leads: int, rules: Rules | None = None
    ) -> None:
        self._beats, self._rhythm = Frozen(model.beats), Frozen(model.rhythm)
        self._observer, self._inputs = Observer(fs, leads), RhythmInputs(leads)
        self._piece = round(_SECONDS_AT_ONCE * fs)
        self.rules = AlertRules(rules or Rules(**model.about["rules"]))

    def feed(self, samples: np.ndarray) -> list[Alert]:
        alerts = []
        for start in range(0, len(samples), self._piece):
            seen = self._observer.observe(samples[start : start + self._piece])
            if len(seen.beat_times) or len(seen.second_times):
                beats = self._beats(seen.beat_leads, seen.beat_common)
                alerts += self.rules.apply(seen, beats, self._rhythm(*self._inputs(seen, beats)))
        return alerts
