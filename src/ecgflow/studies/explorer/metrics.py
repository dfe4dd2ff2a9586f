"""How often an example's neighbours on a map vote for its own group."""

import numpy as np
import pandas as pd

from ecgflow.evaluation.intervals import Bootstrap, Metrics
from ecgflow.evaluation.metrics import weighted_ratio
from ecgflow.evaluation.scores import MAIN, score_methods, score_table
from ecgflow.learning.runs import RESULT, Run
from ecgflow.storage import read_json

_RESAMPLES = 2000


def score(run: Run, votes: pd.DataFrame) -> pd.DataFrame:
    name = read_json(run.folder / RESULT)["metric"]

    def accuracy(rows: pd.DataFrame, unit: np.ndarray, weights: np.ndarray) -> Metrics:
        return {name: weighted_ratio(rows["predicted"] == rows["label"], None, unit, weights)}

    rows, bootstrap = votes.assign(split=0, seed=run.seed), Bootstrap.over([votes], _RESAMPLES)
    return score_table("explorer", run.experiment, score_methods(rows, MAIN, accuracy, bootstrap))
