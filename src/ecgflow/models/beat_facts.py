"""What a sequence of beats shows before any learning: waveforms, timing, likeness and topology.

Shapes in comments: B sequences, T beats, L leads, W samples.
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

# Of a 128-sample segment at 128 Hz, with the QRS at sample 56.
SEEN = slice(10, 106)
_PARTS = (slice(8, 38), slice(36, 58), slice(58, 96))  # P, QRS and T, within SEEN.
_BEFORE_QRS = slice(28, 38)
LEVELS = torch.sinh(torch.linspace(-3, 3, 12)) / 10
TIMING, _LIKENESS, _DEPARTURES = 14, 24, 6


def component_counts(signals: Tensor, levels: Tensor) -> Tensor:
    """Sublevel and superlevel Betti curves, end to end, for beats that are already on the device.

    A component of either set ends where the signal crosses the level, or at the signal's end.
    """
    ranks = torch.bucketize(signals.contiguous(), levels)
    # A step down falls through each level from its end's rank up to its start's.
    tops = ranks[..., :-1]
    bottoms, ones = torch.minimum(tops, ranks[..., 1:]), signals.new_ones(()).expand_as(tops)
    empty = signals.new_zeros(*signals.shape[:-1], len(levels) + 1)
    changes = empty.scatter_add(-1, bottoms, ones) - empty.scatter_add(-1, tops, ones)
    falls = changes.cumsum(-1)[..., :-1]
    ends = signals[..., :1] <= levels, signals[..., -1:] > levels
    return torch.cat([falls + end for end in ends], -1)


def running_mean(values: Tensor, beats: int) -> Tensor:
    return F.avg_pool1d(values, beats, 1, beats // 2, count_include_pad=False)


def _timing(interval: Tensor) -> Tensor:
    """(B, T, 2) seconds before and after each beat, to (B, T, TIMING)."""
    before, after = interval.log().unbind(-1)
    ranked = before.sort(1).values
    count = before.shape[1]
    short, usual, long = (ranked[:, int(q * (count - 1)), None] for q in (0.2, 0.5, 0.85))
    local = running_mean(interval[..., 0], 9).log()
    steps = torch.diff(before, prepend=before[:, :1])
    # Few small steps mean fibrillation; ectopic beats make large ones in a steady rhythm.
    unsteady = (steps.abs() * 12).tanh()
    ratios = [before - usual, after - usual, before - long, before - short, before - local]
    ratios += [after - local, after - before, steps, (before + after) / 2 - local]
    rest = [before + 0.2, usual.expand_as(before) + 0.2]
    rest += [running_mean(unsteady, beats) * 2 - 1 for beats in (9, 33)]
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


def _departures(beats: Tensor, usual: Tensor) -> Tensor:
    """How each beat's P, QRS and T differ from a usual beat's: (B, L, T, _DEPARTURES)."""
    features = []
    for part in _PARTS:
        own, other = (x[..., part] - x[..., part].mean(-1, keepdim=True) for x in (beats, usual))
        size, usual_size, distance = (
            x.square().mean(-1).add(1e-5).log() / 2 for x in (own, other, own - other)
        )
        features += [distance - usual_size + 1, size - usual_size]
    return torch.stack(features, -1)


def fact_count(topology: bool, witnesses: int = 0) -> int:
    return _LIKENESS + TIMING + _DEPARTURES * bool(witnesses) + (4 * len(LEVELS) if topology else 0)


def describe_sequences(
    sequences: Mapping[str, Tensor], levels: Tensor | None, witnesses: int = 0
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """From `segment` (B, T, L, 128) and `interval` (B, T, 2); with `levels`, also Betti curves.

    The last `witnesses` beats are no part of a sequence. They come from minutes around it, and
    their median is a second usual beat, which no long run displaces. It adds a view and some facts.

    Returns:
        Each beat and its difference from the usual one (B, L, T, W, 2); facts about it
        (B, L, T, `fact_count`); its timing (B, T, TIMING); and whether a lead has it (B, L, T, 1).
    """
    with torch.no_grad(), torch.autocast(sequences["segment"].device.type, enabled=False):
        beats = sequences["segment"][..., SEEN].transpose(1, 2).contiguous().float()
        qrs = beats[..., _PARTS[1]]
        sizes = qrs.amax(-1, keepdim=True) - qrs.amin(-1, keepdim=True)
        beats = beats - beats[..., _BEFORE_QRS].mean(-1, keepdim=True)
        beats /= sizes.median(2, keepdim=True).values.clamp_min(0.05)
        count = beats.shape[2] - witnesses
        beats, distant, sizes = beats[:, :, :count], beats[:, :, count:], sizes[:, :, :count]
        timing = _timing(sequences["interval"][:, :count].float())
        usual, likeness = _compare(beats, timing)
        waves = [beats, beats - usual]
        if witnesses:
            lasting = distant.median(2, keepdim=True).values
            waves.append(beats - lasting)
            likeness = torch.cat([likeness, _departures(beats, lasting)], -1)
        # Compressed, so that a P wave counts beside a QRS.
        views = torch.stack(waves, -1).mul_(4)
        views *= views.abs().mul_(2).add_(1).rsqrt_()
        facts = [likeness, timing[:, None].expand(-1, beats.shape[1], -1, -1)]
        if levels is not None:
            curves = component_counts(beats, levels).sqrt()
            facts += [curves - 1, curves - curves.mean(2, keepdim=True)]
        return views, torch.cat(facts, -1), timing, sizes > 0
