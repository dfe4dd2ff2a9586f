"""CLOPS, and the random replay that it refines."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from ecgflow.errors import EcgflowError
from ecgflow.learning.continual.examples import Examples
from ecgflow.learning.continual.strategy import Lesson, Strategy, descend, share_of

_FRAMES_AT_ONCE = 512


class Replay(Strategy):
    """Store at random, and add a random share of each stored task to every epoch."""

    def batches(self, epoch: int) -> np.ndarray:
        stored = self.lesson.stored
        # A task's first epoch replays all that was stored last.
        whole = stored[-1:] if epoch == 0 else []
        shares = [self.acquire(rows) for rows in stored[: len(stored) - len(whole)]]
        return self.lesson.in_batches(np.concatenate([np.arange(self.lesson.new), *whole, *shares]))

    def acquire(self, rows: np.ndarray) -> np.ndarray:
        return self.lesson.rng.permutation(rows)[: share_of(len(rows), self.acquisition)]

    def backward(self, rows: Tensor) -> Tensor:
        """The mean over the task's frames, plus the mean over the replayed ones."""
        new = rows < self.lesson.new
        alike = new.sum().where(new, (~new).sum())
        return descend((self.weigh(self.lesson.losses(rows), rows, new) / alike).sum())

    def weigh(self, losses: Tensor, rows: Tensor, new: Tensor) -> Tensor:
        return losses

    def keep(self) -> tuple[np.ndarray, Examples]:
        return self.random_rows(), {}


@dataclass(eq=False)
class Clops(Replay):
    """Store the frames whose learned weights stayed highest, and replay the most uncertain.

    From Kiyasseh, Zhu and Clifton 2021, doi:10.1038/s41467-021-24483-0.

    Args:
        store: Which storage scores are kept; `random` learns no weights.
        replay: By BALD over dropout passes, or at random.
        penalty: The paper's lambda, which holds each weight near 1.
        passes: The paper's T.
    """

    store: Literal["highest", "lowest", "random"] = "highest"
    replay: Literal["bald", "random"] = "bald"
    penalty: float = 10.0
    passes: int = 20

    def __post_init__(self) -> None:
        stores, replays = ("highest", "lowest", "random"), ("bald", "random")
        if self.store not in stores or self.replay not in replays:
            raise EcgflowError("CLOPS can store highest, lowest or random; replay bald or random.")

    def begin(self, lesson: Lesson) -> list[nn.Parameter]:
        super().begin(lesson)
        # Each is the paper's beta less 1. The buffer's get no gradient, and stay at 0.
        self.offsets = nn.Parameter(torch.zeros_like(lesson.pool["frames"][:, 0]))
        self.history: list[np.ndarray] = []
        return [] if self.store == "random" else [self.offsets]

    def acquire(self, rows: np.ndarray) -> np.ndarray:
        if self.replay == "random" or self.acquisition == 1:
            return super().acquire(rows)
        lesson, stored = self.lesson, slice(rows[0], rows[-1] + 1)
        parts = lesson.pool["frames"][stored].split(_FRAMES_AT_ONCE)
        passes = torch.cat([lesson.network.dropout_passes(part, self.passes) for part in parts], 1)
        gains = lesson.outputs.disagreement(passes, lesson.pool["targets"][stored])
        return rows[gains.topk(share_of(len(rows), self.acquisition)).indices.cpu().numpy()]

    def weigh(self, losses: Tensor, rows: Tensor, new: Tensor) -> Tensor:
        if self.store == "random":
            return losses
        offset = self.offsets.index_select(0, rows) * new
        # beta * loss + lambda * (beta - 1)^2, in few operations.
        return losses.addcmul(offset, losses.add(offset, alpha=self.penalty))

    def end_epoch(self) -> None:
        self.history.append(1 + self.offsets[: self.lesson.new].numpy(force=True).astype(float))

    def keep(self) -> tuple[np.ndarray, Examples]:
        if self.store == "random":
            return super().keep()
        scores = self.storage_scores = np.asarray(np.trapezoid(self.history, axis=0))
        ranked = np.argsort(-scores if self.store == "highest" else scores, kind="stable")
        return ranked[: self.quota], {}
