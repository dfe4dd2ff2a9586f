"""Databases that are read for their labelled beat times alone. Their signals are never fetched."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import wfdb

from ecgflow.data.annotations import read_annotations
from ecgflow.data.recording import RecordError, reading
from ecgflow.errors import EcgflowError

# Lengths in these headers are often absent or short, and no signal is read that they could bound.
_ANY_LENGTH = 2**62
_VALIDATING_ONE_IN = 6


def read(folder: Path, names: list[str]) -> dict[str, Any]:
    """For training. A person validates if their number is divisible by six."""
    return _read(folder, names, "atr", _training_partition)


def read_afdb(folder: Path, names: list[str]) -> dict[str, Any]:
    """All of it is a test set. Its beats were found by a program, and have no types."""
    return _read(folder, names, "qrs", lambda patient: "test")


def _training_partition(patient: str) -> str:
    return "train" if int(patient) % _VALIDATING_ONE_IN else "validation"


def _read(
    folder: Path, names: list[str], annotator: str, partition_of: Callable[[str], str]
) -> dict[str, Any]:
    """Each record's beats, end to end from `starts`: `time` in s, symbol (`labels`), `rhythm`."""
    records = [name[:-4] for name in names if name.endswith(".hea")]
    if not records:
        raise EcgflowError("None of the files that the config asks for is a record.")
    patients, times, symbols, rhythms = [], [], [], []
    for record in records:
        stem = folder.absolute() / record
        try:
            with reading("header"):
                header = wfdb.read_header(stem)
            beats = read_annotations(stem, header.fs, _ANY_LENGTH, annotator)
            marks = beats if annotator == "atr" else read_annotations(stem, header.fs, _ANY_LENGTH)
        except RecordError as error:
            raise EcgflowError(f"Record {record} in {folder} is malformed: {error}.") from error
        named = re.search(r"(?m)^[#\s]*patient (\d+)", "\n".join(header.comments))
        patients.append(named[1] if named else record)
        times.append(beats.beat_samples / header.fs)
        symbols.append(beats.beat_symbols.astype("S1"))
        rhythms.append(marks.rhythm_at(beats.beat_samples).astype("S5"))
    return {
        "time": np.concatenate(times),
        "labels": np.concatenate(symbols),
        "rhythm": np.concatenate(rhythms),
        "starts": np.cumsum([0, *map(len, times)]),
        "record": np.array(records),
        "patient": np.array(patients),
        "partition": np.array([partition_of(patient) for patient in patients]),
        "record_count": len(records),
    }
