"""Splits of patients. A person is on one side of each."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from ecgflow.errors import EcgflowError

_DRAWS = 10_000


@dataclass(frozen=True)
class Split:
    train: list[str]
    validation: list[str]
    test: list[str]


def random_split(
    classes_of: Mapping[str, Collection[str]], validation: float, test: float, seed: int
) -> Split:
    """Draw splits until training and test both have every class.

    Args:
        classes_of: The classes that each patient has.
        validation: Share of patients for validation.
        test: Share of patients for the test.
        seed: The split's number.
    """
    patients = sorted(classes_of)
    classes = set().union(*classes_of.values())
    tested = max(1, round(test * len(patients)))
    held = tested + round(validation * len(patients))
    rng = np.random.default_rng(seed)
    for _ in range(_DRAWS):
        order = rng.permutation(patients).tolist()
        split = Split(sorted(order[held:]), sorted(order[tested:held]), sorted(order[:tested]))
        sides = (split.train, split.test)
        if all(set().union(*(classes_of[p] for p in side)) == classes for side in sides):
            return split
    raise EcgflowError(
        f"No split of these {len(patients)} patients gives each of the classes "
        f"{', '.join(sorted(classes))} to both training and test. Use more records."
    )


def fold_split(patients: Collection[str], folds: int, fold: int) -> Split:
    """One of `folds` splits that between them test each patient once."""
    if len(patients) < folds:
        raise EcgflowError(f"{len(patients)} patients cannot fill {folds} folds.")
    test = np.random.default_rng(0).permutation(sorted(patients))[fold::folds].tolist()
    return Split(sorted(set(patients) - set(test)), [], sorted(test))
