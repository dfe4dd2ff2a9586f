"""Boardman's searches for an SVM's cost and gamma. A point is `(ln C, ln gamma)`.

Validation holds each example out once in each of `repeats` deals into `folds`. Four folds are 75/25
splits, and None is leave-one-out. `groups`, given to `fit`, stay on one side, which his did not.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from ecgflow.learning.splits import deal_folds
from ecgflow.models.svm import (
    BinaryClassifier,
    Kernel,
    KernelSVM,
    held_out_decisions,
    kernel_matrix,
    pairwise,
    solve_path,
    typical_gamma,
)

BOUNDS = np.array([[-5.5, 15.5], [-15.5, 5.5]])
NEAR_BEST = 0.02
Point = tuple[float, float]


@dataclass(eq=False)
class Surface:
    """Scores points by validation accuracy in percent, less a charge for support vectors."""

    examples: np.ndarray
    positive: np.ndarray
    folds: np.ndarray
    kernel: Kernel
    sparsity: float

    def __post_init__(self) -> None:
        self.pairs = pairwise(self.examples, self.examples, self.kernel)
        self.scores: dict[Point, float] = {}
        self.held_out: dict[Point, np.ndarray] = {}

    def row(self, log_costs: Sequence[float], log_gamma: float) -> list[float]:
        """The scores at rising costs, which share one kernel matrix."""
        kernel = kernel_matrix(self.pairs, np.exp(log_gamma), self.kernel)
        positive, costs = self.positive, np.exp(log_costs)
        repeats = [held_out_decisions(kernel, positive, 1, costs, fold) for fold in self.folds]
        values = np.stack(repeats, axis=1)
        scores = 100 * np.mean((values > 0) == positive, axis=(1, 2))
        if self.sparsity:
            whole = solve_path(kernel, positive, np.ones(len(positive)), costs)
            scores -= 100 * self.sparsity * np.sqrt([np.mean(m.coefficients != 0) for m in whole])
        points = [(log_cost, log_gamma) for log_cost in log_costs]
        self.scores.update(zip(points, scores, strict=True))
        self.held_out.update(zip(points, values, strict=True))
        return list(scores)

    def at(self, point: Point) -> float:
        return self.scores[point] if point in self.scores else self.row([point[0]], point[1])[0]


def near_best(scores: np.ndarray) -> np.ndarray:
    return scores >= scores.max() - NEAR_BEST * abs(scores.max())


class _Search(BinaryClassifier):
    """A `KernelSVM` at the centre of the best points that `_explore` finds.

    Attributes:
        points_, scores_: What the search visited, and found there.
        near_best_, centre_: Which points are within 2% of the best, and their centre of mass.
        chosen_: That centre; or, unlike his, the best point if the centre fell between two regions.
        folds_: Each example's fold in each repeat.
        held_out_: Its decision value there, at `chosen_`. A score from these is optimistic, since
            they guided the choice.
    """

    _radius = np.inf
    sparsity = 0.0
    kernel: Kernel
    folds: int | None
    repeats: int
    random_state: int | None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        examples, positive = self._training_data(X, y)
        rng = check_random_state(self.random_state)
        repeats = self.repeats if self.folds else 1
        deals = [deal_folds(positive, groups, self.folds, rng) for _ in range(repeats)]
        self.folds_ = np.array(deals)
        surface = Surface(examples, positive, self.folds_, self.kernel, self.sparsity)
        self._explore(surface, rng)
        self.points_ = points = np.array(list(surface.scores))
        self.scores_ = scores = np.array(list(surface.scores.values()))

        anchor = min(points[scores == scores.max()], key=np.linalg.norm)
        close = np.hypot(*(points - anchor).T) <= self._radius
        self.near_best_ = near = near_best(scores) & close
        masses = scores if scores.max() > 0 else 100 * max(self.sparsity, 1) + scores + 1e-9
        self.centre_ = centre = np.average(points[near], axis=0, weights=masses[near])
        holds = near_best(np.array([surface.at(tuple(centre)), scores.max()]))[0]
        self.chosen_ = centre if holds else anchor
        self.held_out_ = surface.held_out[tuple(self.chosen_)]
        self.best_estimator_ = KernelSVM(self.kernel, *np.exp(self.chosen_)).fit(examples, positive)
        return self

    def _explore(self, surface: Surface, rng: np.random.RandomState) -> None:
        raise NotImplementedError

    def _decide(self, examples: np.ndarray) -> np.ndarray:
        return self.best_estimator_.decision_function(examples)

    def _bounds(self) -> np.ndarray:
        """A linear kernel has no gamma."""
        return BOUNDS * [[1], [self.kernel != "linear"]]


@dataclass(eq=False, repr=False)
class GridSVM(_Search):
    """The exhaustive search, `step` apart in both logarithms.

    >>> waves, labels = np.arange(16.0)[:, None] / 16, ["low"] * 8 + ["high"] * 8
    >>> search = GridSVM(step=3).fit(waves, labels, groups=np.arange(16) // 2)
    >>> search.predict([[0.1], [0.9]]).tolist()
    ['low', 'high']
    """

    kernel: Kernel = "gaussian"
    step: float = 1.0
    folds: int | None = 4
    repeats: int = 1
    random_state: int | None = 0

    def _axes(self) -> list[list[float]]:
        if not self.step > 0:
            raise ValueError("step must be positive")
        return [np.arange(low, high + 1e-9, self.step).tolist() for low, high in self._bounds()]

    def _explore(self, surface: Surface, rng: np.random.RandomState) -> None:
        log_costs, log_gammas = self._axes()
        for log_gamma in log_gammas:
            surface.row(log_costs, log_gamma)


class ThreeStrikesSVM(GridSVM):
    """The grid, cut short: a walk ends after three steps in a row that bring no better score.

    One walk goes each way along gamma, from the reciprocal of the mean squared distance (or of the
    mean size of a product). A gamma's score is the best of a walk each way along the cost, from 1.
    This is our reading: Boardman names the rule and gives no detail.
    """

    def _explore(self, surface: Surface, rng: np.random.RandomState) -> None:
        log_costs, log_gammas = self._axes()
        _walk(
            log_gammas,
            np.log(typical_gamma(np.abs(surface.pairs))),
            lambda log_gamma: _walk(log_costs, 0, lambda cost: surface.at((cost, log_gamma))),
        )


def _walk(axis: list[float], start: float, score: Callable[[float], float]) -> float:
    middle = int(np.abs(np.subtract(axis, start)).argmin())
    best = score(axis[middle])
    for way in (axis[middle + 1 :], axis[:middle][::-1]):
        strikes = 0
        for value in map(score, way):
            best, strikes = max(best, value), 0 if value > best else strikes + 1
            if strikes == 3:
                break
    return best


@dataclass(eq=False, repr=False)
class AnnealedSVM(_Search):
    """Boardman and Trappenberg's annealing, on `accuracy - 100 sparsity √(share of support)`.

    The temperature falls from 100 to 1 by the share `cooling` after every ten points. His tests
    against a tenth of a score use its magnitude here, so that they hold for negative scores.
    """

    _radius = 1.0

    kernel: Kernel = "gaussian"
    cooling: float = 0.1
    sparsity: float = 1.0
    folds: int | None = 5
    repeats: int = 1
    random_state: int | None = 0

    def _explore(self, surface: Surface, rng: np.random.RandomState) -> None:
        if not 0 < self.cooling < 1:
            raise ValueError("cooling must lie between 0 and 1")
        low, high = self._bounds().T
        point = best = np.zeros(2)
        stages = np.ceil(np.log(0.01) / np.log(1 - self.cooling))
        for heat in np.repeat((1 - self.cooling) ** np.arange(stages), 10):
            spread = (high - low) * heat
            trial = point + spread * (rng.normal(size=2) - point / 10)
            trial = np.where((trial < low) | (trial > high), rng.uniform(low, high), trial)
            here, there, top = (surface.at((p[0], p[1])) for p in (point, trial, best))
            if there >= here or (here - there < 0.1 * abs(here) and rng.random() < 0.1):
                point, here = trial, there
            if here > top:
                best = point
            elif here < top - 0.1 * abs(top) and rng.random() < 0.01:
                point = best
