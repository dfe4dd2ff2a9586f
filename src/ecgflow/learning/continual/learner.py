"""A network, its strategy and its buffer: all that is carried from one task to the next."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ecgflow.config.continual import Method, Optimiser
from ecgflow.learning.continual.examples import UNKNOWN, Examples, Task, join, take
from ecgflow.learning.continual.outputs import Outputs
from ecgflow.learning.continual.strategy import Lesson, Strategy
from ecgflow.learning.loop import History, Stage, Trainer
from ecgflow.models.building import build_model
from ecgflow.models.frames import FrameNetwork

# The paper's step size for CLOPS's weights, whatever the network's is.
_STRATEGY_RATE = 1e-4
# An epoch may take milliseconds, and a checkpoint after each would slow the run.
_CHECKPOINT_SECONDS = 5


@dataclass
class Recipe:
    """What a learner is, beside its tensors."""

    method: Method
    """With `storage` and `acquisition` among its params."""
    optimiser: Optimiser
    epochs: int
    outputs: Outputs
    seconds: float
    """The length of a frame, in seconds."""
    unit_range: bool
    """Whether each frame is scaled to [0, 1]."""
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
    """Learns tasks in turn, with `trainer` or else on the CPU and without checkpoints.

    To resume, give a new learner the same tasks again. It skips the epochs that a task's checkpoint
    holds, but the strategy's `begin` and `keep` run, and so rebuild the buffer and their own state.
    """

    def __init__(self, recipe: Recipe, trainer: Trainer | None = None) -> None:
        self.trainer = trainer or Trainer(torch.device("cpu"), recipe.seed)
        self.recipe, self.device, method = recipe, self.trainer.device, recipe.method
        torch.manual_seed(recipe.seed)
        arguments = method.network.params | {"outputs": recipe.width, "seconds": recipe.seconds}
        network = build_model(method.network.model, FrameNetwork, **arguments)
        self.network: FrameNetwork = network.to(self.device).eval()
        self.strategy: Strategy = build_model(method.strategy, Strategy, **method.params)
        self.buffer: Examples = {}

    def learn(
        self, tasks: Sequence[Task], validate: Callable[[], dict[str, float]] = dict
    ) -> History:
        """Learn one task, or several pooled, from a seed of their own.

        `validate` gives each epoch's metrics.
        """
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
        lesson = Lesson(
            self.network, recipe.outputs, recipe.optimiser, pool, count, stored, self.buffer, rng
        )
        name = f"task {earlier + 1} ({tasks[0].name})" if len(tasks) == 1 else "pooled tasks"
        history = self.trainer.run(self._stage(name, lesson, validate))
        rows, further = self.strategy.keep()
        self.buffer = join([self.buffer, take(new, rows) | further])
        return history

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

    def _optimizer(self, rate: Tensor, decay: float) -> torch.optim.Optimizer:
        """AdamW. With small layers its cost goes by the number of tensors, so they become one."""
        named = dict(self.network.named_parameters())
        if not self.network.small_layers:
            return self.trainer.optimizer([*named.values()], rate, decay)
        # The head stays apart: a weight's place in a tensor changes the last bits of its step.
        body = [parameter for name, parameter in named.items() if not name.startswith("head.")]
        vector = nn.Parameter(nn.utils.parameters_to_vector(body))
        nn.utils.vector_to_parameters(vector.data, body)  # They are now views of it.
        addresses = [p.data_ptr() for p in body]

        def gather_gradients(*_: object) -> None:
            if [p.data_ptr() for p in body] != addresses:  # A strategy has assigned to `data`.
                vector.data.copy_(nn.utils.parameters_to_vector(body))
                nn.utils.vector_to_parameters(vector.data, body)
            parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in body]
            vector.grad = torch.cat([part.flatten() for part in parts])

        optimizer = self.trainer.optimizer([vector, *self.network.head.parameters()], rate, decay)
        optimizer.register_step_pre_hook(gather_gradients)
        return optimizer

    def _stage(self, name: str, lesson: Lesson, validate: Callable[[], dict[str, float]]) -> Stage:
        settings, epochs, strategy = lesson.optimiser, self.recipe.epochs, self.strategy
        # Tensors, so that a CUDA graph can change the rate from step to step.
        rate, fall = (torch.tensor(x, device=self.device) for x in (settings.learning_rate, 0.0))
        optimizer, own = self._optimizer(rate, settings.weight_decay), strategy.begin(lesson)
        if settings.learning_rate == _STRATEGY_RATE and not (
            settings.weight_decay or settings.anneal
        ):
            optimizer.param_groups[0]["params"] += own  # A second group would slow every step.
        elif own:
            own_rate = rate.new_tensor(_STRATEGY_RATE)
            optimizer.add_param_group({"params": own, "lr": own_rate, "weight_decay": 0.0})
        if settings.anneal:
            optimizer.register_step_post_hook(lambda *_: rate.sub_(fall))  # type: ignore[arg-type]

        def batches(epoch: int) -> np.ndarray:
            rows = strategy.batches(epoch)
            drop = settings.learning_rate / epochs if settings.anneal else 0
            rate.fill_(settings.learning_rate - epoch * drop)
            fall.fill_(drop / len(rows))
            return rows

        def end_epoch() -> dict[str, float]:
            strategy.end_epoch()
            return validate()

        hooks = batches, strategy.backward, end_epoch, strategy.get_state, strategy.set_state
        return Stage(
            name, self.network, optimizer, epochs, *hooks, strategy.graphable, _CHECKPOINT_SECONDS
        )
