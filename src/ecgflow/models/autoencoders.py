"""Autoencoders that rebuild beats of a fixed length."""

import math
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from ecgflow.errors import EcgflowError
from ecgflow.models.building import build_model
from ecgflow.models.saving import open_model


def load_autoencoder(folder: Path | str, length: int | None = None) -> nn.Module:
    """Load the autoencoder of an anomaly run's folder, on the CPU and in evaluation mode.

    Args:
        length: The samples in a beat. Only a model in format 1 needs it, having no record of it.
    """
    with open_model(folder, "autoencoder") as saved:
        if not (length := saved.about.get("length", length)):
            raise EcgflowError(f"{folder} does not record the samples in a beat: give `length`.")
        model = build_model(saved.about["model"], nn.Module, length=length, **saved.about["params"])
        model.load_state_dict(saved.tensors())
    return model.eval()


class RepeatAutoencoder(nn.Module):
    """The published one: a sample a step, and the last hidden state repeated for the decoder.

    `length` is a beat's samples, and `code` the units of the two inner layers.
    """

    def __init__(self, length: int, code: int = 128) -> None:
        super().__init__()
        sizes = [(1, 2 * code), (2 * code, code), (code, code), (code, 2 * code)]
        self.layers = nn.ModuleList(nn.LSTM(*size, batch_first=True) for size in sizes)
        self.out, self.length = nn.Linear(2 * code, 1), length

    def forward(self, beats: Tensor) -> Tensor:
        states = beats[:, :, None]
        for number, layer in enumerate(self.layers):
            states = layer(states)[0]
            if number == 1:
                states = states[:, -1:].expand(-1, self.length, -1)
        return self.out(states)[:, :, 0]


class FoldedAutoencoder(nn.Module):
    """Several samples a step, a bounded code, and a decoder that is told which step it is at.

    `length` is a beat's samples and `step` a step's; `code` and `hidden` count units.
    """

    def __init__(self, length: int, code: int = 32, hidden: int = 48, step: int = 10) -> None:
        super().__init__()
        self.length, self.step = length, step
        self.encoder = nn.LSTM(step, hidden, batch_first=True)
        self.code = nn.Sequential(nn.Linear(hidden, code), nn.Tanh(), nn.Linear(code, hidden))
        self.places = nn.Parameter(0.3 * torch.randn(math.ceil(length / step), hidden))
        self.decoder = nn.LSTM(hidden, hidden, batch_first=True)
        self.out = nn.Linear(hidden, step)

    def forward(self, beats: Tensor) -> Tensor:
        padded = nn.functional.pad(beats, (0, -self.length % self.step))
        steps = padded.unflatten(1, (-1, self.step))
        code = self.code(self.encoder(steps)[0].mean(1, keepdim=True))
        rebuilt = self.out(self.decoder(code + self.places)[0])
        return rebuilt.flatten(1)[:, : self.length]


class ContextAutoencoder(nn.Module):
    """Dense layers with a ReLU between each two, which the monitor can afford for every beat.

    `length` is that of `signal.beat_context`'s rows; `code` and `hidden` count units.
    """

    def __init__(self, length: int, code: int = 48, hidden: int = 128) -> None:
        super().__init__()
        sizes = [length, hidden, hidden, code, hidden, length]
        self.layers = nn.ModuleList(nn.Linear(*size) for size in pairwise(sizes))

    def forward(self, rows: Tensor) -> Tensor:
        for number, layer in enumerate(self.layers):
            rows = layer(rows.relu() if number else rows)
        return rows
