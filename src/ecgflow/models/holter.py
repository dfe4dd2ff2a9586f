"""The packaged model: beats' shapes, minutes of their timing, and a network that joins the two.

The parts are kept apart because their data is: 11 million labelled beats have no signal. The
timing network learns from those, and is told by the shape network which beats are ventricular.

Shapes in comments: B sequences, T beats.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ecgflow.models.beat_facts import (
    LEVELS,
    SEEN,
    TIMING,
    describe_sequences,
    fact_count,
    running_mean,
)
from ecgflow.models.context import Attention, Mixer, pool_leads
from ecgflow.signal.witnesses import WITNESSES

BEATS = ("N", "S", "V", "F", "Q", "no beat")
RHYTHMS = ("N", "AFIB", "AFL", "VFL")
ORIGINS = 5
"""What shape alone tells apart: conducted from the atria, V, F, paced, and no beat."""
_INTERVAL_FACTS = 8
_VIEWS, _PATCH, _STRIDE = 3, 16, 8


def _interval_facts(interval: Tensor) -> Tensor:
    """(B, T) seconds before each beat, to (B, T, _INTERVAL_FACTS)."""
    before = interval.log()
    padded = F.pad(before, (2, 1), "replicate")
    ratios = [before - padded[:, 1:-2], before - padded[:, :-3], padded[:, 3:] - before]
    ratios += [before - running_mean(interval, beats).log() for beats in (9, 65)]
    # Sinus rhythm changes by a percent or two, which a plain ratio would hardly show.
    unsteady = (ratios[0].abs() * 30).tanh()
    rest = [2 * before + 0.5, unsteady * 2 - 1, running_mean(unsteady, 17) * 2 - 1]
    return torch.stack([*((8 * ratio).asinh() for ratio in ratios), *rest], -1)


class _Dilated(nn.Module):
    """Residual convolutions along the beats: (B, T, inputs) to (B, T, outputs)."""

    def __init__(self, inputs: int, width: int, reaches: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width))
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, (1, 3), padding=(0, r), dilation=(1, r)) for r in reaches
        )
        self.last = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs))

    def forward(self, beats: Tensor) -> Tensor:
        # As an image with its channels last, for which a CPU has the fastest convolutions.
        hidden = self.first(beats)[:, None].permute(0, 3, 1, 2)
        for layer in self.layers:
            hidden = hidden + layer(hidden.relu())
        outputs: Tensor = self.last(hidden.permute(0, 2, 3, 1)[:, 0])
        return outputs.float()


class ShapeNetwork(nn.Module):
    """Reads each lead's beats in overlapping patches, joins the leads, and looks along the beats.

    Args:
        topology: Whether it sees each beat's Betti curves, and their distance from the mean ones.
        filters: Over each patch of an eighth of a second.
        width: Values that stand for a beat.
        blocks: Each layer's reach to either side, in beats; 0 attends to the whole sequence.
        outputs: For each beat.
    """

    levels: Tensor

    def __init__(
        self, topology: bool, filters: int, width: int, blocks: Sequence[int], outputs: int
    ) -> None:
        super().__init__()
        self.topology = topology
        self.register_buffer("levels", LEVELS.clone(), persistent=False)
        patches = (SEEN.stop - SEEN.start - _PATCH) // _STRIDE + 1
        self.patch = nn.Linear(_VIEWS * _PATCH, filters)
        self.wave = nn.Linear(patches * filters, 2 * width)
        self.facts = nn.Linear(fact_count(topology, WITNESSES), 2 * width, bias=False)
        self.lead = nn.Sequential(
            nn.LayerNorm(2 * width), nn.ReLU(), nn.Linear(2 * width, width + 1)
        )
        self.context = nn.Sequential(
            nn.Linear(2 * width + TIMING, width),
            *(Mixer(width, reach) if reach else Attention(width) for reach in blocks),
            *(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs)),
        )

    def forward(self, sequences: Mapping[str, Tensor]) -> Tensor:
        views, facts, timing, present = describe_sequences(
            sequences, self.levels if self.topology else None, WITNESSES
        )
        patches = views.flatten(-2).unfold(-1, _VIEWS * _PATCH, _VIEWS * _STRIDE).contiguous()
        waves = self.wave(self.patch(patches).relu_().flatten(-2))
        leads = self.lead(waves + self.facts(facts))
        outputs: Tensor = self.context(pool_leads(leads, present, timing))
        return outputs.float()


class TimingNetwork(nn.Module):
    """Dilated convolutions over RR intervals.

    Args:
        width: Values that stand for a beat.
        reaches: Each layer's reach to either side, in beats.
    """

    def __init__(self, width: int, reaches: Sequence[int]) -> None:
        super().__init__()
        self.layers = _Dilated(_INTERVAL_FACTS + 2, width, reaches, 6)

    def forward(self, interval: Tensor, ventricular: Tensor) -> Tensor:
        """Logits of N, S and V, then of the three atrial `RHYTHMS`: (B, T, 6).

        Args:
            interval: (B, T) seconds before each beat.
            ventricular: (B, T), the chance that each is ventricular; NaN where nobody knows.
        """
        told = torch.stack([2 * ventricular.nan_to_num(), ventricular.isnan().float()], -1)
        logits: Tensor = self.layers(torch.cat([_interval_facts(interval), told], -1))
        return logits


class HolterNetwork(nn.Module):
    """Labels each detected beat, or rejects it, and names the rhythm around it.

    Args:
        shapes: The shapes of one sequence's `segment` and `interval`.
        classes: The five AAMI classes.
        topology: See `ShapeNetwork`, as for `filters`, `width` and `blocks`.
        evidence: Values that the shape network passes on about each beat's atria.
        timing_width: See `TimingNetwork`.
        timing_reaches: Together they span minutes, over which sinus tachycardia builds up.
        joint_reaches: Of the layers that join shape and timing.
    """

    def __init__(
        self,
        shapes: Mapping[str, Sequence[int]],
        classes: int,
        topology: bool = True,
        filters: int = 24,
        width: int = 64,
        blocks: Sequence[int] = (1, 0, 2, 0, 1),
        evidence: int = 16,
        timing_width: int = 48,
        timing_reaches: Sequence[int] = (1, 1, 2, 4, 8, 16, 32, 64, 3, 1),
        joint_reaches: Sequence[int] = (1, 3, 9),
    ) -> None:
        super().__init__()
        outputs = ORIGINS + evidence
        self.shape = ShapeNetwork(topology, filters, width, blocks, outputs)
        self.timing = TimingNetwork(timing_width, timing_reaches)
        self.joint = _Dilated(outputs + 6, 32, joint_reaches, 1 + len(RHYTHMS))
        self.reach = sum(timing_reaches) + sum(joint_reaches) + 32
        """The beats to either side whose timing can change a label."""

    def forward(self, sequences: Mapping[str, Tensor]) -> Tensor:
        """For each beat, the logits of its `ORIGINS`, then its evidence.

        Each sequence ends with `WITNESSES` more beats, which get none; see `describe_sequences`.
        """
        read: Tensor = self.shape(sequences)
        return read

    @staticmethod
    def not_atrial(read: Tensor) -> Tensor:
        """What the timing network is told, from `forward`'s result."""
        return read[..., :ORIGINS].softmax(-1)[..., [1, 2, 4]].sum(-1)

    def join(self, read: Tensor, timing: Tensor) -> tuple[Tensor, Tensor]:
        """Log probabilities of `BEATS` and `RHYTHMS`, from `forward`'s and `timing`'s results."""
        origins = read[..., :ORIGINS].log_softmax(-1)
        early = timing[..., 1:2] - timing[..., :1]
        atrial = timing[..., 3:].log_softmax(-1)
        told = [origins.exp(), read[..., ORIGINS:], early.asinh(), early.sigmoid()]
        joint = self.joint(torch.cat([*told, atrial.asinh(), atrial[..., 1:2].exp()], -1))
        # Timing has learned from far more beats, so shape only corrects it.
        early = early + joint[..., :1]
        rhythms = F.pad(atrial, (0, 1), value=-4.0) + joint[..., 1:]
        conducted = origins[..., :1] + F.logsigmoid(torch.cat([-early, early], -1))
        return torch.cat([conducted, origins[..., 1:]], -1), rhythms.log_softmax(-1)
