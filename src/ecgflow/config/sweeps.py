"""Turn each method that has lists of values into one method for each combination.

This works on the config as it was typed, so the schema and the studies know nothing of sweeps.
Whatever has the wrong shape is left for validation to name.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from pydantic import BaseModel

from ecgflow.config.anomaly import Autoencoder, Detector
from ecgflow.config.axes import SWEEP, Axis, Place, find_axes, labels_of, spelling_of
from ecgflow.config.beats import (
    Baseline,
    BeatNetwork,
    Experiment,
    Finetuned,
    HolterNetwork,
    Scoring,
    SequenceNetwork,
)
from ecgflow.config.continual import Continual, Method
from ecgflow.config.explorer import Heartbeats
from ecgflow.errors import EcgflowError

MOST_COMBINATIONS = 100
_LONGEST_NAME = 140
HINT = (
    "A list of values is a sweep only within a method of beats, anomaly or continual, and in "
    "beats.training, beats.autoencoder_training, continual.storage and continual.acquisition. "
    "There, an option that takes a list is swept as {sweep: [[…], […]]}. To vary anything else, "
    "add an experiment, or run again under another `name`."
)
_METHOD_TABLES: dict[Place, type[BaseModel]] = {
    ("beats", "networks"): BeatNetwork,
    ("beats", "sequence_networks"): SequenceNetwork,
    ("beats", "holter_networks"): HolterNetwork,
    ("beats", "finetuned"): Finetuned,
    ("beats", "baselines"): Baseline,
    ("anomaly", "experiments", "*", "autoencoders"): Autoencoder,
    ("anomaly", "experiments", "*", "baselines"): Detector,
    ("continual", "methods"): Method,
}
_WITHOUT_BUFFER = [f"ecgflow.learning.continual.strategy.{name}" for name in ("Strategy", "Joint")]
Table = dict[str, Any]
Families = dict[str, dict[str, dict[Place, Any]]]
"""By swept method, its combinations' names, each with its value for every swept option."""


def expand_sweeps(values: Table, preset: Table) -> Table:
    values = _copy(values)
    _hand_down_training(_at(values, "beats"), _at(preset, "beats"))
    _hand_down_fractions(_at(values, "continual"), _at(preset, "continual"))
    families: dict[str, Families] = {}
    for pattern, schema in _METHOD_TABLES.items():
        for place in _matches(values, pattern):
            # The ablations vary the one method of that name.
            ablated = pattern[0] == "continual" and _at(values, "continual").get("ablations")
            found = _expand(values, preset, place, schema, kept="clops" if ablated else None)
            families.setdefault(pattern[0], {}).update(found)
    _follow_in_beats(values, families.get("beats", {}))
    for option in ("traced", "saved"):
        _follow(_at(values, "continual"), option, Continual, families.get("continual", {}))
    return values


def _expand(
    values: Table, preset: Table, place: Place, schema: type[BaseModel], kept: str | None
) -> Families:
    """The method `kept` also stays under its own name, with the preset's values if it is swept."""
    table = _at(values, *place)
    families: Families = {}
    methods = table.copy()
    table.clear()
    for name, method in methods.items():
        before = _at(preset, *place, name)
        try:
            axes = list(find_axes(method, schema, before))
            for axis in (axis for axis in axes if not axis.is_swept):
                _put(method, axis.place, axis.values)
            axes = sorted((axis for axis in axes if axis.is_swept), key=lambda a: str(a.place))
            if not axes:
                table[name] = method
                continue
            families[name] = {}
            if name == kept:
                table[name], families[name][name] = _copy(method), {}
                for *path, option in (axis.place for axis in axes):
                    _restore(_at(table[name], *path), _at(before, *path), option)
            for full_name, choice, combination in _combinations(name, method, axes):
                if full_name in methods:
                    raise EcgflowError(f"its sweep makes {full_name}, which is another's name")
                table[full_name], families[name][full_name] = combination, choice
        except EcgflowError as error:
            raise EcgflowError(f"In {'.'.join(map(str, (*place, name)))}: {error}.") from None
    return families


def _combinations(
    name: str, method: Table, axes: list[Axis]
) -> Iterator[tuple[str, dict[Place, Any], Table]]:
    sizes = [len(axis.values) for axis in axes]
    if math.prod(sizes) > MOST_COMBINATIONS:
        raise EcgflowError(
            f"its sweep has {math.prod(sizes):,} combinations, and the limit for one method is "
            f"{MOST_COMBINATIONS}"
        )
    for chosen in product(*(labelled.items() for labelled in labels_of(axes))):
        combination = _copy(method)
        choice = {axis.place: value for axis, (_, value) in zip(axes, chosen, strict=True)}
        for place, value in choice.items():
            _put(combination, place, value)
        full_name = ".".join([str(name), *(label for label, _ in chosen)])
        if len(full_name) > _LONGEST_NAME:
            raise EcgflowError(f"{full_name} is too long to name a folder; sweep fewer options")
        yield full_name, choice, combination


def _hand_down_training(beats: Table, preset: Table) -> None:
    """A network's own settings are laid over the shared ones, lists among them."""
    networks = [one for one in _at(beats, "networks").values() if isinstance(one, dict)]
    for section in ("training", "autoencoder_training"):
        shared = _at(beats, section)
        swept = [option for option, value in shared.items() if _is_several(value)]
        for network in networks:
            own = network.get(section) or {}
            if isinstance(own, dict) and (own or swept):
                network[section] = _copy(shared) | own
        for option in swept if networks else ():
            _restore(shared, _at(preset, section), option)


def _hand_down_fractions(continual: Table, preset: Table) -> None:
    methods = [one for one in _at(continual, "methods").values() if isinstance(one, dict)]
    buffered = [one for one in methods if one.get("strategy") not in _WITHOUT_BUFFER]
    for option in ("storage", "acquisition"):
        if buffered and _is_several(value := continual.get(option)):
            for method in buffered:
                if isinstance(params := method.setdefault("params", {}), dict):
                    params.setdefault(option, value if spelling_of(value) else {SWEEP: value})
            _restore(continual, preset, option)


def _follow_in_beats(values: Table, families: Families) -> None:
    if not families:
        return
    for place in _matches(values, ("beats", "experiments", "*")):
        _follow(_at(values, *place), "methods", Experiment, families)

    if isinstance(scoring := values["beats"].setdefault("scoring", {}), dict):
        pairs = scoring.get("compare", Scoring().compare)
        if isinstance(pairs, list):
            scoring["compare"] = [new for pair in pairs for new in _pairs(pair, families)]

    if isinstance(explorer := values.get("explorer"), dict):
        page = explorer.setdefault("heartbeats", {})
        name = str(_at(page).get("method", Heartbeats().method))
        if isinstance(page, dict) and name in families:
            page["method"] = next(iter(families[name]))


def _pairs(pair: Any, families: Families) -> list[Any]:
    """Where both methods sweep an option, like is paired with like."""
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        return [pair]
    firsts, seconds = (families.get(str(name), {str(name): {}}).items() for name in pair)
    return [
        [first, second]
        for (first, ours), (second, theirs) in product(firsts, seconds)
        if all(theirs.get(option, value) == value for option, value in ours.items())
    ]


def _follow(section: Table, option: str, schema: type[BaseModel], families: Families) -> None:
    """In a list of methods, a swept one's name stands for all its combinations."""
    names = section.get(option, schema.model_fields[option].default)
    if families and names and isinstance(names, list):
        section[option] = [new for name in names for new in families.get(str(name), [name])]


def _is_several(value: Any) -> bool:
    return isinstance(value, list) or spelling_of(value) == SWEEP


def _restore(options: Table, preset: Table, option: str) -> None:
    del options[option]
    if option in preset:
        options[option] = preset[option]


def _matches(values: Table, pattern: Place) -> list[Place]:
    places: list[Place] = [()]
    for key in pattern:
        places = [(*p, k) for p in places for k in _at(values, *p) if key in (k, "*")]
    return places


def _at(values: Any, *place: str) -> Table:
    """The table in that place, or an empty one."""
    for key in place:
        values = values.get(key) if isinstance(values, dict) else None
    return values if isinstance(values, dict) else {}


def _put(method: Table, place: Place, value: Any) -> None:
    _at(method, *place[:-1])[place[-1]] = value


def _copy(value: Any) -> Any:
    """Unlike `deepcopy`, this parts the tables that a YAML anchor shares."""
    return {key: _copy(item) for key, item in value.items()} if isinstance(value, dict) else value
