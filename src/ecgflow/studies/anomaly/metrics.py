"""Scores with intervals, computed from the runs' saved predictions alone."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from ecgflow.evaluation.intervals import estimate_with_interval, patient_weights
from ecgflow.evaluation.metrics import defined_mean
from ecgflow.learning.runs import PREDICTIONS, Run
from ecgflow.monitor.episodes import alert_metrics
from ecgflow.studies.anomaly.beats import NORMAL, detection_metrics

ALL = "all"
Metrics = Callable[[pd.DataFrame, np.ndarray, np.ndarray], dict[str, np.ndarray]]


def rows_tested(runs: list[Run]) -> pd.DataFrame:
    """The test rows of one experiment's runs."""
    tables = [
        pd.read_parquet(run.folder / PREDICTIONS).assign(method=run.method, seed=run.seed)
        for run in runs
    ]
    rows = pd.concat(tables, ignore_index=True).query("partition == 'test'")
    return rows if "experiment" in rows else rows.assign(experiment=runs[0].experiment)


def score(runs: list[Run], rows: pd.DataFrame, resamples: int) -> pd.DataFrame:
    """A row for each seed and metric, and their mean with `all` as its split and seed."""
    table = []
    for experiment, own in rows.groupby("experiment", sort=False):
        metrics: Metrics = detection_metrics
        if "hit" in rows:
            metrics = partial(alert_metrics, in_sinus=experiment == runs[0].experiment)
        # One patient's beats can only be resampled one by one.
        units = own["patient" if own["patient"].nunique() > 1 or "hit" in rows else "beat"]
        own = own.assign(unit=pd.factorize(units, sort=True)[0])
        weights = patient_weights(units.nunique(), resamples)
        for variant, part, resampled in _variants(own):
            drawn = weights if resampled else weights[:1]
            for method, by_method in part.groupby("method", sort=False):
                seeds = {
                    seed: metrics(one, one["unit"].to_numpy(), drawn)
                    for seed, one in by_method.groupby("seed")
                }
                for metric in next(iter(seeds.values())):
                    values = {(0, seed): found[metric] for seed, found in seeds.items()}
                    mean = defined_mean(np.array(list(values.values())), axis=0)
                    table += [
                        (
                            experiment,
                            method,
                            variant,
                            *repeat,
                            metric,
                            *estimate_with_interval(value),
                        )
                        for repeat, value in [*values.items(), ((ALL, ALL), mean)]
                        if np.isfinite(value[0])
                    ]
    names = ["experiment", "method", "variant", "split", "seed", "metric"]
    scores = pd.DataFrame(table, columns=[*names, "value", "ci_low", "ci_high"])
    return scores.assign(study="anomaly", partition="test")


def _variants(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, bool]]:
    """Each variant's name and rows, and whether it has an interval."""
    for variant, part in rows.groupby("variant", sort=False):
        yield str(variant), part, True
    main = rows[rows["variant"] == "main"]
    if "in_source_test" in main:
        yield "source-protocol", main[main["in_source_test"]], True
        if main["development"].any():
            yield "without-development", main[~main["development"]], True
    else:
        for record, part in main.groupby("record"):
            yield f"record-{record}", part, False
    for label in sorted(set(main.get("label", ())) - {NORMAL}):
        yield f"against-{label}", main[main["label"].isin([NORMAL, label])], True
