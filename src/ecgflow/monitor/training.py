"""Train the monitor's networks on what its own signal code sees in labelled records."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import binary_opening
from torch import nn

from ecgflow.config.anomaly import MonitorExperiment
from ecgflow.config.schema import Training
from ecgflow.learning.loop import Batch, Trainer, descend
from ecgflow.learning.sampling import draw_rows
from ecgflow.monitor.alarms import Alarm
from ecgflow.monitor.alerts import (
    RUN_BEATS,
    RUN_INTERVAL,
    TACHYCARDIA,
    VENTRICULAR,
    VENTRICULAR_FIBRILLATION,
    VENTRICULAR_TACHYCARDIA,
)
from ecgflow.monitor.beat_features import BEAT_MEASURES, LEAD_VALUES, LIKENESS
from ecgflow.monitor.episodes import Reference
from ecgflow.monitor.features import Features
from ecgflow.monitor.inference import (
    RHYTHM_COMMON_VALUES,
    RHYTHM_LEAD_VALUES,
    Predictor,
    RhythmInputs,
)
from ecgflow.monitor.networks import BEAT_CLASSES, RHYTHM_CLASSES, LeadNetwork, MonitorModel
from ecgflow.monitor.rhythm_features import SECONDS

_MATCH_SECONDS = 0.15
# A bedside monitor must sound within this time of what it saw.
_ALARM_SECONDS = 10
_NOT_VENTRICULAR_RHYTHM = (1, 0, 0, 1)
_BEAT_TARGET = {"N": 1, "Q": 1, "S": 2, "F": 2, "V": 3}


@dataclass(frozen=True)
class Examples:
    patient: str
    leads: np.ndarray
    """Always two; a lone lead is followed by zeros."""
    common: np.ndarray
    allowed: np.ndarray
    """Examples by classes. A label may only rule some classes out."""


def new_model(experiment: MonitorExperiment, simulated: bool) -> MonitorModel:
    def arguments(per_lead: int, common: int, classes: Sequence[str], dropout: float) -> object:
        sizes = {"per_lead": per_lead, "common": common, "classes": len(classes)}
        return sizes | {"width": experiment.width, "dropout": dropout}

    return MonitorModel(
        beats=arguments(LEAD_VALUES, BEAT_MEASURES, BEAT_CLASSES, 0.05),
        rhythm=arguments(RHYTHM_LEAD_VALUES, RHYTHM_COMMON_VALUES, RHYTHM_CLASSES, 0.2),
        rules=experiment.rules.model_dump(),
        simulated=simulated,
    )


def beat_examples(patient: str, features: Features, reference: Reference) -> Examples:
    times, known = features.beat_times, np.r_[-np.inf, reference.beat_times, np.inf]
    after = np.searchsorted(known, times)
    nearest = after - (times - known[after - 1] < known[after] - times)
    classes = np.array([0, *(_BEAT_TARGET[name] for name in reference.beat_classes), 0])
    targets = np.where(np.abs(known[nearest] - times) <= _MATCH_SECONDS, classes[nearest], 0)
    targets[
        _covered(reference.labelled(VENTRICULAR_FIBRILLATION), times - 0.3, times + 0.3) > 0
    ] = -1
    in_artefact = _covered(reference.artefacts, times - 0.1, times + 0.1) > 0.9
    targets[in_artefact] = 0
    # Runs are what the alerts are about, and would be few among a patient's ventricular beats.
    in_run = _covered(reference.runs(), times - 0.1, times + 0.1) > 0
    groups = [targets == 0, targets == 1, targets == 2, (targets == 3) & ~in_run]
    rows = _draw(groups, [300, 600, 200, 200])
    rows = np.r_[rows, _draw([(targets == 3) & in_run], [150]).repeat(2)]
    allowed = targets[:, None] == np.arange(len(BEAT_CLASSES))
    return _examples(patient, features.beat_leads, features.beat_common, allowed, rows)


def rhythm_examples(
    patient: str, features: Features, reference: Reference, beats: Predictor
) -> Examples:
    window = features.second_times - SECONDS, features.second_times
    has_beats = len(reference.beat_times)
    runs = reference.runs() if has_beats else reference.labelled(VENTRICULAR_TACHYCARDIA)
    fast = _covered(runs, *window)
    chaotic = _covered(reference.labelled(VENTRICULAR_FIBRILLATION), *window)
    targets = np.select([fast + chaotic == 0, fast + chaotic < 0.7, fast > chaotic], [0, -1, 1], 2)
    # Where a labeller could not read the rhythm, it may have been anything.
    targets[_covered(reference.spans("NOISE"), *window) > 0] = -1
    spoilt = _covered(reference.artefacts, *window)
    targets = np.select([spoilt > 0.7, spoilt == 0, targets == 0], [3, targets, 4], -1)
    allowed = np.vstack([np.eye(len(RHYTHM_CLASSES)), _NOT_VENTRICULAR_RHYTHM])[targets]
    rows = _draw([targets == target for target in range(5)], [350, 250, 250, 80, 30])
    return _examples(patient, *_rhythm_inputs(features, beats), allowed, rows)


def alarm_beat_examples(patient: str, features: Features, alarm: Alarm) -> Examples:
    """A verdict on an alarm labels no beat, but rules some classes out."""
    before = alarm.time_s - features.beat_times
    allowed, rows = np.ones((len(before), len(BEAT_CLASSES))), np.empty(0, int)
    if alarm.kind in VENTRICULAR and not alarm.is_true:
        allowed[:, 3], rows = 0, np.flatnonzero(before < _ALARM_SECONDS)
    elif alarm.kind in VENTRICULAR:
        # Three fast beats in a row that are unlike the usual one must be what it sounded for.
        present, likeness = features.beat_leads[:, :, 0] > 0, features.beat_leads[:, :, LIKENESS]
        unlike = (present & (likeness < 0.6)).any(axis=1) & (before < _ALARM_SECONDS)
        unlike &= -np.diff(before, prepend=np.inf) < RUN_INTERVAL + 0.05
        allowed[:, :3], rows = 0, np.flatnonzero(binary_opening(unlike, np.ones(RUN_BEATS)))
        rows = rows[-12:].repeat(6)
    elif alarm.kind == TACHYCARDIA and alarm.is_true:
        allowed[:, [0, 3]], rows = 0, np.flatnonzero((before < 7) & ~features.weak)
    return _examples(patient, features.beat_leads, features.beat_common, allowed, rows.repeat(2))


def alarm_rhythm_examples(
    patient: str, features: Features, alarm: Alarm, beats: Predictor
) -> Examples:
    before = alarm.time_s - features.second_times
    if not alarm.is_true:
        classes, seconds = _NOT_VENTRICULAR_RHYTHM, _ALARM_SECONDS
    elif alarm.kind == VENTRICULAR_FIBRILLATION:
        classes, seconds = (0, 1, 1, 0), 3
    else:
        classes, seconds = ((1, 1, 1, 0), 2) if alarm.kind in VENTRICULAR else ((1, 0, 0, 0), 4)
    allowed, rows = np.tile(classes, (len(before), 1)), np.flatnonzero(before < seconds)
    return _examples(patient, *_rhythm_inputs(features, beats), allowed, rows.repeat(2))


def calm_beat_examples(patient: str, features: Features) -> Examples:
    """Of a strip with no ventricular beat."""
    allowed = np.tile((1, 1, 1, 0), (len(features.weak), 1))
    odd = features.beat_leads[:, :, LIKENESS].max(axis=1) < 0.8
    rows = _draw([odd, ~odd], [30, 3])
    return _examples(patient, features.beat_leads, features.beat_common, allowed, rows)


def calm_rhythm_examples(patient: str, features: Features, beats: Predictor) -> Examples:
    allowed = np.tile(_NOT_VENTRICULAR_RHYTHM, (len(features.lost), 1))
    return _examples(
        patient, *_rhythm_inputs(features, beats), allowed, np.arange(3, len(allowed), 2)
    )


def _rhythm_inputs(features: Features, beats: Predictor) -> tuple[np.ndarray, np.ndarray]:
    probabilities = beats(features.beat_leads, features.beat_common)
    return RhythmInputs(features.second_leads.shape[1])(features, probabilities)


def fit_network(
    stage: str, network: LeadNetwork, parts: list[Examples], training: Training, trainer: Trainer
) -> None:
    names = ("leads", "common", "allowed")
    data = trainer.hold({n: np.concatenate([getattr(part, n) for part in parts]) for n in names})
    network.to(trainer.device).standardise(data["leads"][::7], data["common"][::7])

    def loss(model: nn.Module, batch: Batch) -> torch.Tensor:
        chances = model(batch["leads"], batch["common"]).float().log_softmax(1)
        loss: torch.Tensor = -(chances - 1e4 * (1 - batch["allowed"])).logsumexp(1).mean()
        return loss

    trainer.fit(stage, network, data, descend(loss), training)


def _covered(spans: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The share of each window that lies in the spans, which do not overlap."""
    if not len(spans):
        return np.zeros(len(starts))
    so_far = np.cumsum(np.c_[np.zeros(len(spans)), np.ptp(spans, axis=1)].ravel())
    inside = np.interp(ends, spans.ravel(), so_far) - np.interp(starts, spans.ravel(), so_far)
    return np.asarray(inside / (ends - starts))


def _draw(groups: list[np.ndarray], limits: list[int]) -> np.ndarray:
    members = [np.flatnonzero(group) for group in groups]
    return draw_rows(members, np.array(limits), np.random.default_rng(len(groups[0])))


def _examples(
    patient: str, leads: np.ndarray, common: np.ndarray, allowed: np.ndarray, rows: np.ndarray
) -> Examples:
    rows = rows[leads[rows, :, 0].any(axis=1)]
    padded = np.zeros((len(rows), 2, leads.shape[2]), np.float32)
    padded[:, : leads.shape[1]] = leads[rows]
    return Examples(
        patient, padded, common[rows].astype(np.float32), allowed[rows].astype(np.float32)
    )
