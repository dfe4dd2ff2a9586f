"""The runs that the config asks of this study. Light enough to import while planning."""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

from ecgflow.cache.entry import CacheEntry
from ecgflow.config.schema import Baseline, Beats, Experiment, Features, Network
from ecgflow.errors import EcgflowError
from ecgflow.keys import code_digest, digest
from ecgflow.learning.runs import Run


def sources_used(beats: Beats) -> list[str]:
    groups = [g for e in beats.experiments.values() for g in (*e.records, *e.test_records)]
    return sorted({group.partition(":")[0] for group in groups})


def summary_settings(beats: Beats) -> dict[str, Any]:
    return {"scoring": beats.scoring}


def plan_runs(
    beats: Beats, features: Features, select: Callable[[list[str]], list[CacheEntry]], root: Path
) -> list[Run]:
    methods: dict[str, Network | Baseline] = {**beats.networks, **beats.baselines}
    runs = []
    for name, experiment in beats.experiments.items():
        entries = select([*experiment.records, *experiment.test_records])
        tested = frozenset(entry.id for entry in select(experiment.test_records))
        _check(name, experiment, entries, tested)
        data = digest([(e.id, e.key, e.id in tested) for e in entries])
        # Another seed or random split adds runs and changes none.
        counts = {"seeds"} if experiment.cross_validate else {"seeds", "splits"}
        protocol = experiment.model_dump(exclude=counts)
        for method_name, method in methods.items():
            settings = {"experiment": experiment, "method": method, "features": features}
            module = "baseline"
            if isinstance(method, Network):
                module = "network"
                sections = ("training", "autoencoder_training", "stretching")
                settings |= {section: getattr(beats, section) for section in sections}
            shared = digest(
                settings | {"experiment": protocol},
                data,
                code_digest(f"{__package__}.{module}"),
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
                    test_records=tested,
                    trainer=f"{__package__}.{module}:train",
                    uses_torch=isinstance(method, Network),
                    key=digest(shared, name, method_name, split, seed),
                    root=root,
                )
                for split, seed in product(range(experiment.splits), experiment.seeds)
            ]
    return runs


def _check(
    name: str, experiment: Experiment, entries: list[CacheEntry], tested: frozenset[str]
) -> None:
    if unlabelled := sorted({entry.source for entry in entries if not entry.beat_labels}):
        raise EcgflowError(f"Experiment {name} needs beat labels; {unlabelled[0]} has none.")
    trained = {entry.patient for entry in entries if entry.id not in tested}
    if not trained:
        raise EcgflowError(f"Experiment {name} has no record left to train on.")
    both = trained & {entry.patient for entry in entries if entry.id in tested}
    if leaked := sorted(both - set(experiment.shared_patients)):
        raise EcgflowError(
            f"Experiment {name} both trains on and tests patient {', '.join(leaked)}. "
            "Move all of a person's records to one side."
        )
