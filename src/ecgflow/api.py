"""`ecgflow.annotate`, which the command of that name calls too."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import ArrayLike

from ecgflow.data.beat_times import from_array
from ecgflow.data.readers import open_array
from ecgflow.data.recording import RecordError
from ecgflow.errors import EcgflowError
from ecgflow.holter.annotation import PACKAGED_MODEL, Annotation
from ecgflow.holter.labelling import (
    annotate_beat_times,
    annotate_file,
    annotate_recording,
    load_model,
)
from ecgflow.models.classifiers import Classifier

Model = str | PathLike[str] | Classifier | None


def annotate(
    source: str | PathLike[str] | ArrayLike | None = None,
    *,
    fs: float | None = None,
    lead: str | None = None,
    beats: str | None = None,
    model: Model = None,
    rr: ArrayLike | None = None,
    times: ArrayLike | None = None,
) -> Annotation:
    """Find and label the beats of a recording, and name its rhythms.

    Args:
        source: A file of an ECG, of RR intervals or of beat times; or an ECG's samples, as one
            lead or as samples by two leads.
        fs: Samples a second, for an array or a file that does not say.
        lead: The one lead of a file to read. By default, its best one or two.
        beats: A WFDB annotator, such as `atr`, whose beat positions replace the detector's.
        model: A run's folder or an MLflow model URI. By default, the packaged model.
        rr: In place of `source`, RR intervals in s or ms; with `fs`, in samples. NaN is a gap.
        times: In place of `source`, rising beat times, likewise.

    Returns:
        The tables `beats`, `episodes` and `unreadable`; `burden_percent`, `findings` and `notes`.
        `plot()` draws a stretch, and `write(folder)` saves them.

    Raises:
        EcgflowError: With the cause, if the file or the model cannot be used.

    Example::

        result = ecgflow.annotate("holter.edf")
        result.beats.query("label == 'V'")
        result.plot(start=3600, seconds=10)
    """
    if sum(given is not None for given in (source, rr, times)) != 1:
        raise EcgflowError("Give one of `source`, `rr` and `times`.")
    classifier = choose_model(model)
    if isinstance(source, str | PathLike):
        return annotate_file(Path(source), fs, lead, beats, classifier)
    if lead or beats:
        raise EcgflowError("`lead` and `beats` apply to files, not to an array.")
    if source is None:
        values = np.asarray(times if rr is None else rr)
        series = from_array(values, rr is None, fs)
        return annotate_beat_times("beats", _array_digest(values), series, classifier)
    if fs is None:
        raise RecordError("an array of samples needs its rate, `fs`; give RR intervals as `rr`")
    recording = open_array(source, fs)
    return annotate_recording("signal", _array_digest(source), recording, classifier)


def _array_digest(values: ArrayLike) -> Callable[[], str]:
    """Taken at once, since nothing would show that the caller had changed the array."""
    digest = hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()
    return lambda: digest


def choose_model(model: Model) -> Classifier:
    if isinstance(model, Classifier):
        return model
    with model_folder(model) as folder:
        return load_model(folder)


@contextmanager
def model_folder(model: str | PathLike[str] | None) -> Iterator[Path]:
    if isinstance(model, str) and model.startswith(("models:/", "runs:/")):
        from ecgflow.tracking.registry import download_model

        with TemporaryDirectory() as scratch:
            yield download_model(model, Path(scratch))
    else:
        folder = PACKAGED_MODEL if model is None else Path(model)
        yield folder.parent if folder.is_file() else folder
