"""Training sequences, spliced from real beats into rhythms that few training patients have.

They are training input alone: every score comes from recordings as they were made.
"""

from dataclasses import dataclass

import numpy as np

from ecgflow.config.beats import Splicing
from ecgflow.signal.rhythm import RR_LIMITS_S

N, S, V, F = 0, 1, 2, 3
SINUS, AFIB, AFL, UNKNOWN = 0, 1, 2, -1
AS_RECORDED, ECTOPIC_P, FIBRILLATING = 0, 1, 2
_SEEK_ECTOPY, _TEMPO_SPREAD = 0.3, 0.12


@dataclass
class Sequence:
    beat: np.ndarray
    """Each beat's row among the training segments."""
    interval: np.ndarray
    """Seconds before each beat."""
    target: np.ndarray
    atria: np.ndarray
    """How each beat's P wave is to be redrawn."""
    partner: np.ndarray
    blend: np.ndarray
    """How much of its `partner` beat is blended into each."""
    rhythm: np.ndarray
    """The sustained rhythm at each beat."""

    @classmethod
    def recorded(
        cls,
        beats: np.ndarray,
        intervals: np.ndarray,
        targets: np.ndarray,
        rhythms: np.ndarray | int = UNKNOWN,
    ) -> "Sequence":
        rows, untouched = beats.astype(np.int32), np.full(len(beats), AS_RECORDED, np.int8)
        unblended = np.zeros(len(beats), np.float32)
        intervals, targets = intervals.astype(np.float32), targets.astype(np.int8)
        rhythms = np.full(len(beats), rhythms, np.int8)
        return cls(rows, intervals, targets, untouched, rows, unblended, rhythms)

    def take(self, order: np.ndarray) -> "Sequence":
        return Sequence(*(values[order] for values in vars(self).values()))


def splice(
    records: list[Sequence], count: int, length: int, chances: Splicing, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """`count` sequences, each field as `(count, length)`; `interval` is before and after."""
    edits = (_crowd, _runs, _new_focus, _fibrillate, None)
    odds = [chances.crowd, chances.runs, chances.new_focus, chances.fibrillation]
    choices = rng.choice(len(edits), count, p=[*odds, max(0, 1 - sum(odds))])
    ectopic = [np.flatnonzero((r.target == S) | (r.target == V)) for r in records]
    sequences = []
    for number, choice in zip(rng.integers(len(records), size=count), choices, strict=True):
        record, edit, size = records[number], edits[choice], length + 1
        centre = rng.integers(len(record.beat))
        if len(ectopic[number]) and (edit in (_crowd, _runs) or rng.random() < _SEEK_ECTOPY):
            centre = rng.choice(ectopic[number])
        span = size * (6 if edit is _crowd else 1)
        start = min(max(0, int(centre - rng.integers(span))), max(0, len(record.beat) - span))
        sequence = record.take((start + np.arange(span)) % len(record.beat))
        if rng.random() < chances.fusion:
            _fuse(sequence, rng)
        if edit:
            sequence = edit(sequence, rng)
        sequence = sequence.take(np.arange(size) % len(sequence.beat))
        sequence.interval *= rng.lognormal(0, _TEMPO_SPREAD) * rng.lognormal(0, 0.005, size)
        sequences.append(sequence)
    bank = {name: np.stack([vars(s)[name] for s in sequences]) for name in vars(sequences[0])}
    intervals = bank.pop("interval").clip(*RR_LIMITS_S)
    around = np.stack([intervals[:, :-1], intervals[:, 1:]], -1)
    return {name: values[:, :-1] for name, values in bank.items()} | {"interval": around}


def _crowd(sequence: Sequence, rng: np.random.Generator) -> Sequence:
    """Drop normal beats that follow normal ones, until ectopic beats are common."""
    plain = (sequence.target == N) & (np.roll(sequence.target, 1) == N)
    spared = rng.random(len(plain)) < 2 * rng.uniform(0.1, 0.5) ** 2
    spared[0] = True
    crowded = sequence.take(np.flatnonzero(~plain | spared))
    return _runs(crowded, rng) if rng.random() < 0.5 else crowded


def _runs(sequence: Sequence, rng: np.random.Generator) -> Sequence:
    """Follow ectopic beats with more of their kind."""
    kind = S if rng.random() < 0.7 and (sequence.target == S).any() else V
    members = np.flatnonzero(sequence.target == kind)
    if not len(members):
        return sequence
    repeats = np.ones(len(sequence.beat), int)
    long = len(members) < 8 and rng.random() < 0.5
    repeats[members] = rng.geometric(1 / (20 if long else rng.uniform(1.5, 5)), len(members))
    order = np.repeat(np.arange(len(repeats)), repeats)
    added = np.r_[False, np.diff(order) == 0]
    pace = sequence.interval[order] * rng.uniform(0.75, 1.05)
    order[added] = rng.choice(members, added.sum())
    longer = sequence.take(order)
    longer.interval[added] = pace[added] * rng.lognormal(0, rng.uniform(0.01, 0.08), added.sum())
    if kind == S:
        _delay_sinus(longer, rng)
    return longer


def _fuse(sequence: Sequence, rng: np.random.Generator) -> None:
    """Let the ventricular focus fire just as some normal beats arrive."""
    ventricular = sequence.beat[sequence.target == V]
    if len(ventricular):
        fused = (sequence.target == N) & (rng.random(len(sequence.beat)) < rng.uniform(0, 0.15))
        sequence.partner[fused] = rng.choice(ventricular, fused.sum())
        sequence.blend[fused] = rng.uniform(0.25, 0.7, fused.sum())
        sequence.interval[fused] *= rng.uniform(0.92, 1, fused.sum())
        sequence.target[fused] = F


def _new_focus(sequence: Sequence, rng: np.random.Generator) -> Sequence:
    """Let an atrial focus take over some normal beats, singly or in runs."""
    size = len(sequence.beat)
    run, rest = np.exp(rng.uniform(0, 2.5) * (rng.random() < 0.7)), np.exp(rng.uniform(0, 4))
    lengths = np.column_stack([rng.geometric(1 / rest, size), rng.geometric(1 / run, size)]).ravel()
    taken = (np.repeat(np.arange(2 * size) % 2, lengths)[:size] == 1) & (sequence.target == N)
    taken &= sequence.rhythm <= SINUS
    sinus = np.median(sequence.interval)
    pace = max(0.33, sinus * rng.uniform(0.5, 0.82))
    sequence.interval[taken] = pace * rng.lognormal(0, rng.uniform(0.01, 0.08), taken.sum())
    sequence.interval[np.roll(taken, 1) & ~taken] *= rng.uniform(1, 1.25)
    sequence.target[taken], sequence.atria[taken] = S, ECTOPIC_P
    _delay_sinus(sequence, rng)
    return sequence


def _delay_sinus(sequence: Sequence, rng: np.random.Generator) -> None:
    """In some hearts the sinus node is slow, and slower still to recover from an atrial run."""
    if rng.random() < 0.3:
        sinus = sequence.target == N
        sequence.interval[sinus] *= rng.uniform(1, 2) * rng.lognormal(0, 0.03, sinus.sum())
        waking = sinus & (np.roll(sequence.target, 1) == S)
        sequence.interval[waking] *= 1 + rng.exponential(0.2, waking.sum())


def _fibrillate(sequence: Sequence, rng: np.random.Generator) -> Sequence:
    """Atrial fibrillation or flutter, in which an early conducted beat counts as normal."""
    size = len(sequence.beat)
    edge = rng.integers(-2 * size, size - 20)
    inside = np.arange(size)[:: rng.choice([-1, 1])] >= edge
    conducted = inside & (sequence.target <= S)
    mean = rng.uniform(0.45, 1.05)
    sequence.rhythm[inside] = AFIB
    if rng.random() < 0.8:
        intervals = 0.3 + (mean - 0.3) * rng.gamma(shape := rng.uniform(2, 14), 1 / shape, size)
    else:
        sequence.rhythm[inside] = AFL
        ratios = rng.choice([2, 3, 4], size, p=rng.dirichlet([1, 0.5, 1]))
        intervals = rng.uniform(0.19, 0.26) * ratios * rng.lognormal(0, 0.05, size)
    sequence.interval[conducted] = intervals[conducted]
    sequence.interval[inside & ~conducted] = sequence.interval[inside & ~conducted].clip(max=mean)
    sequence.target[conducted], sequence.atria[conducted] = N, FIBRILLATING
    return sequence
