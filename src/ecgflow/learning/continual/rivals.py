"""The published strategies that CLOPS is compared with: GEM, MIR and DER++."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from ecgflow.learning.continual.examples import Examples
from ecgflow.learning.continual.strategy import Strategy, descend, share_of


class Gem(Strategy):
    """Keep each task's last frames, and take no step that raises a stored task's loss.

    From Lopez-Paz and Ranzato 2017, arXiv:1706.08840. Here each stored task's gradient comes from
    one batch of its frames.
    """

    graphable = False

    def batches(self, epoch: int) -> np.ndarray:
        new = self.last_epoch = super().batches(epoch)
        stored = [self.lesson.rng.choice(rows, new.shape) for rows in self.lesson.stored]
        return np.stack([new, *stored], 1)

    def backward(self, rows: Tensor) -> Tensor:
        learned = self.lesson.parameters
        losses = [self.lesson.losses(batch).mean() for batch in rows]
        gradients = [
            torch.cat([part.flatten() for part in torch.autograd.grad(loss, learned)])
            for loss in losses
        ]
        step = project(torch.stack(gradients)).split([p.numel() for p in learned])
        for parameter, part in zip(learned, step, strict=True):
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
    weights = nnls(root[:, 1:], -root[:, 0], maxiter=1000)[0] * lengths[0] / lengths[1:]
    return (exact[0] + exact.new_tensor(weights) @ exact[1:]).to(gradients.dtype)


class Mir(Strategy):
    """Of a batch of stored frames, replay the share whose loss a trial step raises most.

    Maximally interfered retrieval, from Aljundi et al. 2019, arXiv:1908.04742.
    """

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
        lesson, learned = self.lesson, self.lesson.parameters
        lesson.network.eval()
        before, kept = lesson.losses(candidates), [p.clone() for p in learned]
        for parameter in learned:
            assert parameter.grad is not None
            parameter.sub_(parameter.grad, alpha=lesson.optimiser.learning_rate)
        rise = lesson.losses(candidates) - before
        for parameter, value in zip(learned, kept, strict=True):
            parameter.copy_(value)
        lesson.network.train()
        return candidates[rise.topk(share_of(len(candidates), self.acquisition)).indices]

    def keep(self) -> tuple[np.ndarray, Examples]:
        """A uniform sample of all frames so far, as a reservoir of the same size would be."""
        return self.random_rows(), {}


@dataclass(eq=False)
class DarkReplay(Strategy):
    """DER++: replay some stored frames to their labels, and others to the logits they once had.

    From Buzzega et al. 2020, arXiv:2004.07211.

    Args:
        logit_weight: The paper's alpha.
        label_weight: The paper's beta.
    """

    logit_weight: float = 0.1
    label_weight: float = 0.5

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
