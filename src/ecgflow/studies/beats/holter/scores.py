"""From the counts that a run measured to scores with intervals."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ecgflow.config.beats import Scoring
from ecgflow.evaluation import scores
from ecgflow.evaluation.intervals import Metrics, patient_weights
from ecgflow.learning.runs import Run
from ecgflow.studies.beats.metrics import with_differences

MEASURES = "measures.parquet"
COLUMNS = ["experiment", "partition", "patient", "metric", "numerator", "denominator"]


def score_measures(runs: list[Run], scoring: Scoring) -> Iterator[pd.DataFrame]:
    """Of one experiment's runs. All methods share each draw of patients."""
    tables = [
        pd.read_parquet(run.folder / MEASURES).assign(
            method=run.method, split=run.split, seed=run.seed
        )
        for run in runs
        if (run.folder / MEASURES).exists()
    ]
    for (name, partition), rows in pd.concat(tables).groupby(COLUMNS[:2]) if tables else ():
        unit, patients = pd.factorize(rows["patient"], sort=True)
        weights = patient_weights(len(patients), scoring.resamples)
        methods: dict[str, dict[scores.Repeat, Metrics]] = defaultdict(lambda: defaultdict(dict))
        parts = rows.assign(unit=unit).groupby(["method", "split", "seed", "metric"], sort=False)
        for (method, split, seed, metric), own in parts:
            top, bottom = (
                weights @ np.bincount(own["unit"], own[c], len(patients)) for c in COLUMNS[-2:]
            )
            methods[method][split, seed][metric] = top / np.where(bottom > 0, bottom, np.nan)
        found = with_differences(dict(methods), scores.MAIN, partition, scoring)
        yield scores.score_table("beats", name, found)
