"""What a network for continual learning must offer."""

import torch
from torch import Tensor, nn


class FrameNetwork(nn.Module):
    """Maps frames by `length` samples to logits. Subclasses take `(outputs, seconds, **params)`.

    Args:
        length: The samples that a frame, of `seconds`, is resampled to.
        head: The last layer, with `outputs` logits. It grows as classes are added.
    """

    small_layers = False
    """Whether the optimizer should see all weights before the head as one vector."""

    def __init__(self, length: int, head: nn.Linear) -> None:
        super().__init__()
        self.length, self.head = length, head

    def stem(self, frames: Tensor) -> Tensor:
        """All that comes before the first dropout."""
        raise NotImplementedError

    def rest(self, hidden: Tensor, dropout: bool) -> Tensor:
        """From there to the input of `head`."""
        raise NotImplementedError

    def forward(self, frames: Tensor) -> Tensor:
        return self.head(self.rest(self.stem(frames), self.training))

    @torch.no_grad()
    def dropout_passes(self, frames: Tensor, passes: int) -> Tensor:
        """Logits as passes by frames by outputs, from a network in evaluation mode."""
        hidden = torch.cat([self.stem(frames)] * passes)
        return self.head(self.rest(hidden, dropout=True)).unflatten(0, (passes, -1))

    @torch.no_grad()
    def predict(self, frames: Tensor) -> Tensor:
        """Logits for any number of frames, from a network in evaluation mode."""
        return torch.cat([self(part) for part in frames.split(256)])

    @torch.no_grad()
    def widen(self, outputs: int) -> None:
        """Add freshly drawn outputs until there are so many."""
        old = self.head
        if outputs > old.out_features:
            self.head = nn.Linear(old.in_features, outputs).to(old.weight.device)
            self.head.weight[: old.out_features] = old.weight
            self.head.bias[: old.out_features] = old.bias
