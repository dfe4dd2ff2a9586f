"""One run: gather every source's training people, fit the network, and measure it on the rest."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from ecgflow.cache.load import RecordCache
from ecgflow.config.beats import HolterNetwork
from ecgflow.data.strips import stored_strips
from ecgflow.errors import EcgflowError
from ecgflow.learning.loop import Trainer
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.learning.splits import validation_split
from ecgflow.models.classifiers import Classifier, ModelSpec, NetworkClassifier
from ecgflow.models.holter import RHYTHMS
from ecgflow.signal.segments import LEADS, LENGTH
from ecgflow.studies.beats.holter import measures
from ecgflow.studies.beats.holter.corpus import Corpus, real_noises, timed_sequences
from ecgflow.studies.beats.holter.fitting import fit_shapes
from ecgflow.studies.beats.holter.scores import COLUMNS, MEASURES
from ecgflow.studies.beats.holter.timing import fit_timing
from ecgflow.studies.beats.tasks import Task, load_task
from ecgflow.studies.beats.train.sequence_scoring import calibrate, finish_run, with_validation


def train(run: Run, recorder: Recorder) -> None:
    method: HolterNetwork = run.settings["method"]
    trainer, task = recorder.trainer(), with_validation(load_task(run), run)
    torch.manual_seed(run.seed)
    shapes = {
        "segment": [method.sequence_beats, LEADS, LENGTH],
        "interval": [method.sequence_beats, 2],
    }
    about = method.model, method.params, task.classes, shapes, None, method.calibration
    classifier = NetworkClassifier(ModelSpec(*about, rhythms=list(RHYTHMS)))
    fit(classifier, run, task, trainer)

    rows = [row for side in ("validation", "test") for row in measure(classifier, run, task, side)]
    counts = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[-2:], float))
    counts.to_parquet(recorder.folder / MEASURES, index=False)
    finish_run(classifier, task, recorder)


def fit(classifier: NetworkClassifier, run: Run, task: Task, trainer: Trainer) -> None:
    """In two rounds. Some training patients join for the second, having first served calibration.

    A few patients make most of the errors, so the validation patients alone tell too little.
    """
    method, rng = run.settings["method"], np.random.default_rng(run.seed)
    strips = list(_collections(run, method.strips).values())
    corpus, noises = _weakly_labelled(run, strips, rng), real_noises(strips, "train")
    timed = timed_sequences(_collections(run, method.beat_times).values())
    network = classifier.module.to(trainer.device)

    def learn(beats: pd.DataFrame, stage: str) -> None:
        for record in beats["record"].unique():
            corpus.add_record(task.beats.caches[record], method.noisy_copies, noises, rng)
        fit_timing(network.timing, timed + corpus.clean, method, trainer, f"{stage}timing")
        fit_shapes(network, corpus, method, trainer, f"{stage}classifier")

    rest = task.train
    if not method.calibration and method.calibration_share * len(task.split.train) >= 1:
        late = validation_split(task.split.train, method.calibration_share, rng).validation
        is_late = rest["patient"].isin(late)
        learn(rest[~is_late], "first_")
        rest = rest[is_late]
        calibrate(classifier, task, pd.concat([rest, task.validation]))
    learn(rest, "")


def _weakly_labelled(run: Run, strips: list[RecordCache], rng: np.random.Generator) -> Corpus:
    corpus = Corpus()
    for cache in strips:
        for strip in stored_strips(cache, "train"):
            corpus.add_strip(strip, rng)
    for cache in _rhythm_records(run, tested=False):
        corpus.add_rhythm_record(cache)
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
