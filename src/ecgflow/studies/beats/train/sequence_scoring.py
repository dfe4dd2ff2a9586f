"""Calibrate and test a network that reads sequences of beats.

The cached samples take the path that `ecgflow annotate` takes, so its scores are that command's.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import wfdb

from ecgflow.cache.entry import ANNOTATIONS
from ecgflow.cache.load import RecordCache
from ecgflow.data.annotations import AAMI_SYMBOLS
from ecgflow.data.recording import Recording
from ecgflow.evaluation.calibration import fit_lines
from ecgflow.evaluation.ec57 import match_beats
from ecgflow.learning.labelling import Labelled, label_recording
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.learning.splits import validation_split
from ecgflow.models.classifiers import NetworkClassifier
from ecgflow.studies.beats.metrics import DETECTED, NO_BEAT
from ecgflow.studies.beats.tasks import Task, as_predictions


def with_validation(task: Task, run: Run) -> Task:
    """Set some training patients aside, if calibration is to be fitted and no others validate."""
    share, patients = run.settings["experiment"].validation_share, task.split.train
    if task.split.validation or run.settings["method"].calibration or share * len(patients) < 1:
        return task
    split = validation_split(patients, share, np.random.default_rng(run.split))
    held = task.train["patient"].isin(split.validation)
    split = replace(split, test=task.split.test)
    return replace(task, split=split, train=task.train[~held], validation=task.train[held])


def calibrate(classifier: NetworkClassifier, task: Task, unseen: pd.DataFrame) -> None:
    """Fit its calibration, unless it has one, on beats of patients that it was not trained on."""
    if not classifier.spec.calibration and len(unseen):
        calls = pd.concat(
            next(_predict(classifier, task.beats.caches[record], rows, "validation"))
            for record, rows in unseen.groupby("record")
        )
        classifier.spec = replace(classifier.spec, calibration=fit_lines(calls))


def finish_run(classifier: NetworkClassifier, task: Task, recorder: Recorder) -> None:
    """Fit its calibration on the validation patients, then save it and its predictions."""
    calibrate(classifier, task, task.validation)
    task.save_model(recorder, classifier)
    task.save(recorder, predict_records(classifier, task))


def predict_records(classifier: NetworkClassifier, task: Task) -> pd.DataFrame:
    return pd.concat(
        table
        for partition, part in (("validation", task.validation), ("test", task.test))
        for record, rows in part.groupby("record")
        for table in _predict(classifier, task.beats.caches[record], rows, partition)
    )


def _predict(
    classifier: NetworkClassifier, cache: RecordCache, rows: pd.DataFrame, partition: str
) -> Iterator[pd.DataFrame]:
    recording, one_lead = cache.recording(), cache.recording(leads=1)
    samples = np.rint(rows["sample"].to_numpy() * recording.fs / cache.meta["fs"]).astype(np.int64)
    for variant, leads in (("main", recording), ("one-lead", one_lead)):
        labelled = label_recording(classifier, leads, samples)
        yield as_predictions(rows, labelled.called, partition, variant)
    reference = wfdb.read_annotations(cache.file(ANNOTATIONS))
    matched = match_detected(reference, recording, label_recording(classifier, recording))
    known = {column: rows[column].iloc[0] for column in ("patient", "record")}
    yield matched.assign(**known, sample=-1, partition=partition, variant=DETECTED)


def match_detected(
    reference: wfdb.Annotation, recording: Recording, labelled: Labelled
) -> pd.DataFrame:
    """A row for each reference or detected beat, paired as EC57 says, from the first sample on.

    `bxb` gives counts alone, so the rows carry no position.
    """
    counts = match_beats(reference, labelled, recording.fs, 0, recording.length)
    pairs = np.array(list(product([*AAMI_SYMBOLS, NO_BEAT], repeat=2)))
    return pd.DataFrame(pairs.repeat(counts.ravel(), axis=0), columns=["label", "predicted"])
