"""The mistakes that show only when a cohort's recordings are opened."""

import hashlib
import re
from dataclasses import replace
from typing import Any

import numpy as np

from ecgflow.config.schema import Cohort
from ecgflow.data.cohort.file_cache import cached_answers
from ecgflow.data.cohort.fingerprints import fingerprint, identical_pairs, windows
from ecgflow.data.cohort.labels import read_beats
from ecgflow.data.cohort.local_copy import CohortCopy
from ecgflow.data.cohort.rows import Mistakes, Row
from ecgflow.data.formats.names import unit_to_millivolts
from ecgflow.data.readers import open_file
from ecgflow.data.recording import RecordError, Recording

# Frames are held in memory, and these take 1.8 GB.
MOST_FRAMED_HOURS = 500
_PLAUSIBLE_MV = (0.02, 20.0)
_NAMING_SAMPLES = 1000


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
            mistakes.add(
                row.number, str(error).replace("--fs", "`rate`").replace("--lead", "`lead`")
            )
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
        if opened[first][0] != number:
            mistakes.add(
                number, f"the recording is identical to row {opened[first][0]}'s; keep one"
            )
        before, hours = hours, hours + facts["seconds"] / 3600
        if cohort.frame_seconds and before <= MOST_FRAMED_HOURS < hours:
            mistakes.add(number, f"it takes the frames past the limit of {MOST_FRAMED_HOURS} hours")
    mistakes.report(local.name, cohort)
    return [facts["name"] for _, facts in opened]


def open_row(row: Row) -> Recording:
    """A row's recording, scaled by its `unit` if the file gives none."""
    recording = open_file(row.file, row.rate, row.lead or None)
    if recording.in_millivolts or not row.unit:
        return recording
    is_gain = re.fullmatch(r"[1-9]\d*(\.\d+)?", row.unit)
    if not (scale := 1 / float(row.unit) if is_gain else unit_to_millivolts(row.unit)):
        raise RecordError(f"the unit '{row.unit}' is not V, mV, uV or a number of steps in a mV")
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
