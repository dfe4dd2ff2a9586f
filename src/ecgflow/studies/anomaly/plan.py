"""The runs that the config asks of this study. Light enough to import while planning."""

from collections.abc import Iterator
from typing import Any

from ecgflow.cache.entry import CacheEntry
from ecgflow.config.anomaly import Anomaly, AnomalyExperiment, Autoencoder, MonitorExperiment
from ecgflow.errors import EcgflowError
from ecgflow.keys import code_digest, digest
from ecgflow.learning.runs import Planning, Run, refuse_leak

MONITOR = "monitor"
EXAMPLES = "examples.npz"
"""In a run's folder: a few beats and their reconstructions, if they may be shown."""


def sources_used(anomaly: Anomaly) -> list[str]:
    groups = [g for one in anomaly.experiments.values() for g in (*one.records, *one.test_records)]
    for monitor in anomaly.monitors.values():
        lists = (monitor.beat_records, monitor.rhythm_records, *monitor.tests.values())
        groups += [group for records in lists for group in records]
    return sorted({group.partition(":")[0] for group in groups})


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
    name: str, experiment: AnomalyExperiment, false_alarm_rate: float, planning: Planning
) -> Iterator[Run]:
    entries = planning.select([*experiment.records, *experiment.test_records])
    tested = planning.select(experiment.test_records)
    trained = {entry.patient for entry in entries if entry not in tested}
    if any(entry.reader for entry in entries):
        if len(entries) > 1 or tested:
            raise EcgflowError(f"In experiment {name}, a collection of beats must stand alone.")
    elif not tested or len(trained) < 2:
        raise EcgflowError(f"Experiment {name} needs test_records, and two patients to train on.")
    else:
        _need_beat_labels(name, entries)
    refuse_leak(name, trained, {entry.patient for entry in tested}, experiment.shared_patients)

    tests = {name: frozenset(entry.id for entry in tested)} if tested else {}
    protocol = experiment.model_dump(exclude={"autoencoders", "baselines", "seeds"})
    for method_name, method in {**experiment.autoencoders, **experiment.baselines}.items():
        if method is None:
            continue
        own_seeds = method.seeds if isinstance(method, Autoencoder) else None
        module = "autoencoder" if isinstance(method, Autoencoder) else "baseline"
        settings = {"experiment": protocol, "method": method, "false_alarm_rate": false_alarm_rate}
        keyed = settings | {"method": method.model_dump(exclude={"seeds"})}
        recipe = digest(keyed, code_digest(method.model.rpartition(".")[0]))
        for seed in dict.fromkeys(own_seeds or experiment.seeds):
            yield _run(name, method_name, seed, settings, entries, tests, module, recipe, planning)


def _monitor_runs(name: str, monitor: MonitorExperiment, planning: Planning) -> Iterator[Run]:
    beats, rhythms = planning.select(monitor.beat_records), planning.select(monitor.rhythm_records)
    tested = {test: planning.select(groups) for test, groups in monitor.tests.items()}
    others = [entry for entries in tested.values() for entry in entries]
    entries = list({entry.id: entry for entry in [*beats, *rhythms, *others]}.values())
    _need_beat_labels(name, [*beats, *others, *(entry for entry in rhythms if entry.reader)])
    people = [{entry.patient for entry in side} for side in (beats, rhythms, others)]
    refuse_leak(name, people[0], people[1])
    refuse_leak(name, people[0] | people[1], people[2])

    tests = {test: frozenset(entry.id for entry in chosen) for test, chosen in tested.items()}
    settings = {"experiment": monitor, "left_out_in_turn": [entry.id for entry in rhythms]}
    recipe = digest(settings | {"experiment": monitor.model_dump(exclude={"seeds"})})
    for seed in dict.fromkeys(monitor.seeds):
        yield _run(name, MONITOR, seed, settings, entries, tests, MONITOR, recipe, planning)


def _run(
    experiment: str,
    method: str,
    seed: int,
    settings: dict[str, Any],
    entries: list[CacheEntry],
    tests: dict[str, frozenset[str]],
    module: str,
    recipe: str,
    planning: Planning,
) -> Run:
    data = [(entry.id, entry.key) for entry in entries], {n: sorted(t) for n, t in tests.items()}
    code = code_digest(f"{__package__}.train.{module}")
    return Run(
        study="anomaly",
        experiment=experiment,
        method=method,
        split=0,
        seed=seed,
        settings=settings,
        entries=entries,
        tests=tests,
        trainer=f"{__package__}.train.{module}:train",
        uses_torch=module != "baseline",
        key=digest(recipe, data, code, experiment, method, seed),
        root=planning.root,
        weight=0.25 if module == "baseline" else 1.0,
    )


def _need_beat_labels(name: str, entries: list[CacheEntry]) -> None:
    if unlabelled := sorted({e.source for e in entries if e.reader or not e.beat_labels}):
        raise EcgflowError(f"Experiment {name} needs labelled records; {unlabelled[0]} has none.")
