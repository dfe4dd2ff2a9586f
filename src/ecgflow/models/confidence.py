"""Support, confidence and abstention, from a density for each class."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ecgflow.models.densities import BestFitGaussian, KernelSmoothing, ReducedSetDensity

DENSITIES = {"gaussian": BestFitGaussian, "kernel": KernelSmoothing, "rsde": ReducedSetDensity}
LEAST_ASSURANCE = 0.8


@dataclass(eq=False, repr=False)
class DensityConfidence(ClassifierMixin, BaseEstimator):
    """Bayes' rule over a `density` for each class; `ReducedSetDensity` by default.

    To calibrate a classifier, fit this to its decision values on examples that it did not train on.

    Confidence alone can be near 1 where no example was ever seen. So assurance is the confidence
    after one imaginary example, of no known class, is spread evenly over the training range: it
    equals the confidence where support is high, and falls to a guess where there is none. It
    `abstains` where no class's assurance reaches `least_assurance`.
    """

    density: BaseEstimator | None = None
    least_assurance: float = LEAST_ASSURANCE

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        points, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, counts = np.unique(labels, return_counts=True)
        self.priors_ = counts / len(labels)
        density = ReducedSetDensity() if self.density is None else self.density
        self.densities_ = [clone(density).fit(points[labels == name]) for name in self.classes_]
        ranges = np.ptp(points, axis=0)
        self.floor_ = 1 / (len(points) * ranges[ranges > 0].prod())
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The confidence in each class, p(C|x)."""
        return softmax(self._log_joint(X), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        likeliest = self._log_joint(X).argmax(1)
        return self.classes_[likeliest]

    def support(self, X: ArrayLike) -> np.ndarray:
        """p(x)."""
        return np.exp(self._log_joint(X)).sum(1)

    def assurance(self, X: ArrayLike) -> np.ndarray:
        """For each class."""
        joint = np.exp(self._log_joint(X)) + self.floor_ / len(self.classes_)
        return joint / joint.sum(1, keepdims=True)

    def abstains(self, X: ArrayLike) -> np.ndarray:
        return self.assurance(X).max(1) < self.least_assurance

    def _log_joint(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        points = validate_data(self, X, reset=False, dtype=np.float64)
        logs = np.transpose([density.score_samples(points) for density in self.densities_])
        return logs + np.log(self.priors_)
