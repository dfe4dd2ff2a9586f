"""A network, its strategy and its buffer: all that is carried from one task to the next."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ecgflow.config.continual import Method, Optimiser
from ecgflow.config.own_code import import_class
from ecgflow.errors import EcgflowError
from ecgflow.learning.continual.adam import AdamW
from ecgflow.learning.continual.examples import UNKNOWN, Examples, Task, join, take
from ecgflow.learning.continual.outputs import Outputs
from ecgflow.learning.continual.strategy import Lesson, Strategy
from ecgflow.learning.loop import replay_as_graph
from ecgflow.models.frames import FrameNetwork

# The paper's step size for CLOPS's weights, whatever the network's is.
_STRATEGY_RATE = 1e-4
_CPU = torch.device("cpu")


@dataclass
class Recipe:
    """What a learner is, beside its tensors."""

    method: Method
    """With `storage` and `acquisition` among its params."""
    optimiser: Optimiser
    epochs: int
    outputs: Outputs
    seconds: float
    """The length of a frame."""
    unit_range: bool
    seed: int
    tasks: dict[str, list[str]] = field(default_factory=dict)
    """The classes of each task learned so far."""

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(name for classes in self.tasks.values() for name in classes))

    @property
    def width(self) -> int:
        return 1 if self.outputs is Outputs.SHARED else max(1, len(self.classes))


class Learner:
    def __init__(self, recipe: Recipe, device: torch.device = _CPU, graphs: bool = True) -> None:
        self.recipe, self.device, method = recipe, device, recipe.method
        torch.manual_seed(recipe.seed)
        shape = {"outputs": recipe.width, "seconds": recipe.seconds}
        network = _build(method.network.model, FrameNetwork, method.network.params | shape)
        self.network: FrameNetwork = network.to(device).eval()
        self.strategy: Strategy = _build(method.strategy, Strategy, method.params)
        self.buffer: Examples = {}
        self._graphed = graphs and device.type == "cuda" and self.strategy.graphable

    def learn(
        self, tasks: Sequence[Task], after_epoch: Callable[[float], None] = lambda loss: None
    ) -> None:
        """Learn one task, or several pooled. Each lesson is seeded on its own."""
        recipe, earlier = self.recipe, len(self.recipe.tasks)
        rng = np.random.default_rng([recipe.seed, earlier])
        torch.manual_seed(rng.integers(2**31))
        recipe.tasks |= {task.name: task.classes for task in tasks}
        self._widen()
        new = join([self._numbered(task, earlier + i) for i, task in enumerate(tasks)])
        count, pool = len(new["task"]), join([new, self.buffer])
        pool["targets"] = recipe.outputs.targets(pool["labels"], recipe.optimiser.label_smoothing)
        owner = pool["task"].cpu().numpy()
        stored = [np.flatnonzero(owner == number) for number in np.unique(owner[count:])]
        self._train(
            Lesson(
                self.network,
                recipe.outputs,
                recipe.optimiser,
                pool,
                count,
                stored,
                self.buffer,
                rng,
            ),
            after_epoch,
        )
        rows, further = self.strategy.keep()
        self.buffer = join([self.buffer, take(new, rows) | further])

    def knows(self, classes: Sequence[str]) -> bool:
        return self.recipe.outputs is Outputs.SHARED or set(classes) <= set(self.recipe.classes)

    def logits(self, frames: Tensor) -> Tensor:
        return self.network.predict(frames.to(self.device)).cpu()

    def class_scores(self, logits: Tensor, classes: Sequence[str]) -> np.ndarray:
        """Frames by classes, higher where a frame has the class."""
        if self.recipe.outputs is Outputs.SHARED:
            return torch.hstack([-logits, logits]).numpy()
        if self.recipe.outputs is Outputs.SOFTMAX:
            logits = logits.double().log_softmax(1).float()
        return logits[:, [self.recipe.classes.index(name) for name in classes]].numpy()

    def _numbered(self, task: Task, number: int) -> Examples:
        """The task's examples on the device, with a column of labels for every known class."""
        own, classes = task.examples["labels"], self.recipe.classes
        labels = own.new_full((len(own), len(classes)), UNKNOWN)
        labels[:, [classes.index(name) for name in task.classes]] = own
        fields = task.examples | {"labels": labels, "task": torch.full((len(own),), number)}
        return {name: values.to(self.device) for name, values in fields.items()}

    def _widen(self) -> None:
        """Make room for new classes, in the last layer and in the buffer."""
        self.network.widen(self.recipe.width)
        for name, width, blank in (
            ("labels", len(self.recipe.classes), UNKNOWN),
            ("logits", self.recipe.width, math.nan),
        ):
            if (held := self.buffer.get(name)) is not None:
                self.buffer[name] = pad(held, (0, width - held.shape[1]), value=blank)

    def _train(self, lesson: Lesson, after_epoch: Callable[[float], None]) -> None:
        settings, epochs, strategy = lesson.optimiser, self.recipe.epochs, self.strategy
        main = AdamW([*self.network.parameters()], settings.learning_rate, settings.weight_decay)
        own = strategy.begin(lesson)
        optimizers = [main, AdamW(own, _STRATEGY_RATE)] if own else [main]
        fall, total = torch.zeros_like(main.rate), torch.zeros_like(main.rate)

        def update(rows: Tensor) -> None:
            total.add_(strategy.backward(rows))
            for optimizer in optimizers:
                optimizer.step()
            main.rate.sub_(fall)

        for epoch in range(epochs):
            batches = torch.as_tensor(strategy.batches(epoch), device=self.device)
            drop = settings.learning_rate / epochs if settings.anneal else 0
            main.rate.fill_(settings.learning_rate - epoch * drop)
            fall.fill_(drop / len(batches))
            total.zero_()
            self.network.train()
            if self._graphed:
                replay_as_graph(update, batches)
            else:
                for rows in batches:
                    update(rows)
            self.network.eval()
            if not math.isfinite(loss := total.item() / len(batches)):
                raise EcgflowError(f"The loss is {loss} in epoch {epoch + 1}: lower the step size.")
            strategy.end_epoch()
            after_epoch(loss)


def _build(path: str, base: type, arguments: dict[str, Any]) -> Any:
    try:
        kind = import_class(path)
    except EcgflowError as error:
        raise EcgflowError(f"Cannot import {path}: {error}.") from error
    if not issubclass(kind, base):
        raise EcgflowError(f"{path} is no {base.__name__}.")
    try:
        return kind(**arguments)
    except TypeError as error:
        raise EcgflowError(f"The params do not fit {path}: {error}.") from error
