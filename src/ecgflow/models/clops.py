"""The network of the CLOPS paper."""

from collections import OrderedDict
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ecgflow.models._clops_cpu import backend
from ecgflow.models.frames import FrameNetwork

_CHANNELS, _TAPS, _STRIDE = (1, 4, 16, 32), 7, 3


class ClopsNetwork(FrameNetwork):
    """Three convolution blocks and two dense layers, on frames of 2,500 samples.

    From Kiyasseh, Zhu and Clifton 2021, doi:10.1038/s41467-021-24483-0. The convolutions have no
    bias, which batch normalisation would cancel. On a CPU, faster kernels compute the same layers.

    Args:
        outputs: The number of logits.
        seconds: Unused: a frame of any duration is resampled to 2,500 samples.
        dropout: The probability of dropping a unit, after each block.
    """

    small_layers = True

    def __init__(self, outputs: int, seconds: float, dropout: float = 0.1) -> None:
        super().__init__(backend.LENGTH, nn.Linear(100, outputs))
        self.dropout = dropout
        self.blocks = nn.ModuleList(_block(*sizes) for sizes in pairwise(_CHANNELS))
        self.dense = nn.Linear(10 * _CHANNELS[-1], 100)
        nn.init.zeros_(self.dense.bias)
        self.register_load_state_dict_pre_hook(_split_flat_weights)
        # Looked up once: torch takes longer to find a layer than a kernel takes to run it.
        self._layers = [*((block.conv, block.norm) for block in self.blocks)], self.dense

    def stem(self, frames: Tensor) -> Tensor:
        return self.blocks[0](frames[:, None])

    def rest(self, hidden: Tensor, dropout: bool) -> Tensor:
        for block in self.blocks[1:]:
            hidden = block(functional.dropout(hidden, self.dropout, dropout))
        return self.dense(functional.dropout(hidden, self.dropout, dropout).flatten(1)).relu()

    def forward(self, frames: Tensor) -> Tensor:
        if frames.is_cuda or (torch.is_grad_enabled() and not self.training):
            return super().forward(frames)
        if self.training:
            return self.head(backend.train(*self._layers, frames, self.dropout))
        return self.head(backend.evaluate(*self._layers, frames, 0.0, 1)[0])

    @torch.no_grad()
    def dropout_passes(self, frames: Tensor, passes: int) -> Tensor:
        if frames.is_cuda:
            return super().dropout_passes(frames, passes)
        return self.head(backend.evaluate(*self._layers, frames, self.dropout, passes))


def _block(inputs: int, outputs: int) -> nn.Sequential:
    conv = nn.Conv1d(inputs, outputs, _TAPS, _STRIDE, bias=False)
    # The order of the initial draws, with which the recorded scores were made.
    conv.weight.data = conv.weight.data.view(outputs, _TAPS, inputs).mT.contiguous()
    return nn.Sequential(
        OrderedDict(conv=conv, norm=nn.BatchNorm1d(outputs), relu=nn.ReLU(), pool=nn.MaxPool1d(2))
    )


def _split_flat_weights(network: ClopsNetwork, state: dict[str, Tensor], *_: Any) -> None:
    """Format 1 held all weights before the head as `body`, and the statistics as `running`."""
    if "body" not in state:
        return
    named = {n: p for n, p in network.named_parameters() if n.startswith(("blocks.", "dense."))}
    parts = state.pop("body").split([p.numel() for p in named.values()])
    for (name, p), part in zip(named.items(), parts, strict=True):
        state[name] = part.view(len(p), _TAPS, -1).mT if p.ndim == 3 else part.view(p.shape)
    for i, (mean, variance) in enumerate(state.pop("running").split(_CHANNELS[1:], 1)):
        state |= {f"blocks.{i}.norm.running_mean": mean, f"blocks.{i}.norm.running_var": variance}
