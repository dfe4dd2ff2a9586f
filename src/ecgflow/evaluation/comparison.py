"""The paired difference of two methods' runs, from their saved predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ecgflow.errors import EcgflowError
from ecgflow.evaluation.intervals import Bootstrap, Measure, Metrics, estimate_with_interval
from ecgflow.evaluation.predictions import SavedRun, read_predictions
from ecgflow.evaluation.scores import MAIN, difference, mean_of, select

Side = list[tuple[SavedRun, pd.DataFrame]]


@dataclass(frozen=True)
class Scorer:
    """How a study's runs are compared.

    A study's `metrics.scorer(rows, own_experiment)` returns one, given a run's predictions and
    whether they are of its own experiment or of a further test set.
    """

    examples: list[str]
    """The columns that say what a run was asked, and the true answer."""
    measure: Measure[dict[Any, np.ndarray]]
    shown: str
    """The metric that is shown by patient, unless another is asked for."""
    by_example: Callable[[pd.DataFrame], ArrayLike] | None = None
    """Each row's part in `shown`, if `measure` does not suit a single patient."""
    mean: Callable[[list[dict[Any, np.ndarray]]], Metrics] = mean_of
    """From each run's result of `measure` to the method's metrics."""
    asked: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows
    """Leaves out rows that are a run's answers alone, such as alerts."""

    def by_patient(self, rows: pd.DataFrame, patients: pd.Index) -> Metrics:
        if self.by_example:
            values = pd.Series(np.asarray(self.by_example(rows), float))
            means = values.groupby(rows["patient"].to_numpy(str)).mean()
            return {self.shown: means.reindex(patients).to_numpy()}
        metrics = Bootstrap(patients, np.eye(len(patients))).apply(self.measure, rows)
        return {self.shown: metrics[self.shown]} | metrics


@dataclass(frozen=True)
class Comparison:
    overall: pd.DataFrame
    """`metric`, `a`, `b`, their `difference`, `ci_low` and `ci_high`."""
    patients: pd.DataFrame
    """`patient`, `metric`, `a`, `b` and `difference`, wherever a patient has the metric."""
    titles: list[str]
    patient_count: int
    simulated: bool
    notes: list[str]


def compare(
    first: list[SavedRun],
    second: list[SavedRun],
    experiment: str | None = None,
    partition: str = "test",
    resamples: int = 2000,
) -> Comparison:
    """First minus second, each a mean over its runs. One draw of patients serves all runs."""
    studies = [runs[0].about["study"] for runs in (first, second)]
    if studies[0] != studies[1]:
        raise EcgflowError(f"A run of {studies[0]} cannot be compared with one of {studies[1]}.")
    scorer_of = _scorer_of(studies[0])
    sides = [[(run, _rows(run, experiment, partition)) for run in runs] for runs in (first, second)]
    scorers = [scorer_of(rows, experiment in (None, run.where[2])) for (run, rows), *_ in sides]
    sides = _on_shared_examples(sides, scorers)
    tables = [_with_folds_pooled(side) for side in sides]
    patients = pd.Index(sorted({p for rows in tables[0] for p in rows["patient"].unique()}))
    bootstrap = Bootstrap.over(tables[0], resamples)

    a, b = (
        scorer.mean([bootstrap.apply(scorer.measure, rows) for rows in runs])
        for scorer, runs in zip(scorers, tables, strict=True)
    )
    overall = pd.DataFrame(
        [
            (m, a[m][0], b[m][0], *estimate_with_interval(gap))
            for m, gap in difference(a, b).items()
        ],
        columns=["metric", "a", "b", "difference", "ci_low", "ci_high"],
    ).dropna(subset="difference")
    a, b = (
        mean_of([scorer.by_patient(rows, patients) for rows in runs])
        for scorer, runs in zip(scorers, tables, strict=True)
    )
    each = pd.concat(
        pd.DataFrame({"patient": patients, "metric": m, "a": a[m], "b": b[m], "difference": gap})
        for m, gap in difference(a, b).items()
    )

    notes = [
        f"{len(runs) - len(side)} of {letter}'s {len(runs)} runs scored examples that no run of "
        "the other did, and are left out."
        for letter, runs, side in zip("AB", (first, second), sides, strict=True)
        if len(side) < len(runs)
    ]
    if bootstrap.column == "beat":
        notes.append("All beats are one patient's, so the intervals resample beats.")
    elif len(patients) == 1:
        overall[["ci_low", "ci_high"]] = np.nan
        notes.append("One patient gives no interval.")
    return Comparison(
        overall=overall,
        patients=each.dropna(subset="difference"),
        titles=[_title(side, experiment) for side in sides],
        patient_count=len(patients),
        simulated=any(run.about["simulated"] for run in (*first, *second)),
        notes=notes,
    )


def _scorer_of(study: str) -> Callable[[pd.DataFrame, bool], Scorer]:
    known = [folder.name for folder in iter_modules(import_module("ecgflow.studies").__path__)]
    metrics = import_module(f"ecgflow.studies.{study}.metrics") if study in known else None
    if not (scorer := getattr(metrics, "scorer", None)):
        raise EcgflowError(f"Runs of {study} cannot be compared.")
    return scorer


def _rows(run: SavedRun, experiment: str | None, partition: str) -> pd.DataFrame:
    rows = read_predictions(run.folder)
    # Only the monitor and the beat study have further test sets, and the SVM study only tests.
    wanted = {"variant": MAIN, "experiment": experiment or run.where[2], "partition": partition}
    rows = select(rows, **{column: value for column, value in wanted.items() if column in rows})
    if rows.empty or "patient" not in rows or (partition != "test" and "partition" not in rows):
        raise EcgflowError(f"{run.about['title']} has no {partition} predictions to compare.")
    return rows


def _on_shared_examples(sides: list[Side], scorers: list[Scorer]) -> list[Side]:
    """Keep the runs whose examples and labels are exactly those of a run on the other side."""
    hashes = [
        [_hashes(rows, scorer) for _, rows in side]
        for side, scorer in zip(sides, scorers, strict=True)
    ]
    shared = set.intersection(*({one.tobytes() for one in side} for side in hashes))
    if not shared:
        (a, _), (b, _) = sides[0][0], sides[1][0]
        ours, theirs = hashes[0][0], hashes[1][0]
        raise EcgflowError(
            f"A and B did not score the same examples, so they cannot be paired: "
            f"{a.about['title']} scored {len(ours):,}, {b.about['title']} scored {len(theirs):,}, "
            f"and {len(np.intersect1d(ours, theirs)):,} are in both with the same label."
        )
    return [
        [run for run, one in zip(side, own, strict=True) if one.tobytes() in shared]
        for side, own in zip(sides, hashes, strict=True)
    ]


def _hashes(rows: pd.DataFrame, scorer: Scorer) -> np.ndarray:
    examples = scorer.asked(rows).filter(["patient", *scorer.examples])
    return np.unique(pd.util.hash_pandas_object(examples, index=False))


def _with_folds_pooled(side: Side) -> list[pd.DataFrame]:
    """As in the study's scores: one fold alone may lack a class."""
    if not side[0][0].about["settings"].get("experiment", {}).get("cross_validate"):
        return [rows for _, rows in side]
    seeds = dict.fromkeys(run.about["seed"] for run, _ in side)
    return [pd.concat(rows for run, rows in side if run.about["seed"] == seed) for seed in seeds]


def _title(side: Side, experiment: str | None) -> str:
    run = side[0][0]
    name, study, own = run.where
    which = f"split {run.about['split']}, seed {run.about['seed']}"
    which = which if len(side) == 1 else f"the mean of {len(side)} runs"
    return f"{name}/{study}/{experiment or own}/{run.about['method']}, {which}"
