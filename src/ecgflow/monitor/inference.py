"""Samples in, alerts out. Training, scoring and `ecgflow monitor` take this same path."""

import numpy as np
import torch

from ecgflow.config.anomaly import Rules
from ecgflow.kernels import njit
from ecgflow.monitor.alerts import Alert
from ecgflow.monitor.beat_features import BEAT_MEASURES, LEAD_MEASURES
from ecgflow.monitor.copying import put
from ecgflow.monitor.detection import BEAT_DELAY
from ecgflow.monitor.features import FeatureExtractor, Features
from ecgflow.monitor.networks import BEAT_CLASSES, LEAST_WEIGHT, LIMIT, LeadNetwork, MonitorModel
from ecgflow.monitor.rhythm_features import SECONDS, WINDOW_VALUES
from ecgflow.monitor.rules import AlertRules

_SECONDS_AT_ONCE = 120
_SHARED = len(BEAT_CLASSES) + BEAT_MEASURES
_PRESENT_VALUES, _PACE = WINDOW_VALUES + LEAD_MEASURES, 0.2
RHYTHM_LEAD_VALUES, RHYTHM_COMMON_VALUES = _PRESENT_VALUES + WINDOW_VALUES - 2, _SHARED + 2


class AlertStream:
    """One recording of `leads` leads at `fs` Hz. By default, `rules` are the model's."""

    def __init__(
        self, model: MonitorModel, fs: float, leads: int, rules: AlertRules | None = None
    ) -> None:
        self._beats, self._rhythm = Predictor(model.beats), Predictor(model.rhythm)
        self._extractor, self._inputs = FeatureExtractor(fs, leads), RhythmInputs(leads)
        self._piece = round(_SECONDS_AT_ONCE * fs)
        self._rules = rules or AlertRules(Rules(**model.about["rules"]))

    def feed(self, samples: np.ndarray) -> list[Alert]:
        alerts = []
        for start in range(0, len(samples), self._piece):
            features = self._extractor.extract(samples[start : start + self._piece])
            if len(features.beat_times) or len(features.second_times):
                beats = self._beats(features.beat_leads, features.beat_common)
                rhythms = self._rhythm(*self._inputs(features, beats))
                alerts += self._rules.apply(features, beats, rhythms)
        return alerts


class Predictor:
    """A network's class probabilities, in double precision so that batch size moves no alert.

    It repeats `LeadNetwork.forward` in NumPy: torch's overhead was a third of a live stream's time.
    """

    def __init__(self, network: LeadNetwork) -> None:
        def array(tensor: torch.Tensor) -> np.ndarray:
            return np.asarray(tensor.detach().cpu().double().numpy())

        linear = (layer for layer in network.modules() if isinstance(layer, torch.nn.Linear))
        self._layers = [(array(layer.weight).T.copy(), array(layer.bias)) for layer in linear]
        self._centre, self._scale = array(network.centre), array(network.scale)

    def __call__(self, leads: np.ndarray, common: np.ndarray) -> np.ndarray:
        (first, first_bias), (second, second_bias), (head, head_bias) = self._layers
        if not len(leads):
            return np.empty((0, len(head_bias)))
        # An earlier model reads fewer of a lead's values.
        leads = leads[:, :, : len(first) - common.shape[1]]
        values = np.concatenate([leads, common[:, None].repeat(leads.shape[1], 1)], 2)
        values = ((values - self._centre) * self._scale).clip(-LIMIT, LIMIT)
        hidden = np.maximum(values.reshape(-1, len(first)) @ first + first_bias, 0)
        hidden = (hidden @ second + second_bias).reshape(*leads.shape[:2], -1)
        shares = leads[:, :, :2].astype(float)
        weights = shares[:, :, :1] * (shares[:, :, 1:] + LEAST_WEIGHT)
        pooled = (hidden * weights).sum(1) / np.maximum(weights.sum(1), 0.01)
        logits = np.maximum(pooled, 0) @ head + head_bias
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True))


class RhythmInputs:
    """Joins each second's window with the mean of its beats, and of the windows before it.

    The last tell an onset from what a patient always shows, and fibrillation from motion.
    """

    def __init__(self, leads: int) -> None:
        self._recent = np.empty((0, 1 + _SHARED + leads * LEAD_MEASURES))
        self._past = np.zeros((leads, WINDOW_VALUES))

    def __call__(
        self, features: Features, probabilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        measures = features.beat_leads[:, :, :LEAD_MEASURES]
        measures = measures.reshape(-1, self._recent.shape[1] - 1 - _SHARED)
        times = features.beat_times[:, None] + BEAT_DELAY
        new = np.hstack([times, probabilities, features.beat_common, measures])
        beats = np.vstack([self._recent, new[~features.weak]])
        # Beats are at least a fifth of a second apart.
        self._recent = beats[-6 * (SECONDS + 1) :]
        return _with_beats(features.second_times, features.second_leads, beats, self._past)


@njit(cache=True)
def _with_beats(
    ends: np.ndarray, windows: np.ndarray, beats: np.ndarray, past: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    by_lead = np.zeros((len(ends), windows.shape[1], RHYTHM_LEAD_VALUES))
    common = np.zeros((len(ends), RHYTHM_COMMON_VALUES))
    start = stop = 0
    for second, end in enumerate(ends):
        while stop < len(beats) and beats[stop, 0] <= end:
            stop += 1
        while start < stop and beats[start, 0] <= end - SECONDS + 0.5:
            start += 1
        mean = np.zeros(beats.shape[1] - 1)
        if start < stop:
            for column in range(len(mean)):
                mean[column] = beats[start:stop, 1 + column].mean()
            put(common[second], mean[:_SHARED])
            common[second, -2] = np.log(stop - start)
            common[second, -1] = beats[start:stop, 1 + len(BEAT_CLASSES)].std()
        for lead, out in enumerate(by_lead[second]):
            window, own = windows[second, lead], past[lead]
            put(out, window)
            put(out[WINDOW_VALUES:], mean[_SHARED + lead * LEAD_MEASURES :][:LEAD_MEASURES])
            put(own, own + _PACE * (window - own))
            # The first value is 1 where a lead was present, so its mean is the weight of the rest.
            put(out[_PRESENT_VALUES:], own[2:] / (own[0] + 1e-30))
    return by_lead, common
