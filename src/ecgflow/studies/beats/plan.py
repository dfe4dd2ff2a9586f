"""The runs that the config asks of this study. Light enough to import while planning."""

from itertools import product
from typing import Any

from ecgflow.cache.entry import CacheEntry
from ecgflow.config.beats import Baseline, BeatNetwork, Beats, Experiment, SequenceNetwork
from ecgflow.config.schema import Network
from ecgflow.errors import EcgflowError
from ecgflow.keys import code_digest, digest
from ecgflow.learning.runs import Planning, Run, refuse_leak


def sources_used(beats: Beats) -> list[str]:
    groups = [group for experiment in beats.experiments.values() for group in _groups(experiment)]
    return sorted({group.partition(":")[0] for group in groups})


def summary_settings(beats: Beats) -> dict[str, Any]:
    return {"scoring": beats.scoring}


def plan_runs(beats: Beats, planning: Planning) -> list[Run]:
    features, select = planning.features, planning.select
    methods: dict[str, BeatNetwork | SequenceNetwork | Baseline] = {
        **beats.sequence_networks,
        **beats.networks,
        **beats.baselines,
    }
    runs = []
    for name, experiment in beats.experiments.items():
        named = {name: experiment.test_records, **experiment.further_tests}
        tests = {
            n: frozenset(e.id for e in select(groups)) for n, groups in named.items() if groups
        }
        entries = select(_groups(experiment))
        _check(name, experiment, entries, tests)
        data = digest([(e.id, e.key) for e in entries], {n: sorted(t) for n, t in tests.items()})
        # Another method, seed or random split adds runs and changes none.
        counts = {"methods", "seeds"} | (set() if experiment.cross_validate else {"splits"})
        protocol = experiment.model_dump(exclude=counts)
        for method_name, method in methods.items():
            if method_name not in (experiment.methods or methods):
                continue
            settings: dict[str, Any] = {
                "experiment": experiment,
                "method": method,
                "features": features,
            }
            module = "baseline"
            if isinstance(method, SequenceNetwork):
                if experiment.task != "aami":
                    continue
                module = "sequence_network"
            elif isinstance(method, BeatNetwork):
                module = "network"
                # Its own or shared, a setting has one name in MLflow.
                settings |= {
                    "method": Network(model=method.model, params=method.params),
                    "training": method.training or beats.training,
                    "autoencoder_training": method.autoencoder_training
                    or beats.autoencoder_training,
                    "stretching": beats.stretching,
                }
            shared = digest(
                settings | {"experiment": protocol},
                data,
                code_digest(f"{__package__}.train.{module}"),
                code_digest(method.model.rpartition(".")[0]),
            )
            runs += [
                Run(
                    study="beats",
                    experiment=name,
                    method=method_name,
                    split=split,
                    seed=seed,
                    settings=settings,
                    entries=entries,
                    tests=tests,
                    trainer=f"{__package__}.train.{module}:train",
                    uses_torch=not isinstance(method, Baseline),
                    key=digest(shared, name, method_name, split, seed),
                    root=planning.root,
                )
                for split, seed in product(range(experiment.splits), experiment.seeds)
            ]
    if not runs:
        raise EcgflowError("No experiment has a method that can run in it.")
    return runs


def _groups(experiment: Experiment) -> list[str]:
    further = [group for groups in experiment.further_tests.values() for group in groups]
    return [*experiment.records, *experiment.test_records, *further]


def _check(
    name: str, experiment: Experiment, entries: list[CacheEntry], tests: dict[str, frozenset[str]]
) -> None:
    tested = frozenset().union(*tests.values())
    if len(tested) < sum(map(len, tests.values())):
        raise EcgflowError(f"The test sets of experiment {name} overlap.")
    if unlabelled := sorted({e.source for e in entries if e.reader or not e.beat_labels}):
        raise EcgflowError(f"Experiment {name} needs beat labels; {unlabelled[0]} has none.")
    trained = {entry.patient for entry in entries if entry.id not in tested}
    if not trained:
        raise EcgflowError(f"Experiment {name} has no record left to train on.")
    refuse_leak(
        name, trained, {e.patient for e in entries if e.id in tested}, experiment.shared_patients
    )
