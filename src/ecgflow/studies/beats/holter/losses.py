"""Losses for labels that allow several classes."""

import torch
from torch import Tensor


def as_mask(sets: Tensor, classes: int) -> Tensor:
    """From one bit a class, to a last axis of booleans."""
    return (sets[..., None].long() >> torch.arange(classes, device=sets.device)) % 2 == 1


def as_sets(numbers: Tensor, unknown: Tensor | int) -> Tensor:
    """Each class number as a set of that class alone, or as `unknown` if it is negative."""
    return torch.where(numbers < 0, unknown, 1 << numbers.long().clamp_min(0))


def partial_label_loss(log_probabilities: Tensor, allowed: Tensor) -> Tensor:
    """Each sequence's mean log loss of the event that a beat has one of its allowed classes."""
    mask = as_mask(allowed, log_probabilities.shape[-1])
    return -log_probabilities.masked_fill(~mask, -1e4).logsumexp(-1).mean(-1)


def softened(losses: Tensor, knee: float) -> Tensor:
    """The mean of sequences' losses, each growing only as its logarithm beyond `knee`."""
    return knee * (losses / knee).log1p().mean()
