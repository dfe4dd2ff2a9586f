"""Which of a method's options are swept, and what each combination of their values is called."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from inspect import Parameter, formatannotation
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from ecgflow.config.own_code import import_class, parameters_of
from ecgflow.config.schema import section_in, unknown
from ecgflow.errors import EcgflowError

SWEEP, LIST = "sweep", "list"
_CLASS_OPTIONS = ("model", "strategy")
_LONGEST_LABEL = 32
_ONE_VALUE = {"int", "float", "str", "bool", "Literal"}
_SEVERAL = {"list", "tuple", "List", "Tuple", "Sequence", "Iterable", "Collection"}
Place = tuple[str, ...]


@dataclass(frozen=True)
class Axis:
    place: Place
    """The keys that lead from the method to the option."""
    values: list[Any]
    is_swept: bool = True
    """If not, `values` is one value that is a list."""


def spelling_of(value: Any) -> str | None:
    """`sweep` for `{sweep: […]}`, and `list` for `{list: […]}`."""
    if isinstance(value, Mapping) and len(value) == 1:
        ((key, inner),) = value.items()
        if key in (SWEEP, LIST) and isinstance(inner, list):
            return str(key)
    return None


def find_axes(
    options: Any, schema: type[BaseModel] | None, preset: Any, place: Place = ()
) -> Iterator[Axis]:
    """`preset` is what the preset has in the same place. Without a schema, lists stay lists."""
    if not isinstance(options, dict):
        return
    preset = preset if isinstance(preset, dict) else {}
    for key, value in options.items():
        field = schema.model_fields.get(key) if schema else None
        if field and (section := section_in(field)):
            yield from find_axes(value, section, preset.get(key), (*place, key))
        elif field and key == "params":
            yield from _in_params(options, preset, (*place, key))
        elif spelling := spelling_of(value):
            yield Axis((*place, key), value[spelling], spelling == SWEEP)
        elif isinstance(value, list):
            if field and not _takes_several(field.annotation):
                yield Axis((*place, key), value)
        else:
            yield from find_axes(value, None, None, (*place, key))


def labels_of(axes: list[Axis]) -> list[dict[str, Any]]:
    """For each axis, its values by `OPTION-VALUE`. Adding a value leaves the others' labels."""
    endings = [axis.place[-1] for axis in axes]
    labelled = []
    for axis in axes:
        keys = axis.place if endings.count(axis.place[-1]) > 1 else axis.place[-1:]
        is_class = axis.place[-1] in _CLASS_OPTIONS and "params" not in axis.place
        texts = [str(v).rpartition(".")[2] if is_class else _text(v) for v in axis.values]
        if is_class and len(set(texts)) < len(texts):
            texts = [*map(_text, axis.values)]
        option = ".".join(map(str, axis.place))
        if not texts:
            raise EcgflowError(f"{option} is swept over no value")
        for i, (text, value) in enumerate(zip(texts, axis.values, strict=True)):
            if text in texts[:i] or value in axis.values[:i]:
                raise EcgflowError(f"{option} lists {text} twice")
        prefix = _plain("_".join(map(str, keys)))
        labelled.append({f"{prefix}-{t}": v for t, v in zip(texts, axis.values, strict=True)})
    return labelled


def _in_params(options: dict[str, Any], preset: dict[str, Any], place: Place) -> Iterator[Axis]:
    """A plain list is a sweep if the class takes one value there."""
    params = options["params"]
    if spelling_of(params):
        raise EcgflowError(f"sweep the options in {'.'.join(place)} one by one")
    yield from find_axes(params, None, None, place)
    path = next((options[key] for key in _CLASS_OPTIONS if key in options), None)
    is_presets = path in [preset.get(key) for key in _CLASS_OPTIONS]
    known = preset.get("params", {}) if is_presets else {}
    for key, value in params.items() if isinstance(params, dict) else ():
        if not isinstance(value, list):
            continue
        if (takes_one := _is_one(known.get(key))) is None and isinstance(path, str):
            takes_one = _takes_one(path, key)
        if takes_one is None:
            raise EcgflowError(
                f"{'.'.join(place)}.{key} may take one value or a list. Write {{sweep: {value}}} "
                f"to try each value, or {{list: {value}}} to pass them as one"
            )
        if takes_one:
            yield Axis((*place, key), value)


def _takes_one(path: str, name: str) -> bool | None:
    """From the parameter's annotation, or else its default; None if neither tells."""
    parameters = parameters_of(import_class(path))
    if name not in parameters:
        if any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values()):
            return None
        raise EcgflowError(f"for {path}, {unknown('param', name, list(parameters))}")
    # As text, since an annotation may be a string that cannot be evaluated.
    annotation = re.sub(r"(Optional|Union)\[", "", formatannotation(parameters[name].annotation))
    while (shorter := re.sub(r"\[[^][]*\]", "", annotation)) != annotation:
        annotation = shorter
    outermost = set(re.findall(r"\w+", annotation))
    one, several = bool(outermost & _ONE_VALUE), bool(outermost & _SEVERAL)
    if one or several:
        return None if one and several else one
    return _is_one(parameters[name].default)


def _is_one(example: Any) -> bool | None:
    if isinstance(example, list | tuple):
        return False
    return True if isinstance(example, int | float | str) else None


def _takes_several(annotation: Any) -> bool:
    """Looks inside unions and constraints."""
    origin, inner = get_origin(annotation), get_args(annotation)
    return origin in (list, tuple, dict) or any(map(_takes_several, inner))


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        parts = value if isinstance(value, list) else [*map(list, value.items())]
        return _plain("_".join(map(_text, parts)) or "empty")
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    return _plain(str(value).replace("e+", "e") if isinstance(value, float) else str(value))


def _plain(text: str) -> str:
    """Fit for a folder's name and MLflow's. If anything is lost, a digest keeps texts apart."""
    plain = re.sub(r"[^\w.-]", "_", text, flags=re.ASCII)
    if plain == text and len(text) <= _LONGEST_LABEL:
        return text
    return f"{plain[: _LONGEST_LABEL - 5]}-{hashlib.sha256(text.encode()).hexdigest()[:4]}"
