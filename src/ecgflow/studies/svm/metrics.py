"""Scores with intervals from resampling people, computed from saved predictions alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ecgflow.evaluation.calibration import calibration_sums, expected_calibration_error
from ecgflow.evaluation.intervals import estimate_with_interval, patient_weights
from ecgflow.evaluation.metrics import defined_mean
from ecgflow.evaluation.ranking import weighted_auc
from ecgflow.models.confidence import DENSITIES, LEAST_ASSURANCE
from ecgflow.studies.svm.analysis import LEAVE_ONE_OUT, MAIN, REFERENCE, UNNESTED
from ecgflow.studies.svm.plan import COMPARISONS, METHODS, SIGNIFICANCE
from ecgflow.studies.svm.waves import Cohort

ALL = "all"
HEADLINE = ("accuracy_unnested", "accuracy", "auc")
Values = dict[tuple[str, str], np.ndarray]
"""By variant and metric, a value for each resample."""


@dataclass(frozen=True)
class Outcome:
    """All that one experiment found."""

    name: str
    cohort: Cohort
    tables: dict[str, dict[int, pd.DataFrame]]
    """By part and seed."""
    searches: dict[str, dict[str, Any]]
    """By method, for the first seed."""

    def first(self, part: str) -> pd.DataFrame:
        return next(iter(self.tables[part].values()))


def is_right(rows: pd.DataFrame) -> np.ndarray:
    return np.asarray((rows["decision"] > 0) == rows["positive"])


def point_estimates(table: pd.DataFrame) -> dict[str, float]:
    return {
        f"{variant}/test_{metric}".removeprefix(f"{MAIN}/"): float(values[0])
        for (variant, metric), values in resampled_metrics(table, 0).items()
    }


def score(outcome: Outcome, resamples: int) -> pd.DataFrame:
    """A row for each seed and metric, and their mean with `all` as its seed."""
    rows: list[tuple[Any, ...]] = []
    for part in (*METHODS, COMPARISONS):
        seeds: dict[int | str, Values] = {
            seed: resampled_metrics(table, resamples) | _held_back(table, outcome.cohort, resamples)
            for seed, table in outcome.tables[part].items()
        }
        each = list(seeds.values())
        seeds[ALL] = {key: defined_mean(np.array([one[key] for one in each]), 0) for key in each[0]}
        rows += [
            ("grid" if part == COMPARISONS else part, *key, seed, *estimate_with_interval(values))
            for seed, metrics in seeds.items()
            for key, values in metrics.items()
            if np.isfinite(values[0])
        ]
    rows += [(*key, ALL, value, np.nan, np.nan) for *key, value in _tests(outcome, resamples)]
    columns = ["method", "variant", "metric", "seed", "value", "ci_low", "ci_high"]
    table = pd.DataFrame(rows, columns=columns)
    partition = np.where(table["method"] == SIGNIFICANCE, ALL, "test")
    return table.assign(study="svm", experiment=outcome.name, partition=partition, split=ALL)


def headline(scores: pd.DataFrame) -> pd.DataFrame:
    main = (scores["seed"] == ALL) & (scores["variant"] == MAIN)
    return scores[main & scores["metric"].isin(HEADLINE)]


def any_difference(right: np.ndarray, shuffles: int) -> float:
    """Cochran's test on `(people, methods)` counts, by shuffling the methods within each person."""
    rng = np.random.default_rng(0)
    spreads = [np.sum(rng.permuted(right, axis=1).sum(0) ** 2) for _ in range(shuffles)]
    return float((1 + np.sum(spreads >= np.sum(right.sum(0) ** 2))) / (1 + shuffles))


def _tests(outcome: Outcome, shuffles: int) -> Iterator[tuple[str, str, str, float]]:
    rows = outcome.first(COMPARISONS)
    right = pd.crosstab(rows["patient"], rows["variant"], is_right(rows), aggfunc="sum")
    for family in ("kernel", "view"):
        if (members := right.filter(regex=f"^{family}-|{REFERENCE}")).shape[1] > 1:
            p = any_difference(members.to_numpy(), shuffles)
            yield "grid", f"{family}s", "p_any_difference", p
    for (measure, window), curve in outcome.first(SIGNIFICANCE).groupby(["measure", "window"]):
        variant = f"{measure}-windowed" if window > 1 else measure
        yield SIGNIFICANCE, variant, "significant_points", curve["significant"].sum()
        yield SIGNIFICANCE, variant, "least_p", curve["p"].min()


def _held_back(table: pd.DataFrame, cohort: Cohort, resamples: int) -> Values:
    if cohort.development is None:
        return {}
    rows = table[(table["variant"] == MAIN) & ~cohort.development[table["example"]]]
    values = resampled_metrics(rows, resamples) if len(rows) else {}
    return {("held-back", m): value for (variant, m), value in values.items() if variant == MAIN}


def resampled_metrics(table: pd.DataFrame, resamples: int) -> Values:
    """One draw of people serves every variant, method and seed, which pairs them."""
    codes, people = pd.factorize(table["patient"], sort=True)
    weights = patient_weights(len(people), resamples)

    def mean(rows: pd.DataFrame, values: Any) -> np.ndarray:
        total, count = (weights @ np.bincount(rows["code"], v, len(people)) for v in (values, None))
        return np.asarray(total / np.where(count > 0, count, np.nan))

    found: Values = {}
    for variant, rows in table.assign(code=codes, right=is_right(table)).groupby(
        "variant", sort=False
    ):
        if variant in (UNNESTED, LEAVE_ONE_OUT):
            name = MAIN if variant == UNNESTED else variant
            found[name, "accuracy_unnested"] = mean(rows, rows["right"])
            continue
        # Each fold has its own scale of decision values, so their AUCs are averaged.
        areas = [
            weighted_auc(fold["decision"].to_numpy(), fold["positive"], fold["code"], weights)
            for _, fold in rows.groupby("fold")
        ]
        recalls = [mean(side, side["right"]) for _, side in rows.groupby("positive")]
        found[variant, "accuracy"] = mean(rows, rows["right"])
        found[variant, "auc"] = defined_mean(np.array(areas), 0)
        found[variant, "balanced_accuracy"] = np.mean(recalls, 0)
        for density in DENSITIES if "confidence_rsde" in rows else ():
            stated, right = rows[f"confidence_{density}"].to_numpy(), rows["right"].to_numpy()
            sums = calibration_sums(stated, right, rows["code"].to_numpy(), len(people))
            answers = rows[f"assurance_{density}"] >= LEAST_ASSURANCE
            name = f"confidence-{density}"
            found[name, "ece"] = expected_calibration_error(np.tensordot(weights, sums, 1))
            found[name, "brier"] = mean(rows, (stated - right) ** 2)
            found[name, "coverage"] = mean(rows, answers)
            found[name, "accuracy_answered"] = mean(rows[answers], right[answers])
    for (variant, metric), values in list(found.items()):
        if variant != REFERENCE and (REFERENCE, metric) in found:
            found[variant, f"{metric}_difference"] = values - found[REFERENCE, metric]
    return found
