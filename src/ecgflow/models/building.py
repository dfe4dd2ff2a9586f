"""Build the model that a config names."""

from typing import Any

from ecgflow.config.own_code import import_class
from ecgflow.errors import EcgflowError


def build_model(path: str, base: type, /, **arguments: Any) -> Any:
    """An instance of the class at that import path, which must be a subclass of `base`."""
    try:
        kind = import_class(path)
        if not issubclass(kind, base):
            raise TypeError(f"it is no {base.__name__}")
        return kind(**arguments)
    except (EcgflowError, TypeError, ValueError) as error:
        raise EcgflowError(f"Cannot build {path}: {error}") from error


def seed_estimator(estimator: Any, seed: int) -> None:
    """Give a scikit-learn estimator the run's seed, unless it takes none or has its own."""
    if estimator.get_params().get("random_state", seed) is None:
        estimator.set_params(random_state=seed)
