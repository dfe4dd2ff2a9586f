"""Train a network that reads sequences of beats."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ecgflow.config.beats import SequenceNetwork
from ecgflow.learning.loop import Batch, Trainer, descend
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.models.classifiers import ModelSpec, NetworkClassifier
from ecgflow.signal.conditioning import condition
from ecgflow.signal.rhythm import rr_intervals
from ecgflow.signal.segments import LEADS, LENGTH, beat_segments
from ecgflow.studies.beats.tasks import load_task
from ecgflow.studies.beats.train.distortion import distort
from ecgflow.studies.beats.train.sequence_scoring import finish_run, with_validation
from ecgflow.studies.beats.train.splicing import Sequence, splice


def train(run: Run, recorder: Recorder) -> None:
    method: SequenceNetwork = run.settings["method"]
    trainer = recorder.trainer()
    task = with_validation(load_task(run), run)
    caches = task.beats.caches

    segments, records, first = [], [], 0
    for record, rows in task.train.groupby("record"):
        recording = caches[record].recording()
        signal = condition(recording.read, recording.length, recording.fs)
        times = rows["sample"].to_numpy() / caches[record].meta["fs"]
        segments.append(beat_segments(signal, times * signal.rate))
        beats, targets = first + np.arange(len(rows)), rows["target"].to_numpy()
        records.append(Sequence.recorded(beats, rr_intervals(times)[:-1], targets))
        first += len(rows)

    torch.manual_seed(run.seed)
    length = method.sequence_beats
    shapes = {"segment": [length, LEADS, LENGTH], "interval": [length, 2]}
    spec = ModelSpec(method.model, method.params, task.classes, shapes, None, method.calibration)
    classifier = NetworkClassifier(spec)
    model = classifier.module.to(trainer.device)
    fit_sequences(model, np.concatenate(segments), records, method, trainer)
    finish_run(classifier, task, recorder)


def fit_sequences(
    model: nn.Module,
    segments: np.ndarray,
    records: list[Sequence],
    method: SequenceNetwork,
    trainer: Trainer,
) -> None:
    """Fit it to spliced and distorted sequences of beats."""
    held = torch.as_tensor(segments, device=trainer.device)
    count = method.sequences_per_epoch
    data: dict[str, Tensor] = {}

    def draw(rng: np.random.Generator) -> np.ndarray:
        """Splice anew for each epoch, from its own seed."""
        spliced = splice(records, count, method.sequence_beats, method.splicing, rng)
        data.update(trainer.hold(spliced))
        return np.arange(count)

    def loss_of(model: nn.Module, batch: Batch) -> Tensor:
        with torch.autocast(trainer.device.type, enabled=False):
            distorted = distort(held, batch)
        logits = model({"segment": distorted, "interval": batch["interval"]})
        targets = batch["target"].long()
        losses = cross_entropy(logits.flatten(0, -2), targets.flatten(), reduction="none")
        by_sequence = losses.view(targets.shape).mean(-1)
        return method.loss_knee * (by_sequence / method.loss_knee).log1p().mean()

    trainer.fit("classifier", model, data, descend(loss_of), method.training, draw)
