"""Fit and test a scikit-learn baseline."""

import numpy as np

from ecgflow.config.beats import Baseline, Experiment
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.learning.sampling import draw_rows, groups_of
from ecgflow.models.classifiers import EstimatorClassifier, ModelSpec
from ecgflow.studies.beats.tasks import load_task


def train(run: Run, recorder: Recorder) -> None:
    method: Baseline = run.settings["method"]
    experiment: Experiment = run.settings["experiment"]
    task = load_task(run)
    rng = np.random.default_rng(run.seed)
    groups = groups_of(task.train, "patient", "target")
    rows = task.train.iloc[draw_rows(groups, experiment.per_patient_class, rng)]

    # Not every estimator takes weights, so classes get by sampling the shares that a network's
    # loss gives them, as far as their beats go.
    classes = groups_of(rows, "target")
    sizes = np.array([len(members) for members in classes])
    if experiment.balance == "undersample":
        shares, total = np.ones(len(sizes)), sizes.min() * len(sizes)
    else:
        shares, total = sizes ** (1 - experiment.weight_power), len(rows)
    total = min(total, method.max_examples or total)
    rows = rows.iloc[draw_rows(classes, np.ceil(total * shares / shares.sum()).astype(int), rng)]

    shapes = task.shapes(list(method.inputs))
    classifier = EstimatorClassifier(
        ModelSpec(
            method.model, method.params, task.classes, shapes, run.settings["features"].model_dump()
        )
    )
    classifier.fit(task.beats.arrays(rows, method.inputs), rows["target"].to_numpy(), run.seed)
    # An estimator may hold its training beats, as nearest neighbours do.
    if recorder.redistributable:
        recorder.save_model(classifier)
    task.save(recorder, task.predict(classifier))
