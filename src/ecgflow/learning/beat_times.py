"""Apply a beat classifier to beat times alone, as a chest strap gives them."""

import numpy as np

from ecgflow.errors import EcgflowError
from ecgflow.models.classifiers import Classifier


def label_beat_times(
    classifier: Classifier, times: np.ndarray, intervals: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """`called` and `rhythm`, as in `Labelled`.

    `times` are in seconds, and rise. `intervals` are NaN at the first beat and after a gap.
    """
    raise EcgflowError("it holds beat times and no ECG, and this model does not read timing alone")
