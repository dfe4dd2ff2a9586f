"""The SVM study's metrics, nested and by Boardman's protocol, and its paired tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.evaluation import scores
from ecgflow.evaluation.calibration import calibration_sums, expected_calibration_error
from ecgflow.evaluation.comparison import Scorer
from ecgflow.evaluation.intervals import Bootstrap, Metrics, without_resampling
from ecgflow.evaluation.metrics import defined_mean, weighted_ratio
from ecgflow.evaluation.ranking import weighted_auc
from ecgflow.evaluation.scores import ALL, MAIN, MEAN, Score
from ecgflow.models.confidence import DENSITIES, LEAST_ASSURANCE
from ecgflow.studies.svm.analysis import LEAVE_ONE_OUT, REFERENCE, UNNESTED
from ecgflow.studies.svm.plan import COMPARISONS, METHODS, SIGNIFICANCE
from ecgflow.studies.svm.waves import WaveSet

HEADLINE = ["accuracy_unnested", "accuracy", "auc"]
Values = dict[tuple[str, str], np.ndarray]
"""By variant and metric, a value for each resample."""


@dataclass(frozen=True)
class Outcome:
    """All that one experiment found."""

    name: str
    dataset: WaveSet
    tables: dict[str, dict[int, pd.DataFrame]]
    """By part and seed."""
    searches: dict[str, dict[str, Any]]
    """By method, for the first seed."""

    def first(self, part: str) -> pd.DataFrame:
        return next(iter(self.tables[part].values()))


def is_right(rows: pd.DataFrame) -> np.ndarray:
    return np.asarray((rows["decision"] > 0) == rows["positive"])


def run_metrics(table: pd.DataFrame) -> dict[str, float]:
    found = without_resampling(_by_variant, table).items()
    return scores.point_estimates((variant, "test", {name: v}) for (variant, name), v in found)


def scorer(rows: pd.DataFrame, own_experiment: bool) -> Scorer:
    return Scorer(["example", "positive"], _nested_metrics, "accuracy", by_example=is_right)


def score(outcome: Outcome, resamples: int) -> pd.DataFrame:
    found = [*_scores(outcome, resamples), *_tests(outcome, resamples)]
    return scores.score_table("svm", outcome.name, found)


def any_difference(right: np.ndarray, shuffles: int) -> float:
    """Cochran's test on `(people, methods)` counts, by shuffling the methods within each person."""
    rng = np.random.default_rng(0)
    spreads = [np.sum(rng.permuted(right, axis=1).sum(0) ** 2) for _ in range(shuffles)]
    return float((1 + np.sum(spreads >= np.sum(right.sum(0) ** 2))) / (1 + shuffles))


def _scores(outcome: Outcome, resamples: int) -> Iterator[Score]:
    def values_of(table: pd.DataFrame) -> Values:
        values = Bootstrap.over([table], resamples).apply(_by_variant, table)
        if (designed_on := outcome.dataset.development) is not None:
            rows = table[(table["variant"] == MAIN) & ~designed_on[table["example"]]]
            if len(rows):
                metrics = Bootstrap.over([rows], resamples).apply(_nested_metrics, rows)
                values |= _under("held-back", metrics)
        return values

    for part in (*METHODS, COMPARISONS):
        method, tables = "grid" if part == COMPARISONS else part, outcome.tables[part]
        runs = scores.with_mean({(ALL, seed): values_of(table) for seed, table in tables.items()})
        for repeat, values in runs.items():
            yield from (((method, v, "test"), repeat, m, x) for (v, m), x in values.items())


def _tests(outcome: Outcome, shuffles: int) -> Iterator[Score]:
    rows = outcome.first(COMPARISONS)
    right = pd.crosstab(rows["patient"], rows["variant"], is_right(rows), aggfunc="sum")
    for family in ("kernel", "view"):
        if (members := right.filter(regex=f"^{family}-|{REFERENCE}")).shape[1] > 1:
            p = any_difference(members.to_numpy(), shuffles)
            yield ("grid", f"{family}s", "test"), MEAN, "p_any_difference", np.array([p])
    for (measure, window), curve in outcome.first(SIGNIFICANCE).groupby(["measure", "window"]):
        cell = (SIGNIFICANCE, f"{measure}-windowed" if window > 1 else measure, ALL)
        yield cell, MEAN, "significant_points", np.array([curve["significant"].sum()])
        yield cell, MEAN, "least_p", np.array([curve["p"].min()])


def _by_variant(table: pd.DataFrame, unit: np.ndarray, weights: np.ndarray) -> Values:
    found: Values = {}
    nested = {}
    for variant, rows in table.assign(unit=unit).groupby("variant", sort=False):
        own = rows["unit"].to_numpy()
        if variant in (UNNESTED, LEAVE_ONE_OUT):
            name = MAIN if variant == UNNESTED else variant
            found[name, "accuracy_unnested"] = weighted_ratio(is_right(rows), None, own, weights)
            continue
        nested[variant] = _nested_metrics(rows, own, weights)
        found |= _under(variant, nested[variant])
        for density in DENSITIES if "confidence_rsde" in rows else ():
            found |= _under(f"confidence-{density}", _reliability(rows, own, weights, density))
    reference = nested.pop(REFERENCE, {})
    for variant, metrics in nested.items():
        found |= _under(variant, scores.difference(metrics, reference), "_difference")
    return found


def _nested_metrics(rows: pd.DataFrame, unit: np.ndarray, weights: np.ndarray) -> Metrics:
    ratio = partial(weighted_ratio, unit=unit, weights=weights)
    right, decision = is_right(rows), rows["decision"].to_numpy()
    positive = rows["positive"].to_numpy()
    # Each fold has its own scale of decision values, so their AUCs are averaged.
    folds = rows.groupby("fold").indices.values()
    areas = [weighted_auc(decision[at], positive[at], unit[at], weights) for at in folds]
    recalls = [ratio(right & (positive == side), positive == side) for side in np.unique(positive)]
    return {
        "accuracy": ratio(right, None),
        "auc": defined_mean(areas),
        "balanced_accuracy": np.mean(recalls, 0),
    }


def _reliability(
    rows: pd.DataFrame, unit: np.ndarray, weights: np.ndarray, density: str
) -> Metrics:
    ratio = partial(weighted_ratio, unit=unit, weights=weights)
    stated, right = rows[f"confidence_{density}"], is_right(rows)
    sums = calibration_sums(stated, right, unit, weights.shape[1])
    answers = rows[f"assurance_{density}"] >= LEAST_ASSURANCE
    return {
        "ece": expected_calibration_error(np.tensordot(weights, sums, 1)),
        "brier": ratio((stated - right) ** 2, None),
        "coverage": ratio(answers, None),
        "accuracy_answered": ratio(answers & right, answers),
    }


def _under(variant: str, metrics: Metrics, suffix: str = "") -> Values:
    return {(variant, name + suffix): values for name, values in metrics.items()}
