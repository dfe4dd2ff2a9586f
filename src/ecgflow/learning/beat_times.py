"""Apply a beat classifier to beat times alone, as a chest strap gives them."""

from dataclasses import replace

import numpy as np

from ecgflow.errors import EcgflowError
from ecgflow.models.classifiers import Classifier, NetworkClassifier, verdicts


def label_beat_times(
    classifier: Classifier, intervals: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """`called` and `rhythm`, as in `Labelled`.

    `intervals` are in seconds, and NaN at the first beat and after a gap.
    """
    if not isinstance(classifier, NetworkClassifier) or not classifier.spec.rhythms:
        raise EcgflowError(
            "it holds beat times and no ECG, and this model does not read timing alone"
        )
    from ecgflow.learning.rhythm_reading import read_timing  # It needs torch.

    probabilities, rhythm = read_timing(classifier.module.eval(), intervals)
    # The calibration was fitted to calls from a signal.
    return verdicts(replace(classifier.spec, calibration={}), probabilities), rhythm
