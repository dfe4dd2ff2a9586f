"""Train the monitor, and score it on patients that it has not seen."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import torch

from ecgflow.cache.entry import CacheEntry
from ecgflow.cache.load import RecordCache
from ecgflow.config.anomaly import MonitorExperiment, Rules
from ecgflow.data.recording import Annotations, Recording
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import MODEL, Run
from ecgflow.learning.splits import fold_split
from ecgflow.monitor.augmentation import augment
from ecgflow.monitor.episodes import Reference, compare
from ecgflow.monitor.inference import AlertStream, Predictor
from ecgflow.monitor.networks import LeadNetwork, MonitorModel
from ecgflow.monitor.training import beat_examples, fit_network, new_model, rhythm_examples
from ecgflow.studies.anomaly.metrics import run_metrics

_SECONDS_A_READ = 3600


def train(run: Run, recorder: Recorder) -> None:
    experiment: MonitorExperiment = run.settings["experiment"]
    trainer, rng = recorder.trainer(), np.random.default_rng(run.seed)
    trained = [entry for entry in run.entries if entry.id not in run.test_records]
    in_turn = [entry for entry in trained if entry.id in run.settings["left_out_in_turn"]]
    people = {entry.patient for entry in in_turn}
    folds = [fold_split(people, experiment.folds, fold).test for fold in range(experiment.folds)]
    augmented = [
        (entry.patient, *version)
        for entry in trained
        for version in augment(*_labelled(entry), experiment.speeds, rng)
    ]

    torch.manual_seed(run.seed)
    model = new_model(experiment, recorder.simulated)
    examples = [beat_examples(*version) for version in augmented if version[0] not in people]
    fit_network("beats", model.beats, examples, experiment.beat_training, trainer)
    beats = Predictor(model.beats)
    examples = [rhythm_examples(*version, beats) for version in augmented]
    del augmented

    tables = []
    # The last network, which leaves nobody out, is the one that is saved.
    for fold, left_out in enumerate([*folds, []]):
        torch.manual_seed(run.seed)
        model.rhythm = LeadNetwork(**model.about["rhythm"])
        kept = [part for part in examples if part.patient not in left_out]
        stage = f"rhythm-fold{fold}" if left_out else "rhythm"
        fit_network(stage, model.rhythm, kept, experiment.rhythm_training, trainer)
        tables += _evaluate(model, (e for e in in_turn if e.patient in left_out), run.experiment)
    for name, records in run.tests.items():
        tables += _evaluate(model, (entry for entry in run.entries if entry.id in records), name)
    model.cpu().save(recorder.folder / MODEL)

    predictions = pd.concat(tables, ignore_index=True)
    patients = {"train": sorted({entry.patient for entry in trained}), "folds": folds}
    recorder.save_result(predictions, run_metrics(predictions, run), patients=patients)


def _labelled(entry: CacheEntry) -> tuple[Recording, Annotations]:
    cache = RecordCache(entry.folder)
    return cache.recording(), cache.labels()


def _evaluate(model: MonitorModel, entries: Iterable[CacheEntry], name: str) -> list[pd.DataFrame]:
    tables = []
    for entry in entries:
        recording, labels = _labelled(entry)
        fs, leads = recording.fs, len(recording.channels)
        no_runs = Rules(**model.about["rules"]).model_copy(update={"run_beat": 1.0})
        variants = {"main": (leads, None), "one-lead": (1, None), "rhythm-only": (leads, no_runs)}
        reference = Reference.of(labels, recording.length, fs)
        size = round(_SECONDS_A_READ * fs)
        for variant, (count, rules) in variants.items():
            stream = AlertStream(model, fs, count, rules)
            alerts = [
                alert
                for start in range(0, recording.length, size)
                for alert in stream.feed(recording.read(start, start + size)[:, :count])
            ]
            who = {"patient": entry.patient, "record": entry.id, "partition": "test"}
            rows = compare(alerts, reference)
            tables.append(rows.assign(experiment=name, variant=variant, **who))
    return tables
