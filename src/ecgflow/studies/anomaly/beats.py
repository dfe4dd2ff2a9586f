"""A run's beats, and the verdicts that follow from a method's errors on them."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import percentile_filter

from ecgflow.cache.load import RecordCache
from ecgflow.data.annotations import AAMI
from ecgflow.errors import EcgflowError
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.learning.sampling import draw_rows, groups_of
from ecgflow.learning.splits import one_class_split, validation_split
from ecgflow.signal.adaptation import adapt, shapes_of
from ecgflow.signal.conditioning import condition
from ecgflow.signal.segments import beat_segments
from ecgflow.studies.anomaly.metrics import NORMAL, run_metrics

_CONTEXT = "context"
"""The partition of beats that count in no metric, but are their neighbours' neighbours."""
_SOURCE_TEST_BEATS = 145
_NORMALS_A_PATIENT = 400
_EARLINESS_WEIGHT, _NOISE_WEIGHT = 8, 0.4


@dataclass(frozen=True)
class Beats:
    train: np.ndarray
    """Normal beats, one a row."""
    scored: np.ndarray
    rows: pd.DataFrame
    """For each of `scored`: `beat`, `patient`, `label`, `partition`, and what variants need."""


def load_beats(run: Run) -> Beats:
    """Only normal beats are trained on, or set the threshold."""
    rng = np.random.default_rng(run.seed)
    values, rows = (_people if run.tests else _pool)(run, rng)
    training = np.flatnonzero(rows["partition"] == "train")
    if run.tests:
        groups = groups_of(rows.iloc[training], "patient")
        training = training[draw_rows(groups, _NORMALS_A_PATIENT, rng)] if groups else training
    scored = rows["partition"].isin(["validation", "test", _CONTEXT]).to_numpy()
    tested = rows.loc[rows["partition"] == "test", "label"] == NORMAL
    if len(training) < 2 or "validation" not in set(rows["partition"]) or tested.nunique() < 2:
        raise EcgflowError(f"{run.title}: too few normal beats, or no abnormal one to test.")
    return Beats(values[training], values[scored], rows[scored].reset_index(drop=True))


def finish(run: Run, recorder: Recorder, beats: Beats, errors: np.ndarray) -> None:
    """Fix each variant's threshold on the validation normals, and save the verdicts."""
    rows = beats.rows
    is_validation = (rows["partition"] == "validation").to_numpy()
    scores = {"main": errors}
    if "earliness" in rows:
        scores = {"main": _with_timing(errors, rows, is_validation), "shape-only": errors}
    quantile = 1 - run.settings["false_alarm_rate"]
    thresholds = {
        variant: float(np.quantile(values[is_validation], quantile, method="higher"))
        for variant, values in scores.items()
    }
    predictions = pd.concat(
        rows.assign(variant=variant, score=values, flagged=values > thresholds[variant])
        for variant, values in scores.items()
    ).query("partition != @_CONTEXT")
    recorder.save_result(predictions, run_metrics(predictions, run), thresholds=thresholds)


def _with_timing(errors: np.ndarray, rows: pd.DataFrame, is_validation: np.ndarray) -> np.ndarray:
    """A soft maximum of how odd a beat's shape is, in deviations, and of how early it is."""
    logs = pd.Series(np.log(errors + 1e-9))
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
    """A quarter of the training patients set the threshold."""
    patients = {e.patient for e in run.entries if e.id not in run.test_records}
    validation = validation_split(patients, 0.25, rng).validation
    values, tables = [], []
    for entry in run.entries:
        shapes, rows = _record(entry.folder.absolute(), run.settings["experiment"]["adapt"])
        if entry.id in run.test_records:
            partition = np.where(rows["label"] == "Q", _CONTEXT, "test")
        else:
            sides = ("validation", _CONTEXT) if entry.patient in validation else ("train", "")
            partition = np.where(rows["label"] == NORMAL, *sides)
        values.append(shapes)
        tables.append(rows.assign(patient=entry.patient, record=entry.id, partition=partition))
    return np.concatenate(values), pd.concat(tables, ignore_index=True)


@lru_cache(256)  # A job holds several runs on the same records.
def _record(folder: Path, adapted: bool) -> tuple[np.ndarray, pd.DataFrame]:
    cache = RecordCache(folder)
    recording, labels = cache.recording(), cache.labels()
    signal = condition(recording.read, recording.length, recording.fs)
    times = labels.beat_samples / recording.fs
    shapes = shapes_of(beat_segments(signal, times * signal.rate))
    classes = [AAMI.get(symbol) for symbol in labels.beat_symbols]
    rows = pd.DataFrame({"beat": labels.beat_samples, "label": classes})
    if adapted:
        shapes, rows["earliness"] = adapt(shapes, times)
    return shapes.reshape(len(shapes), -1), rows
