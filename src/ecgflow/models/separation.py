"""How well each column alone parts two classes, under many labellings at once.

Each function takes `values` as `(examples, columns)` and boolean `labellings` as
`(labellings, examples)`, and returns `(labellings, columns)`. A constant column scores zero.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import rel_entr

from ecgflow.kernels import njit


def fisher_ratio(values: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    """The squared gap between the class means, over the sum of the class variances."""
    scaled, means, spread = standardised(values), [], 0.0
    for members in (labellings, ~labellings):
        weights = members / members.sum(1, keepdims=True)
        means.append(weights @ scaled)
        spread += weights @ scaled**2 - means[-1] ** 2
    return np.asarray((means[0] - means[1]) ** 2 / np.maximum(spread, 1e-12))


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
    return np.asarray(_losses_saved(np.take_along_axis(scaled.T, order, 1), order, labellings))


def standardised(values: np.ndarray) -> np.ndarray:
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(0), np.inf)
    return np.asarray((values - values.mean(0)) / spread)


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
