"""Run the kernels on the weights of torch's layers: everything before the network's head."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ecgflow.models._clops_cpu import kernels

Blocks = list[tuple[Any, Any]]
"""Each block's convolution and batch normalisation."""

LENGTH = 2500
_CONVOLVED = (832, 137, 21)
"""The length after each convolution."""
_ROWS = (2 * kernels.STRIDE) ** len(_CONVOLVED)
# Frames at a time in evaluation, so that their activations stay in the CPU's cache.
_CHUNK = 32


def train(blocks: Blocks, dense: nn.Linear, frames: Tensor, dropout: float) -> Tensor:
    """The dense layer's activations, with gradients. It moves the running statistics."""
    return _Body.apply(frames, _running(blocks), dropout, *_parameters(blocks, dense))


def evaluate(
    blocks: Blocks, dense: nn.Linear, frames: Tensor, dropout: float, passes: int
) -> Tensor:
    """The dense layer's activations, as passes by frames by units. They share the first block."""
    parts, running = _arrays(_parameters(blocks, dense)), _running(blocks)

    def block(x: np.ndarray, number: int) -> np.ndarray:
        weight, scale, shift = parts[3 * number : 3 * number + 3]
        return kernels.activate(kernels.convolve(x, weight), *running[number], scale, shift)

    hidden = np.empty((passes, len(frames), dense.out_features), np.float32)
    for start in range(0, len(frames), _CHUNK):
        chunk = frames[start : start + _CHUNK]
        shared, batch = block(_interleave(chunk), 0), len(chunk)
        for out, seeds in zip(hidden, _seeds(passes, dropout), strict=True):
            y = kernels.drop(shared, batch, dropout, seeds[0])
            for number in (1, 2):
                y = kernels.drop(block(y, number), batch, dropout, seeds[number])
            out[start : start + batch] = kernels.dense(y, *parts[-2:], batch)
    return torch.from_numpy(hidden)


class _Body(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, frames: Tensor, running: Any, rate: float, *learned: Tensor) -> Any:
        parts, batch, blocks, y = _arrays(learned), len(frames), [], _interleave(frames)
        for number, seed in enumerate(_seeds(1, rate)[0]):
            weight, scale, shift = parts[3 * number : 3 * number + 3]
            x, z = y, kernels.convolve(y, weight)
            stats = kernels.moments(z, _CONVOLVED[number], batch, *running[number])
            y = kernels.drop(kernels.activate(z, *stats, scale, shift), batch, rate, seed)
            blocks.append((x, weight, (y, z, *stats, scale, _CONVOLVED[number], batch, rate)))
        hidden = kernels.dense(y, *parts[-2:], batch)
        context.kept = blocks, (hidden, y, parts[-2])
        return torch.from_numpy(hidden)

    @staticmethod
    def backward(context: Any, *above: Tensor) -> tuple[Tensor | None, ...]:
        blocks, last = context.kept
        dy, *gradients = kernels.dense_gradients(above[0].contiguous().numpy(), *last)
        for number, (x, weight, kept) in reversed([*enumerate(blocks)]):
            dz, d_scale, d_shift = kernels.activation_gradients(dy, *kept)
            gradients = [kernels.weight_gradient(dz, x), d_scale, d_shift, *gradients]
            if number:
                dy = kernels.input_gradient(dz, weight, len(above[0]))
        return None, None, None, *map(torch.from_numpy, gradients)


def _parameters(blocks: Blocks, dense: nn.Linear) -> list[Tensor]:
    in_blocks = [p for conv, norm in blocks for p in (conv.weight, norm.weight, norm.bias)]
    return [*in_blocks, dense.weight, dense.bias]


def _running(blocks: Blocks) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(norm.running_mean.numpy(), norm.running_var.numpy()) for _, norm in blocks]


def _arrays(parameters: Any) -> list[np.ndarray]:
    """The kernels take a convolution's weights as outputs by (taps, inputs)."""
    arrays = [parameter.numpy(force=True) for parameter in parameters]
    return [a.swapaxes(1, 2).reshape(len(a), -1) if a.ndim == 3 else a for a in arrays]


def _interleave(frames: Tensor) -> np.ndarray:
    # The kernels check no bounds.
    if frames.shape[1:] != (LENGTH,):
        raise ValueError(f"Expected frames by {LENGTH} samples, not {tuple(frames.shape)}.")
    return kernels.interleave(frames.contiguous().numpy(), _ROWS)


def _seeds(passes: int, rate: float) -> list[list[int]]:
    """Without dropout nothing is drawn, so that scoring leaves the course of training as it is."""
    blocks = len(_CONVOLVED)
    return torch.randint(2**31, (passes, blocks)).tolist() if rate else [[0] * blocks] * passes
