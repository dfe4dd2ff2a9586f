"""The training loop of every study."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ecgflow.config.schema import Compute, Training
from ecgflow.errors import EcgflowError
from ecgflow.learning.checkpoint import Checkpoint, UnsavableError, parameters_of
from ecgflow.learning.muon import Muon

Batch = Mapping[str, Tensor]
Step = Callable[[nn.Module, Batch], Tensor]
"""Leaves a batch's gradients on the model, and returns its loss."""
History = list[dict[str, float]]
"""For each epoch, its `time` in Unix seconds, its mean `loss`, and any metrics."""

_WARM_UP_STEPS = 3
_SECONDS_BETWEEN_LINES = 5

log = logging.getLogger("ecgflow")


def choose_device(compute: Compute, gpus_requested: int = 0) -> torch.device:
    """Where torch computes. Also sets torch up so that a seed repeats."""
    torch.set_num_threads(compute.threads)
    torch.backends.cudnn.deterministic = True
    if compute.device == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if compute.device == "cuda" or gpus_requested:
        raise EcgflowError(
            f"This job asked for a GPU, but torch {torch.__version__} finds no CUDA device. "
            "Check the partition and the torch build, or set `compute.device: cpu`."
        )
    return torch.device("cpu")


def descend(loss_of: Callable[[nn.Module, Batch], Tensor], on_cpus_too: bool = False) -> Step:
    """The usual step: back-propagate a loss. GPUs that have bfloat16 use it, with no scaling.

    With `on_cpus_too`, so do CPUs that have it, which pays for wide matrix products.
    """

    def step(model: nn.Module, batch: Batch) -> Tensor:
        kind = next(iter(batch.values())).device.type
        mixed = kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        mixed |= kind == "cpu" and on_cpus_too and torch.cpu._is_avx512_bf16_supported()
        with torch.autocast(kind, torch.bfloat16, enabled=mixed, cache_enabled=False):
            loss = loss_of(model, batch)
        loss.backward()
        return loss.detach()

    return step


@dataclass(frozen=True)
class Stage:
    """One model's training, as the loop sees it."""

    name: str
    """Names the checkpoint, the curves and the progress lines."""
    model: nn.Module
    optimizer: torch.optim.Optimizer
    epochs: int
    batches: Callable[[int], np.ndarray]
    """Starts that epoch, and gives the rows of each of its steps."""
    backward: Callable[[Tensor], Tensor]
    """Leaves the gradients of a step's rows on the parameters, and returns their loss."""
    end_epoch: Callable[[], dict[str, float]]
    """Gives the epoch's metrics, with the model in evaluation mode."""
    get_state: Callable[[], Any]
    """Whatever else the epochs change. On resuming, `set_state` gets it back."""
    set_state: Callable[[Any], None]
    graphable: bool = True
    checkpoint_seconds: float = 0
    """The least time between checkpoints. One always follows the last epoch."""


@dataclass(frozen=True)
class Trainer:
    """Trains models on one device. A resumed training ends exactly as an unbroken one.

    Args:
        folder: For the checkpoints, if there are to be any.
        report: Gets a stage's name and history at each checkpoint.
        title: Opens each progress line. Without one, there are none.
    """

    device: torch.device
    seed: int
    folder: Path | None = None
    report: Callable[[str, History], None] = lambda stage, history: None
    cuda_graphs: bool = True
    title: str = "Training"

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
            stage: See `Stage.name`.
            model: Its parameters that require gradients are trained.
            data: Tensors from `hold`, one row an example.
            step: See `Step`.
            settings: Epochs, batch size and optimizer.
            draw: Gives an epoch's rows; all of them by default.
            validate: Gives an epoch's validation metrics, `loss` among them.
        """
        optimizer = self.optimizer(
            [parameter for parameter in model.parameters() if parameter.requires_grad],
            settings.learning_rate,
            settings.weight_decay,
            settings.optimizer,
        )
        dropouts = {layer: layer.p for layer in model.modules() if isinstance(layer, nn.Dropout)}
        best: dict[str, Any] = {"loss": math.inf}

        def batches(epoch: int) -> np.ndarray:
            rng = np.random.default_rng([self.seed, epoch])
            torch.manual_seed(rng.integers(2**31))
            progress = epoch / settings.epochs
            decay = (1 + math.cos(math.pi * progress)) / 2 if settings.schedule == "cosine" else 1
            optimizer.param_groups[0]["lr"] = settings.learning_rate * decay
            for layer, rate in dropouts.items():
                layer.p = rate * (1 - progress) if settings.fade_dropout else rate
            rows = rng.permutation(draw(rng) if draw else len(next(iter(data.values()))))
            if len(rows) < 2:
                raise EcgflowError(f"The {stage} has {len(rows)} examples to train on.")
            size = min(settings.batch_size, len(rows))
            return rows[: len(rows) // size * size].reshape(-1, size)

        def backward(rows: Tensor) -> Tensor:
            loss = step(model, {name: x.index_select(0, rows) for name, x in data.items()})
            if most := settings.max_gradient_norm:
                nn.utils.clip_grad_norm_(model.parameters(), most, foreach=True)
            return loss

        def end_epoch() -> dict[str, float]:
            scores = validate() if validate else {}
            if settings.keep == "best" and scores and scores["loss"] < best["loss"]:
                weights = {name: value.clone() for name, value in model.state_dict().items()}
                best.update(loss=scores["loss"], weights=weights)
            return {f"validation_{name}": value for name, value in scores.items()}

        hooks = batches, backward, end_epoch, best.copy, best.update
        self.run(Stage(stage, model, optimizer, settings.epochs, *hooks))
        if "weights" in best:
            model.load_state_dict(best["weights"])
        for layer, rate in dropouts.items():
            layer.p = rate

    def optimizer(
        self, parameters: list[Any], rate: float | Tensor, decay: float, rule: str = "adamw"
    ) -> torch.optim.Optimizer:
        """For parameters or groups of them, with that learning rate and weight decay."""
        options: dict[str, Any] = {"weight_decay": decay, "capturable": self._graphed}
        if rule == "adadelta":
            return torch.optim.Adadelta(parameters, rate, **options)
        kind = Muon if rule == "muon" else torch.optim.AdamW
        return kind(parameters, rate, fused=True, **options)

    def run(self, stage: Stage) -> History:
        """Run the epochs that the stage's checkpoint lacks, which may be none."""
        history: History = []
        file = self.folder / f".{stage.name}.checkpoint" if self.folder else None
        checkpoint = Checkpoint(file, stage.model.eval(), stage.optimizer) if file else None
        if checkpoint and (restored := checkpoint.restore()):
            history, state = restored
            stage.set_state(state)
            self.report(stage.name, history)
        first = len(history) + 1
        started = saved = shown = time.monotonic()
        for epoch in range(first, stage.epochs + 1):
            if not math.isfinite(loss := self._epoch(stage, stage.batches(epoch - 1))):
                raise EcgflowError(
                    f"The loss is {loss} in {stage.name}, epoch {epoch}: lower the learning rate."
                )
            metrics = stage.end_epoch()
            history.append({"time": time.time(), "loss": loss, **metrics})
            now, to_go = time.monotonic(), stage.epochs - epoch
            is_due = epoch == first or not to_go or now - shown >= _SECONDS_BETWEEN_LINES
            if self.title and is_due:
                shown, left = now, round((now - started) / (epoch - first + 1) * to_go)
                place = f"{stage.name}, epoch {epoch}/{stage.epochs}"
                log.info("%s: %s, loss %.4g, %s left", self.title, place, loss, timedelta(0, left))
            if not to_go or now - saved >= stage.checkpoint_seconds:
                try:
                    if checkpoint:
                        checkpoint.save([history, stage.get_state()])
                except UnsavableError as error:
                    log.warning("%s: %s cannot resume, as %s.", self.title, stage.name, error)
                    checkpoint = None
                self.report(stage.name, history)
                saved = now
        return history

    @property
    def _graphed(self) -> bool:
        return self.cuda_graphs and self.device.type == "cuda"

    def _epoch(self, stage: Stage, rows_by_step: np.ndarray) -> float:
        batches = torch.as_tensor(rows_by_step, device=self.device)
        total = torch.zeros((), device=self.device)
        learned = parameters_of(stage.model, stage.optimizer)

        def clear_gradients() -> None:
            # As `zero_grad` does, without the bookkeeping that small networks would feel.
            for parameter in learned:
                parameter.grad = None

        def update(rows: Tensor) -> None:
            clear_gradients()
            total.add_(stage.backward(rows))
            stage.optimizer.step()

        stage.model.train()
        if self._graphed and stage.graphable and len(batches) > _WARM_UP_STEPS:
            _replay_as_graph(update, batches)
        else:
            for rows in batches:
                update(rows)
        loss = total.item() / len(batches)
        clear_gradients()
        stage.model.eval()
        return loss


def _replay_as_graph(update: Callable[[Tensor], None], batches: Tensor) -> None:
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
