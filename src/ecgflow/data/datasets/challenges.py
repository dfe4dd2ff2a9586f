"""The PhysioNet Challenges of 2015 and 2017: strips of any length, each with one verdict.

Neither names its patients, so each record counts as one person.
"""

import csv
import io
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from scipy.io import loadmat

from ecgflow.data.formats.leads import choose_leads
from ecgflow.data.formats.wfdb_record import open_wfdb
from ecgflow.data.strips import Strip, strip_arrays

_VERDICTS = {"N": "normal", "A": "AF", "O": "other", "~": "noisy"}
_HANDHELD_HZ, _HANDHELD_STEPS_PER_MV = 300, 1000
_LAST_TRAINING, _LAST_VALIDATION = "A04800", "A05600"
_STRIP_SECONDS = 300
ALARM_SECONDS = 16
"""What an alarm sounded for lies within this time of its strip's end."""


def read_handheld(folder: Path, names: list[str]) -> dict[str, Any]:
    """Lead I, for 9 to 61 s. A00001 to A04800 train, the next 800 validate, and the rest test."""
    strips = []
    with ZipFile(folder / "training2017.zip") as archive:
        for name, verdict in _rows(folder / "REFERENCE-v3.csv"):
            steps = loadmat(io.BytesIO(archive.read(f"training2017/{name}.mat")))["val"]
            side = (name > _LAST_TRAINING) + (name > _LAST_VALIDATION)
            strips.append(
                Strip(
                    name,
                    name,
                    ("train", "validation", "test")[side],
                    steps.T / _HANDHELD_STEPS_PER_MV,
                    _HANDHELD_HZ,
                    frozenset({f"verdict:{_VERDICTS[verdict]}"}),
                )
            )
    return strip_arrays(strips)


def read_alarms(folder: Path, names: list[str]) -> dict[str, Any]:
    """Two leads, for the five minutes up to an alarm. Odd numbers train; multiples of four test."""
    strips = []
    for name, kind, is_true in _rows(folder / "training" / "ALARMS"):
        if f"training/{name}.hea" in names:
            source = open_wfdb(folder.absolute() / "training" / name)
            recording = source.load(choose_leads(source.channels, None)[0])
            leads = recording.read(0, round(_STRIP_SECONDS * recording.fs))
            samples = np.full((len(leads), 2), np.nan)
            samples[:, : leads.shape[1]] = leads
            partition = ("test", "train", "validation", "train")[int(name[1:-1]) % 4]
            labels = frozenset({f"{'true' if is_true == '1' else 'false'}-alarm:{kind}"})
            strips.append(Strip(name, name, partition, samples, recording.fs, labels))
    return strip_arrays(strips)


def alarm_verdict(labels: frozenset[str]) -> tuple[str, bool]:
    """The kind of alarm that ends a strip, or "" if none does, and whether it was true."""
    verdict, _, kind = min(labels, default="").partition("-alarm:")
    return kind, verdict == "true"


def _rows(table: Path) -> list[list[str]]:
    return [row for row in csv.reader(table.read_text("ascii").splitlines()) if row]
