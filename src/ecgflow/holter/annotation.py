"""A recording's labelled beats, and the files that they are saved as."""

import io
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
import wfdb

from ecgflow.data.annotations import read_labels
from ecgflow.data.outputs import Outputs
from ecgflow.data.recording import Recording
from ecgflow.errors import EcgflowError
from ecgflow.holter.findings import LABELS, Findings, findings
from ecgflow.holter.page import render_page
from ecgflow.learning.labelling import Labelled, label_recording
from ecgflow.models.classifiers import Classifier, load_classifier
from ecgflow.models.saving import SPEC
from ecgflow.storage import as_json

FORMAT = 1
PACKAGED_MODEL = Path(__file__).with_name("model")
ANNOTATOR = "ecgflow"
_FEW_BEATS = 10
_MOST_THREADS = 4


def load_model(folder: Path) -> Classifier:
    if not (folder / SPEC).is_file():
        raise EcgflowError(
            f"{folder} holds no {SPEC}: name a run's folder, or an MLflow model URI."
        )
    classifier = load_classifier(folder)
    if classifier.spec.classes != list(LABELS):
        raise EcgflowError(
            f"That model tells {', '.join(classifier.spec.classes)} apart. "
            "Choose a run of an experiment whose task is `aami`."
        )
    return classifier


@dataclass(frozen=True)
class Annotation:
    """What `ecgflow.annotate` returns. Times and intervals are in seconds."""

    name: str
    recording: Recording
    labelled: Labelled
    simulated_model: bool
    source: str
    """A digest of the input, by which `write` knows its own earlier results."""

    @cached_property
    def beats(self) -> pd.DataFrame:
        """A row a beat: `sample` (at the recording's rate), `time_s`, `label` (its AAMI class),
        `confidence` (0 to 1), `rr_s` (NaN after an unreadable stretch) and class probabilities.
        """
        samples, called = self.recording.on_clock(self.labelled.samples), dict(self.labelled.called)
        columns = {
            "sample": samples,
            "time_s": samples / self.recording.fs,
            "label": called.pop("predicted"),
            "confidence": called.pop("confidence"),
            "rr_s": self.labelled.intervals,
        }
        return pd.DataFrame(columns | called)

    @cached_property
    def unreadable(self) -> pd.DataFrame:
        """`start_s`, `end_s`, and the `reason`: `missing` or `noise`."""
        found = self.labelled.found
        fs = self.recording.fs
        edges = (self.recording.on_clock(found.unreadable * fs) / fs).clip(max=self.seconds)
        return pd.DataFrame(edges, columns=["start_s", "end_s"]).assign(reason=found.reasons)

    @cached_property
    def findings(self) -> Findings:
        return findings(self.beats)

    @property
    def seconds(self) -> float:
        return self.recording.clock_length / self.recording.fs

    @property
    def is_ecg(self) -> bool:
        """False for a signal that is something else. A flat one is only empty."""
        return self.labelled.found.is_ecg or set(self.labelled.found.reasons) <= {"missing"}

    @cached_property
    def notes(self) -> list[str]:
        """Warnings for whoever reads the labels."""
        notes, count = list(self.recording.notes), len(self.beats)
        lost = (self.unreadable["end_s"] - self.unreadable["start_s"]).sum()
        if self.simulated_model:
            notes.append("The model was trained on simulated data: its labels support no claim.")
        if not self.is_ecg:
            return [*notes, "This signal is no ECG, or too noisy to be recognised as one."]
        if lost:
            notes.append(
                f"{lost:,.2f} s of {self.seconds:,.1f} s are unreadable (flat, missing or noisy); "
                "beats there are missed, or labelled Q."
            )
        if count < _FEW_BEATS:
            notes.append(
                f"The {self.seconds - lost:.1f} s of readable signal hold too few beats ({count}) "
                "to compare with each other, so any labels are uncertain."
            )
        return notes

    def write(self, folder: Path | str) -> Path:
        """Write `NAME.beats.csv`, `NAME.ecgflow`, `NAME.summary.json`; return `NAME.html`.

        Raises:
            EcgflowError: If one is there already, unless this input gave it and it is unedited.
        """
        beats = self.beats
        marks = wfdb.Annotation(
            "beats",
            ANNOTATOR,
            beats["sample"].to_numpy(),
            list(beats["label"]),
            fs=self.recording.fs,
        )
        # wfdb accepts fewer characters in a name than file systems do.
        with TemporaryDirectory() as scratch:
            wfdb.write_annotations(plain := Path(scratch, f"beats.{ANNOTATOR}"), marks)
            annotations = plain.read_bytes()
        # The page draws the signal with any long gaps shortened, but tells the true time.
        drawn = self
        if self.recording.skips:
            drawn = replace(self, recording=replace(self.recording, skips={}))
        page = render_page(
            drawn._about() | {"name": self.name, "in_millivolts": self.recording.in_millivolts},
            self.labelled.signal,
            drawn.beats,
            drawn.findings,
            self.recording.clock_seconds,
        )
        files = {
            "beats.csv": _as_csv(beats),
            ANNOTATOR: annotations,
            "summary.json": as_json(self._about() | self.findings.as_dict()),
            "html": page.encode(),
        }
        outputs = Outputs(Path(folder, f"{self.name}.html"), self.source)
        outputs.write({f"{self.name}.{suffix}": content for suffix, content in files.items()})
        return outputs.page

    def _about(self) -> dict[str, object]:
        return {
            "format": FORMAT,
            "fs": self.recording.fs,
            "seconds": self.seconds,
            "leads": self.recording.lead_names,
            "is_ecg": self.is_ecg,
            "notes": self.notes,
            "unreadable": self.unreadable.round(3).to_dict("records"),
        }


def annotate_recording(
    name: str, source: str, recording: Recording, classifier: Classifier, beats: str | None = None
) -> Annotation:
    """`beats` names a WFDB annotator whose beat positions to use; its labels are not read."""
    samples = read_labels(recording, beats).beat_samples if beats else None
    # Whole sequences side by side use the cores better than torch's threads within one.
    threads_before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        threads = min(os.cpu_count() or 1, _MOST_THREADS)
        labelled = label_recording(classifier, recording, samples, threads)
    finally:
        torch.set_num_threads(threads_before)
    return Annotation(name, recording, labelled, classifier.spec.simulated, source)


def _as_csv(beats: pd.DataFrame) -> bytes:
    """pyarrow writes a day's beats ten times faster than pandas."""
    import pyarrow.csv

    rounded = beats.astype(dict.fromkeys(beats.select_dtypes(np.floating), float)).round(4)
    options = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    table, out = pyarrow.Table.from_pandas(rounded, preserve_index=False), io.BytesIO()
    pyarrow.csv.write_csv(table, out, options)
    return out.getvalue()
