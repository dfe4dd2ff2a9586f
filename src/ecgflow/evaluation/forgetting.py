"""How much of each task a learner gains, and how much it loses to later ones."""

import numpy as np

from ecgflow.evaluation.metrics import defined_mean
from ecgflow.evaluation.ranking import weighted_auc


def macro_auc(scores: np.ndarray, labels: np.ndarray) -> float:
    """The mean AUC of those columns that have both positives and negatives."""
    alike, once = np.zeros(len(scores), int), np.ones((1, 1))
    pairs = zip(scores.T, labels.T == 1, strict=True)
    return defined_mean([weighted_auc(s, y, alike, once) for s, y in pairs]).item()


def transfer_metrics(auc: np.ndarray) -> dict[str, np.ndarray]:
    """Average AUC, three kinds of backward transfer, and the mean AUC on a task just learned.

    The first four are those of Kiyasseh, Zhu and Clifton (2021), doi:10.1038/s41467-021-24483-0.

    `auc[i, j]` is the AUC on task j after learning task i; further axes are kept. If only its last
    row is known, as after joint training, there is an average alone.
    """
    metrics, last = {"average_auc": defined_mean(auc[-1])}, len(auc) - 1
    if np.isnan(auc[:-1]).all():
        return metrics
    changes = [auc[j + 1 :, j] - auc[j, j] for j in range(last)]
    return metrics | {
        "bwt": defined_mean([change[-1] for change in changes]),
        "bwt_t": defined_mean([change[0] for change in changes]),
        "bwt_lambda": defined_mean([defined_mean(change) for change in changes]),
        "learning_auc": defined_mean([auc[j, j] for j in range(len(auc))]),
    }
