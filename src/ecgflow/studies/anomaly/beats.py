"""A run's beats, and the verdicts that follow from a method's errors on them."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, minimum_filter1d, percentile_filter

from ecgflow.cache.load import RecordCache
from ecgflow.data.annotations import AAMI
from ecgflow.errors import EcgflowError
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.learning.sampling import draw_rows, groups_of
from ecgflow.learning.splits import one_class_split, validation_split
from ecgflow.signal.adaptation import adapt, shapes_of
from ecgflow.signal.beat_context import REACH
from ecgflow.signal.conditioning import condition
from ecgflow.signal.segments import beat_segments
from ecgflow.studies.anomaly.context import context_scores, has_lead, normal_strips, rows_of
from ecgflow.studies.anomaly.metrics import NORMAL, run_metrics

_CONTEXT = "context"
"""The partition of beats that count in no metric, but are their neighbours' neighbours."""
_SOURCE_TEST_BEATS = 145
_NORMALS_A_PATIENT, _NORMALS_IN_CONTEXT = 400, 1500
_EARLINESS_WEIGHT, _NOISE_WEIGHT = 8, 0.4


@dataclass(frozen=True)
class Beats:
    train: np.ndarray
    """Normal beats, one a row."""
    scored: np.ndarray
    """A row for each beat or, in context, for each beat and lead."""
    rows: pd.DataFrame
    """For each of `scored`: `beat`, `patient`, `label`, `partition`, and what variants need."""
    people: list[str]
    """Those who are trained on."""

    @property
    def in_context(self) -> bool:
        return self.scored.ndim == 3


def load_beats(run: Run) -> Beats:
    """Only normal beats are trained on, or set the threshold."""
    rng = np.random.default_rng(run.seed)
    values, rows = (_people if run.tests else _pool)(run, rng)
    training = np.flatnonzero(rows["partition"] == "train")
    if run.tests:
        groups = groups_of(rows.iloc[training], "patient")
        most = _NORMALS_IN_CONTEXT if values.ndim == 3 else _NORMALS_A_PATIENT
        training = training[draw_rows(groups, most, rng)] if groups else training
    scored = rows["partition"].isin(["validation", "test", _CONTEXT]).to_numpy()
    tested = rows.loc[rows["partition"] == "test", "label"] == NORMAL
    if len(training) < 2 or "validation" not in set(rows["partition"]) or tested.nunique() < 2:
        raise EcgflowError(f"{run.title}: too few normal beats, or no abnormal one to test.")
    train, people = values[training], set(rows["patient"].iloc[training])
    if values.ndim == 3:
        parts = [train[has_lead(train)]]
        for entry in (entry for entry in run.entries if entry.reader):
            own, patients = normal_strips(entry.folder.absolute(), entry.source)
            parts.append(own)
            people |= {f"{entry.source}/{patient}" for patient in patients}
        train = np.concatenate(parts)
    return Beats(train, values[scored], rows[scored].reset_index(drop=True), sorted(people))


def score_residuals(
    beats: Beats, residuals: np.ndarray, band: tuple[float, float] | None = None
) -> dict[str, np.ndarray]:
    """Each variant's scores. Out of context, the error is the summed absolute one, without the
    noise and the trend that `band` removes."""
    if beats.in_context:
        return context_scores(residuals, has_lead(beats.scored), beats.rows)
    if band:
        smooth, trend = (gaussian_filter1d(residuals, width) for width in band)
        residuals = smooth - trend
    return score_errors(beats, np.abs(residuals).sum(axis=1))


def score_errors(beats: Beats, errors: np.ndarray) -> dict[str, np.ndarray]:
    if "earliness" not in beats.rows:
        return {"main": errors}
    return {"main": _with_timing(errors, beats.rows), "shape-only": errors}


def finish(
    run: Run, recorder: Recorder, beats: Beats, scores: dict[str, np.ndarray], **more: float
) -> None:
    """Fix each variant's threshold on the validation normals, and save the verdicts.

    `more` has further metrics.
    """
    rows = beats.rows
    is_validation = (rows["partition"] == "validation").to_numpy()
    quantile = 1 - run.settings["false_alarm_rate"]
    thresholds = {
        variant: float(np.quantile(values[is_validation], quantile, method="higher"))
        for variant, values in scores.items()
    }
    predictions = pd.concat(
        rows.assign(variant=variant, score=values, flagged=values > thresholds[variant])
        for variant, values in scores.items()
    ).query("partition != @_CONTEXT")
    metrics, patients = run_metrics(predictions, run) | more, {"train": beats.people}
    recorder.save_result(predictions, metrics, thresholds=thresholds, patients=patients)


def _with_timing(errors: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
    """A soft maximum of how odd a beat's shape is, in deviations, and of how early it is."""
    logs, is_validation = pd.Series(np.log(errors + 1e-9)), rows["partition"] == "validation"
    # Noise raises the errors of a beat's neighbours too.
    logs -= _NOISE_WEIGHT * logs.groupby(rows["record"]).transform(percentile_filter, 30, 15)
    oddness = (logs - logs[is_validation].median()) / (logs[is_validation].std() + 1e-9)
    return np.asarray(np.logaddexp(oddness, _EARLINESS_WEIGHT * rows["earliness"] - 0.5))


def _pool(run: Run, rng: np.random.Generator) -> tuple[np.ndarray, pd.DataFrame]:
    (entry,) = run.entries
    cache = RecordCache(entry.folder)
    if not (cache.folder / "development.npy").exists():
        raise EcgflowError(f"{run.title}: {entry.source} is no collection of cut beats.")
    labels = cache["labels"]
    partition, place = one_class_split(labels == NORMAL, rng)
    rows = pd.DataFrame({"beat": range(len(labels)), "patient": entry.patient, "label": labels})
    return np.array(cache["beats"]), rows.assign(
        partition=partition,
        in_source_test=place < _SOURCE_TEST_BEATS,
        development=cache["development"] & (labels != NORMAL),
    )


def _people(run: Run, rng: np.random.Generator) -> tuple[np.ndarray, pd.DataFrame]:
    """Unless others are named, a quarter of the training patients set the threshold."""
    experiment, tested = run.settings["experiment"], run.tests[run.experiment]
    entries = [e for e in run.entries if not e.reader and e.id not in run.test_records - tested]
    patients = {entry.patient for entry in entries if entry.id not in tested}
    validation = run.settings["validation"] or validation_split(patients, 0.25, rng).validation
    values, tables = [], []
    for entry in entries:
        shapes, rows = _record(entry.folder.absolute(), experiment["adapt"], experiment["context"])
        is_normal = (rows["label"] == NORMAL).to_numpy()
        if entry.id in tested:
            partition = np.where(rows["label"] == "Q", _CONTEXT, "test")
        elif entry.patient in validation:
            partition = np.where(is_normal, "validation", _CONTEXT)
        else:
            # A row's first interval begins a beat before its reach.
            near = 2 * (REACH + 1) + 1 if shapes.ndim == 3 else 1
            partition = np.where(minimum_filter1d(is_normal, near), "train", "")
        values.append(shapes)
        tables.append(rows.assign(patient=entry.patient, record=entry.id, partition=partition))
    return np.concatenate(values), pd.concat(tables, ignore_index=True)


@lru_cache(256)  # A job holds several runs on the same records.
def _record(folder: Path, adapted: bool, context: bool) -> tuple[np.ndarray, pd.DataFrame]:
    cache = RecordCache(folder)
    recording, labels = cache.recording(), cache.labels()
    signal = condition(recording.read, recording.length, recording.fs)
    times = labels.beat_samples / recording.fs
    segments = beat_segments(signal, times * signal.rate)
    classes = [AAMI.get(symbol) for symbol in labels.beat_symbols]
    rows = pd.DataFrame({"beat": labels.beat_samples, "label": classes})
    if adapted and context:
        return rows_of(segments, times), rows
    shapes = shapes_of(segments)
    if adapted:
        shapes, rows["earliness"] = adapt(shapes, times)
    return shapes.reshape(len(shapes), -1), rows
