"""The interface of a continual-learning strategy, and the two that keep no buffer."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor, nn

from ecgflow.config.continual import Optimiser
from ecgflow.learning.continual.examples import Examples
from ecgflow.learning.continual.outputs import Outputs
from ecgflow.models.frames import FrameNetwork


@dataclass(frozen=True)
class Lesson:
    """All that a strategy may see while one task is learned."""

    network: FrameNetwork
    outputs: Outputs
    optimiser: Optimiser
    pool: Examples
    """The task's frames, then the buffer's, with `targets`."""
    new: int
    """How many of them are the task's."""
    stored: list[np.ndarray]
    """Each earlier task's rows of the pool."""
    buffer: Examples
    """The buffer as `keep` left it."""
    rng: np.random.Generator

    @cached_property
    def parameters(self) -> list[nn.Parameter]:
        return list(self.network.parameters())

    def logits(self, rows: Tensor) -> Tensor:
        return self.network(self.pool["frames"].index_select(0, rows))

    def losses(self, rows: Tensor, logits: Tensor | None = None) -> Tensor:
        targets = self.pool["targets"].index_select(0, rows)
        return self.outputs.losses(self.logits(rows) if logits is None else logits, targets)

    def in_batches(self, rows: np.ndarray) -> np.ndarray:
        """Shuffled, as steps by rows. The last batch is filled up from the first."""
        size = min(self.optimiser.batch_size, len(rows))
        return np.resize(self.rng.permutation(rows), (-(-len(rows) // size), size))


@dataclass(eq=False)
class Strategy:
    """Fine-tuning: learn each task and keep nothing. Others override what they do differently.

    A checkpoint holds its attributes, if they are numbers, strings, arrays or tensors, or lists,
    tuples and dicts of those. With any other, an interrupted task starts again.

    Args:
        storage: The share of a task's frames that it may keep.
        acquisition: The share of the buffer to replay.
    """

    storage: float
    acquisition: float
    graphable = True
    """Whether `backward` never waits for the device, so that a GPU can replay it as a graph."""
    pools_tasks = False
    """Whether it is given all tasks at once."""
    storage_scores: np.ndarray | None = field(default=None, init=False, repr=False)
    """After `keep`, what each of the task's frames was ranked by, if by anything."""

    def begin(self, lesson: Lesson) -> list[nn.Parameter]:
        """Start a task, and return any parameters to train beside the network's."""
        self.lesson = lesson
        return []

    def batches(self, epoch: int) -> np.ndarray:
        """For each step of an epoch, the rows of the pool that `backward` gets."""
        return self.lesson.in_batches(np.arange(self.lesson.new))

    def backward(self, rows: Tensor) -> Tensor:
        """Leave a step's gradients on the parameters, and return its loss."""
        return descend(self.lesson.losses(rows).mean())

    def end_epoch(self) -> None:
        pass

    def keep(self) -> tuple[np.ndarray, Examples]:
        """The task's rows to store, `quota` at most, and any further fields to store with them."""
        return np.arange(0), {}

    def get_state(self) -> dict[str, Any]:
        """All that a task's epochs may change, in the types that a `Checkpoint` holds."""
        lesson = self.lesson
        holders = {"own": vars(self), "pool": lesson.pool, "buffer": lesson.buffer}
        given = [lesson, lesson.network, lesson.rng, lesson.pool, lesson.buffer]
        given += [part["frames"] for part in (lesson.pool, lesson.buffer) if part]
        left_out = set(map(id, given))
        return {"rng": lesson.rng.bit_generator.state} | {
            part: {name: value for name, value in held.items() if id(value) not in left_out}
            for part, held in holders.items()
        }

    def set_state(self, state: dict[str, Any]) -> None:
        """Go on from `get_state`'s result. `begin` has been called."""
        vars(self).update(state["own"])
        self.lesson.pool.update(state["pool"])
        self.lesson.buffer.update(state["buffer"])
        self.lesson.rng.bit_generator.state = state["rng"]

    @property
    def quota(self) -> int:
        return share_of(self.lesson.new, self.storage)

    def random_rows(self) -> np.ndarray:
        return self.lesson.rng.permutation(self.lesson.new)[: self.quota]


class Joint(Strategy):
    """All tasks pooled: what could be learned if nothing had to be given up."""

    pools_tasks = True


def share_of(count: int, share: float) -> int:
    return max(1, round(count * share))


def descend(loss: Tensor) -> Tensor:
    loss.backward()
    return loss.detach()
