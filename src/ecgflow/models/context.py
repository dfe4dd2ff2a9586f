"""A network that labels each beat by how it stands among its neighbours in the recording.

Shapes in comments: B sequences, T beats, L leads, W samples.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Of a 128-sample segment at 128 Hz, with the QRS at sample 56.
SEEN = slice(10, 106)
_PARTS = (slice(8, 38), slice(36, 58), slice(58, 96))  # P, QRS and T, within SEEN.
_BEFORE_QRS = slice(28, 38)
_LEVELS = torch.sinh(torch.linspace(-3, 3, 12)) / 10
_TIMING, _LIKENESS = 14, 24


def component_counts(signals: Tensor, levels: Tensor) -> Tensor:
    """Sublevel and superlevel Betti curves, end to end, for beats that are already on the device.

    A component of either set ends where the signal crosses the level, or at the signal's end.
    """
    below = signals[..., None, :] <= levels[:, None]
    falls = (below[..., 1:] > below[..., :-1]).sum(-1, dtype=torch.uint8)
    return torch.cat([falls + below[..., 0], falls + ~below[..., -1]], -1).float()


def _running_mean(values: Tensor, beats: int) -> Tensor:
    return F.avg_pool1d(values, beats, 1, beats // 2, count_include_pad=False)


def _timing(interval: Tensor) -> Tensor:
    """(B, T, 2) seconds before and after each beat, to (B, T, _TIMING)."""
    before, after = interval.log().unbind(-1)
    ranked = before.sort(1).values
    count = before.shape[1]
    short, usual, long = (ranked[:, int(q * (count - 1)), None] for q in (0.2, 0.5, 0.85))
    local = _running_mean(interval[..., 0], 9).log()
    steps = torch.diff(before, prepend=before[:, :1])
    # Few small steps mean fibrillation; ectopic beats make large ones in a steady rhythm.
    unsteady = (steps.abs() * 12).tanh()
    ratios = [before - usual, after - usual, before - long, before - short, before - local]
    ratios += [after - local, after - before, steps, (before + after) / 2 - local]
    rest = [before + 0.2, usual.expand_as(before) + 0.2]
    rest += [_running_mean(unsteady, beats) * 2 - 1 for beats in (9, 33)]
    rest += [unsteady.mean(1, keepdim=True).expand_as(before) * 2 - 1]
    return torch.stack([*((8 * ratio).asinh() for ratio in ratios), *rest], -1)


def _distances(part: Tensor) -> Tensor:
    """Mean squared difference between every two beats: (..., T, W) to (..., T, T)."""
    energy = part.square().sum(-1, keepdim=True)
    return (energy + energy.mT - 2 * part @ part.mT).clamp_min(0) / part.shape[-1]


def _compare(beats: Tensor, timing: Tensor) -> tuple[Tensor, Tensor]:
    """The usual beat (B, L, 1, W), and each beat's likeness to it and to the rest.

    This clusters a sequence softly and without labels: for each of P, QRS and T, a beat learns how
    many others share its shape, and whether those come early.
    """
    parts = [beats[..., part] - beats[..., part].mean(-1, keepdim=True) for part in _PARTS]
    kinship = []
    for part in parts:
        # The scale of "alike" is how much neighbouring beats differ at the best of times.
        spread = (part - part.roll(2, -2)).square().mean(-1).add(1e-5).pow(-0.5).mean(-1).pow(-2)
        kinship.append((1 + _distances(part) / (2 * spread[..., None, None])).pow(-2))
    on_time = torch.sigmoid(3 * timing[:, None, :, 4:5] + 2)
    weights = ((kinship[1] @ on_time) * on_time).pow(2)
    weights = (weights / weights.sum(-2, keepdim=True)).mT
    usual = weights @ beats
    traits = torch.cat([torch.ones_like(timing[..., :1]), timing[..., 4:7:2]], -1)[:, None]
    features = []
    for part, kin in zip(parts, kinship, strict=True):
        centre = weights @ part
        distance = (part - centre).square().mean(-1, keepdim=True).add(1e-5).log() / 2
        size = part.square().mean(-1, keepdim=True).add(1e-5).log() / 2
        shared = kin @ traits
        features += [
            distance + 2.5,
            distance - weights @ distance,
            size - weights @ size,
            F.cosine_similarity(part, centre, -1)[..., None],
            (weights @ distance - weights @ size + 1).expand_as(distance),
            (shared[..., :1] / part.shape[-2]).log() / 2 + 1,
            shared[..., 1:] / shared[..., :1],
        ]
    return usual, torch.cat(features, -1)


class _Mixer(nn.Module):
    """Passes what beats show to their neighbours."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(width)
        self.inner, self.outer = nn.Linear(3 * width, width), nn.Linear(width, width)

    def forward(self, beats: Tensor) -> Tensor:
        reach, count = self.dilation, beats.shape[1]
        padded = F.pad(self.norm(beats), (0, 0, reach, reach))
        joined = torch.cat([padded[:, i * reach :][:, :count] for i in range(3)], -1)
        return beats + self.outer(self.inner(joined).relu())


class _Attention(nn.Module):
    """Lets each beat consult the whole sequence."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.inner, self.outer = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, beats: Tensor) -> Tensor:
        heads = self.inner(self.norm(beats)).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        found = F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        return beats + self.outer(found)


class _Member(nn.Module):
    """One voice of the ensemble: reads each lead, joins the leads, then looks along the beats."""

    def __init__(
        self,
        facts: int,
        filters: Sequence[int],
        width: int,
        blocks: Sequence[int],
        classes: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.convolutions = nn.Sequential()
        channels, points = 2, SEEN.stop - SEEN.start
        for count in filters:
            self.convolutions.append(nn.Conv2d(channels, count, (1, 6), (1, 2), (0, 2)))
            self.convolutions.append(nn.ReLU(inplace=True))
            channels, points = count, points // 2
        self.shape = nn.Sequential(
            nn.Linear(channels * points, width), nn.LayerNorm(width), nn.ReLU(), nn.Dropout(dropout)
        )
        self.facts = nn.Linear(facts, 2 * width, bias=False)
        self.widen, self.lead = nn.Linear(width, 2 * width), nn.Linear(2 * width, width + 1)
        self.join = nn.Linear(2 * width + _TIMING, width)
        self.context = nn.Sequential(
            *(_Mixer(width, reach) if reach else _Attention(width) for reach in blocks),
            *(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, classes)),
        )

    def forward(self, views: Tensor, facts: Tensor, timing: Tensor, present: Tensor) -> Tensor:
        maps = self.convolutions(views.flatten(0, 2)[:, None].permute(0, 3, 1, 2))
        shapes = self.shape(maps.permute(0, 2, 3, 1).reshape(*views.shape[:3], -1))
        leads = self.lead((self.widen(shapes) + self.facts(facts)).relu())
        leads, trust = leads[..., 1:], leads[..., :1].masked_fill(~present, -1e4).softmax(1)
        strongest = (leads.relu() * present).amax(1)
        joined = self.join(torch.cat([(trust * leads).sum(1), strongest, timing], -1))
        return self.context(joined)


class ContextNetwork(nn.Module):
    """A small ensemble over sequences of beats, from one lead or two in either order.

    Args:
        shapes: The shapes of one sequence's `segment` and `interval`.
        classes: The number of outputs.
        topology: Whether it sees each beat's Betti curves, and their distance from the mean ones.
        members: Networks whose probabilities are averaged. In training each takes its own part of
            the batch: members that see the same sequences make the same mistakes.
        filters: Of each convolution over a beat, which halves its length.
        width: Values that stand for a beat. Wider networks learn their training patients by heart.
        blocks: Each layer's reach to either side, in beats; 0 attends to the whole sequence.
        dropout: On the waveform's encoding.
    """

    levels: Tensor

    def __init__(
        self,
        shapes: Mapping[str, Sequence[int]],
        classes: int,
        topology: bool = True,
        members: int = 2,
        filters: Sequence[int] = (8, 12, 16),
        width: int = 48,
        blocks: Sequence[int] = (1, 2, 0, 4, 1),
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.topology = topology
        self.register_buffer("levels", _LEVELS.clone(), persistent=False)
        facts = _LIKENESS + _TIMING + (4 * len(_LEVELS) if topology else 0)
        self.members = nn.ModuleList(
            _Member(facts, filters, width, blocks, classes, dropout) for _ in range(members)
        )

    def forward(self, sequences: Mapping[str, Tensor]) -> Tensor:
        """`segment` (B, T, L, 128) and `interval` (B, T, 2), to logits (B, T, classes).

        Outside training, there is a first axis of members.
        """
        with torch.no_grad(), torch.autocast(self.levels.device.type, enabled=False):
            beats = sequences["segment"][..., SEEN].transpose(1, 2).contiguous().float()
            qrs = beats[..., _PARTS[1]]
            sizes = qrs.amax(-1, keepdim=True) - qrs.amin(-1, keepdim=True)
            beats = beats - beats[..., _BEFORE_QRS].mean(-1, keepdim=True)
            beats /= sizes.median(2, keepdim=True).values.clamp_min(0.05)
            timing = _timing(sequences["interval"].float())
            usual, likeness = _compare(beats, timing)
            # Compressed, so that a P wave counts beside a QRS.
            views = torch.stack([beats, beats - usual], -1).mul_(4)
            views *= views.abs().mul_(2).add_(1).rsqrt_()
            facts = [likeness, timing[:, None].expand(-1, beats.shape[1], -1, -1)]
            if self.topology:
                curves = component_counts(beats, self.levels).sqrt()
                facts += [curves - 1, curves - curves.mean(2, keepdim=True)]
            inputs = (views, torch.cat(facts, -1), timing, sizes > 0)
        if self.training:
            parts = zip(*(x.tensor_split(len(self.members)) for x in inputs), strict=True)
            return torch.cat([m(*part) for m, part in zip(self.members, parts, strict=True)])
        return torch.stack([member(*inputs) for member in self.members])
