"""Changes to the waveforms of training sequences, made on the device at every step.

Beats are (sequences, leads, beats, samples) here.
"""

import torch
from torch import Tensor

from ecgflow.learning.loop import Batch
from ecgflow.signal.conditioning import RATE
from ecgflow.signal.segments import CENTRE, LENGTH
from ecgflow.studies.beats.train.splicing import ECTOPIC_P, FIBRILLATING


def distort(segments: Tensor, batch: Batch) -> Tensor:
    """A batch of spliced sequences, as other hearts, leads and recorders might have given them."""
    beats = segments[batch["beat"]].transpose(1, 2).contiguous().float()
    present = beats[..., CENTRE - 8 : CENTRE + 8].abs().amax(-1, keepdim=True) > 0
    draw = _Draws(beats)
    if "partner" in batch:  # Sequences that were not spliced have none.
        partners = segments[batch["partner"]].transpose(1, 2).float()
        beats.lerp_(partners, batch["blend"][:, None, :, None] * _ramp(draw.time, -0.11, -0.07))
        beats = _redraw_atria(beats, batch, draw)
    beats = _reshape(beats, draw)
    beats = _add_noise(beats, draw)

    # Many users have one lead.
    second = torch.arange(beats.shape[1], device=beats.device)[:, None, None] > 0
    kept = (second == draw.chance(0.3, draw.sequence)) | draw.chance(0.65, draw.sequence)
    kept = kept | ~(present & kept).any(1, keepdim=True)
    return beats.mul_(present & kept).transpose(1, 2)


class _Draws:
    """Random values, one for each sequence, lead or beat."""

    def __init__(self, beats: Tensor) -> None:
        count, leads, length, _ = beats.shape
        self.sequence, self.lead = (count, 1, 1, 1), (count, leads, 1, 1)
        self.beat, self.beat_and_lead = (count, 1, length, 1), (count, leads, length, 1)
        self.time = (torch.arange(LENGTH, device=beats.device) - CENTRE) / RATE

    def uniform(self, low: float, high: float, shape: tuple[int, ...]) -> Tensor:
        return self.time.new_empty(shape).uniform_(low, high)

    def chance(self, odds: float, shape: tuple[int, ...]) -> Tensor:
        return self.uniform(0, 1, shape) < odds


def _ramp(time: Tensor, zero_at: float, one_at: float) -> Tensor:
    return ((time - zero_at) / (one_at - zero_at)).clamp(0, 1)


def _at(beats: Tensor, time: Tensor) -> Tensor:
    position = (time * RATE + CENTRE).clamp(0, LENGTH - 1.001)
    left = position.long().expand(*beats.shape[:-1], -1)
    return beats.gather(-1, left).lerp_(beats[..., 1:].gather(-1, left), position.frac())


def _redraw_atria(beats: Tensor, batch: Batch, draw: _Draws) -> Tensor:
    """Before the QRS, put the end of the previous beat, and another P wave or none."""
    atria, time = batch["atria"][:, None, :, None], draw.time[:CENTRE]
    since = time + batch["interval"][:, None, :, :1]
    tail = _at(beats.roll(1, 2), since) * _ramp(since, 0.52, 0.42)
    level = beats[..., CENTRE - 12 : CENTRE - 8].mean(-1, keepdim=True)
    shifted = time - draw.uniform(-0.04, 0.03, draw.sequence)
    outline = _ramp(shifted, -0.3, -0.25) * _ramp(shifted, -0.08, -0.105)
    height = draw.uniform(-1.2, 1.3, draw.lead) * (atria == ECTOPIC_P)
    p_wave = (_at(beats, shifted) - level) * outline * height
    redrawn = tail + level * _ramp(time, -0.3, -0.1) + p_wave
    beats[..., :CENTRE].lerp_(redrawn, _ramp(time, -0.06, -0.093) * (atria > 0))

    speed = draw.uniform(25, 50, draw.sequence) * draw.uniform(0.85, 1.15, draw.beat)
    waves = (speed * draw.time + draw.uniform(0, 6.3, draw.beat)).sin()
    amplitude = draw.uniform(0, 0.25, draw.lead).square() * (atria == FIBRILLATING)
    return beats.addcmul_(waves, amplitude)


def _reshape(beats: Tensor, draw: _Draws) -> Tensor:
    """Some of another patient's usual shape, another axis, other widths and heights."""
    usual = beats.mean(2, keepdim=True)
    graft = draw.uniform(0, 0.5, draw.sequence) * draw.chance(0.5, draw.sequence)
    beats += (usual.roll(1, 0) - usual) * (draw.time > -0.07) * graft
    beats.addcmul_(beats.flip(1), draw.uniform(-1, 1, draw.lead) * draw.chance(0.4, draw.lead))
    time = draw.time * draw.uniform(-0.15, 0.15, draw.sequence).exp()
    time = time + draw.uniform(-0.012, 0.012, draw.sequence)
    time = time + draw.uniform(-0.004, 0.004, draw.beat)
    sign = 1 - 2 * draw.chance(0.25, draw.lead).float()
    p_and_t = 1 + draw.uniform(-0.5, 0.5, draw.lead) * _ramp(draw.time.abs(), 0, 0.1).square()
    breath = 1 + draw.uniform(-1, 1, draw.beat_and_lead) * draw.uniform(0, 0.15, draw.lead)
    return _at(beats, time).mul_(sign * p_and_t).mul_(breath)


def _add_noise(beats: Tensor, draw: _Draws) -> Tensor:
    """Muscle noise and electrode motion, with bursts of four beats."""
    count, leads, length, _ = beats.shape
    # One sequence's worth serves the whole batch, since drawing it is slow on a CPU.
    white = torch.randn_like(beats[:1])
    slow = white.cumsum(-1) / 5
    bursts = draw.chance(0.1, (count, leads, -(-length // 4), 1)).repeat_interleave(4, 2)
    bursts = bursts[:, :, :length] * draw.chance(0.4, draw.lead) * draw.uniform(0, 0.25, draw.lead)
    loudness = draw.uniform(0, 0.2, draw.lead).square() + bursts
    beats.addcmul_(white, loudness * draw.uniform(0, 0.5, draw.lead))
    motion = slow - slow.mean(-1, keepdim=True)
    return beats.addcmul_(motion, loudness * draw.uniform(0, 1, draw.lead))
