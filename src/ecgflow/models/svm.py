"""A two-class support vector machine, and the pieces that let a search share its work."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ecgflow.models.quadratic import minimise

Kernel = Literal["linear", "polynomial", "sigmoid", "gaussian"]
TOLERANCE = 1e-3


class Solution(NamedTuple):
    coefficients: np.ndarray
    intercept: float
    decisions: np.ndarray
    """For every example, those left out of training too."""


def pairwise(first: np.ndarray, second: np.ndarray, kernel: Kernel = "gaussian") -> np.ndarray:
    """The part of a kernel that is the same for every gamma: squared distances, or products."""
    if kernel != "gaussian":
        return first @ second.T
    centre = second.mean(0)
    first, second = first - centre, second - centre
    squares = np.vecdot(first, first)[:, None] + np.vecdot(second, second)
    return np.maximum(squares - 2 * first @ second.T, 0)


def kernel_matrix(pairs: np.ndarray, gamma: float, kernel: Kernel = "gaussian") -> np.ndarray:
    match kernel:
        case "linear":
            return pairs
        case "polynomial":
            base = gamma * pairs + 1
            return base * base * base
        case "sigmoid":
            return np.tanh(gamma * pairs)
        case "gaussian":
            # The floor keeps out subnormal numbers, on which arithmetic is many times slower.
            exponent = np.multiply(pairs, -gamma)
            return np.exp(exponent.clip(min=-200, out=exponent), out=exponent)
    raise ValueError(f"kernel must be linear, polynomial, sigmoid or gaussian, not {kernel!r}")


def typical_gamma(distances: np.ndarray) -> float:
    return 1 / (float(distances.mean()) or 1.0)


def balanced_weights(positive: np.ndarray) -> np.ndarray:
    """Weights with a mean of one, which give both classes the same total."""
    return len(positive) / (2 * np.bincount(positive)[positive.astype(int)])


def solve_path(
    kernel: np.ndarray, positive: np.ndarray, sample_weight: np.ndarray, costs: Iterable[float]
) -> Iterator[Solution]:
    """An SVM for each rising cost, each started from the last.

    An example's bound is its weight times the cost. A weight of zero holds it out, and its decision
    value then falls out of the solver's gradient, so no fold copies the kernel or predicts.
    """
    signs = np.where(positive, 1.0, -1.0)
    signed = signs * sample_weight
    weights, outputs, previous = np.zeros(len(signs)), np.zeros(len(signs)), np.inf
    for cost in costs:
        low, high = np.minimum(signed, 0) * cost, np.maximum(signed, 0) * cost
        # The best multiple of the last solution that stays within the new bounds.
        norm, growth = float(weights @ outputs), cost / previous
        stretch = min(max(float(weights @ signs) / norm, 1), growth) if norm > 0 else growth
        weights, gradient = weights * stretch, outputs * stretch - signs
        for bound in (low, high):
            np.copyto(weights, bound, where=np.abs(weights - bound) < 1e-12 * cost)
        intercept = minimise(kernel, weights, gradient, low, high, TOLERANCE)
        if not np.isfinite(intercept):  # It was shown one class alone.
            intercept = float(np.sign(signs @ sample_weight))
        outputs, previous = gradient + signs, cost
        yield Solution(weights, intercept, outputs + intercept)


def held_out_decisions(
    kernel: np.ndarray, positive: np.ndarray, weight: ArrayLike, costs: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    """`(costs, examples)` decision values, each from the SVM that left out that example's fold."""
    values = np.empty((len(costs), len(fold)))
    for held in fold == np.unique(fold)[:, None]:
        path = solve_path(kernel, positive, np.where(held, 0.0, weight), costs)
        values[:, held] = [solution.decisions[held] for solution in path]
    return values


def two_classes(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and which examples have the second."""
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) != 2:
        raise ValueError(
            f"Only binary classification is supported, and y has {len(classes)} class(es). "
            "With more, set each against the rest."
        )
    return classes, codes == 1


class BinaryClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose decision value is positive for `classes_[1]`."""

    def _training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        examples, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, positive = two_classes(labels)
        return examples, positive

    def _decide(self, examples: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._decide(validate_data(self, X, reset=False, dtype=np.float64))

    def predict(self, X: ArrayLike) -> np.ndarray:
        called = self.decision_function(X) > 0
        return self.classes_[called.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


@dataclass(eq=False, repr=False)
class KernelSVM(BinaryClassifier):
    """One SVM.

    Args:
        kernel: `x·y`, `(gamma x·y + 1)³`, `tanh(gamma x·y)` or `exp(-gamma |x - y|²)`.
        C: The cost of a margin violation, as in scikit-learn's `SVC`.
    """

    kernel: Kernel = "gaussian"
    C: float = 1.0
    gamma: float = 1.0

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if not (self.C > 0 and self.gamma > 0):
            raise ValueError("C and gamma must be positive")
        examples, positive = self._training_data(X, y)
        kernel = self._kernel(examples, examples)
        (solution,) = solve_path(kernel, positive, np.ones(len(positive)), [self.C])
        support = solution.coefficients != 0
        self.support_vectors_, self.dual_coef_ = examples[support], solution.coefficients[support]
        self.intercept_ = solution.intercept
        return self

    def _kernel(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return kernel_matrix(pairwise(first, second, self.kernel), self.gamma, self.kernel)

    def _decide(self, examples: np.ndarray) -> np.ndarray:
        outputs = self._kernel(examples, self.support_vectors_) @ self.dual_coef_
        return outputs + self.intercept_
