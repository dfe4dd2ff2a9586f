"""The paired difference of two methods' runs, from their saved predictions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ecgflow.errors import EcgflowError
from ecgflow.evaluation.intervals import estimate_with_interval
from ecgflow.learning.runs import PREDICTIONS
from ecgflow.pipeline.run_lookup import SavedRun
from ecgflow.pipeline.scorers import Scorer, mean_of, scorer_of

Side = list[tuple[SavedRun, pd.DataFrame]]
_STUDIES = ("beats", "anomaly", "continual", "svm")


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
    if studies[0] not in _STUDIES:
        raise EcgflowError(f"Only runs of {', '.join(_STUDIES)} can be compared.")
    sides = [[(run, _rows(run, experiment, partition)) for run in runs] for runs in (first, second)]
    scorers = [
        scorer_of(run.about, experiment or run.about["experiment"], rows)
        for (run, rows), *_ in sides
    ]
    sides = _on_shared_examples(sides, scorers)
    tables = [_with_folds_pooled(side) for side in sides]
    patients = pd.Index(sorted({p for rows in tables[0] for p in rows["patient"].unique()}))

    a, b = (s.resampled(t, patients, resamples) for s, t in zip(scorers, tables, strict=True))
    overall = pd.DataFrame(
        [(m, a[m][0], b[m][0], *estimate_with_interval(a[m] - b[m])) for m in a if m in b],
        columns=["metric", "a", "b", "difference", "ci_low", "ci_high"],
    ).dropna(subset="difference")
    a, b = (
        mean_of([scorer.by_patient(rows, patients) for rows in runs])
        for scorer, runs in zip(scorers, tables, strict=True)
    )
    each = pd.concat(
        pd.DataFrame({"patient": patients, "metric": m, "a": a[m], "b": b[m]}) for m in a if m in b
    )

    notes = [
        f"{len(runs) - len(side)} of {letter}'s {len(runs)} runs scored examples that no run of "
        "the other did, and are left out."
        for letter, runs, side in zip("AB", (first, second), sides, strict=True)
        if len(side) < len(runs)
    ]
    if len(patients) == 1 and "beat" in tables[0][0]:
        notes.append("All beats are one patient's, so the intervals resample beats.")
    elif len(patients) == 1:
        overall[["ci_low", "ci_high"]] = np.nan
        notes.append("One patient gives no interval.")
    return Comparison(
        overall=overall,
        patients=each.assign(difference=each["a"] - each["b"]).dropna(subset="difference"),
        titles=[_title(side, experiment) for side in sides],
        patient_count=len(patients),
        simulated=any(run.about["simulated"] for run in (*first, *second)),
        notes=notes,
    )


def _rows(run: SavedRun, experiment: str | None, partition: str) -> pd.DataFrame:
    rows = pd.read_parquet(run.folder / PREDICTIONS)
    # Only the monitor and the beat study have further test sets, and the SVM study only tests.
    wanted = {"variant": "main", "experiment": experiment or run.about["experiment"]}
    for column, value in (wanted | {"partition": partition}).items():
        rows = rows[rows[column] == value] if column in rows else rows
    if rows.empty or "patient" not in rows or (partition != "test" and "partition" not in rows):
        raise EcgflowError(f"{run.about['title']} has no {partition} predictions to compare.")
    return rows


def _on_shared_examples(sides: list[Side], scorers: list[Scorer]) -> list[Side]:
    """Keep the runs whose examples and labels are exactly those of a run on the other side."""
    hashes = [
        [_hashes(scorer.examples(rows)) for _, rows in side]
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


def _hashes(examples: pd.DataFrame) -> np.ndarray:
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
