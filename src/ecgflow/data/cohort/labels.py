"""A recording's beat labels, from WFDB annotations or a table."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ecgflow.config.schema import Cohort
from ecgflow.data.annotations import BEAT_SYMBOLS, read_labels
from ecgflow.data.cohort.rows import renamed
from ecgflow.data.formats.sheet import listed, read_sheet
from ecgflow.data.formats.values import to_number
from ecgflow.data.recording import Annotations, RecordError, Recording
from ecgflow.errors import EcgflowError

_TABLES = (".csv", ".tsv", ".txt", ".xlsx")
_LABEL, _SAMPLE, _TIME = ("label", "symbol"), ("sample",), ("time_s", "seconds")
# WFDB's marks for rhythm changes, noise, artefacts, flutter, blocked P waves and comments.
_NO_BEATS = tuple('+~|![]x"')
_AGREEMENT_S = 0.05
_NAMED = 5


def read_beats(file: Path, recording: Recording, cohort: Cohort) -> Annotations:
    """The beats in `file`, under the cohort's `rename`, at the recording's sample numbers."""
    if file.suffix.lower() in _TABLES:
        try:
            labels = _from_table(file, recording, cohort)
        except EcgflowError as error:
            raise RecordError(f"in its table of beats, {error}") from None
    else:
        labels = read_labels(replace(recording, path=file.with_suffix("")), file.suffix[1:])
        symbols = _renamed(labels.beat_symbols.tolist(), cohort)
        if not np.isin(symbols, BEAT_SYMBOLS).all():
            raise RecordError("`rename` gives some beats a label that is no WFDB beat symbol")
        labels = replace(labels, beat_symbols=symbols)
    if not len(labels.beat_samples):
        raise RecordError("its labels hold no beat")
    return labels


def _renamed(labels: list[str], cohort: Cohort) -> np.ndarray:
    new = {label: renamed(label, cohort) for label in set(labels)}
    return np.array([new[label] for label in labels], str)


def _from_table(file: Path, recording: Recording, cohort: Cohort) -> Annotations:
    sheet = read_sheet(file, _LABEL)
    symbols, rows = _renamed(sheet.cells(*_LABEL) or [], cohort), np.array(list(sheet.rows))

    def refuse(wrong: np.ndarray, problem: str) -> None:
        if lines := rows[wrong].tolist():
            raise RecordError(f"line{'s' * (len(lines) > 1)} {listed(lines, _NAMED)}: {problem}")

    strange = ~np.isin(symbols, BEAT_SYMBOLS + _NO_BEATS)
    # To WFDB, `n` is an escape beat, which no recording has without any other kind.
    strange |= (symbols == "n") & (not np.char.isupper(symbols).any())
    shown = ", ".join(map(repr, sorted(set(symbols[strange].tolist()))[:_NAMED]))
    refuse(strange, f"{shown} is no label of a beat; use WFDB's, such as N, S, V, or `rename`")

    counted, timed = (list(map(to_number, sheet.cells(*one) or [])) for one in (_SAMPLE, _TIME))
    if counted:
        samples = np.array(counted)
        refuse(samples != np.floor(samples), "the sample is not a whole number")
        if timed:
            apart = np.abs(samples / recording.fs - timed) > _AGREEMENT_S
            refuse(apart, f"the sample and the time disagree at {recording.fs:g} Hz")
    elif timed or not len(rows):
        samples = np.rint(np.array(timed) * recording.fs)
        refuse(np.isnan(samples), "the time is not a number of seconds")
    else:
        raise RecordError("a column must be titled sample or time_s")
    refuse((samples < 0) | (samples > recording.length), "the beat lies outside the recording")
    beats = np.flatnonzero(np.isin(symbols, BEAT_SYMBOLS))
    kept = beats[np.unique(samples[beats], return_index=True)[1]]
    refuse(np.isin(np.arange(len(rows)), np.setdiff1d(beats, kept)), "the beat is given twice")
    no_rhythms = np.empty(0, np.int64), np.empty(0, str)
    return Annotations(samples[kept].astype(np.int64), symbols[kept].astype("U1"), *no_rhythms)
