"""Intervals from resampling patients, since one person's beats are not independent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
import pandas as pd

T = TypeVar("T")
Metrics = dict[str, np.ndarray]
"""Each metric's value in the sample itself, and then in each resample."""
Measure = Callable[[pd.DataFrame, np.ndarray, np.ndarray], T]
"""Takes predictions, each row's column in the weights, and the weights."""


@dataclass(frozen=True)
class Bootstrap:
    """One draw of patients. It serves all methods, splits and seeds, so differences are paired,
    and a patient who is tested in several splits counts as one person."""

    units: pd.Index
    weights: np.ndarray
    """Resamples by units."""
    column: str = "patient"

    @classmethod
    def over(cls, tables: Sequence[pd.DataFrame], resamples: int) -> Self:
        """Resample these predictions' patients; if they are one patient's beats, the beats."""
        for column in ("patient", "beat"):
            units = pd.Index(sorted({unit for rows in tables for unit in rows[column].unique()}))
            if len(units) > 1 or "beat" not in tables[0]:
                break
        # The AUC's kernel reads them unit by unit, and would otherwise copy them at each call.
        return cls(units, np.asfortranarray(patient_weights(len(units), resamples)), column)

    def apply(self, measure: Measure[T], rows: pd.DataFrame) -> T:
        return measure(rows, self.units.get_indexer(rows[self.column]), self.weights)


def without_resampling(measure: Measure[T], rows: pd.DataFrame) -> T:
    return measure(rows, np.zeros(len(rows), int), np.ones((1, 1)))


def patient_weights(patients: int, resamples: int) -> np.ndarray:
    """How often each patient is drawn in each resample. Row 0 is the sample itself.

    The same arguments give the same draws.
    """
    draws = np.random.default_rng(0).multinomial(patients, [1 / patients] * patients, resamples)
    return np.vstack([np.ones(patients), draws])


def estimate_with_interval(values: np.ndarray) -> tuple[float, float, float]:
    """The estimate and its 95% percentile interval, from a value for each row of the weights."""
    resampled = values[1:][np.isfinite(values[1:])]
    low, high = np.quantile(resampled, [0.025, 0.975]) if len(resampled) else (np.nan, np.nan)
    return float(values[0]), float(low), float(high)
