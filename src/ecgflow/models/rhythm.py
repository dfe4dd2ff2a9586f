"""The network of the continual study's `best`."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ecgflow.models.frames import FrameNetwork

_RATE, _SHORTEST = 100, 256


class RhythmNetwork(FrameNetwork):
    """Strided convolutions, pooled over time, on frames that are distorted in training.

    Pooling means that a beat need not be learned anew at each place in the frame.
    """

    def __init__(
        self, outputs: int, seconds: float, widths: tuple[int, ...] = (16, 24, 32, 48, 64)
    ) -> None:
        length = max(_SHORTEST, 128 * round(_RATE * seconds / 128))
        stride = 2 if length == _SHORTEST else 4
        layers: list[nn.Module] = [_Condition(length)]
        inputs, taps = 1, 4 * stride + 1
        # The last width repeats until a unit sees about half of the frame.
        for depth in range(max(len(widths), round(math.log2(length / stride / 4)))):
            width = widths[min(depth, len(widths) - 1)]
            # Two-dimensional, since only that has a fast channels-last form on a CPU.
            layers += [nn.Conv2d(inputs, width, (1, taps), (1, stride), (0, taps // 2), bias=False)]
            layers += [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            inputs, taps, stride = width, 5, 2
        super().__init__(length, nn.Linear(2 * inputs, outputs))
        self.layers = nn.Sequential(*layers)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def stem(self, frames: Tensor) -> Tensor:
        maps = self.layers(frames)
        return torch.cat([maps.mean((2, 3)), maps.amax((2, 3))], 1)

    def rest(self, hidden: Tensor, dropout: bool) -> Tensor:
        return functional.dropout(hidden, 0.4, dropout)


class _Condition(nn.Module):
    """Standardise each frame. In training, also stretch, shift, blank, invert and disturb it."""

    time: Tensor

    def __init__(self, length: int) -> None:
        super().__init__()
        self.register_buffer("time", torch.linspace(-1, 1, length), persistent=False)

    def forward(self, frames: Tensor) -> Tensor:
        frames = _standardised(frames)
        if self.training:
            frames = _standardised(self._distorted(frames))
        return frames[:, None, :, None].permute(0, 3, 1, 2)

    def _distorted(self, frames: Tensor) -> Tensor:
        time, draws = self.time, iter(frames.new_empty(13, len(frames), 1).uniform_(-1, 1))

        def up_to(size: float) -> Tensor:
            return size * next(draws)

        def slow_wave(size: float) -> Tensor:
            return up_to(size) * torch.sin(up_to(3.5) * time + up_to(math.pi))

        at = time * (1 + up_to(0.1)) + up_to(0.3)
        grid = torch.stack([at, torch.zeros_like(at)], 2)[:, None]
        moved = functional.grid_sample(frames[:, None, None], grid, "bilinear", "border", True)
        frames = (
            moved[:, 0, 0] * (1 + slow_wave(0.3)) * ((time - up_to(1)).abs() > up_to(0.25).abs())
        )
        # Slow waves grow or shrink against the QRS, as they do between people and electrodes.
        frames = frames + up_to(0.7) * functional.avg_pool1d(frames, 9, 1, 4)
        return frames * up_to(1).sign() + slow_wave(0.3) + up_to(0.06) * torch.randn_like(frames)


def _standardised(frames: Tensor) -> Tensor:
    return functional.layer_norm(frames, frames.shape[1:], eps=1e-10)
