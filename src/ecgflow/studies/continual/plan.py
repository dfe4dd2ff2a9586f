"""The runs that the config asks of this study. Light enough to import while planning."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from ecgflow.config.continual import Ablations, Continual, Method, Scenario
from ecgflow.errors import EcgflowError
from ecgflow.keys import code_digest, digest
from ecgflow.learning.runs import Planning, Run

CLOPS = "clops"
RULES = {
    "highest": {},
    "lowest": {"store": "lowest"},
    "random-storage": {"store": "random"},
    "random-acquisition": {"replay": "random"},
}
ORDERS = ("easy-to-hard", "hard-to-easy")
# They differ, so that an ablation is never packed with the run that it needs.
_WEIGHT, _ABLATION_WEIGHT = 0.2, 0.15


def sources_used(continual: Continual) -> list[str]:
    return sorted({name for one in continual.scenarios.values() for name in _sources(one)})


def summary_settings(continual: Continual) -> dict[str, Any]:
    return {"resamples": continual.resamples, "ablations": continual.ablations}


def plan_runs(continual: Continual, planning: Planning) -> list[Run]:
    runs = []
    for name, scenario in continual.scenarios.items():
        entries = planning.select(_sources(scenario))
        if unframed := [entry.source for entry in entries if not entry.reader]:
            raise EcgflowError(f"Scenario {name} needs labelled frames; {unframed[0]} has none.")
        blank = Run(
            study="continual",
            experiment=name,
            method="",
            split=0,
            seed=0,
            settings={"scenario": scenario, "variant": "main", "traced": False, "saved": False},
            entries=entries,
            tests={},
            trainer=f"{__package__}.train:train",
            uses_torch=True,
            key="",
            root=planning.root,
            weight=_WEIGHT,
        )
        fractions = {"storage": continual.storage, "acquisition": continual.acquisition}
        own = []
        for label, method in continual.methods.items():
            method = _with_params(method, fractions | method.params)
            for split, seed in product(
                range(scenario.splits), continual.seeds[: method.most_seeds]
            ):
                first = (split, seed) == (0, continual.seeds[0])
                own.append(
                    _keyed(
                        replace(blank, method=label, split=split, seed=seed),
                        learner=method,
                        traced=seed == continual.seeds[0] and label in continual.traced,
                        saved=first and label in continual.saved,
                    )
                )
        runs += own
        if continual.ablations and continual.ablations.scenario == name:
            bases = [run for run in own if (run.method, run.seed) == (CLOPS, continual.seeds[0])]
            if not bases:
                raise EcgflowError("Ablations need the method clops; `ablations: null` ends them.")
            runs += [run for base in bases for run in _ablations(base, continual.ablations)]
    return runs


def grid_variant(rule: str, storage: float, acquisition: float) -> str:
    """The variant for a cell of the heat maps. With all stored or replayed, rules coincide."""
    if (rule, storage) == ("lowest", 1) or (rule, acquisition) == ("random-acquisition", 1):
        rule = "highest"
    return f"{rule}-b{storage:g}-a{acquisition:g}"


def _ablations(base: Run, ablations: Ablations) -> Iterator[Run]:
    method = base.settings["learner"]
    variants: dict[str, dict[str, Any]] = {}
    if base.split < ablations.splits:
        variants |= {rule: params for rule, params in RULES.items() if params}
        variants |= {order: {} for order in ORDERS}
    if base.split < ablations.grid_splits:
        for rule, b, a in product(RULES, ablations.storage, ablations.acquisition):
            fractions = {"storage": b, "acquisition": a}
            variants.setdefault(grid_variant(rule, b, a), RULES[rule] | fractions)
    for variant, params in variants.items():
        needs = (base,) if variant in ORDERS else ()
        yield _keyed(
            replace(base, method=f"{CLOPS}.{variant}", needs=needs, weight=_ABLATION_WEIGHT),
            learner=_with_params(method, method.params | params),
            variant=variant,
            traced=False,
            saved=False,
        )


def _keyed(run: Run, **changes: Any) -> Run:
    settings = run.settings | changes
    method = settings["learner"]
    modules = [path.rpartition(".")[0] for path in (method.strategy, method.network.model)]
    # Another seed or split adds runs and changes none.
    counted = {
        "scenario": settings["scenario"].model_dump(exclude={"splits"}),
        "learner": method.model_dump(exclude={"most_seeds"}),
    }
    key = digest(
        run.title,
        settings | counted,
        [entry.key for entry in run.entries],
        [needed.key for needed in run.needs],
        [code_digest(module) for module in (f"{__package__}.train", *modules)],
    )
    return replace(run, settings=settings, key=key)


def _with_params(method: Method, params: dict[str, Any]) -> Method:
    return method.model_copy(update={"params": params})


def _sources(scenario: Scenario) -> list[str]:
    names = {task.source or scenario.source for task in scenario.tasks} | {scenario.dates_from}
    return sorted(filter(None, names))
