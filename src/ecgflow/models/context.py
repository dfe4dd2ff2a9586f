"""A network that labels each beat by how it stands among its neighbours in the recording.

Shapes in comments: B sequences, T beats, L leads.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ecgflow.models.beat_facts import LEVELS, SEEN, TIMING, describe_sequences, fact_count


class Mixer(nn.Module):
    """Passes what beats show to their neighbours."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(width)
        self.inner, self.outer = nn.Linear(3 * width, width), nn.Linear(width, width)

    def forward(self, beats: Tensor) -> Tensor:
        count = beats.shape[1]
        reach = min(self.dilation, count)
        padded = F.pad(self.norm(beats), (0, 0, reach, reach))
        joined = torch.cat([padded[:, i * reach :][:, :count] for i in range(3)], -1)
        return beats + self.outer(self.inner(joined).relu())


class Attention(nn.Module):
    """Lets each beat consult the whole sequence."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.inner, self.outer = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, beats: Tensor) -> Tensor:
        heads = self.inner(self.norm(beats)).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        # On a CPU, attention is several times slower in bfloat16.
        with torch.autocast("cpu", enabled=False):
            found = F.scaled_dot_product_attention(*(heads.float() if heads.is_cpu else heads))
        return beats + self.outer(found.transpose(1, 2).flatten(2))


def pool_leads(leads: Tensor, present: Tensor, timing: Tensor) -> Tensor:
    """Each lead's trust and values (B, L, T, 1 + width), to (B, T, 2 * width + TIMING)."""
    leads, trust = leads[..., 1:], leads[..., :1].masked_fill(~present, -1e4).softmax(1)
    strongest = (leads.relu() * present).amax(1)
    return torch.cat([(trust * leads).sum(1), strongest, timing], -1)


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
        self.join = nn.Linear(2 * width + TIMING, width)
        self.context = nn.Sequential(
            *(Mixer(width, reach) if reach else Attention(width) for reach in blocks),
            *(nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, classes)),
        )

    def forward(self, views: Tensor, facts: Tensor, timing: Tensor, present: Tensor) -> Tensor:
        maps = self.convolutions(views.flatten(0, 2)[:, None].permute(0, 3, 1, 2))
        shapes = self.shape(maps.permute(0, 2, 3, 1).reshape(*views.shape[:3], -1))
        leads = self.lead((self.widen(shapes) + self.facts(facts)).relu())
        return self.context(self.join(pool_leads(leads, present, timing)))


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
        self.register_buffer("levels", LEVELS.clone(), persistent=False)
        facts = fact_count(topology)
        self.members = nn.ModuleList(
            _Member(facts, filters, width, blocks, classes, dropout) for _ in range(members)
        )

    def forward(self, sequences: Mapping[str, Tensor]) -> Tensor:
        """`segment` (B, T, L, 128) and `interval` (B, T, 2), to logits (B, T, classes).

        Outside training, there is a first axis of members.
        """
        inputs = describe_sequences(sequences, self.levels if self.topology else None)
        if self.training:
            parts = zip(*(x.tensor_split(len(self.members)) for x in inputs), strict=True)
            return torch.cat([m(*part) for m, part in zip(self.members, parts, strict=True)])
        return torch.stack([member(*inputs) for member in self.members])
