"""The runs that the config asks of this study. Light enough to import while planning."""

from itertools import product
from typing import Any

from ecgflow.config.continual import Ablations, Continual, Method, Scenario
from ecgflow.errors import EcgflowError
from ecgflow.learning.planning import Planning
from ecgflow.learning.runs import Run

CLOPS = "clops"
RULES = {
    "highest": {},
    "lowest": {"store": "lowest"},
    "random-storage": {"store": "random"},
    "random-acquisition": {"replay": "random"},
}
ORDERS = ("easy-to-hard", "hard-to-easy")


def records_used(continual: Continual) -> dict[str, list[str]]:
    return {name: _sources(scenario) for name, scenario in continual.scenarios.items()}


def summary_settings(continual: Continual) -> dict[str, Any]:
    return {"resamples": continual.resamples, "ablations": continual.ablations}


def plan_runs(continual: Continual, planning: Planning) -> list[Run]:
    return [run for name in continual.scenarios for run in _runs(name, continual, planning)]


def grid_variant(rule: str, storage: float, acquisition: float) -> str:
    """The variant for a cell of the heat maps. With all stored or replayed, rules coincide."""
    if (rule, storage) == ("lowest", 1) or (rule, acquisition) == ("random-acquisition", 1):
        rule = "highest"
    return f"{rule}-b{storage:g}-a{acquisition:g}"


def _runs(name: str, continual: Continual, planning: Planning) -> list[Run]:
    scenario, first_seed = continual.scenarios[name], continual.seeds[0]
    entries = planning.select(_sources(scenario))
    if unframed := [entry.source for entry in entries if not entry.reader]:
        raise EcgflowError(f"Scenario {name} needs labelled frames; {unframed[0]} has none.")
    blank = {"scenario": scenario, "variant": "main", "traced": False, "saved": False}

    def run(
        label: str, method: Method, split: int, seed: int, *needs: Run, **settings: Any
    ) -> list[Run]:
        return planning.runs(
            name,
            label,
            [(split, seed)],
            trainer="train.train",
            entries=entries,
            settings=blank | {"learner": method} | settings,
            counts=["scenario.splits", "learner.most_seeds"],
            classes=[method.strategy, method.network.model],
            needs=needs,
            uses_torch=True,
            per_job=15,
        )

    runs = []
    fractions = {"storage": continual.storage, "acquisition": continual.acquisition}
    for label, method in continual.methods.items():
        method = _with_params(method, fractions | method.params)
        for split, seed in product(range(scenario.splits), continual.seeds[: method.most_seeds]):
            traced = seed == first_seed and label in continual.traced
            saved = (split, seed) == (0, first_seed) and label in continual.saved
            runs += run(label, method, split, seed, traced=traced, saved=saved)
    if continual.ablations and continual.ablations.scenario == name:
        bases = [one for one in runs if (one.method, one.seed) == (CLOPS, first_seed)]
        if not bases:
            raise EcgflowError("Ablations need the method clops; `ablations: null` ends them.")
        for base in bases:
            for variant, params in _ablations(base.split, continual.ablations).items():
                method = base.settings["learner"]
                varied, label = _with_params(method, method.params | params), f"{CLOPS}.{variant}"
                needs = [base] if variant in ORDERS else []
                runs += run(label, varied, base.split, first_seed, *needs, variant=variant)
    return runs


def _ablations(split: int, ablations: Ablations) -> dict[str, dict[str, Any]]:
    """The params that each variant of `clops` changes."""
    variants: dict[str, dict[str, Any]] = {}
    if split < ablations.splits:
        variants |= {rule: params for rule, params in RULES.items() if params}
        variants |= {order: {} for order in ORDERS}
    if split < ablations.grid_splits:
        for rule, b, a in product(RULES, ablations.storage, ablations.acquisition):
            fractions = {"storage": b, "acquisition": a}
            variants.setdefault(grid_variant(rule, b, a), RULES[rule] | fractions)
    return variants


def _with_params(method: Method, params: dict[str, Any]) -> Method:
    return method.model_copy(update={"params": params})


def _sources(scenario: Scenario) -> list[str]:
    names = {task.source or scenario.source for task in scenario.tasks} | {scenario.dates_from}
    return sorted(filter(None, names))
