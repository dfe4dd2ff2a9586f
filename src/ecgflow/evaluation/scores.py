"""From resampled metrics to means over runs, paired differences and the rows of `scores.csv`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ecgflow.evaluation.intervals import Bootstrap, Measure, Metrics, estimate_with_interval
from ecgflow.evaluation.metrics import defined_mean

K = TypeVar("K")
ALL, MAIN = "all", "main"
MEAN = (ALL, ALL)
_ADDRESS = ["study", "experiment", "method", "variant", "partition", "split", "seed", "metric"]
COLUMNS = [*_ADDRESS, "value", "ci_low", "ci_high"]
Cell = tuple[str, str, str]
"""A method, a variant and a partition."""
Repeat = tuple[int | str, int | str]
"""A split and a seed."""
Score = tuple[Cell, Repeat, str, np.ndarray]
"""Ends with a metric's name and its values, as in `Metrics`."""


def mean_of(runs: Iterable[Mapping[K, np.ndarray]]) -> dict[K, np.ndarray]:
    """Resample by resample, over the runs in which a value is defined."""
    runs = list(runs)
    return {name: defined_mean([run[name] for run in runs]) for name in runs[0]}


def with_mean(runs: Mapping[Repeat, dict[K, np.ndarray]]) -> dict[Repeat, dict[K, np.ndarray]]:
    return {**runs, MEAN: mean_of(runs.values())}


def difference(first: Metrics, second: Metrics) -> Metrics:
    """First minus second in the metrics that both have. It is paired if they share a draw."""
    return {name: values - second[name] for name, values in first.items() if name in second}


def scores_of(cell: Cell, runs: Mapping[Repeat, Metrics]) -> Iterator[Score]:
    for name in next(iter(runs.values())):
        yield from ((cell, repeat, name, metrics[name]) for repeat, metrics in runs.items())


def score_methods(
    rows: pd.DataFrame, variant: str, measure: Measure[Metrics], bootstrap: Bootstrap
) -> Iterator[Score]:
    """Each run's scores and each method's mean, from test rows with `method`, `split`, `seed`."""
    for method, own in rows.groupby("method", sort=False):
        runs = {r: bootstrap.apply(measure, one) for r, one in own.groupby(["split", "seed"])}
        yield from scores_of((method, variant, "test"), with_mean(runs))


def score_table(study: str, experiment: str, scores: Iterable[Score]) -> pd.DataFrame:
    """A row with a 95% interval for each score that is defined."""
    rows = [
        (study, experiment, *cell, *repeat, metric, *estimate_with_interval(values))
        for cell, repeat, metric, values in scores
        if np.isfinite(values[0])
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def select(table: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    """The rows that have these values in these columns; a list allows any of its members."""
    for column, value in wanted.items():
        table = table[table[column].isin(value) if type(value) is list else table[column] == value]
    return table


def point_estimates(parts: Iterable[tuple[str, str, Metrics]], own: str = MAIN) -> dict[str, float]:
    """What a run records, as `GROUP/PARTITION_METRIC`, from each group, partition and its metrics.

    A group is a variant or a test set. The group `own` goes unnamed.
    """
    return {
        f"{group}/{partition}_{name}".removeprefix(f"{own}/"): values.item()
        for group, partition, metrics in parts
        for name, values in metrics.items()
    }
