"""Read a preset, lay the user's settings over it, and check the result."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from ecgflow.config.axes import spelling_of
from ecgflow.config.own_code import check_classes
from ecgflow.config.root import Config
from ecgflow.config.schema import section_in, unknown
from ecgflow.config.sweeps import HINT, expand_sweeps
from ecgflow.errors import EcgflowError

Model = TypeVar("Model", bound=BaseModel)


# libyaml is several times quicker, but PyYAML may be built without it.
class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """YAML as people mean it: `1e-3` is a number, and record `04015` is not octal."""


def _whole_number(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> int | str:
    return int(node.value) if re.fullmatch(r"[-+]?(0|[1-9]\d*)", node.value) else str(node.value)


_Loader.add_constructor("tag:yaml.org,2002:int", _whole_number)
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def workflow_home() -> Path:
    """The folder with the Snakefile and the presets: inside a wheel, or a checkout."""
    # A checkout runs its own, even a copy that `dvc exp run --temp` made of it.
    if Path("Snakefile").is_file() and Path("src/ecgflow").is_dir():
        return Path.cwd()
    package = Path(__file__).parents[1]
    return package / "_bundle" if (package / "_bundle").is_dir() else package.parents[1]


def preset_names() -> list[str]:
    return sorted(file.stem for file in (workflow_home() / "config").glob("*.yaml"))


def preset_chain(preset: str) -> dict[Path, dict[str, Any]]:
    """The file and settings of a preset and of each that it `extends`, the base first."""
    chain: dict[Path, dict[str, Any]] = {}
    where, name = "the config", preset
    while name is not None:
        if str(name) not in preset_names():
            raise EcgflowError(f"In {where}: {unknown('preset', str(name), preset_names())}")
        if (file := workflow_home() / "config" / f"{name}.yaml") in chain:
            cycle = " extends ".join(one.stem for one in [*chain, file])
            raise EcgflowError(f"Presets extend one another in a cycle: {cycle}.")
        chain[file] = read_yaml(file)
        where, name = f"{file}, `extends`", chain[file].pop("extends", None)
    return dict(reversed(chain.items()))


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
    except (OSError, yaml.YAMLError) as error:
        raise EcgflowError(f"Cannot read {path}: {error}") from error
    if not isinstance(content, dict | None):
        raise EcgflowError(f"{path} must hold `key: value` lines.")
    return content or {}


def merge(base: Mapping[Any, Any], over: Mapping[Any, Any]) -> dict[str, Any]:
    """Tables merge key by key; anything else in `over`, a sweep too, replaces what `base` has."""
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        both = both and not spelling_of(value) and not spelling_of(merged[key])
        merged[key] = merge(merged[key], value) if both else value
    return merged


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Read the `key=value` arguments of `--config`."""
    try:
        pairs = (setting.split("=", 1) for setting in settings)
        return reduce(merge, ({key: yaml.load(text, _Loader)} for key, text in pairs), {})
    except (ValueError, yaml.YAMLError) as error:
        raise EcgflowError(f"--config takes key=value, with the value in YAML: {error}") from error


def gather_overrides(files: Iterable[Path], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Join `--configfile` files and `--config` settings; the later wins."""
    # Snakemake leaves every value inside `--config 'a={b: 1}'` as text.
    typed = {key: _retype(v) if isinstance(v, Mapping) else v for key, v in settings.items()}
    return reduce(merge, [*(read_yaml(Path(file)) for file in files), typed], {})


def load_config(overrides: Mapping[str, Any]) -> Config:
    """The preset that `overrides` names, or `demo`, with them laid over it and sweeps expanded."""
    preset = str(overrides.get("preset", "demo"))
    defaults: dict[str, Any] = {
        "preset": preset,
        "name": preset,
        "mirror": os.environ.get("ECGFLOW_MIRROR") or None,
        "data_dir": f"data/{preset}",
        "work_dir": f"work/{preset}",
    }
    base = reduce(merge, preset_chain(preset).values(), defaults)
    values = merge(base, overrides)
    for location in ("mirror", "data_dir", "work_dir"):
        if str(values[location]).startswith("~"):
            values[location] = str(Path(values[location]).expanduser())
    removed = _remove_nulls(values)
    config = validate(Config, expand_sweeps(values, base), "the config", list_hint=HINT)
    if beats := config.beats:
        known = [*beats.methods, *removed]
        for name, experiment in beats.experiments.items():
            for method in set(experiment.methods) - set(known):
                raise EcgflowError(f"In experiment {name}: {unknown('method', method, known)}")
    _remove_nulls(base)
    check_classes(config, trusted=Config.model_validate(expand_sweeps(base, base)))
    return config


def _remove_nulls(values: dict[str, Any]) -> set[str]:
    """`name: null` removes one of the preset's entries. Return those names."""
    removed: set[str] = set()
    for key, field in Config.model_fields.items():
        if (section := section_in(field)) and isinstance(values.get(key), dict):
            for table, inner in section.model_fields.items():
                entries = values[key].get(table)
                if get_origin(inner.annotation) is dict and isinstance(entries, dict):
                    kept = {name: v for name, v in entries.items() if v is not None}
                    removed |= entries.keys() - kept.keys()
                    values[key] = values[key] | {table: kept}
    return removed


def validate(model: type[Model], values: Any, where: str, list_hint: str = "") -> Model:
    """`list_hint` is added if several values stand where one was expected."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = [
            f"  {'.'.join(map(str, problem['loc'])) or 'top level'}: "
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        ]
        if list_hint and any(map(_is_several, error.errors())):
            problems.append(list_hint)
        raise EcgflowError("\n".join([f"In {where}:", *problems])) from None


def _is_several(problem: Mapping[str, Any]) -> bool:
    given, kind = problem["input"], problem["type"]
    refused_list = isinstance(given, list) and kind.endswith(("_type", "literal_error"))
    return refused_list or bool(spelling_of(given))


def _retype(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _retype(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_retype(item) for item in value]
    if isinstance(value, str) and re.fullmatch(r"[-+.\w]+", value) and value != "-":
        return yaml.load(value, _Loader)
    return value
