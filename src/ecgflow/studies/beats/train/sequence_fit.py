"""Fit a network to spliced and distorted sequences of beats."""

import numpy as np
import torch
from torch import Tensor, nn

from ecgflow.config.beats import SequenceNetwork
from ecgflow.learning.loop import Batch, Trainer, descend
from ecgflow.studies.beats.train.distortion import distort
from ecgflow.studies.beats.train.splicing import Sequence, splice


def fit_sequences(
    model: nn.Module,
    segments: np.ndarray,
    records: list[Sequence],
    method: SequenceNetwork,
    trainer: Trainer,
) -> None:
    held = torch.as_tensor(segments, device=trainer.device)
    count = method.sequences_per_epoch
    data: dict[str, Tensor] = {}

    def draw(rng: np.random.Generator) -> np.ndarray:
        """Splice anew for each epoch, from its own seed."""
        data.update(
            trainer.hold(splice(records, count, method.sequence_beats, method.splicing, rng))
        )
        return np.arange(count)

    def loss_of(model: nn.Module, batch: Batch) -> Tensor:
        with torch.autocast(trainer.device.type, enabled=False):
            distorted = distort(held, batch)
        logits = model({"segment": distorted, "interval": batch["interval"]})
        targets = batch["target"].long()
        losses = nn.functional.cross_entropy(
            logits.flatten(0, -2), targets.flatten(), reduction="none"
        )
        return (
            method.loss_knee
            * (losses.view(targets.shape).mean(-1) / method.loss_knee).log1p().mean()
        )

    trainer.fit("classifier", model, data, descend(loss_of), method.training, draw)
