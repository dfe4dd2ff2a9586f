"""Every split of the data. A person is on one side of each, but for `one_class_split`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ecgflow.errors import EcgflowError

_DRAWS = 10_000
Members = Mapping[str, Collection[str]]
"""The patients who have each class."""


@dataclass(frozen=True)
class Split:
    train: list[str]
    validation: list[str]
    test: list[str]


def random_split(
    patients: Collection[str], members: Members, validation: float, test: float, seed: int
) -> Split:
    """Draw splits until training and test both have every class of `members`.

    `validation` and `test` are fractions of the patients, and `seed` is the split's number.
    """
    patients, classes = sorted(patients), {name: set(own) for name, own in members.items()}
    tested = max(1, round(test * len(patients)))
    held = tested + round(validation * len(patients))
    rng = np.random.default_rng(seed)
    for _ in range(_DRAWS):
        order = rng.permutation(patients).tolist()
        sides = (order[held:], order[:tested])
        if not any(own.isdisjoint(side) for own in classes.values() for side in sides):
            return Split(sorted(order[held:]), sorted(order[tested:held]), sorted(order[:tested]))
    raise EcgflowError(
        f"No split of these {len(patients)} patients gives each of the classes "
        f"{', '.join(sorted(classes))} to both training and test. Use more records."
    )


def three_way_split(
    patients: Collection[str], members: Members, validation: float, test: float, seed: int
) -> Split:
    """As `random_split`, with every class among the validation patients too."""
    outer = random_split(patients, members, 0, test, seed)
    inner = random_split(outer.train, members, 0, validation / (1 - test), seed)
    return Split(inner.train, inner.test, outer.test)


def fold_split(patients: Collection[str], folds: int, fold: int) -> Split:
    """One of `folds` splits that between them test each patient once."""
    if len(patients) < folds:
        raise EcgflowError(f"{len(patients)} patients cannot fill {folds} folds.")
    test = np.random.default_rng(0).permutation(sorted(patients))[fold::folds].tolist()
    return Split(sorted(set(patients) - set(test)), [], sorted(test))


def validation_split(patients: Collection[str], fraction: float, rng: np.random.Generator) -> Split:
    """Beside a fixed test set: that fraction of the patients, and at least one, validate."""
    order = rng.permutation(sorted(patients)).tolist()
    held = max(1, int(fraction * len(order)))
    return Split(sorted(order[held:]), sorted(order[:held]), [])


def one_class_split(normal: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For one patient's beats: normal ones go 60/20/20, and every abnormal one is tested.

    Returns each beat's partition, and its place in the shuffle of the normal or abnormal beats.
    """
    place, count = np.empty(len(normal), int), normal.sum()
    for side in (normal, ~normal):
        place[rng.permutation(np.flatnonzero(side))] = np.arange(side.sum())
    tested = ~normal | (place < count // 5)
    return np.select([tested, place < 2 * count // 5], ["test", "validation"], "train"), place


def deal_folds(
    positive: np.ndarray,
    groups: ArrayLike | None,
    folds: int | None,
    random_state: int | np.random.RandomState | None,
) -> np.ndarray:
    """Each example's fold. Groups stay whole, and classes are spread evenly.

    With `folds` None, or with too few groups, each group is a fold: that is leave-one-out.
    """
    from sklearn.utils import check_random_state  # Here, as a network's job has no use for it.

    names = np.arange(len(positive)) if groups is None else np.asarray(groups)
    if names.shape != positive.shape:
        raise ValueError(f"groups has shape {names.shape}, for {len(positive)} examples")
    group = np.unique(names, return_inverse=True)[1]
    sizes = np.bincount(group)
    if len(sizes) < 2 or (folds is not None and folds < 2):
        raise ValueError("validation needs at least two folds and two groups")
    ties = check_random_state(random_state).permutation(len(sizes))
    share = np.bincount(group, positive) / sizes
    ranks = np.lexsort((ties, np.ceil(3 * share), share == 1)).argsort()
    return ranks[group] % (folds or len(sizes))
