"""Train the shape network and the joint one, on labelled beats and weakly labelled strips."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ecgflow.config import beats as config
from ecgflow.learning.loop import Batch, Trainer, descend
from ecgflow.models.holter import BEATS, HolterNetwork
from ecgflow.signal.witnesses import CONTEXT_BEATS, WITNESSES, choose_witnesses
from ecgflow.studies.beats.holter import weak_labels as sets
from ecgflow.studies.beats.holter.corpus import Corpus, WeakSequence
from ecgflow.studies.beats.holter.losses import as_mask, as_sets, partial_label_loss, softened
from ecgflow.studies.beats.holter.redrawing import (
    with_bundle_block,
    with_flutter_waves,
    with_foreign_foci,
    with_mimics,
)
from ecgflow.studies.beats.holter.timing import without_onset
from ecgflow.studies.beats.train.distortion import distort
from ecgflow.studies.beats.train.splicing import UNKNOWN, F, N, V, splice

_UNEDITED = config.Splicing(crowd=0, runs=0, new_focus=0, fibrillation=0, fusion=0)
_NOISY_SHARE = 0.3
_SEEK_ECTOPY = 0.5
_STRIP_GROUPS = 2
_RHYTHM_WEIGHT, _RHYTHM_KNEE = 0.4, 0.7
_PRESENCE_WEIGHT, _PRESENCE_KNEE = 0.25, 2.0
_WHOLE_BEATS = 24
"""A strip of up to so many beats is read whole; a longer one is cut to a multiple of eight."""


def fit_shapes(
    network: HolterNetwork,
    corpus: Corpus,
    method: config.HolterNetwork,
    trainer: Trainer,
    stage: str,
) -> None:
    """The timing network is already trained, and stays as it is."""
    segments = torch.as_tensor(np.concatenate(corpus.segments), device=trainer.device)
    network.timing.requires_grad_(False)
    count, length = method.sequences_per_epoch, method.sequence_beats
    beats_a_group = method.training.batch_size * length // _STRIP_GROUPS
    donors = corpus.ventricular_donors()
    data: dict[str, Tensor] = {}
    strips: Iterator[dict[str, np.ndarray]] = iter(())

    def draw(rng: np.random.Generator) -> np.ndarray:
        nonlocal strips
        noisy = round(count * _NOISY_SHARE) if corpus.noisy else 0
        clean = splice(corpus.clean, count - noisy, CONTEXT_BEATS, method.splicing, rng)
        clean = with_bundle_block(with_mimics(clean, rng), corpus.bundle_blocks, rng)
        parts = [with_foreign_foci(clean, donors, rng)]
        if noisy:
            no_flutter = dict.fromkeys(parts[0], np.zeros((noisy, CONTEXT_BEATS), np.float32))
            parts.append(no_flutter | splice(corpus.noisy, noisy, CONTEXT_BEATS, _UNEDITED, rng))
        spliced = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        data.update(trainer.hold(_windows(spliced, length, rng)))
        strips = _strip_batches(corpus.weak, beats_a_group, length, rng)
        return np.arange(count)

    def loss_of(_: nn.Module, batch: Batch) -> Tensor:
        loss = _loss(network, segments, batch, method.loss_knee)
        for _group in range(_STRIP_GROUPS if corpus.weak else 0):
            group = trainer.hold(next(strips))
            loss = loss + _loss(network, segments, group, method.loss_knee) / _STRIP_GROUPS
        return loss

    trainer = replace(trainer, cuda_graphs=False)  # Strips differ in length from step to step.
    trainer.fit(stage, network, data, descend(loss_of, on_cpus_too=True), method.training, draw)


def _loss(network: HolterNetwork, segments: Tensor, batch: Batch, knee: float) -> Tensor:
    with torch.autocast(segments.device.type, enabled=False):
        distorted = distort(segments, batch)
        if "flutter_cycle" in batch:
            distorted = with_flutter_waves(
                distorted, batch["flutter_cycle"], batch["flutter_delay"]
            )
    read = network({"segment": distorted, "interval": batch["interval"]})
    told = network.not_atrial(read.detach())
    if is_strip := "place" not in batch:
        timing = network.timing(batch["interval"][:, :-WITNESSES, 0], told)
    else:
        told = batch["context_ventricular"].scatter(1, batch["place"], told)
        timing = network.timing(batch["context_interval"], told)
        timing = timing.take_along_dim(batch["place"][..., None], 1)
    beats, rhythms = network.join(read, timing)
    if is_strip:
        beat_loss = softened(partial_label_loss(beats, batch["beats"]), knee)
        surest = beats.amax(1) * as_mask(batch["present"], len(BEATS))
        beat_loss = beat_loss + _PRESENCE_WEIGHT * softened(-surest.sum(-1), _PRESENCE_KNEE)
        allowed = batch["rhythms"]
    else:
        beat_loss = softened(
            partial_label_loss(beats, as_sets(batch["target"], sets.ANY_BEAT)), knee
        )
        # Where nobody labelled the rhythm, it is no fibrillation unless the timing is clear.
        is_clear = timing[..., 3:].softmax(-1)[..., 0] < 0.1
        allowed = as_sets(batch["rhythm"], torch.where(is_clear, sets.ATRIAL, sets.SINUS))
    rhythm_loss = softened(partial_label_loss(rhythms, allowed), _RHYTHM_KNEE)
    return beat_loss + _RHYTHM_WEIGHT * rhythm_loss


def _windows(
    spliced: dict[str, np.ndarray], length: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Shapes are read in a window of each sequence, and timing in all of it."""
    target = spliced["target"]
    seeking = rng.random((len(target), 1)) < _SEEK_ECTOPY
    centres = (rng.random(target.shape) + (seeking & (target != N))).argmax(1)
    starts = (centres - rng.integers(length, size=len(target))).clip(0, CONTEXT_BEATS - length)
    rows, place = np.arange(len(target))[:, None], starts[:, None] + np.arange(length)
    context = {
        "place": place,
        "context_interval": spliced["interval"][..., 0],
        "context_ventricular": np.isin(target, (V, F, BEATS.index("no beat"))).astype(np.float32),
    }
    spliced = spliced | {"target": np.where(without_onset(target), UNKNOWN, target)}
    shown = np.hstack([place, choose_witnesses(spliced["interval"][..., 0])])
    return context | {
        name: values[rows, place if name in ("target", "rhythm") else shown]
        for name, values in spliced.items()
    }


def _strip_batches(
    strips: list[WeakSequence], beats: int, longest: int, rng: np.random.Generator
) -> Iterator[dict[str, np.ndarray]]:
    """Without end, about so many beats from strips of one length, which then need no padding."""
    by_length = defaultdict(list)
    for strip in strips:
        count = min(len(strip.beats), longest)
        by_length[count if count <= _WHOLE_BEATS else count // 8 * 8].append(strip)
    lengths = list(by_length)
    weights = [np.array([strip.weight for strip in by_length[length]]) for length in lengths]
    # A batch has fewer long strips than short ones, so it is drawn more often.
    odds = np.array([own.sum() * length**0.5 for own, length in zip(weights, lengths, strict=True)])
    while True:
        group = rng.choice(len(lengths), p=odds / odds.sum())
        length, own = lengths[group], weights[group]
        rows = defaultdict(list)
        for number in rng.choice(len(own), min(len(own), -(-beats // length)), p=own / own.sum()):
            strip = by_length[length][number]
            spare = len(strip.beats) - length
            at = (spare if strip.present else rng.integers(spare + 1)) + np.arange(length)
            shown = np.concatenate([at, choose_witnesses(strip.interval[:-1])])
            rows["beat"].append(strip.first + shown)
            rows["interval"].append(strip.interval[shown[:, None] + [0, 1]].astype(np.float32))
            rows["beats"].append(strip.beats[at])
            rows["rhythms"].append(strip.rhythms[at])
            rows["present"].append(np.array(strip.present))
        yield {name: np.stack(values) for name, values in rows.items()}
