"""The modular network of Dindin, Umeda and Chazal: a branch for each view of a beat."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from ecgflow.models import ARRAY_OF

Layers = Sequence[Sequence[int]]
CHANNELS = ("waveform", "sublevel", "superlevel", "code", "residual", "spectrum", "features")
_CALIBRATION_BEATS = 50_000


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

    def __init__(self, leads: int, length: int, layers: Layers, parts: int, dropout: float) -> None:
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
        return self.dropout((self.pooling @ values).flatten(1))


def centred(window: Tensor) -> Tensor:
    values = window.float()
    return values - values.mean(-1, keepdim=True)


class Autoencoder(nn.Module):
    """Dense and symmetric; the last of `widths` is the code."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.encoder = self._stack([inputs, *widths])
        self.decoder = self._stack([*reversed(widths), inputs])

    @staticmethod
    def _stack(widths: Sequence[int]) -> nn.Sequential:
        layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), PReLU())]
        return nn.Sequential(*layers[:-1])

    def forward(self, window: Tensor) -> tuple[Tensor, Tensor]:
        """The code, and the centred window minus its reconstruction."""
        wave = centred(window)
        code = self.encoder(wave.flatten(1))
        return code.float(), wave - self.decoder(code).view(wave.shape)


class ModularNetwork(nn.Module):
    """Joins the chosen channels in a dense classifier.

    Args:
        shapes: The shape of one beat in each cached array.
        classes: The number of outputs.
        channels: Which of `CHANNELS` to use. `sublevel` and `superlevel` are the Betti curves.
        wave_layers: Filters, kernel and stride of the waveform's and the residual's convolutions.
        wave_parts: Stretches of the window that those are averaged over.
        betti_layers: As `wave_layers`, for each Betti curve.
        betti_parts: As `wave_parts`, for each Betti curve.
        autoencoder_widths: The encoder's layers, down to the code.
        components: Principal components of the window that join the features.
        feature_widths: The dense layers of the features channel.
        small_widths: The dense layers of the code's and the spectrum's channels.
        head_widths: The dense layers after the channels are joined.
        dropout: After each branch and dense layer.
    """

    axes: Tensor

    def __init__(
        self,
        shapes: Mapping[str, Sequence[int]],
        classes: int,
        channels: Sequence[str] = CHANNELS,
        wave_layers: Layers = ((16, 12, 4), (16, 6, 2), (32, 4, 2)),
        wave_parts: int = 5,
        betti_layers: Layers = ((16, 10, 3), (16, 6, 2)),
        betti_parts: int = 3,
        autoencoder_widths: Sequence[int] = (200, 100, 20),
        components: int = 10,
        feature_widths: Sequence[int] = (128, 64),
        small_widths: Sequence[int] = (32, 16),
        head_widths: Sequence[int] = (128, 48),
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        if not channels or set(channels) - set(CHANNELS):
            raise ValueError(f"channels must be some of {', '.join(CHANNELS)}, not {channels}")
        if missing := {ARRAY_OF.get(channel, "window") for channel in channels} - set(shapes):
            raise ValueError(f"its channels need {min(missing)} among its `inputs`")
        leads, points = shapes["window"]
        sizes = {name: shape[-1] for name, shape in shapes.items()}
        self.autoencoder = None
        if {"code", "residual"} & set(channels):
            self.autoencoder = Autoencoder(leads * points, autoencoder_widths)
        self.register_buffer("axes", torch.zeros(leads * points, components))
        vectors = {
            "code": (autoencoder_widths[-1], small_widths),
            "spectrum": (leads * sizes.get("spectrum", 0), small_widths),
            "features": (sizes.get("features", 0) + components, feature_widths),
        }
        waves = (points, wave_layers, wave_parts)
        curves = (sizes.get("betti", 0), betti_layers, betti_parts)
        series = {"waveform": waves, "residual": waves, "sublevel": curves, "superlevel": curves}
        self.scalers, self.branches = nn.ModuleDict(), nn.ModuleDict()
        joined = 0
        for channel in (name for name in CHANNELS if name in channels):
            if channel in vectors:
                inputs, widths = vectors[channel]
                self.scalers[channel] = Standardise([inputs])
                self.branches[channel] = dense([inputs, *widths], dropout)
                joined += widths[-1]
            else:
                self.branches[channel] = branch = ConvBranch(leads, *series[channel], dropout)
                joined += branch.width
        self.head = dense([joined, *head_widths], dropout)
        self.head.append(nn.Linear(head_widths[-1], classes))

    @torch.no_grad()
    def calibrate(self, training: Mapping[str, Tensor]) -> None:
        """Fit the principal axes and scalers to training beats, once the autoencoder is fitted."""
        stride = len(training["window"]) // _CALIBRATION_BEATS + 1
        sample = {name: values[::stride] for name, values in training.items()}
        waves = centred(sample["window"]).flatten(1).double()
        axes = torch.linalg.eigh(torch.cov(waves.T, correction=0)).eigenvectors
        self.axes.copy_(axes.flip(1)[:, : self.axes.shape[1]])
        views = self._views(sample)
        for channel, scaler in self.scalers.items():
            assert isinstance(scaler, Standardise)
            scaler.fit(views[channel])

    def forward(self, beats: Mapping[str, Tensor]) -> Tensor:
        views = self._views(beats)
        views |= {channel: scaler(views[channel]) for channel, scaler in self.scalers.items()}
        outputs = [branch(views[channel]) for channel, branch in self.branches.items()]
        return self.head(torch.cat(outputs, 1))

    @torch.no_grad()
    def _views(self, beats: Mapping[str, Tensor]) -> dict[str, Tensor]:
        wave = centred(beats["window"])
        views = {"waveform": wave}
        if "betti" in beats:
            views["sublevel"], views["superlevel"] = beats["betti"].float().log1p().unbind(2)
        if "spectrum" in beats:
            views["spectrum"] = beats["spectrum"].float().flatten(1)
        if "features" in beats:
            components = wave.flatten(1) @ self.axes
            views["features"] = torch.cat([beats["features"].float(), components], 1)
        if self.autoencoder is not None:
            views["code"], views["residual"] = self.autoencoder(beats["window"])
        return views
