"""Build the model that a config names."""

from pkgutil import resolve_name
from typing import Any

from ecgflow.errors import EcgflowError


def build_model(path: str, base: type, /, **arguments: Any) -> Any:
    try:
        kind = resolve_name(path)
        if not (isinstance(kind, type) and issubclass(kind, base)):
            raise TypeError(f"it is no {base.__name__}")
        return kind(**arguments)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise EcgflowError(f"Cannot build the model {path}: {error}") from error
