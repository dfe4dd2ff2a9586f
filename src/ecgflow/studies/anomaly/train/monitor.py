"""Train the monitor, and score it on patients that it has not seen."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import torch

from ecgflow.cache.entry import CacheEntry
from ecgflow.cache.load import RecordCache
from ecgflow.config.anomaly import MonitorExperiment, Rules
from ecgflow.data.recording import Annotations, Recording
from ecgflow.data.strips import Strip, stored_strips
from ecgflow.errors import EcgflowError
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import MODEL, Run
from ecgflow.learning.splits import fold_split
from ecgflow.monitor.alarms import Alarm
from ecgflow.monitor.augmentation import augment, extract
from ecgflow.monitor.episodes import Reference, compare
from ecgflow.monitor.inference import AlertStream, Predictor
from ecgflow.monitor.networks import LeadNetwork, MonitorModel
from ecgflow.monitor.rules import AlertRules
from ecgflow.monitor.training import (
    alarm_beat_examples,
    alarm_rhythm_examples,
    beat_examples,
    calm_beat_examples,
    calm_rhythm_examples,
    fit_network,
    new_model,
    rhythm_examples,
)
from ecgflow.studies.anomaly.metrics import run_metrics

_SECONDS_A_READ = 3600
_NORMAL, _NOISY, _OTHER = "verdict:normal", "verdict:noisy", "verdict:other"
# Most strips are clean, and teach little.
_CALM_EVERY = 3
# Many true alarms of a rate are for fewer beats than ours count, or for milder rates.
_CLOSER_LIMITS = {"bradycardia": 46, "tachycardia": 125}


def train(run: Run, recorder: Recorder) -> None:
    experiment: MonitorExperiment = run.settings["experiment"]
    trainer, rng = recorder.trainer(), np.random.default_rng(run.seed)
    trained = [e for e in run.entries if e.id not in run.test_records and not e.reader]
    alarms = [
        (strip.patient, extract(strip.samples, strip.fs), Alarm.ending(strip))
        for _, strip in _strips(run, "train")
    ]
    calm = [
        (strip, extract(strip.samples[:, :2], strip.fs))
        for number, (_, strip) in enumerate(_strips(run, "train", calm=True))
        if _NOISY in strip.labels or (number % _CALM_EVERY == 0 and _OTHER not in strip.labels)
    ]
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
    examples += [alarm_beat_examples(*alarm) for alarm in alarms]
    examples += [
        calm_beat_examples(strip.patient, features)
        for strip, features in calm
        if strip.labels & {_NORMAL, _NOISY}
    ]
    fit_network("beats", model.beats, examples, experiment.beat_training, trainer)
    beats = Predictor(model.beats)
    examples = [rhythm_examples(*version, beats) for version in augmented]
    examples += [alarm_rhythm_examples(*alarm, beats) for alarm in alarms]
    examples += [calm_rhythm_examples(strip.patient, features, beats) for strip, features in calm]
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
    for partition in ("validation", "test"):
        tables += _evaluate_alarms(model, run, partition)
    model.cpu().save(recorder.folder / MODEL)

    predictions = pd.concat(tables, ignore_index=True)
    patients = {"train": sorted({entry.patient for entry in trained}), "folds": folds}
    patients["alarms"] = [patient for patient, _, _ in alarms]
    recorder.save_result(predictions, run_metrics(predictions, run), patients=patients)


def _labelled(entry: CacheEntry) -> tuple[Recording, Annotations]:
    cache = RecordCache(entry.folder)
    return cache.recording(), cache.labels()


def _strips(run: Run, partition: str, calm: bool = False) -> Iterator[tuple[str, Strip]]:
    for entry in run.entries:
        if entry.reader and (entry.id in run.settings["calm"]) == calm:
            cache = RecordCache(entry.folder)
            if "partition" not in cache:
                raise EcgflowError(f"{entry.source} holds no strips to train a monitor on.")
            yield from ((entry.source, strip) for strip in stored_strips(cache, partition))


def _variants(model: MonitorModel, leads: int) -> dict[str, tuple[int, Rules]]:
    rules = Rules(**model.about["rules"])
    no_runs = rules.model_copy(update={"run_beat": 1.0})
    return {"main": (leads, rules), "one-lead": (1, rules), "rhythm-only": (leads, no_runs)}


def _evaluate_alarms(model: MonitorModel, run: Run, partition: str) -> list[pd.DataFrame]:
    tables, name = [], f"{run.experiment}-alarms" + "-validation" * (partition != "test")
    for source, strip in _strips(run, partition):
        alarm, record = Alarm.ending(strip), f"{source}/{strip.name}"
        who = {"patient": f"{source}/{strip.patient}", "record": record, "partition": "test"}
        variants = _variants(model, leads := strip.samples.shape[1])
        variants["closer-limits"] = leads, variants["main"][1].model_copy(update=_CLOSER_LIMITS)
        for variant, (count, rules) in variants.items():
            stream = AlertStream(model, strip.fs, count, AlertRules(rules))
            rows = alarm.compare(stream.feed(strip.samples[:, :count]))
            tables.append(rows.assign(experiment=name, variant=variant, **who))
    return tables


def _evaluate(model: MonitorModel, entries: Iterable[CacheEntry], name: str) -> list[pd.DataFrame]:
    tables = []
    for entry in entries:
        recording, labels = _labelled(entry)
        fs, leads = recording.fs, len(recording.channels)
        reference = Reference.of(labels, recording.length, fs)
        size = round(_SECONDS_A_READ * fs)
        for variant, (count, rules) in _variants(model, leads).items():
            stream = AlertStream(model, fs, count, AlertRules(rules))
            alerts = [
                alert
                for start in range(0, recording.length, size)
                for alert in stream.feed(recording.read(start, start + size)[:, :count])
            ]
            who = {"patient": entry.patient, "record": entry.id, "partition": "test"}
            rows = compare(alerts, reference, rules)
            tables.append(rows.assign(experiment=name, variant=variant, **who))
    return tables
