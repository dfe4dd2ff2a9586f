"""Each task's classes, and which beats a run trains and is tested on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from ecgflow.cache.load import BeatSet
from ecgflow.config.beats import Experiment
from ecgflow.data.annotations import AAMI, AAMI_SYMBOLS
from ecgflow.errors import EcgflowError
from ecgflow.learning import training_set
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.learning.sampling import draw_rows, groups_of
from ecgflow.learning.splits import Split, fold_split, random_split
from ecgflow.models.classifiers import Arrays, Classifier, ModelSpec, verdicts
from ecgflow.studies.beats.metrics import run_metrics

# svdb writes S where mitdb writes A. Paced beats are called P, since / cannot end a metric's name.
_TYPE_NAMES = {"S": "A", "/": "P", "?": "Q"}
MIN_PATIENTS = 3
_BEATS_AT_ONCE = 32_768


def label_beats(table: pd.DataFrame, task: str) -> tuple[pd.DataFrame, list[str]]:
    """The task's beats with a `label`, and its classes."""
    symbols = table["symbol"]
    if task == "aami":
        return table.assign(label=symbols.map(AAMI)), list(AAMI_SYMBOLS)
    if task == "detection":
        labels = np.where(symbols == "N", "normal", "abnormal")
        return table.assign(label=labels), ["normal", "abnormal"]
    others = table.assign(label=symbols.replace(_TYPE_NAMES))[symbols != "N"]
    patients = others.groupby("label")["patient"].nunique()
    classes = sorted(patients.index[patients >= MIN_PATIENTS])
    if len(classes) < 2:
        raise EcgflowError(f"Typing needs two classes that {MIN_PATIENTS} patients each have.")
    return others[others["label"].isin(classes)], classes


def thin(rows: pd.DataFrame, limit: int) -> pd.DataFrame:
    """The same few beats of each patient and class, for every method and seed."""
    groups = groups_of(rows, "patient", "target")
    return rows.iloc[draw_rows(groups, limit, np.random.default_rng(0))]


@dataclass(frozen=True)
class Task:
    """A run's beats. Each part has a `label` and its number, `target`."""

    beats: BeatSet
    classes: list[str]
    split: Split
    train: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame

    def spec(self, run: Run, inputs: Sequence[str]) -> ModelSpec:
        """Of the run's method, as it reads these cached arrays."""
        method, features = run.settings["method"], run.settings["features"].model_dump()
        example = self.beats.arrays(self.train[:1], inputs)
        shapes = {name: list(array.shape[1:]) for name, array in example.items()}
        return ModelSpec(method.model, method.params, self.classes, shapes, features)

    def predict(self, classifier: Classifier) -> pd.DataFrame:
        """Predictions for every validation and test beat."""
        names = list(classifier.spec.shapes)
        tables = []
        for partition, rows in (("validation", self.validation), ("test", self.test)):
            for start in range(0, len(rows), _BEATS_AT_ONCE):
                part = rows[start : start + _BEATS_AT_ONCE]
                arrays = self.beats.arrays(part, names)
                tables.append(predict(classifier, part, arrays, partition, "main"))
        return pd.concat(tables)

    def save_model(self, recorder: Recorder, classifier: Classifier) -> None:
        """One that can label a recording is saved with what tells its training records."""
        run = recorder.run
        if self.classes == list(AAMI_SYMBOLS):
            tested = {*self.test["record"].unique(), *run.settings.get("rhythm_tests", ())}
            trained_on = training_set.describe(run.entries, tested)
            classifier.spec = replace(classifier.spec, trained_on=trained_on)
        recorder.save_model(classifier)

    def save(self, recorder: Recorder, predictions: pd.DataFrame) -> None:
        """End the run, with each prediction under the test set that holds its record."""
        own, tests = recorder.run.experiment, recorder.run.tests
        test_of = {record: name for name, records in tests.items() for record in records}
        experiments = predictions["record"].map(lambda record: test_of.get(record, own))
        rows = predictions.assign(experiment=experiments)
        metrics = run_metrics(rows, self.classes, own)
        recorder.save_result(rows, metrics, classes=self.classes, patients=asdict(self.split))


def predict(
    classifier: Classifier, rows: pd.DataFrame, arrays: Arrays, partition: str, variant: str
) -> pd.DataFrame:
    called = verdicts(classifier.spec, classifier.predict_proba(arrays))
    return as_predictions(rows, called, partition, variant)


def as_predictions(
    rows: pd.DataFrame, called: Arrays, partition: str, variant: str
) -> pd.DataFrame:
    known = rows[["patient", "record", "sample", "heart_rate", "label"]]
    return known.assign(partition=partition, variant=variant, **called)


def load_task(run: Run) -> Task:
    experiment: Experiment = run.settings["experiment"]
    beats = BeatSet(entry.folder for entry in run.entries if entry.has_beats)
    rows, classes = label_beats(beats.table, experiment.task)
    rows = rows.assign(target=pd.Index(classes).get_indexer(rows["label"]))
    if run.test_records:
        tested = rows["record"].isin(run.test_records)
        validated = rows["record"].isin(run.settings.get("validation_records", ()))
        parts = [rows[~tested & ~validated], rows[validated], rows[tested]]
        split = Split(*(sorted(part["patient"].unique()) for part in parts))
    else:
        patients, members = set(rows["patient"].unique()), rows.groupby("label")["patient"].unique()
        if experiment.cross_validate:
            split = fold_split(patients, experiment.splits, run.split)
        else:
            fractions = experiment.validation_share, experiment.test_share
            split = random_split(patients, dict(members), *fractions, seed=run.split)
        parts = [rows[rows["patient"].isin(side)] for side in asdict(split).values()]
    if parts[0]["label"].nunique() < 2 or parts[2].empty:
        raise EcgflowError(f"{run.title}: training needs two classes, and the test a beat.")
    return Task(beats, classes, split, *parts)
