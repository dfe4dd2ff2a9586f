"""The studies' folds of patients, as a scikit-learn splitter."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from ecgflow.errors import EcgflowError
from ecgflow.learning.splits import fold_split


class PatientFolds(BaseCrossValidator):
    """Folds that test each patient once, and never one who is in training.

    `patients` has each row's patient. For other rows, or another order, pass theirs as `groups`.

    >>> folds = PatientFolds(2, ["a", "b", "a", "b"])
    >>> [test.tolist() for _, test in folds.split(np.zeros(4))]
    [[0, 2], [1, 3]]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int, patients: ArrayLike) -> None:
        if n_splits < 2:
            raise EcgflowError("Cross-validation needs at least 2 folds.")
        self.n_splits, self.patients = n_splits, np.asarray(patients)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(
        self, X: Any = None, y: Any = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions of each fold's training and test rows."""
        patients = pd.Series(self.patients if groups is None else np.asarray(groups))
        if X is not None and (rows := X.shape[0] if hasattr(X, "shape") else len(X)) != len(
            patients
        ):
            raise EcgflowError(
                f"X has {rows:,} rows, and the folds know the patients of {len(patients):,}. "
                "Pass the patient of each row of X as `groups`."
            )
        for fold in range(self.n_splits):
            tested = patients.isin(fold_split(set(patients), self.n_splits, fold).test)
            yield np.flatnonzero(~tested), np.flatnonzero(tested)

    def __repr__(self) -> str:
        return f"PatientFolds(n_splits={self.n_splits})"
