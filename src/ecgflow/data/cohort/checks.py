"""Open a cohort's recordings and beat labels, and find the mistakes that show only then."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ecgflow.config.schema import Cohort
from ecgflow.data.annotations import BEAT_SYMBOLS, read_annotations
from ecgflow.data.cohort.file_cache import cached_answers
from ecgflow.data.cohort.fingerprints import fingerprint, identical_pairs, windows
from ecgflow.data.cohort.local_copy import CohortCopy
from ecgflow.data.cohort.rows import Mistakes, Row, renamed
from ecgflow.data.formats.names import unit_to_millivolts
from ecgflow.data.formats.sheet import listed, read_sheet
from ecgflow.data.formats.values import to_number
from ecgflow.data.readers import open_file
from ecgflow.data.recording import Annotations, RecordError, Recording
from ecgflow.errors import EcgflowError

# Frames are held in memory, and these take 1.8 GB.
MOST_FRAMED_HOURS = 500
_PLAUSIBLE_MV = (0.02, 20.0)
_NAMING_SAMPLES = 1000
TABLES = (".csv", ".tsv", ".txt", ".xlsx")
_LABEL, _SAMPLE, _TIME = ("label", "symbol"), ("sample",), ("time_s", "seconds")
# WFDB's marks for rhythm changes, noise, artefacts, flutter, blocked P waves and comments.
_NO_BEATS = tuple('+~|![]x"')
_AGREEMENT_S = 0.05
_NAMED = 5


def check_recordings(
    local: CohortCopy, rows: list[Row], stamps: list[str], mistakes: Mistakes
) -> list[str]:
    """Raise these mistakes together with any in the files, or else give each row's record name."""
    cohort = local.cohort

    def look_at(row: Row) -> dict[str, Any] | None:
        try:
            if row.file.resolve().is_relative_to(local.folder.resolve()):
                raise RecordError(f"move the file out of {local.folder}, which is rewritten")
            return _look_at(row, cohort)
        except RecordError as error:
            # The readers speak of the options of `ecgflow annotate`.
            reworded = str(error).replace("--fs", "`rate`").replace("--lead", "`lead`")
            mistakes.add(row.number, reworded)
            return None

    by_stamp = dict(zip(stamps, rows, strict=True))
    cache = local.notes / f"{local.name}.rows.json"
    seen = cached_answers(cache, by_stamp, look_at, f"Checking {local.name}")
    opened = [(by_stamp[stamp].number, facts) for stamp, facts in seen.items() if facts]
    fingerprints = [facts["fingerprint"] for _, facts in opened]
    first_named: dict[str, int] = {}
    original = [first_named.setdefault(facts["name"], at) for at, (_, facts) in enumerate(opened)]
    for one, other in identical_pairs(fingerprints, fingerprints):
        original[one] = min(original[one], other)
    hours = 0.0
    for (number, facts), first in zip(opened, original, strict=True):
        earlier = opened[first][0]
        if earlier != number:
            mistakes.add(number, f"the recording is identical to row {earlier}'s; keep one")
        before, hours = hours, hours + facts["seconds"] / 3600
        if cohort.frame_seconds and before <= MOST_FRAMED_HOURS < hours:
            mistakes.add(number, f"it takes the frames past the limit of {MOST_FRAMED_HOURS} hours")
    mistakes.report()
    return [facts["name"] for _, facts in opened]


def open_row(row: Row) -> Recording:
    """A row's recording, scaled by its `unit` if the file gives none."""
    return with_unit(open_file(row.file, row.rate, row.lead or None), row.unit)


def with_unit(recording: Recording, unit: str) -> Recording:
    if recording.in_millivolts or not unit:
        return recording
    is_gain = re.fullmatch(r"[1-9]\d*(\.\d+)?", unit)
    if not (scale := 1 / float(unit) if is_gain else unit_to_millivolts(unit)):
        raise RecordError("the unit is not V, mV, uV or a number of steps in a mV")
    channels = [replace(c, to_millivolts=c.to_millivolts or scale) for c in recording.channels]
    return replace(recording, channels=channels)


def _look_at(row: Row, cohort: Cohort) -> dict[str, Any]:
    recording = open_row(row)
    values = windows(recording)
    # A signal file that is cut short shows only at its end.
    ending = recording.read(recording.length - _NAMING_SAMPLES, recording.length)
    swings = np.ptp(values[0], axis=1)
    if not recording.in_millivolts and (swings > 0).any():
        swing = np.median(swings[swings > 0])
        if not _PLAUSIBLE_MV[0] <= swing <= _PLAUSIBLE_MV[1]:
            raise RecordError("the file has no unit, and its values are not mV; give the `unit`")
    if row.annotations:
        read_beats(row.annotations, recording, cohort)
    seconds = recording.length / recording.fs
    if cohort.frame_seconds and recording.length < round(cohort.frame_seconds * recording.fs):
        raise RecordError(f"the recording is shorter than a frame of {cohort.frame_seconds:g} s")
    # Named after its samples, a record gives nothing away, and has one name on every machine.
    name = hashlib.sha256(np.nan_to_num(np.append(values, ending)).astype("<f4")).hexdigest()
    return {"name": f"r{name[:10]}", "fingerprint": fingerprint(values), "seconds": seconds}


def read_beats(file: Path, recording: Recording, cohort: Cohort) -> Annotations:
    """The beats in `file`, under the cohort's `rename`, at the recording's sample numbers."""
    if file.suffix.lower() in TABLES:
        try:
            labels = _from_table(file, recording, cohort)
        except EcgflowError as error:
            raise RecordError(f"in its table of beats, {error}") from None
    else:
        labels = read_annotations(
            file.with_suffix(""), recording.fs, recording.clock_length, file.suffix[1:]
        )
        symbols = _renamed(labels.beat_symbols.tolist(), cohort)
        if not np.isin(symbols, BEAT_SYMBOLS).all():
            raise RecordError("`rename` gives some beats a label that is no WFDB beat symbol")
        labels = replace(labels, beat_symbols=symbols)
    if not len(labels.beat_samples):
        raise RecordError("its labels hold no beat")
    return recording.placed(labels)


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
    refuse(strange, "that is no label of a beat; use WFDB's, such as N, S, V, or `rename`")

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
    refuse(
        (samples < 0) | (samples > recording.clock_length), "the beat lies outside the recording"
    )
    beats = np.flatnonzero(np.isin(symbols, BEAT_SYMBOLS))
    kept = beats[np.unique(samples[beats], return_index=True)[1]]
    refuse(np.isin(np.arange(len(rows)), np.setdiff1d(beats, kept)), "the beat is given twice")
    no_rhythms = np.empty(0, np.int64), np.empty(0, str)
    return Annotations(samples[kept].astype(np.int64), symbols[kept].astype("U1"), *no_rhythms)
