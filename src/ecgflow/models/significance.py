"""Which points of a wave tell two classes apart, and which of those chance would not explain."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import convolve1d
from scipy.special import rel_entr
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ecgflow.kernels import njit
from ecgflow.models.svm import (
    balanced_weights,
    kernel_matrix,
    pairwise,
    solve_path,
    two_classes,
    typical_gamma,
)

_DRAWS = 128
_COST = 0.1


def fisher_ratio(values: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    """The squared gap between the class means, over the sum of the class variances."""
    scaled, means, spread = standardised(values), [], 0.0
    for members in (labellings, ~labellings):
        weights = members / members.sum(1, keepdims=True)
        means.append(weights @ scaled)
        spread += weights @ scaled**2 - means[-1] ** 2
    return (means[0] - means[1]) ** 2 / np.maximum(spread, 1e-12)


def pearson_correlation(values: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    """The magnitude of the correlation with the class."""
    return np.abs(standardised(labellings.T * 1.0).T @ standardised(values)) / len(values)


def kolmogorov_smirnov(values: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    """The greatest gap between the classes' distribution functions."""
    gaps = [
        np.abs(positives / positives[-1] - negatives / negatives[-1]).max(0)
        for negatives, positives in _counts_up_to(values, labellings, len(values))
    ]
    return np.transpose(gaps)


def mutual_information(values: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    """In bits, over 2 to 10 bins of about equal count."""
    bins, bits = int(np.clip(np.sqrt(len(values) / 5), 2, 10)), []
    for counts in _counts_up_to(values, labellings, bins):
        joint = np.diff(counts, axis=1, prepend=0) / len(values)
        apart = joint.sum(0) * joint.sum(1, keepdims=True)
        bits.append(rel_entr(joint, apart).sum((0, 1)) / np.log(2))
    return np.transpose(bits)


def linear_svm(values: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    """The share of its loss that a class-weighted linear SVM saves by using the column.

    The column is standardised and C is 1. Unlike accuracy, this moves smoothly with the data.
    """
    scaled = standardised(values)
    order = scaled.argsort(0).T.copy()
    return _losses_saved(np.take_along_axis(scaled.T, order, 1), order, labellings)


_ONE_COLUMN: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "fisher": fisher_ratio,
    "pearson": pearson_correlation,
    "kolmogorov-smirnov": kolmogorov_smirnov,
    "linear-svm": linear_svm,
    "mutual-information": mutual_information,
}
"""How well each column alone parts two classes. Each takes `(examples, columns)` values and boolean
`(labellings, examples)`, and returns `(labellings, columns)`. A constant column scores zero."""
MEASURES = (*_ONE_COLUMN, "sensitivity")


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
        scores = measure(shuffled_labels(positive, people, self.permutations, rng))
        # Rounded, so that a shuffle that ties with the labels does not fall short by an ulp.
        scores = scores.round(10)
        self.scores_, highest = scores[0], np.sort(scores[1:].max(1))
        self.pvalues_ = (len(scores) - highest.searchsorted(self.scores_)) / len(scores)
        allowed = int(self.alpha * len(scores) + 1e-9)
        self.threshold_ = float(highest[-allowed]) if allowed else np.inf
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.scores_ > self.threshold_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def _window_sums(values: np.ndarray, window: int) -> np.ndarray:
    """Windows are cut short at the ends of the wave."""
    return convolve1d(values, np.ones(window), mode="constant")


def _sensitivity(
    waves: np.ndarray, window: int, rng: np.random.RandomState, labellings: np.ndarray
) -> np.ndarray:
    """The mean change in a Gaussian SVM's decision value when a window of a random wave is shifted
    by a random amount. The shift's length is the same for every window, in standard deviations.

    The SVM's cost and gamma do not depend on the labels, since a search would have to be repeated
    for each shuffle to keep the threshold honest. Only the shifted terms of a distance are redone.
    """
    scaled = standardised(waves)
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


def standardised(values: np.ndarray) -> np.ndarray:
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(0), np.inf)
    return (values - values.mean(0)) / spread


def shuffled_labels(
    positive: np.ndarray, groups: np.ndarray, count: int, rng: np.random.RandomState
) -> np.ndarray:
    """The labels, then `count` shuffles that respect the groups.

    Groups of one class trade labels whole. A group with both is shuffled within itself.
    """
    group = np.unique(groups, return_inverse=True)[1]
    share = np.bincount(group, positive) / np.bincount(group)
    pure, by_group = np.flatnonzero(share % 1 == 0), group.argsort()
    labellings = np.tile(positive, (count + 1, 1))
    for labels in labellings[1:]:
        labels[by_group] = positive[np.lexsort((rng.random(len(group)), group))]
        traded = share.copy()
        traded[pure] = rng.permutation(share[pure])
        np.copyto(labels, traded[group] == 1, where=share[group] % 1 == 0)
    return labellings


def _counts_up_to(values: np.ndarray, labellings: np.ndarray, bins: int) -> Iterator[np.ndarray]:
    """For each column, `(class, bin, labelling)` counts so far. Equal values share a bin."""
    by_example = np.ascontiguousarray(labellings.T, np.int32)
    marks = np.arange(1, bins + 1) * len(values) // bins - 1
    for column in values.T:
        order = column.argsort()
        rising = column[order]
        # Both edges of a run of ties would do; the nearer one keeps the bins more even.
        starts, stops = (rising.searchsorted(rising[marks], side) for side in ("left", "right"))
        ends = np.unique(np.where(stops - marks - 1 <= marks + 1 - starts, stops, starts))
        ends = ends[ends > 0]
        positives = by_example[order].cumsum(0)[ends - 1]
        yield np.array([ends[:, None] - positives, positives])


@njit(cache=True)
def _losses_saved(rising: np.ndarray, order: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    count = order.shape[1]
    saved, upper, lower = np.empty((len(labellings), len(order))), np.empty(count), np.empty(count)
    for row, labels in enumerate(labellings):
        for column in range(len(order)):
            ups = downs = 0
            lean = 0.0
            for k in range(count):
                if labels[order[column, k]]:
                    upper[ups] = rising[column, k]
                    lean += upper[ups]
                    ups += 1
                else:
                    lower[downs] = rising[column, k]
                    downs += 1
            higher, other = upper[:ups], lower[:downs]
            if lean < 0:
                higher, other = other, higher
            saved[row, column] = 1 - _least_loss(higher, other) / count
    return saved


@njit(cache=True)
def _least_loss(higher: np.ndarray, lower: np.ndarray) -> float:
    """A one-feature SVM's objective, exactly, from the sorted values of the two classes.

    The dual gives each class the same total weight. It goes to the examples nearest the other
    class first, until the margin between the two at hand reaches 2.
    """
    ups, downs = len(higher), len(lower)
    unit = (ups + downs) / (2 * ups * downs)  # Each higher example takes `downs` units.
    spent, slope = 0, 0.0
    while spent < ups * downs:
        i, j = spent // downs, spent // ups
        gap, units = higher[i] - lower[downs - 1 - j], min((i + 1) * downs, (j + 1) * ups) - spent
        if gap > 0 and (slope + gap * units * unit) * gap > 2:
            last = max(2 / gap - slope, 0.0) / gap
            return 2 * (spent * unit + last) - (slope + gap * last) ** 2 / 2
        spent, slope = spent + units, slope + gap * units * unit
    return 2 * spent * unit - max(slope, 0.0) ** 2 / 2
