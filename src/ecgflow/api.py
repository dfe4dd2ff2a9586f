"""`ecgflow.annotate`, which the command of that name calls too."""

import hashlib
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import ArrayLike

from ecgflow.data.outputs import input_digest
from ecgflow.data.readers import open_array, open_file
from ecgflow.errors import EcgflowError
from ecgflow.holter.annotation import PACKAGED_MODEL, Annotation, annotate_recording, load_model
from ecgflow.models.classifiers import Classifier

Model = str | PathLike[str] | Classifier | None


def annotate(
    source: str | PathLike[str] | ArrayLike,
    *,
    fs: float | None = None,
    lead: str | None = None,
    beats: str | None = None,
    model: Model = None,
) -> Annotation:
    """Find and label the beats of a recording.

    Args:
        source: A recording's file; or samples, as one lead or as samples by two leads.
        fs: Samples a second, for an array or a file that does not say.
        lead: The one lead of a file to read. By default, its best one or two.
        beats: A WFDB annotator, such as `atr`, whose beat positions replace the detector's.
        model: A run's folder or an MLflow model URI. By default, the packaged model.

    Returns:
        The tables `beats` and `unreadable`, `findings` and `notes`; `write(folder)` saves them.

    Raises:
        EcgflowError: With the cause, if the file or the model cannot be used.
    """
    classifier = choose_model(model)
    if isinstance(source, str | PathLike):
        recording = open_file(Path(source), fs, lead)
        name = recording.path.stem if recording.path.is_file() else recording.path.name
        return annotate_recording(name, input_digest(Path(source)), recording, classifier, beats)
    if lead or beats:
        raise EcgflowError("`lead` and `beats` apply to files, not to an array.")
    recording = open_array(source, fs)
    samples = hashlib.sha256(np.ascontiguousarray(source).data).hexdigest()
    return annotate_recording("signal", samples, recording, classifier)


def choose_model(model: Model) -> Classifier:
    if isinstance(model, Classifier):
        return model
    if isinstance(model, str) and model.startswith(("models:/", "runs:/")):
        from ecgflow.tracking.registry import download_model

        with TemporaryDirectory() as scratch:
            return load_model(download_model(model, Path(scratch)))
    folder = PACKAGED_MODEL if model is None else Path(model)
    return load_model(folder.parent if folder.is_file() else folder)
