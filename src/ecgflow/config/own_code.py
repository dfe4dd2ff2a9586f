"""The classes that a config names: found in the project's folder too, and checked before a job."""

import inspect
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from importlib.util import find_spec
from inspect import Parameter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from ecgflow.config.anomaly import Autoencoder, Detector
from ecgflow.config.beats import Baseline, BeatNetwork, SequenceNetwork
from ecgflow.config.continual import Method
from ecgflow.config.schema import Network, unknown
from ecgflow.errors import EcgflowError


@dataclass(frozen=True)
class Role:
    """What a study asks of a class."""

    base: str
    """An import path, so that torch is loaded only when a class is checked."""
    given: tuple[str, ...] = ()
    """The arguments that the study passes beside `params`."""
    needs_one_of: tuple[str, ...] = ()


_MODULE, _ESTIMATOR = "torch.nn.Module", "sklearn.base.BaseEstimator"
_ROLES: dict[type, Role] = {
    BeatNetwork: Role(_MODULE, ("shapes", "classes")),
    SequenceNetwork: Role(_MODULE, ("shapes", "classes")),
    Baseline: Role(_ESTIMATOR, needs_one_of=("predict_proba",)),
    Autoencoder: Role(_MODULE, ("length",)),
    Detector: Role(_ESTIMATOR, needs_one_of=("inverse_transform", "score_samples")),
    Network: Role("ecgflow.models.frames.FrameNetwork", ("outputs", "seconds")),
    Method: Role("ecgflow.learning.continual.strategy.Strategy", ("storage", "acquisition")),
}


def import_class(path: str) -> type:
    """The class at an import path, from an installed package or the working folder."""
    module, _, name = path.rpartition(".")
    if (package := module.partition(".")[0]) not in ("ecgflow", "__main__"):
        _reach(package)
        import_module("ecgflow.kernels")  # Before any kernel of theirs reads numba's cache.
    try:
        members = import_module(module)
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}"
        raise EcgflowError(f"importing {module} failed{_origin(error)}: {cause}") from error
    if not isinstance(kind := getattr(members, name, None), type):
        classes = [n for n, member in vars(members).items() if isinstance(member, type)]
        raise EcgflowError(f"in {module}, {unknown('class', name, classes)}")
    return kind


def parameters_of(kind: type) -> dict[str, Parameter]:
    """A constructor's parameters; if it takes `**more`, its bases' as well."""
    found: dict[str, Parameter] = {}
    for owner in (one for one in kind.__mro__ if "__init__" in vars(one)):
        own = inspect.signature(vars(owner)["__init__"]).parameters
        found = dict(list(own.items())[1:]) | found
        if all(parameter.kind is not Parameter.VAR_KEYWORD for parameter in own.values()):
            break
    return found


def check_classes(config: BaseModel, trusted: BaseModel) -> None:
    """Report every class that cannot do its job, but for those that `trusted` uses alike."""
    checked, problems = {use for _, use in _uses(trusted)}, []
    for place, use in _uses(config):
        if use not in checked:
            checked.add(use)
            try:
                _check(*use)
            except EcgflowError as error:
                problems.append(f"  {place}: {error}")
    if problems:
        raise EcgflowError("\n".join(["In the config:", *problems]))


def classes_named(config: BaseModel) -> set[str]:
    return {path for _, (path, *_) in _uses(config)}


def _uses(value: Any, *place: str) -> Iterator[tuple[str, tuple[str, Role, frozenset[str]]]]:
    if role := _ROLES.get(type(value)):
        path = value.strategy if isinstance(value, Method) else value.model
        yield ".".join(place), (path, role, frozenset(value.params))
    if isinstance(value, BaseModel | dict):
        for name, inner in dict(value).items():
            yield from _uses(inner, *place, name)


def _check(path: str, role: Role, params: frozenset[str]) -> None:
    kind = import_class(path)
    if not issubclass(kind, resolve_name(role.base)):
        raise EcgflowError(f"{path} must be a subclass of {role.base}")
    if role.needs_one_of and not any(hasattr(kind, name) for name in role.needs_one_of):
        raise EcgflowError(f"{path} needs the method {' or '.join(role.needs_one_of)}")
    signature = inspect.signature(kind)
    taken = signature.parameters
    if all(parameter.kind is not Parameter.VAR_KEYWORD for parameter in taken.values()):
        for name in sorted(params - taken.keys()):
            raise EcgflowError(f"for {path}, {unknown('param', name, [*taken])}")
    try:
        signature.bind(**dict.fromkeys([*role.given, *params]))
    except TypeError as error:
        call = ", ".join([*role.given, "**params"])
        raise EcgflowError(f"{path} is built from ({call}): {error}") from None


def _reach(package: str) -> None:
    """Put the working folder on the import path, but only once a module in it is asked for."""
    invalidate_caches()
    here = str(Path.cwd())
    own = PathFinder.find_spec(package, [here])
    installed = find_spec(package)
    if installed is None:
        if own is None:
            raise EcgflowError(f"there is no {package}.py in {here}, and none is installed")
        sys.path.append(here)
    elif (
        own and own.origin and Path(own.origin).resolve() != Path(installed.origin or "").resolve()
    ):
        raise EcgflowError(f"an installed module is named {package} too; rename {own.origin}")


def _origin(error: BaseException) -> str:
    """The last line of the user's own that ran."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    own = [
        f" at {Path(file).relative_to(Path.cwd())}, line {line}"
        for file, line in places
        if Path(file).is_relative_to(Path.cwd())
        and not {"site-packages", "ecgflow"} & set(Path(file).relative_to(Path.cwd()).parts)
    ]
    return own[-1] if own else ""
