"""Intervals from resampling patients, since one person's beats are not independent."""

import numpy as np


def patient_weights(patients: int, resamples: int) -> np.ndarray:
    """How often each patient is drawn in each resample. Row 0 is the sample itself.

    The same arguments give the same draws, which is what pairs two methods.
    """
    draws = np.random.default_rng(0).multinomial(patients, [1 / patients] * patients, resamples)
    return np.vstack([np.ones(patients), draws])


def estimate_with_interval(values: np.ndarray) -> tuple[float, float, float]:
    """The estimate and its 95% percentile interval, from a value for each row of the weights."""
    resampled = values[1:][np.isfinite(values[1:])]
    low, high = np.quantile(resampled, [0.025, 0.975]) if len(resampled) else (np.nan, np.nan)
    return float(values[0]), float(low), float(high)
