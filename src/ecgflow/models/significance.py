"""Which points of a wave tell two classes apart, and which of those chance would not explain."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import convolve1d
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ecgflow.models import separation
from ecgflow.models.svm import (
    balanced_weights,
    kernel_matrix,
    pairwise,
    solve_path,
    two_classes,
    typical_gamma,
)

_ONE_COLUMN: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "fisher": separation.fisher_ratio,
    "pearson": separation.pearson_correlation,
    "kolmogorov-smirnov": separation.kolmogorov_smirnov,
    "linear-svm": separation.linear_svm,
    "mutual-information": separation.mutual_information,
}
MEASURES = (*_ONE_COLUMN, "sensitivity")
_DRAWS = 128
_COST = 0.1


@dataclass(eq=False, repr=False)
class WaveformSignificance(SelectorMixin, BaseEstimator):
    """Scores each point of a wave, and selects those above a permutation threshold.

    The threshold is a quantile of the highest score along the whole wave under shuffled labels, so
    classes that are alike have at most the chance `alpha` of any finding (Nichols and Holmes 2002,
    doi:10.1002/hbm.1058). `groups`, given to `fit`, keep the shuffles true to people with several
    waves. Boardman names the measures; their formulas and the threshold are ours.

    Args:
        measure: One of `MEASURES`.
        window: An odd number of points. `sensitivity` perturbs them together, and the other
            measures score their mean.
        permutations: How many times the labels are shuffled.

    Attributes:
        scores_, pvalues_: One for each point. The p-values are corrected for the number of points.
        threshold_: Infinite if there are too few permutations to reach `alpha`.
    """

    measure: str = "fisher"
    window: int = 1
    permutations: int = 199
    alpha: float = 0.05
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        if self.measure not in MEASURES or self.window < 1 or self.window % 2 == 0:
            raise ValueError(f"measure must be one of {MEASURES}, and window an odd number")
        if not (0 < self.alpha < 1 and self.permutations > 0):
            raise ValueError("alpha must lie between 0 and 1, and permutations be positive")
        waves, labels = validate_data(self, X, y, dtype=np.float64)
        positive = two_classes(labels)[1]
        rng = check_random_state(self.random_state)
        people = np.arange(len(waves)) if groups is None else np.asarray(groups)
        if self.measure == "sensitivity":
            measure = partial(_sensitivity, waves, self.window, rng)
        else:
            measure = partial(_ONE_COLUMN[self.measure], _window_sums(waves, self.window))
        scores = measure(separation.shuffled_labels(positive, people, self.permutations, rng))
        # Rounded, so that a shuffle that ties with the labels does not fall short by an ulp.
        scores = scores.round(10)
        self.scores_, highest = scores[0], np.sort(scores[1:].max(1))
        self.pvalues_ = (len(scores) - highest.searchsorted(self.scores_)) / len(scores)
        allowed = int(self.alpha * len(scores) + 1e-9)
        self.threshold_ = float(highest[-allowed]) if allowed else np.inf
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(self.scores_ > self.threshold_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def _window_sums(values: np.ndarray, window: int) -> np.ndarray:
    """Windows are cut short at the ends of the wave."""
    return np.asarray(convolve1d(values, np.ones(window), mode="constant"))


def _sensitivity(
    waves: np.ndarray, window: int, rng: np.random.RandomState, labellings: np.ndarray
) -> np.ndarray:
    """The mean change in a Gaussian SVM's decision value when a window of a random wave is shifted
    by a random amount. The shift's length is the same for every window, in standard deviations.

    The SVM's cost and gamma do not depend on the labels, since a search would have to be repeated
    for each shuffle to keep the threshold honest. Only the shifted terms of a distance are redone.
    """
    scaled = separation.standardised(waves)
    distances = pairwise(scaled, scaled)
    gamma = typical_gamma(distances)
    kernel = kernel_matrix(distances, gamma)
    fitted = [next(solve_path(kernel, row, balanced_weights(row), [_COST])) for row in labellings]
    coefficients = np.transpose([solution.coefficients for solution in fitted])
    drawn, shifts = rng.randint(len(waves), size=_DRAWS), rng.normal(size=(_DRAWS, 1))
    lengths = _window_sums(np.ones(waves.shape[1]), window)
    before, near, changes = kernel[drawn], distances[drawn], []
    for sums, length in zip(_window_sums(scaled, window).T, lengths, strict=True):
        moved = near + 2 * shifts / np.sqrt(length) * (sums[drawn, None] - sums) + shifts**2
        changes.append(np.abs((kernel_matrix(moved, gamma) - before) @ coefficients).mean(0))
    return np.transpose(changes)
