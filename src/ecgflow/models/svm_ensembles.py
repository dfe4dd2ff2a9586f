"""Classifiers that average several SVMs."""

import math
from dataclasses import dataclass
from itertools import combinations, product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import detrend
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import has_fit_parameter

from ecgflow.learning.splits import deal_folds
from ecgflow.models.svm import (
    BinaryClassifier,
    KernelSVM,
    balanced_weights,
    held_out_decisions,
    kernel_matrix,
    pairwise,
    solve_path,
    typical_gamma,
)

_COSTS = 4.0 ** np.arange(-2, 4)
_WIDTHS = 4.0 ** np.arange(-2, 2)


@dataclass(eq=False, repr=False)
class BalancedSubsets(BinaryClassifier):
    """Boardman's balancing: the smaller class against each equally large choice from the other.

    If there are more than `subsets` choices, that many are drawn. The members' decision values are
    averaged. `estimator` is a `KernelSVM` by default.
    """

    estimator: BaseEstimator | None = None
    subsets: int = 28
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        examples, positive = self._training_data(X, y)
        fewer, more = sorted((np.flatnonzero(positive), np.flatnonzero(~positive)), key=len)
        if math.comb(len(more), len(fewer)) <= self.subsets:
            choices = list(map(np.array, combinations(more, len(fewer))))
        else:
            rng = check_random_state(self.random_state)
            choices = [rng.choice(more, len(fewer), replace=False) for _ in range(self.subsets)]
        self.subsets_ = [np.sort(np.r_[fewer, choice]) for choice in choices]
        self.estimators_ = []
        for rows in self.subsets_:
            member = KernelSVM() if self.estimator is None else clone(self.estimator)
            grouped = groups is not None and has_fit_parameter(member, "groups")
            extra = {"groups": np.asarray(groups)[rows]} if grouped else {}
            self.estimators_.append(member.fit(examples[rows], positive[rows], **extra))
        return self

    def _decide(self, examples: np.ndarray) -> np.ndarray:
        return np.mean([e.decision_function(examples) for e in self.estimators_], 0)


@dataclass(eq=False, repr=False)
class CommitteeSVM(BinaryClassifier):
    """The mean of the `members` class-weighted Gaussian SVMs with the best AUC over `folds`.

    The 48 candidates differ in cost, in gamma, and in whether each wave's linear drift is removed.
    Features are standardised here, so it needs no scaler. This design is ours, not Boardman's.

    A row may hold several `channels` end to end, such as two eyes. Each is a training example, and
    a row takes its highest value: one channel that looks like `classes_[1]` is enough.

    Attributes:
        held_out_: Each training row's decision value from machines that did not train on its group.
    """

    channels: int = 1
    members: int = 12
    folds: int = 5
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        examples, positive = self._training_data(X, y)
        if examples.shape[1] % self.channels:
            raise ValueError(f"{examples.shape[1]} features are not {self.channels} equal channels")
        folds = deal_folds(positive, groups, self.folds, self.random_state).repeat(self.channels)
        targets = positive.repeat(self.channels)
        weights = balanced_weights(targets)
        views = self._views(examples)
        self.scalers_ = [StandardScaler().fit(view) for view in views]
        self.waves_ = [scaler.transform(v) for scaler, v in zip(self.scalers_, views, strict=True)]
        distances = [pairwise(waves, waves) for waves in self.waves_]

        candidates, held_out = [], []
        for view, width in product(range(len(views)), _WIDTHS):
            gamma = width * typical_gamma(distances[view])
            kernel = kernel_matrix(distances[view], gamma)
            held_out.append(held_out_decisions(kernel, targets, weights, _COSTS, folds))
            candidates += [(view, gamma, m) for m in solve_path(kernel, targets, weights, _COSTS)]
        by_row = np.reshape(held_out, (len(candidates), -1, self.channels)).max(2)
        rank_sums = rankdata(by_row, axis=1)[:, positive].sum(1)  # These order as the AUCs do.
        chosen = np.argsort(-rank_sums, kind="stable")[: self.members]
        self.members_ = [candidates[index] for index in chosen]
        mean = by_row[chosen].mean(0)
        self.threshold_ = _most_accurate_cut(mean, positive)
        self.held_out_ = mean - self.threshold_
        return self

    def _views(self, examples: np.ndarray) -> list[np.ndarray]:
        waves = examples.reshape(len(examples) * self.channels, -1)
        # A line through two points leaves only rounding errors.
        return [waves, detrend(waves)] if waves.shape[1] > 2 else [waves]

    def _decide(self, examples: np.ndarray) -> np.ndarray:
        parts = zip(self.scalers_, self._views(examples), self.waves_, strict=True)
        distances = [pairwise(scaler.transform(view), waves) for scaler, view, waves in parts]
        values = [
            kernel_matrix(distances[view], gamma) @ solution.coefficients + solution.intercept
            for view, gamma, solution in self.members_
        ]
        by_row = np.reshape(values, (len(values), -1, self.channels)).max(2)
        return by_row.mean(0) - self.threshold_


def _most_accurate_cut(values: np.ndarray, positive: np.ndarray) -> float:
    """Errors are counted through a soft step, so that no single example places the cut."""
    cuts = np.linspace(values.min(), values.max(), 201)
    margins = (values - cuts[:, None]) * np.where(positive, 1, -1) / (values.std() or 1)
    return float(cuts[np.tanh(4 * margins).sum(1).argmax()])
