"""One run: gather every source's training people, fit the network, and measure it on the rest."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from ecgflow.cache.load import RecordCache
from ecgflow.config.beats import HolterNetwork
from ecgflow.data.strips import stored_strips
from ecgflow.errors import EcgflowError
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.models.classifiers import Classifier, ModelSpec, NetworkClassifier
from ecgflow.models.holter import RHYTHMS
from ecgflow.signal.segments import LEADS, LENGTH
from ecgflow.studies.beats.holter import measures
from ecgflow.studies.beats.holter.corpus import Corpus, real_noises, timed_sequences
from ecgflow.studies.beats.holter.fitting import fit_shapes
from ecgflow.studies.beats.holter.scores import COLUMNS, MEASURES
from ecgflow.studies.beats.holter.timing import fit_timing
from ecgflow.studies.beats.tasks import Task, load_task
from ecgflow.studies.beats.train.sequence_scoring import finish_run, with_validation


def train(run: Run, recorder: Recorder) -> None:
    method: HolterNetwork = run.settings["method"]
    trainer, task = recorder.trainer(), with_validation(load_task(run), run)
    strips, timed = _collections(run, method.strips), _collections(run, method.beat_times)
    corpus = gather(run, task, list(strips.values()))

    torch.manual_seed(run.seed)
    shapes = {
        "segment": [method.sequence_beats, LEADS, LENGTH],
        "interval": [method.sequence_beats, 2],
    }
    about = method.model, method.params, task.classes, shapes, None, method.calibration
    classifier = NetworkClassifier(ModelSpec(*about, rhythms=list(RHYTHMS)))
    network = classifier.module.to(trainer.device)
    fit_timing(network.timing, timed_sequences(timed.values()) + corpus.clean, method, trainer)
    fit_shapes(network, corpus, method, trainer)
    del corpus

    rows = [row for side in ("validation", "test") for row in measure(classifier, run, task, side)]
    counts = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[-2:], float))
    counts.to_parquet(recorder.folder / MEASURES, index=False)
    finish_run(classifier, task, recorder)


def gather(run: Run, task: Task, strips: list[RecordCache]) -> Corpus:
    corpus, rng = Corpus(), np.random.default_rng(run.seed)
    for cache in strips:
        for strip in stored_strips(cache, "train"):
            corpus.add_strip(strip, rng)
    for cache in _rhythm_records(run, tested=False):
        corpus.add_rhythm_record(cache)
    noises = real_noises(strips, "train")
    for record in task.train["record"].unique():
        corpus.add_record(
            task.beats.caches[record], run.settings["method"].noisy_copies, noises, rng
        )
    return corpus


def measure(
    classifier: Classifier, run: Run, task: Task, partition: str
) -> Iterator[tuple[object, ...]]:
    """Rows of `COLUMNS`. A further source is scored as an experiment of its own name."""
    method = run.settings["method"]
    strips = _collections(run, method.strips)
    for source, cache in strips.items():
        for strip in stored_strips(cache, partition):
            for count in measures.strip_counts(classifier, strip):
                yield source, partition, strip.patient, *count
    for source, cache in _collections(run, method.beat_times).items():
        for patient, count in measures.timing_counts(classifier, cache, partition):
            yield source, partition, patient, *count
    noises = real_noises(strips.values(), partition)
    test_of = {record: name for name, records in run.tests.items() for record in records}
    records = [task.beats.caches[name] for name in getattr(task, partition)["record"].unique()]
    for cache in [*records, *(_rhythm_records(run, tested=True) if partition == "test" else [])]:
        record = cache.meta["record"]
        name = test_of.get(record, run.experiment) if cache.meta["beats"] else record.split("/")[0]
        for count in measures.record_counts(classifier, cache, noises):
            yield name, partition, cache.meta["patient"], *count


def _collections(run: Run, sources: list[str]) -> dict[str, RecordCache]:
    caches = {e.source: RecordCache(e.folder) for e in run.entries if e.source in sources}
    for source, cache in caches.items():
        if "partition" not in cache:
            raise EcgflowError(f"{source} has no fixed split, as strips and beat times need.")
    return caches


def _rhythm_records(run: Run, tested: bool) -> list[RecordCache]:
    own = (e for e in run.entries if not e.reader and not e.beat_labels)
    return [RecordCache(e.folder) for e in own if (e.id in run.settings["rhythm_tests"]) == tested]
