"""Muon for weight matrices, and AdamW for the rest, as one optimizer with one state.

torch's own Muon takes neither vectors nor convolutions, and a checkpoint holds one optimizer.
"""

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAMW_STEP_SIZE = 0.2
"""The root mean square of AdamW's steps. Matching it lets both share a rate and a decay."""


class Muon(torch.optim.AdamW):
    """Each matrix steps along its momentum, with every singular value brought near 1."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        held = []
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.ndim < 2 or (gradient := weight.grad) is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                self.state[weight].setdefault("step", torch.zeros((), device=weight.device))
                ahead = gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
                size = group["lr"] * _ADAMW_STEP_SIZE * max(ahead.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(_orthogonalised(ahead).reshape(weight.shape) * size)
                held.append((weight, gradient))
                weight.grad = None  # So that AdamW passes over it.
        super().step()
        for weight, gradient in held:
            weight.grad = gradient


def _orthogonalised(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
