"""Write abnormal beats into the context rows of normal ones, for an autoencoder to undo."""

import torch
from torch import Tensor, nn

from ecgflow.signal.beat_context import DIFFERENCES, INTERVALS, POINTS, QRS, REACH, SCALE, USUAL

_PLACES = 2 * REACH + 1
_SHAPED = slice(REACH - 1, REACH + 2)
"""The intervals that end in the three beats whose shapes a row holds."""


def with_ectopy(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Inputs and targets. Both vary in height and rhythm as normal beats may, and hold pauses."""
    draw = _Draws(rows)
    usual, differences = rows[:, USUAL], rows[:, DIFFERENCES].unflatten(1, (3, POINTS))
    # Posture changes a beat's height, for minutes on end.
    gain = (0.35 * draw.normal() * draw.chance(0.3)).exp()[..., None]
    differences = gain * differences + (gain - 1) * SCALE * usual[:, None]

    is_real = rows[:, INTERVALS] != 0
    sinus = rows[:, INTERVALS] / SCALE * (0.4 * draw.normal()).exp()
    early = _early_beats(draw)
    ventricular = early & draw.chance(2 * draw.uniform() - 0.8, _PLACES)
    intervals = sinus + _cycles(early, ventricular, draw).log()
    mean = (intervals * is_real).sum(1, keepdim=True) / is_real.sum(1, keepdim=True)

    def joined(differences: Tensor, intervals: Tensor) -> Tensor:
        timing = SCALE * (intervals - mean) * is_real, rows[:, -1:] + mean
        return torch.cat([usual, differences.flatten(1), *timing], 1)

    # A change of all three beats is no less abnormal: a block or an ST shift lasts.
    is_odd = ventricular[:, _SHAPED] | draw.chance(0.03, 3) | draw.chance(0.25)
    changes = is_odd[..., None] * _other_shape(usual, draw)[:, None]
    changes = changes + early[:, _SHAPED, None] * _other_p_wave(usual, draw)[:, None]
    targets = joined(differences, torch.where(early, sinus, intervals))
    return joined(differences + SCALE * changes, intervals), targets


class _Draws:
    """Random numbers for each row of a batch."""

    def __init__(self, rows: Tensor) -> None:
        self._count, self.device = len(rows), rows.device

    def uniform(self, columns: int = 1) -> Tensor:
        return torch.rand(self._count, columns, device=self.device)

    def normal(self, columns: int = 1) -> Tensor:
        return torch.randn(self._count, columns, device=self.device)

    def chance(self, probability: float | Tensor, columns: int = 1) -> Tensor:
        return self.uniform(columns) < probability

    def wave(self, knots: int) -> Tensor:
        return nn.functional.interpolate(self.normal(knots)[:, None], POINTS, mode="linear")[:, 0]


def _early_beats(draw: _Draws) -> Tensor:
    """Scattered, the central one, every second to fourth, or a run."""
    places = torch.arange(-REACH, REACH + 1, device=draw.device)
    away = (places - 4 * draw.normal()).abs()
    phase, period = (12 * draw.uniform()).long(), (2 + 3 * draw.uniform()).long()
    return (
        draw.chance(0.5 * draw.uniform() ** 3, _PLACES)
        | draw.chance(0.12) & (places == 0)
        | draw.chance(0.2) & ((places + phase) % period == 0) & (away < 20 * draw.uniform())
        | draw.chance(0.06) & (away < 7 * draw.uniform())
    )


def _cycles(early: Tensor, ventricular: Tensor, draw: _Draws) -> Tensor:
    """Each interval as a share of the sinus cycle."""
    scatter = 1 + 0.3 * draw.uniform() * draw.normal(_PLACES)
    cut = early * ((0.08 + 0.5 * draw.uniform()) * scatter).clamp(0.03, 0.62)
    owed, after_ventricular = cut.roll(1, 1) * ~early, ventricular.roll(1, 1)
    # An atrial beat resets the sinus node. A ventricular one may even fit between two of its beats.
    repaid = torch.where(after_ventricular, (3 * draw.uniform()).clamp(max=1), 0.9 * draw.uniform())
    interpolated = after_ventricular & (owed > 0.35) & draw.chance(0.25)
    return torch.where(interpolated, owed + 0.08 * draw.uniform(), 1 - cut + owed * repaid)


def _other_shape(usual: Tensor, draw: _Draws) -> Tensor:
    """The way to another person's beat, or a smooth wave."""
    other = usual.roll(1, 0) * (0.5 + draw.uniform()) * (draw.normal() + 0.5).sign()
    toward = (other - usual) * draw.uniform().sqrt()
    return torch.where(draw.chance(0.6), toward, 0.15 * draw.uniform() * draw.wave(12))


def _other_p_wave(usual: Tensor, draw: _Draws) -> Tensor:
    before_qrs = torch.arange(POINTS, device=draw.device) <= QRS.start
    p_wave = usual - usual[:, : QRS.start + 1].mean(1, keepdim=True)
    return (0.06 * draw.wave(20) - p_wave * draw.uniform()) * draw.uniform() * before_qrs
