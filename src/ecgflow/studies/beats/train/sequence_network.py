"""Train and test a network that reads sequences of beats.

The cached samples take the path that `ecgflow annotate` takes, so its scores are that command's.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
import wfdb
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from wfdb.processing import bxb

from ecgflow.cache.entry import ANNOTATIONS
from ecgflow.cache.load import RecordCache
from ecgflow.config.beats import SequenceNetwork
from ecgflow.data.recording import Recording
from ecgflow.learning.labelling import Labelled, label_recording
from ecgflow.learning.loop import Batch, Trainer, descend
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.models.classifiers import ModelSpec, NetworkClassifier
from ecgflow.signal.conditioning import condition
from ecgflow.signal.rhythm import rr_intervals
from ecgflow.signal.segments import LEADS, LENGTH, beat_segments
from ecgflow.studies.beats.metrics import DETECTED, NO_BEAT
from ecgflow.studies.beats.tasks import as_predictions, load_task
from ecgflow.studies.beats.train.distortion import distort
from ecgflow.studies.beats.train.splicing import Sequence, splice


def train(run: Run, recorder: Recorder) -> None:
    method: SequenceNetwork = run.settings["method"]
    trainer = recorder.trainer()
    task = load_task(run)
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
    recorder.save_model(classifier)

    tables = [
        table
        for partition, part in (("validation", task.validation), ("test", task.test))
        for record, rows in part.groupby("record")
        for table in _predict(classifier, caches[record], rows, partition)
    ]
    task.save(recorder, pd.concat(tables))


def _predict(
    classifier: NetworkClassifier, cache: RecordCache, rows: pd.DataFrame, partition: str
) -> Iterator[pd.DataFrame]:
    recording, one_lead = cache.recording(), cache.recording(leads=1)
    samples = np.rint(rows["sample"].to_numpy() * recording.fs / cache.meta["fs"]).astype(np.int64)
    for variant, leads in (("main", recording), ("one-lead", one_lead)):
        labelled = label_recording(classifier, leads, samples)
        yield as_predictions(rows, labelled.called, partition, variant)
    reference = wfdb.read_annotations(cache.file(ANNOTATIONS))
    matched = match_detected(reference, recording, label_recording(classifier, recording))
    known = {column: rows[column].iloc[0] for column in ("patient", "record")}
    yield matched.assign(**known, sample=-1, partition=partition, variant=DETECTED)


def match_detected(
    reference: wfdb.Annotation, recording: Recording, labelled: Labelled
) -> pd.DataFrame:
    """A row for each reference or detected beat, paired as EC57 says, from the first sample on.

    `bxb` gives counts alone, so the rows carry no position.
    """
    symbols = labelled.called["predicted"].tolist()
    found = wfdb.Annotation("found", "test", labelled.samples, symbols)
    counts = bxb(reference, found, recording.fs, recording.length, start=0).counts
    pairs = [
        (NO_BEAT if true in "OX" else true, called)
        for true, row in counts.items()
        for called, count in zip([*"NSVFQ", NO_BEAT, NO_BEAT], row, strict=False)
        for _ in range(count)
    ]
    return pd.DataFrame(pairs, columns=["label", "predicted"])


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
