"""AdamW as one call of torch's fused kernel.

`torch.optim.AdamW` spends longer on its bookkeeping than the paper's network does on a batch.
"""

import torch
from torch import Tensor, nn


class AdamW:
    def __init__(self, parameters: list[nn.Parameter], rate: float, decay: float = 0.0) -> None:
        self.parameters, self.decay = parameters, decay
        # Tensors, so that a CUDA graph can change them.
        self.rate, self._count = (parameters[0].new_full((), value) for value in (rate, 0.0))
        self._moments = [[torch.zeros_like(p) for p in parameters] for _ in range(2)]

    @torch.no_grad()
    def step(self) -> None:
        """Move the parameters, and clear their gradients."""
        self._count += 1
        learned: list[Tensor] = [*self.parameters]
        torch._fused_adamw_(
            learned,
            [torch.zeros_like(p) if p.grad is None else p.grad for p in learned],
            self._moments[0],
            self._moments[1],
            [],
            [self._count] * len(learned),
            lr=self.rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=self.decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        for parameter in learned:
            parameter.grad = None
