"""The training loop of every study."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ecgflow.config.schema import Training
from ecgflow.errors import EcgflowError
from ecgflow.learning.checkpoint import Checkpoint
from ecgflow.learning.device import mixed_precision

Batch = Mapping[str, Tensor]
Step = Callable[[nn.Module, Batch], Tensor]
"""Leaves a batch's gradients on the model, and returns its loss."""

_WARM_UP_STEPS = 3


def descend(loss_of: Callable[[nn.Module, Batch], Tensor]) -> Step:
    """The usual step: back-propagate a loss, in mixed precision on CUDA."""

    def step(model: nn.Module, batch: Batch) -> Tensor:
        with mixed_precision(next(iter(batch.values())).device):
            loss = loss_of(model, batch)
        loss.backward()
        return loss.detach()

    return step


@dataclass(frozen=True)
class Trainer:
    """Trains models on one device, with checkpoints in one folder.

    Each epoch is seeded on its own, so a resumed training ends exactly as an unbroken one.
    """

    device: torch.device
    seed: int
    folder: Path
    report: Callable[[str, list[dict[str, float]]], None] = lambda stage, history: None
    cuda_graphs: bool = True

    def hold(self, arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
        return {name: torch.as_tensor(array, device=self.device) for name, array in arrays.items()}

    def fit(
        self,
        stage: str,
        model: nn.Module,
        data: Batch,
        step: Step,
        settings: Training,
        draw: Callable[[np.random.Generator], np.ndarray] | None = None,
        validate: Callable[[], dict[str, float]] | None = None,
    ) -> None:
        """Train `model`, already on the device, and leave it in evaluation mode.

        Args:
            stage: Names the checkpoint and the curves.
            model: Its parameters that require gradients are trained.
            data: Tensors from `hold`, one row an example.
            step: See `Step`.
            settings: Epochs, batch size and optimizer.
            draw: Gives an epoch's rows; all of them by default.
            validate: Gives an epoch's validation metrics, `loss` among them.
        """
        optimizer = self._optimizer(model, settings)
        state = Checkpoint(self.folder / f".{stage}.checkpoint", model, optimizer)
        state.restore()
        dropouts = {layer: layer.p for layer in model.modules() if isinstance(layer, nn.Dropout)}
        for epoch in range(len(state.history), settings.epochs):
            rng = np.random.default_rng([self.seed, epoch])
            torch.manual_seed(rng.integers(2**31))
            progress = epoch / settings.epochs
            decay = (1 + math.cos(math.pi * progress)) / 2 if settings.schedule == "cosine" else 1
            for group in optimizer.param_groups:
                group["lr"] = settings.learning_rate * decay
            for layer, rate in dropouts.items():
                layer.p = rate * (1 - progress) if settings.fade_dropout else rate
            rows = rng.permutation(draw(rng) if draw else len(next(iter(data.values()))))
            if len(rows) < 2:
                raise EcgflowError(f"The {stage} has {len(rows)} examples to train on.")
            size = min(settings.batch_size, len(rows))
            batches = torch.as_tensor(rows[: len(rows) // size * size], device=self.device)
            loss = self._epoch(
                model.train(),
                optimizer,
                data,
                step,
                batches.view(-1, size),
                settings.max_gradient_norm,
            )
            if not math.isfinite(loss):
                raise EcgflowError(
                    f"The {stage}'s loss is {loss} in epoch {epoch + 1}: lower the learning rate."
                )
            model.eval()
            scores = {f"validation_{n}": v for n, v in (validate() if validate else {}).items()}
            if settings.keep == "best" and scores:
                losses = [row["validation_loss"] for row in state.history]
                if scores["validation_loss"] < min(losses, default=math.inf):
                    state.best = {name: value.clone() for name, value in model.state_dict().items()}
            state.history.append({"time": time.time(), "loss": loss, **scores})
            state.save()
            self.report(stage, state.history)
        self.report(stage, state.history)
        if state.best:
            model.load_state_dict(state.best)
        for layer, rate in dropouts.items():
            layer.p = rate
        model.eval().zero_grad()

    def _optimizer(self, model: nn.Module, settings: Training) -> torch.optim.Optimizer:
        parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        rate, decay, graphed = settings.learning_rate, settings.weight_decay, self._graphed
        if settings.optimizer == "adadelta":
            return torch.optim.Adadelta(parameters, rate, weight_decay=decay, capturable=graphed)
        return torch.optim.AdamW(
            parameters, rate, weight_decay=decay, fused=True, capturable=graphed
        )

    @property
    def _graphed(self) -> bool:
        return self.cuda_graphs and self.device.type == "cuda"

    def _epoch(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        data: Batch,
        step: Step,
        batches: Tensor,
        max_norm: float | None,
    ) -> float:
        total = torch.zeros((), device=self.device)

        def update(rows: Tensor) -> None:
            optimizer.zero_grad()
            total.add_(step(model, {name: x.index_select(0, rows) for name, x in data.items()}))
            if max_norm:
                nn.utils.clip_grad_norm_(model.parameters(), max_norm, foreach=True)
            optimizer.step()

        if self._graphed and len(batches) > _WARM_UP_STEPS:
            replay_as_graph(update, batches)
        else:
            for rows in batches:
                update(rows)
        return total.item() / len(batches)


def replay_as_graph(update: Callable[[Tensor], None], batches: Tensor) -> None:
    """Run the updates from one CUDA graph: for small networks, launches cost more than the work.

    It is captured anew each epoch, since the learning rate and dropout are constants in it.
    """
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for rows in batches[:_WARM_UP_STEPS]:
            update(rows)
    torch.cuda.current_stream().wait_stream(side)
    slot, graph = batches[0].clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        update(slot)
    for rows in batches[_WARM_UP_STEPS:]:
        slot.copy_(rows)
        graph.replay()
