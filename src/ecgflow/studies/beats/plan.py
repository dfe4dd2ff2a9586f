"""The runs that the config asks of this study. Light enough to import while planning."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from ecgflow.cache.entry import BEAT_INPUTS, CacheEntry
from ecgflow.config.beats import (
    Baseline,
    BeatNetwork,
    Beats,
    Experiment,
    Finetuned,
    HolterNetwork,
    SequenceNetwork,
)
from ecgflow.config.schema import Features, Network
from ecgflow.errors import EcgflowError
from ecgflow.learning.planning import Planning, need_beat_labels, refuse_leak
from ecgflow.learning.runs import Run
from ecgflow.models import ARRAY_OF
from ecgflow.models.saving import SPEC, WEIGHTS
from ecgflow.seals import sha256

_MODULAR = "ecgflow.models.modular.ModularNetwork"
Method = BeatNetwork | SequenceNetwork | Finetuned | Baseline


def records_used(beats: Beats) -> dict[str, list[str]]:
    return {
        name: [*_groups(one), *(s for m in _methods(one, beats).values() for s in _further(m))]
        for name, one in beats.experiments.items()
    }


def summary_settings(beats: Beats) -> dict[str, Any]:
    return {"scoring": beats.scoring}


def plan_runs(beats: Beats, planning: Planning) -> list[Run]:
    runs = []
    for name, experiment in beats.experiments.items():
        named = {name: experiment.test_records, **experiment.further_tests}
        tests = {n: _ids(planning, groups) for n, groups in named.items() if groups}
        entries = planning.select(_groups(experiment))
        validation = _ids(planning, experiment.validation_records)
        _check(name, experiment, entries, tests, validation)
        counts = ["methods", "seeds", *([] if experiment.cross_validate else ["splits"])]
        # A starting model counts by its content, not by its place.
        counts = [*(f"experiment.{option}" for option in counts), "method.start"]
        for label, method in _methods(experiment, beats).items():
            settings, how = _training_of(method, beats, planning.features)
            if validation:
                settings["validation_records"] = sorted(validation)
            if isinstance(method, HolterNetwork):
                settings["rhythm_tests"] = _rhythm_tests(name, method, planning)
            if isinstance(method, Finetuned):
                settings["replay_records"] = _replayed(name, _further(method), entries, planning)
            runs += planning.runs(
                name,
                label,
                product(range(experiment.splits), experiment.seeds),
                entries=planning.select([*_groups(experiment), *further])
                if (further := _further(method))
                else entries,
                tests=tests,
                settings={"experiment": experiment, **settings},
                counts=counts,
                classes=[] if isinstance(method, Finetuned) else [method.model],
                **how,
            )
    if not runs:
        raise EcgflowError("No experiment has a method that can run in it.")
    return runs


def _methods(experiment: Experiment, beats: Beats) -> dict[str, Method]:
    return {
        label: method
        for label, method in beats.methods.items()
        if label in (experiment.methods or [label])
        and (experiment.task == "aami" or not isinstance(method, SequenceNetwork | Finetuned))
    }


def _further(method: Method) -> list[str]:
    if isinstance(method, Finetuned):
        return method.replay_records
    return method.sources if isinstance(method, HolterNetwork) else []


def _ids(planning: Planning, groups: list[str]) -> frozenset[str]:
    return frozenset(entry.id for entry in planning.select(groups))


def _rhythm_tests(experiment: str, method: HolterNetwork, planning: Planning) -> list[str]:
    trained, tested = map(planning.select, (method.rhythm_records, method.rhythm_tests))
    refuse_leak(experiment, {e.patient for e in trained}, {e.patient for e in tested})
    return [entry.id for entry in tested]


def _replayed(
    experiment: str, groups: list[str], own: list[CacheEntry], planning: Planning
) -> list[str]:
    entries = planning.select(groups)
    need_beat_labels(experiment, entries)
    if shared := sorted({e.patient for e in entries} & {e.patient for e in own}):
        raise EcgflowError(
            f"Patient {shared[0]} is in experiment {experiment}, and so cannot be replayed in it."
        )
    return [entry.id for entry in entries]


def starting_model(method: Finetuned) -> Path:
    from ecgflow.holter.annotation import PACKAGED_MODEL  # It loads pandas.

    return method.start.expanduser() if method.start else PACKAGED_MODEL


def _starting_checksums(method: Finetuned) -> list[str]:
    files = [starting_model(method) / name for name in (SPEC, WEIGHTS)]
    if not all(file.is_file() for file in files):
        raise EcgflowError(f"{method.start} holds no saved network to start from.")
    return list(map(sha256, files))


def _training_of(
    method: Method, beats: Beats, features: Features
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A method's settings, and how it is trained, as arguments of `Planning.runs`."""
    if isinstance(method, SequenceNetwork):
        module = "holter.train" if isinstance(method, HolterNetwork) else "train.sequence_network"
        how = {"trainer": f"{module}.train", "reads": ["recording"]}
        return {"method": method}, how | {"uses_torch": True}
    if isinstance(method, Finetuned):
        how = {"trainer": "train.finetuning.train", "reads": ["recording"]}
        settings = {"method": method, "start": _starting_checksums(method)}
        return settings, how | {"is_baseline": True, "uses_torch": True}
    if isinstance(method, Baseline):
        how = {"trainer": "train.baseline.train", "reads": method.inputs}
        return {"method": method, "features": features}, how | {"is_baseline": True, "per_job": 9}
    inputs = method.inputs or _default_inputs(method)
    # Its own or shared, a setting has one name in MLflow.
    settings = {
        "method": Network(model=method.model, params=method.params),
        "features": features,
        "inputs": inputs,
        "training": method.training or beats.training,
        "autoencoder_training": method.autoencoder_training or beats.autoencoder_training,
        "stretching": beats.stretching,
    }
    return settings, {"trainer": "train.network.train", "reads": inputs, "uses_torch": True}


def _default_inputs(network: BeatNetwork) -> Sequence[str]:
    """All arrays; for the modular network, those that its channels read."""
    channels = network.params.get("channels") if network.model == _MODULAR else None
    wanted = {"window", *map(ARRAY_OF.get, channels)} if channels else BEAT_INPUTS
    return [name for name in BEAT_INPUTS if name in wanted]


def _groups(experiment: Experiment) -> list[str]:
    further = [group for groups in experiment.further_tests.values() for group in groups]
    return [*experiment.records, *experiment.validation_records, *experiment.test_records, *further]


def _check(
    name: str,
    experiment: Experiment,
    entries: list[CacheEntry],
    tests: dict[str, frozenset[str]],
    validation: frozenset[str],
) -> None:
    tested = frozenset().union(*tests.values())
    if len(tested) < sum(map(len, tests.values())):
        raise EcgflowError(f"The test sets of experiment {name} overlap.")
    need_beat_labels(name, entries)
    trained = {entry.patient for entry in entries if entry.id not in tested | validation}
    validated = {entry.patient for entry in entries if entry.id in validation}
    if not trained:
        raise EcgflowError(f"Experiment {name} has no record left to train on.")
    refuse_leak(name, trained, validated)
    tested_patients = {entry.patient for entry in entries if entry.id in tested}
    refuse_leak(name, trained | validated, tested_patients, experiment.shared_patients)
