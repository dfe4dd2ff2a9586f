"""Building blocks of the networks."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class PReLU(nn.Module):
    """`nn.PReLU` as a blend, whose gradient is several times faster on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.tensor([0.25]))

    def forward(self, values: Tensor) -> Tensor:
        return torch.lerp(values.relu(), values, self.slope.to(values.dtype))


class Standardise(nn.Module):
    """Centre and scale by the training examples, and bound what lies far outside them."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(*shape))
        self.register_buffer("deviation", torch.ones(*shape))

    def fit(self, values: Tensor) -> None:
        self.mean.copy_(values.mean(0))
        self.deviation.copy_(values.std(0, correction=0).clamp_min(1e-3))

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.deviation).clamp(-8, 8)


def dense(widths: Sequence[int], dropout: float) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        linear = nn.Linear(inputs, outputs, bias=False)
        nn.init.kaiming_normal_(linear.weight, a=0.25)
        layers += [linear, nn.BatchNorm1d(outputs), PReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers)


class ConvBranch(nn.Module):
    """Convolutions of `(filters, kernel, stride)`, then an average over each of `parts` equal
    stretches. One part is global average pooling; more keep where along the input a shape lies."""

    pooling: Tensor

    def __init__(
        self, leads: int, length: int, layers: Sequence[Sequence[int]], parts: int, dropout: float
    ) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList()
        self.activations = nn.ModuleList()
        channels = leads
        for filters, kernel, stride in layers:
            convolution = nn.Conv2d(channels, filters, (1, kernel), (1, stride), bias=False)
            nn.init.kaiming_normal_(convolution.weight, a=0.25)
            self.convolutions.append(convolution)
            self.activations.append(nn.Sequential(nn.BatchNorm1d(filters), PReLU()))
            channels, length = filters, (length - kernel) // stride + 1
            if length < parts:
                raise ValueError(f"layers {layers} leave fewer than {parts} points of the input")
        members = torch.arange(length) * parts // length == torch.arange(parts)[:, None]
        self.register_buffer("pooling", members / members.sum(1, keepdim=True), persistent=False)
        self.dropout = nn.Dropout(dropout)
        self.width = channels * parts

    def forward(self, signals: Tensor) -> Tensor:
        # Channels stay last in memory: narrow convolutions run fastest that way.
        values = signals.transpose(1, 2).contiguous()
        for convolution, activation in zip(self.convolutions, self.activations, strict=True):
            values = convolution(values[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
            values = activation(values.flatten(0, 1)).view(values.shape)
        pooled: Tensor = self.dropout((self.pooling @ values).flatten(1))
        return pooled
