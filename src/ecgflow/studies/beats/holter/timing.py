"""Train the timing network on beat times alone."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ecgflow.config.beats import HolterNetwork, Splicing
from ecgflow.learning.loop import Batch, Trainer, descend
from ecgflow.signal.rhythm import RR_LIMITS_S
from ecgflow.signal.witnesses import CONTEXT_BEATS
from ecgflow.studies.beats.holter import weak_labels as sets
from ecgflow.studies.beats.holter.losses import as_sets, partial_label_loss, softened
from ecgflow.studies.beats.holter.redrawing import with_mimics
from ecgflow.studies.beats.train.splicing import SINUS, UNKNOWN, F, N, S, Sequence, V, splice

_STRIP_BEATS = (8, 10, 16, 20, 32, 40)
_SPLICING = Splicing(crowd=0.08, runs=0.04, new_focus=0.06, fibrillation=0.03, fusion=0)
_KNEE = 0.3


def fit_timing(
    network: nn.Module, records: list[Sequence], method: HolterNetwork, trainer: Trainer, stage: str
) -> None:
    count, data = method.sequences_per_epoch, {}

    def draw(rng: np.random.Generator) -> np.ndarray:
        spliced = splice(records, count, CONTEXT_BEATS, _SPLICING, rng)
        data.update(trainer.hold(_as_measured(with_mimics(spliced, rng), rng)))
        return np.arange(count)

    def loss_of(network: nn.Module, batch: Batch) -> Tensor:
        """A quarter of the batch is cut into strips."""
        cut, beats = len(batch["interval"]) // 4 or 1, _STRIP_BEATS[int(torch.randint(6, ()))]
        strips = {name: values[:cut].reshape(-1, beats).clone() for name, values in batch.items()}
        strips["interval"][:, 0] = strips["interval"][:, 1:].median(1).values
        whole = {name: values[cut:] for name, values in batch.items()}
        return 0.75 * _loss(network, whole) + 0.25 * _loss(network, strips)

    trainer = replace(trainer, cuda_graphs=False)  # Strips differ in length from step to step.
    trainer.fit(
        stage,
        network.requires_grad_(),
        data,
        descend(loss_of, on_cpus_too=True),
        method.timing_training,
        draw,
    )


def _loss(network: nn.Module, batch: Batch) -> Tensor:
    logits = network(batch["interval"], batch["ventricular"])
    beats = as_sets(batch["target"], sets.N | sets.S | sets.V)
    beat_loss = partial_label_loss(logits[..., :3].log_softmax(-1), beats)
    rhythms = as_sets(batch["rhythm"], sets.ATRIAL)
    rhythm_loss = partial_label_loss(logits[..., 3:].log_softmax(-1), rhythms)
    return softened(beat_loss, _KNEE) + 0.3 * softened(rhythm_loss, _KNEE)


def without_onset(targets: np.ndarray) -> np.ndarray:
    """The S beats of sequences that never leave their tachycardia, which could as well be sinus."""
    return np.asarray((targets == S) & ((targets == N).sum(1, keepdims=True) < 3))


def _as_measured(spliced: dict[str, np.ndarray], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """With exercise, and with the errors of a detector and of the shape network."""
    interval, target, rhythm = spliced["interval"][..., 0], spliced["target"], spliced["rhythm"]
    each, shape = (len(interval), 1), interval.shape

    def sometimes(sequences: float, most: float) -> np.ndarray:
        odds = rng.uniform(0, most, each) * (rng.random(each) < sequences)
        return np.asarray(rng.random(shape, np.float32) < odds)

    # The training people rest. In exercise the rate climbs or falls smoothly, to 190 a minute.
    place = (np.arange(shape[1]) - rng.uniform(-100, 420, each)) / rng.uniform(12, 120, each)
    effort = 1 / (1 + np.exp(place * rng.choice([-1, 1], each)))
    fastest = (rng.uniform(0.32, 0.6, each) / np.median(interval, 1, keepdims=True)).clip(max=1)
    exercising = (rng.random(each) < 0.25) & (rhythm <= SINUS).all(1, keepdims=True)
    interval = interval * np.where(exercising, fastest**effort, 1)

    ventricular = (((target == V) | (target == F)) ^ sometimes(0.3, 0.02)).astype(np.float32)
    ventricular[rng.random(len(interval)) < 0.3] = np.nan
    target = np.where(
        target == F, V, np.where((target > F) | without_onset(target), UNKNOWN, target)
    )
    missed, false = sometimes(0.15, 0.03), sometimes(0.15, 0.02)
    interval = np.where(missed, interval + np.roll(interval, 1, 1), interval)
    early = interval * rng.uniform(0.3, 0.7, shape)
    rest = np.roll(interval - early, 1, 1)
    interval = np.where(false, early, np.where(np.roll(false, 1, 1), rest, interval))
    target[false | np.roll(false, 1, 1)] = N
    jitter = rng.standard_normal(shape, np.float32) * rng.uniform(0, 0.08, each) ** 2
    interval = (interval + jitter - np.roll(jitter, 1, 1)).clip(*RR_LIMITS_S).astype(np.float32)
    rhythm = np.where(rhythm > 2, UNKNOWN, rhythm)
    return {"interval": interval, "ventricular": ventricular, "target": target, "rhythm": rhythm}
