"""From recordings' counts to the rows of `scores.csv`."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ecgflow.evaluation.intervals import Metrics, estimate_with_interval, patient_weights
from ecgflow.evaluation.metrics import classification_metrics
from ecgflow.evaluation.scores import ALL
from ecgflow.holter.findings import LABELS
from ecgflow.holter.scoring.records import Counts

COLUMNS = ["record", "metric", "value", "ci_low", "ci_high"]
MEASURES = ("sensitivity", "predictivity", "f1")
TARGETS = ("detection", *LABELS, "AF")
_RESAMPLES = 2000


def score_table(records: Mapping[str, Counts], patients: Mapping[str, str]) -> pd.DataFrame:
    """The pooled rows, with intervals from resampling patients, and then each record's.

    A record that is not among the `patients` is a person of its own.
    """
    unit, people = pd.factorize(pd.Series([patients.get(n, at) for at, n in enumerate(records)]))
    # Resampling one person would give an interval of no width.
    weights = patient_weights(len(people), _RESAMPLES * (len(people) > 1))[:, unit]
    rows = list(_rows(ALL, list(records.values()), weights))
    rows += [row for name, one in records.items() for row in _rows(name, [one], np.ones((1, 1)))]
    return pd.DataFrame(rows, columns=COLUMNS)


def _rows(record: str, counts: list[Counts], weights: np.ndarray) -> Iterator[tuple[object, ...]]:
    beats = np.tensordot(weights, np.array([one.beats for one in counts]), 1)
    seconds = np.tensordot(weights, np.array([one.fibrillation for one in counts]), 1)
    for name, values in _metrics(beats, seconds).items():
        if np.isfinite(values[0]):
            yield record, name, *estimate_with_interval(values)
    trained = [one.in_training_set for one in counts]
    totals = {
        "beats": beats[0, :-1].sum(),
        **{f"beats_{name}": beats[0, at].sum() for at, name in enumerate(LABELS)},
        "seconds_AF": seconds[0, 1].sum() if seconds[0].any() else None,
        "in_training_set": None if None in trained else trained.count(True),
        "unreviewed_labels": sum(one.unreviewed > 0 for one in counts),
    }
    yield from ((record, k, float(v), np.nan, np.nan) for k, v in totals.items() if v is not None)


def _metrics(beats: np.ndarray, seconds: np.ndarray) -> Metrics:
    """A missed or a false beat counts against its class too."""
    found = np.add.reduceat(np.add.reduceat(beats, [0, len(LABELS)], 1), [0, len(LABELS)], 2)
    metrics = classification_metrics(found, ["detection"])
    metrics |= classification_metrics(beats, list(LABELS))
    metrics |= classification_metrics(seconds, ["other", "AF"])
    return {(name := f"{m}_{target}"): metrics[name] for target in TARGETS for m in MEASURES}
