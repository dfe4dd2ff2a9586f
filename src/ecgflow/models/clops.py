"""The network of the CLOPS paper: torch's operations on a GPU, and the same, folded, on a CPU."""

import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ecgflow.models import folded
from ecgflow.models.frames import FrameNetwork

_LENGTH, _CHANNELS, _HIDDEN = 2500, (1, 4, 16, 32), 100
_CONVOLVED = (832, 137, 21)
"""The length after each convolution."""
_POSITIONS = _CONVOLVED[-1] // 2
_ROWS = (2 * folded.STRIDE) ** len(_CONVOLVED)
# Each block's weights, scale and shift (which would cancel a bias), then the dense layer's two.
_SHAPES = [
    *(s for a, b in pairwise(_CHANNELS) for s in ((b, folded.TAPS * a), (b,), (b,))),
    *((_HIDDEN, _POSITIONS * _CHANNELS[-1]), (_HIDDEN,)),
]
_SPANS = [slice(*ends) for ends in pairwise(accumulate(map(math.prod, _SHAPES), initial=0))]
_RUNNING = [slice(*ends) for ends in pairwise(accumulate(_CHANNELS[1:], initial=0))]
# Frames at a time in evaluation, so that their activations stay in the CPU's cache.
_CHUNK = 32


class ClopsNetwork(FrameNetwork):
    """Three convolution blocks and two dense layers, on frames of 2,500 samples.

    All weights before the head are one parameter: at this size, a step's cost goes by their number.
    """

    running: Tensor
    """The batch normalisations' means, and their variances."""

    def __init__(self, outputs: int, seconds: float, dropout: float = 0.1) -> None:
        super().__init__(_LENGTH, nn.Linear(_HIDDEN, outputs))
        self.rate, body = dropout, torch.zeros(_SPANS[-1].stop)
        parts = unpack(body)
        for weight in parts[::3]:
            nn.init.kaiming_uniform_(weight, math.sqrt(5))  # As torch's layers start.
        for scale in parts[1:-2:3]:
            scale.fill_(1)
        self.body = nn.Parameter(body)
        self.register_buffer("running", torch.arange(2.0)[:, None].repeat(1, _RUNNING[-1].stop))

    def stem(self, frames: Tensor) -> Tensor:
        return self._block(frames[:, None], 0)

    def rest(self, hidden: Tensor, dropout: bool) -> Tensor:
        for block in (1, 2):
            hidden = self._block(functional.dropout(hidden, self.rate, dropout), block)
        features = functional.dropout(hidden, self.rate, dropout).flatten(1)
        return functional.linear(features, *unpack(self.body)[-2:]).relu()

    def forward(self, frames: Tensor) -> Tensor:
        if frames.is_cuda or (torch.is_grad_enabled() and not self.training):
            return super().forward(frames)
        if self.training:
            return self.head(_Body.apply(self.body, frames, self.running, self.rate))
        return self.head(self._evaluate(frames, 1, 0.0)[0])

    @torch.no_grad()
    def dropout_passes(self, frames: Tensor, passes: int) -> Tensor:
        if frames.is_cuda:
            return super().dropout_passes(frames, passes)
        return self.head(self._evaluate(frames, passes, self.rate))

    def _block(self, hidden: Tensor, block: int) -> Tensor:
        weight, scale, shift = unpack(self.body)[3 * block : 3 * block + 3]
        kernel = weight.unflatten(1, (folded.TAPS, -1)).transpose(1, 2)
        hidden = functional.conv1d(hidden, kernel, stride=folded.STRIDE)
        # Through `data`, or autograd would take each block's update for a change to the others'.
        mean, variance = self.running.data[:, _RUNNING[block]]
        hidden = functional.batch_norm(hidden, mean, variance, scale, shift, self.training)
        return functional.max_pool1d(hidden.relu(), 2)

    def _evaluate(self, frames: Tensor, passes: int, rate: float) -> Tensor:
        parts, running = unpack(self.body.numpy(force=True)), self.running.numpy()

        def block(x: np.ndarray, number: int) -> np.ndarray:
            weight, scale, shift = parts[3 * number : 3 * number + 3]
            mean, variance = running[:, _RUNNING[number]]
            return folded.activate(folded.convolve(x, weight), mean, variance, scale, shift)

        hidden = np.empty((passes, len(frames), _HIDDEN), np.float32)
        for start in range(0, len(frames), _CHUNK):
            chunk = frames[start : start + _CHUNK]
            shared, batch = block(_fold(chunk), 0), len(chunk)
            for out, seeds in zip(hidden, _seeds(passes, rate), strict=True):
                y = folded.drop(shared, batch, rate, seeds[0])
                for number in (1, 2):
                    y = folded.drop(block(y, number), batch, rate, seeds[number])
                out[start : start + batch] = folded.dense(y, *parts[-2:], batch)
        return torch.from_numpy(hidden)


class _Body(torch.autograd.Function):
    """Everything before the head, in training on a CPU."""

    @staticmethod
    def forward(context: Any, body: Tensor, frames: Tensor, running: Tensor, rate: float) -> Tensor:
        parts, batch, blocks = unpack(body.numpy(force=True)), len(frames), []
        y, (means, variances) = _fold(frames), running.numpy()
        for number, seed in enumerate(_seeds(1, rate)[0]):
            weight, scale, shift = parts[3 * number : 3 * number + 3]
            x, z, own = y, folded.convolve(y, weight), _RUNNING[number]
            stats = folded.moments(z, _CONVOLVED[number], batch, means[own], variances[own])
            y = folded.drop(folded.activate(z, *stats, scale, shift), batch, rate, seed)
            blocks.append((x, (y, z, *stats, scale, _CONVOLVED[number], batch, rate)))
        hidden = folded.dense(y, *parts[-2:], batch)
        context.kept = parts, blocks, y, hidden
        return torch.from_numpy(hidden)

    @staticmethod
    def backward(context: Any, *above: Tensor) -> tuple[Tensor | None, ...]:
        parts, blocks, y, hidden = context.kept
        gradient = np.zeros(_SPANS[-1].stop, np.float32)
        into, passed = unpack(gradient), np.ascontiguousarray(above[0].numpy() * (hidden > 0))
        dy = folded.dense_gradients(passed, y, parts[-2], *into[-2:])
        for number, (x, kept) in reversed([*enumerate(blocks)]):
            d_weight, d_scale, d_shift = into[3 * number : 3 * number + 3]
            dz = folded.activation_gradients(dy, *kept, d_scale, d_shift)
            folded.add_weight_gradient(d_weight, dz, x)
            if number:
                dy = folded.input_gradient(dz, parts[3 * number], len(hidden))
        return torch.from_numpy(gradient), None, None, None


def unpack(body: Any) -> list[Any]:
    """Views of a tensor or array. A convolution's weights are outputs by (taps, inputs)."""
    return [body[span].reshape(shape) for span, shape in zip(_SPANS, _SHAPES, strict=True)]


def _fold(frames: Tensor) -> np.ndarray:
    # The kernels check no bounds.
    if frames.shape[1:] != (_LENGTH,):
        raise ValueError(f"Expected frames by {_LENGTH} samples, not {tuple(frames.shape)}.")
    return np.asarray(folded.fold(frames.contiguous().numpy(), _ROWS))


def _seeds(passes: int, rate: float) -> list[list[int]]:
    """Without dropout nothing is drawn, so that scoring leaves the course of training as it is."""
    blocks = len(_CONVOLVED)
    return torch.randint(2**31, (passes, blocks)).tolist() if rate else [[0] * blocks] * passes
