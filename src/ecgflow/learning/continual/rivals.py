"""The published strategies that CLOPS is compared with: GEM, MIR and DER++."""

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor, nn

from ecgflow.learning.continual.examples import Examples
from ecgflow.learning.continual.strategy import Lesson, Strategy, descend, share_of


class Gem(Strategy):
    """Keep each task's last frames, and take no step that raises a stored task's loss.

    Each stored task's gradient comes from one batch of its frames.
    """

    graphable = False

    def begin(self, lesson: Lesson) -> list[nn.Parameter]:
        self.learned = list(lesson.network.parameters())
        return super().begin(lesson)

    def batches(self, epoch: int) -> np.ndarray:
        new = self.last_epoch = super().batches(epoch)
        return np.stack(
            [new, *(self.lesson.rng.choice(r, new.shape) for r in self.lesson.stored)], 1
        )

    def backward(self, rows: Tensor) -> Tensor:
        losses = [self.lesson.losses(batch).mean() for batch in rows]
        gradients = [
            torch.cat([part.flatten() for part in torch.autograd.grad(loss, self.learned)])
            for loss in losses
        ]
        step = project(torch.stack(gradients)).split([p.numel() for p in self.learned])
        for parameter, part in zip(self.learned, step, strict=True):
            # In the parameter's own layout, which fused optimizers assume.
            parameter.grad = torch.empty_like(parameter).copy_(part.view(parameter.shape))
        return losses[0].detach()

    def keep(self) -> tuple[np.ndarray, Examples]:
        return self.last_epoch.ravel()[: self.lesson.new][-self.quota :], {}


def project(gradients: Tensor) -> Tensor:
    """The vector nearest to the first row that has no negative product with any other row.

    The dual is posed as non-negative least squares on a root of the Gram matrix. Unlike a quadratic
    programme, that has an answer when the rows are zero, parallel or opposed.
    """
    if not (gradients[1:] @ gradients[0] < 0).any():
        return gradients[0]
    exact = gradients.double()
    gram = (exact @ exact.T).cpu().numpy()
    lengths = np.sqrt(gram.diagonal()).clip(min=1e-30)
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    root = np.sqrt(np.where(values > 1e-12, values, 0))[:, None] * vectors.T
    shares = nnls(root[:, 1:], -root[:, 0], maxiter=1000)[0] * lengths[0] / lengths[1:]
    return (exact[0] + exact.new_tensor(shares) @ exact[1:]).to(gradients.dtype)


class Mir(Strategy):
    """Of a batch of stored frames, replay the share whose loss a trial step raises most."""

    def begin(self, lesson: Lesson) -> list[nn.Parameter]:
        self.learned = list(lesson.network.parameters())
        return super().begin(lesson)

    def batches(self, epoch: int) -> np.ndarray:
        new = super().batches(epoch)
        if not self.lesson.stored:
            return new[:, None]
        return np.stack([new, self.lesson.rng.choice(np.hstack(self.lesson.stored), new.shape)], 1)

    def backward(self, rows: Tensor) -> Tensor:
        loss = super().backward(rows[0])
        return loss + super().backward(self.interfered(rows[1])) if len(rows) > 1 else loss

    @torch.no_grad()
    def interfered(self, candidates: Tensor) -> Tensor:
        lesson = self.lesson
        lesson.network.eval()
        before, kept = lesson.losses(candidates), [p.clone() for p in self.learned]
        for parameter in self.learned:
            assert parameter.grad is not None
            parameter.sub_(parameter.grad, alpha=lesson.optimiser.learning_rate)
        rise = lesson.losses(candidates) - before
        for parameter, value in zip(self.learned, kept, strict=True):
            parameter.copy_(value)
        lesson.network.train()
        return candidates[rise.topk(share_of(len(candidates), self.acquisition)).indices]

    def keep(self) -> tuple[np.ndarray, Examples]:
        """A uniform sample of all frames so far, as a reservoir of the same size would be."""
        return self.random_rows(), {}


class DarkReplay(Strategy):
    """DER++: replay some stored frames to their labels, and others to the logits they once had.

    Args:
        logit_weight: The paper's alpha.
        label_weight: The paper's beta.
    """

    def __init__(
        self,
        storage: float,
        acquisition: float,
        logit_weight: float = 0.1,
        label_weight: float = 0.5,
    ) -> None:
        super().__init__(storage, acquisition)
        self.logit_weight, self.label_weight = logit_weight, label_weight

    def batches(self, epoch: int) -> np.ndarray:
        new = super().batches(epoch)
        if not self.lesson.stored:
            return new
        count = share_of(new.shape[1], self.acquisition)
        self.parts = [new.shape[1], count, count]
        stored = self.lesson.rng.choice(np.hstack(self.lesson.stored), (len(new), 2 * count))
        return np.hstack([new, stored])

    def backward(self, rows: Tensor) -> Tensor:
        lesson = self.lesson
        if not lesson.stored:
            return super().backward(rows)
        logits, count = lesson.logits(rows), self.parts[2]
        new, labelled, _ = lesson.losses(rows, logits).split(self.parts)
        # Outputs that were added after a frame was stored are NaN.
        once = lesson.buffer["logits"][rows[-count:] - lesson.new]
        drift = ((logits[-count:] - once.nan_to_num()) * once.isfinite()).square().mean()
        return descend(new.mean() + self.label_weight * labelled.mean() + self.logit_weight * drift)

    def keep(self) -> tuple[np.ndarray, Examples]:
        rows = self.random_rows()
        return rows, {"logits": self.lesson.network.predict(self.lesson.pool["frames"][rows])}
