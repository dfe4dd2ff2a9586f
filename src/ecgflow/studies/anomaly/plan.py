"""The runs that the config asks of this study. Light enough to import while planning."""

from collections.abc import Iterator
from itertools import chain, product
from typing import Any

from ecgflow.config.anomaly import Anomaly, AnomalyExperiment, Autoencoder, MonitorExperiment
from ecgflow.errors import EcgflowError
from ecgflow.learning.planning import Planning, need_beat_labels, refuse_leak
from ecgflow.learning.runs import Run

MONITOR = "monitor"
EXAMPLES = "examples.npz"
"""In a run's folder: a few beats and their reconstructions, if they may be shown."""
NOTICES = "notices.parquet"
"""In the run of a `ContextAutoencoder`: where it raises `unusual_shape`, and where it should."""


def records_used(anomaly: Anomaly) -> dict[str, list[str]]:
    used = {}
    for name, one in anomaly.experiments.items():
        used[name] = [*one.records, *one.validation_records, *one.test_records, *one.strips]
        used[name] += chain(*one.notice_tests.values())
    for name, monitor in anomaly.monitors.items():
        used[name] = [*monitor.beat_records, *monitor.rhythm_records, *monitor.alarms]
        used[name] += chain(monitor.calm_strips, *monitor.tests.values())
    return used


def summary_settings(anomaly: Anomaly) -> dict[str, Any]:
    return {"resamples": anomaly.resamples}


def plan_runs(anomaly: Anomaly, planning: Planning) -> list[Run]:
    runs: list[Run] = []
    for name, experiment in anomaly.experiments.items():
        runs += _beat_runs(name, experiment, anomaly.false_alarm_rate, planning)
    for name, monitor in anomaly.monitors.items():
        runs += _monitor_runs(name, monitor, planning)
    return runs


def _beat_runs(
    name: str, experiment: AnomalyExperiment, rate: float, planning: Planning
) -> Iterator[Run]:
    groups = {name: experiment.test_records} | experiment.notice_tests
    tested = planning.select([*chain(*groups.values())])
    validation = planning.select(experiment.validation_records)
    entries = planning.select(
        [*experiment.records, *experiment.validation_records, *chain(*groups.values())]
    )
    trained = {entry.patient for entry in entries if entry not in tested or entry in validation}
    if any(entry.reader for entry in entries):
        if len(entries) > 1 or tested or experiment.strips:
            raise EcgflowError(f"In experiment {name}, a collection of beats must stand alone.")
    elif not experiment.test_records or len(trained) < 2:
        raise EcgflowError(f"Experiment {name} needs test_records, and two patients to train on.")
    else:
        need_beat_labels(name, entries)
    refuse_leak(name, trained, {entry.patient for entry in tested}, experiment.shared_patients)
    if not all(entry.reader for entry in planning.select(experiment.strips)):
        raise EcgflowError(f"In experiment {name}, `strips` takes sources such as ptb-xl.")

    tests = {
        test: frozenset(entry.id for entry in planning.select(own))
        for test, own in groups.items()
        if own
    }
    protocol = experiment.model_dump(exclude={"autoencoders", "baselines", "seeds"})
    for label, method in {**experiment.autoencoders, **experiment.baselines}.items():
        if method is None:
            continue
        is_network = isinstance(method, Autoencoder)
        seeds = (method.seeds if isinstance(method, Autoencoder) else None) or experiment.seeds
        yield from planning.runs(
            name,
            label,
            product([0], dict.fromkeys(seeds)),
            trainer=f"train.{'autoencoder' if is_network else 'baseline'}.train",
            entries=entries + planning.select(experiment.strips),
            tests=tests,
            settings={"experiment": protocol, "method": method, "false_alarm_rate": rate}
            | {"validation": sorted({entry.patient for entry in validation})},
            counts=["method.seeds"],
            reads=["recording"],
            classes=[method.model],
            uses_torch=is_network,
            is_baseline=not is_network,
            per_job=3 if is_network else 12,
        )


def _monitor_runs(name: str, monitor: MonitorExperiment, planning: Planning) -> list[Run]:
    beats, rhythms = planning.select(monitor.beat_records), planning.select(monitor.rhythm_records)
    tested = {test: planning.select(groups) for test, groups in monitor.tests.items()}
    others = [entry for entries in tested.values() for entry in entries]
    alarms, calm = planning.select(monitor.alarms), planning.select(monitor.calm_strips)
    strips = [*alarms, *calm]
    if not all(entry.reader for entry in strips):
        raise EcgflowError(f"In monitor {name}, `alarms` and `calm_strips` take sources of strips.")
    entries = list({entry.id: entry for entry in [*beats, *rhythms, *others, *strips]}.values())
    need_beat_labels(name, [*beats, *others, *(entry for entry in rhythms if entry.reader)])
    people = [{entry.patient for entry in side} for side in (beats, rhythms, others)]
    refuse_leak(name, people[0], people[1])
    refuse_leak(name, people[0] | people[1], people[2])

    return planning.runs(
        name,
        MONITOR,
        product([0], dict.fromkeys(monitor.seeds)),
        trainer="train.monitor.train",
        entries=entries,
        tests={test: frozenset(entry.id for entry in chosen) for test, chosen in tested.items()},
        settings={
            "experiment": monitor,
            "left_out_in_turn": [entry.id for entry in rhythms],
            "calm": [entry.id for entry in calm],
        },
        counts=["experiment.seeds"],
        reads=["recording"],
        uses_torch=True,
    )
