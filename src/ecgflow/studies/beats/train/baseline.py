"""Fit and test a scikit-learn baseline."""

import numpy as np

from ecgflow.config.beats import Baseline, Experiment
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.learning.sampling import draw_rows, groups_of
from ecgflow.models.classifiers import EstimatorClassifier
from ecgflow.studies.beats.tasks import load_task


def train(run: Run, recorder: Recorder) -> None:
    method: Baseline = run.settings["method"]
    experiment: Experiment = run.settings["experiment"]
    task = load_task(run)
    rng = np.random.default_rng(run.seed)
    groups = groups_of(task.train, "patient", "target")
    rows = task.train.iloc[draw_rows(groups, experiment.per_patient_class, rng)]

    # Not every estimator takes weights, so classes get by sampling the weights that a network's
    # loss gives them, as far as their beats go.
    classes = groups_of(rows, "target")
    sizes = np.array([len(members) for members in classes])
    if experiment.balance == "undersample":
        weights, total = np.ones(len(sizes)), sizes.min() * len(sizes)
    else:
        weights, total = sizes ** (1 - experiment.weight_power), len(rows)
    total = min(total, method.max_examples or total)
    quotas = np.ceil(total * weights / weights.sum()).astype(int)
    rows = rows.iloc[draw_rows(classes, quotas, rng)]

    classifier = EstimatorClassifier(task.spec(run, method.inputs))
    classifier.fit(task.beats.arrays(rows, method.inputs), rows["target"].to_numpy(), run.seed)
    # An estimator may hold its training beats, as nearest neighbours do.
    if recorder.redistributable:
        task.save_model(recorder, classifier)
    task.save(recorder, task.predict(classifier))
