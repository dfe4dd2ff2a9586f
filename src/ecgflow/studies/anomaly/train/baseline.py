"""Fit and test a scikit-learn baseline."""

import numpy as np
from sklearn.base import BaseEstimator

from ecgflow.config.anomaly import Detector
from ecgflow.learning.recorder import Recorder
from ecgflow.learning.runs import Run
from ecgflow.models.building import build_model, seed_estimator
from ecgflow.studies.anomaly.beats import finish, load_beats, score_errors, score_residuals


def train(run: Run, recorder: Recorder) -> None:
    method: Detector = run.settings["method"]
    beats = load_beats(run)
    estimator = build_model(method.model, BaseEstimator, **method.params)
    seed_estimator(estimator, run.seed)
    estimator.fit(beats.train)
    rows = beats.scored.reshape(-1, beats.train.shape[1])
    if hasattr(estimator, "inverse_transform"):
        rebuilt = estimator.inverse_transform(estimator.transform(rows))
        scores = score_residuals(beats, beats.scored - rebuilt.reshape(beats.scored.shape))
    else:
        # Errors are positive, and a normal beat's score may have either sign.
        errors = np.logaddexp(0, -estimator.score_samples(rows))
        scores = score_errors(beats, errors.reshape(len(beats.scored), -1).mean(axis=1))
    finish(run, recorder, beats, scores)
