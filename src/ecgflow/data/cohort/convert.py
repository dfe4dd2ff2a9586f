"""Copy a cohort into the data folder as WFDB records that hold nothing personal."""

import logging
import math
import re
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import wfdb

from ecgflow.config.schema import Cohort
from ecgflow.data.cohort.checks import check_recordings, open_row, read_beats
from ecgflow.data.cohort.file_cache import cached_answers
from ecgflow.data.cohort.local_copy import FORMAT, MANIFEST, CohortCopy
from ecgflow.data.cohort.rows import Row, read_rows, shared_patients
from ecgflow.data.formats.leads import best_leads
from ecgflow.data.formats.names import lead_key
from ecgflow.data.formats.wfdb_record import open_wfdb
from ecgflow.data.frames import FramedRecord, cut_frames, frame_arrays
from ecgflow.data.local_copy import LISTING, SUFFIXES
from ecgflow.data.recording import Annotations, RecordError, Recording
from ecgflow.keys import digest
from ecgflow.seals import sha256
from ecgflow.storage import lock, read_versioned, replacing, write_json

log = logging.getLogger(__name__)
_SAMPLES_AT_ONCE = 1 << 20
_LEAST_STEPS_A_MV = 1000
_LABELS, _LABELS_FORMAT = "labels.json", 1
_FRAME_RATE = 250
_SHARED = (
    "Warning: %s and %s have %d patient ids in common, which count as different people. "
    "If they are the same, join the sheets and part them with a column `set`."
)


def convert_cohort(local: CohortCopy, cohorts: dict[str, Cohort]) -> None:
    """Convert the rows that have changed, and drop the records of those that have gone."""
    cohort, folder = local.cohort, local.folder
    with lock(folder):
        rows, mistakes = read_rows(local.name, cohort)
        stamps = local.stamps(rows)
        names = check_recordings(local, rows, stamps, mistakes)
        folder.mkdir(exist_ok=True)
        named = dict(zip(names, rows, strict=True))

        def convert(name: str) -> dict[str, str] | None:
            try:
                return _convert(named[name], cohort, folder / name)
            except RecordError as error:
                mistakes.add(named[name].number, str(error))
                return None

        cache = local.notes / f"{local.name}.records.json"
        by_stamp = dict(zip(stamps, names, strict=True))
        made = cached_answers(cache, by_stamp, convert, f"Converting {local.name}")
        mistakes.report()
        listing = {file: checksum for files in made.values() for file, checksum in files.items()}
        # Those made earlier may have been damaged or deleted since.
        for name in {Path(file).stem for file in local.wrong_files(listing)}:
            listing |= _convert(named[name], cohort, folder / name)

        records = _described(named)
        if cohort.frame_seconds:
            _write_frame_labels(folder / _LABELS, cohort, named, records)
            listing[_LABELS] = sha256(folder / _LABELS)
        for file in folder.iterdir():
            if file.suffix in SUFFIXES and file.name not in listing:
                file.unlink()
        with replacing(folder / LISTING) as draft:
            draft.write_text("".join(f"{listing[file]} {file}\n" for file in sorted(listing)))
        about = {"stamp": local.sheet_stamp(rows, stamps), "listing": digest(listing)}
        write_json(folder / MANIFEST, {"format": FORMAT, **about, "records": records})
    for note in mistakes.notes:
        log.warning("%s: %s", cohort.sheet, note)
    people = len({row.patient for row in rows})
    log.info("%s has %d recordings of %d patients.", local.name, len(rows), people)
    for other, count in shared_patients(local.name, cohorts).items():
        log.warning(_SHARED, local.name, other, count)


def _described(named: dict[str, Row]) -> dict[str, dict[str, Any]]:
    """A patient is called after their first file's record, so no name or number is needed."""
    called: dict[str, str] = {}
    for name in sorted(named, key=lambda name: named[name].file):
        called.setdefault(named[name].patient, f"p{name[1:]}")
    return {
        name: {"row": row.number, "patient": called[row.patient], "set": row.set}
        for name, row in named.items()
    }


def _convert(row: Row, cohort: Cohort, stem: Path) -> dict[str, str]:
    """Write a row's record, and give its files' checksums. Those tell if it was left half made."""
    recording = open_row(row)
    with TemporaryDirectory(".partial", ".", stem.parent) as scratch:
        draft = Path(scratch, stem.name)
        _write_signal(draft, recording)
        if row.annotations:
            _write_labels(draft, read_beats(row.annotations, recording, cohort))
        files = [file.replace(stem.with_name(file.name)) for file in [*draft.parent.iterdir()]]
    return {file.name: sha256(file) for file in files}


def _write_signal(stem: Path, recording: Recording) -> None:
    """In memory that does not grow with the signal, which wfdb's writer would hold whole."""

    @lru_cache(1)
    def chunk(start: int) -> np.ndarray:
        return recording.read(start, start + _SAMPLES_AT_ONCE)

    starts = range(0, recording.length, _SAMPLES_AT_ONCE)
    peak = max(np.abs(x).max(where=np.isfinite(x), initial=0) for x in map(chunk, starts)) or 1
    bits = 16 if peak * _LEAST_STEPS_A_MV < 2**15 - 1 else 32
    missing = -(2 ** (bits - 1))
    gain = 10.0 ** math.floor(math.log10((-missing - 1) / peak))
    with stem.with_suffix(".dat").open("wb") as file:
        for values in map(chunk, starts):
            steps = np.where(np.isfinite(values), np.rint(values * gain), missing)
            file.write(steps.astype(f"<i{bits // 8}").tobytes())
    lines = [f"{stem.name} {len(recording.channels)} {recording.fs:.12g} {recording.length}"]
    for number, lead in enumerate(map(lead_key, recording.lead_names), 1):
        # Any but a standard name might be personal.
        name = lead.upper() if re.fullmatch(r"(ml)?i{1,3}|av[rlf]|v\d", lead) else f"ECG{number}"
        lines.append(f"{stem.name}.dat {bits} {gain:f}(0)/mV {bits} 0 0 0 0 {name}")
    stem.with_suffix(".hea").write_text("\n".join(lines) + "\n")


def _write_labels(stem: Path, labels: Annotations) -> None:
    samples = np.concatenate([labels.rhythm_samples, labels.beat_samples])
    symbols = np.array(["+"] * len(labels.rhythms) + labels.beat_symbols.tolist())
    # A rhythm's code is one word; anything after it is a remark.
    codes = [re.split(r"\W", rhythm)[0] for rhythm in labels.rhythms]
    notes = np.array([f"({code}" for code in codes] + [""] * len(labels.beat_samples))
    order = np.argsort(samples, kind="stable")
    marks = wfdb.Annotation(
        stem.name, "atr", samples[order], symbols[order].tolist(), aux_note=notes[order].tolist()
    )
    wfdb.write_annotations(stem.with_suffix(".atr"), marks)


def _write_frame_labels(
    file: Path, cohort: Cohort, named: dict[str, Row], described: dict[str, dict[str, Any]]
) -> None:
    records = {}
    for name in sorted(named):
        labels = [f"{cohort.label_set}:{label}" for label in named[name].labels]
        records[name] = {"patient": described[name]["patient"], "labels": labels}
    about = {"format": _LABELS_FORMAT, "seconds": cohort.frame_seconds}
    write_json(file, about | {"records": records})


def read_as_frames(folder: Path, names: list[str]) -> dict[str, Any]:
    """The `reader` of a framed cohort: each record's first lead, all with the record's labels."""
    about = read_versioned(folder / _LABELS, _LABELS_FORMAT)
    seconds, records, with_gaps = about["seconds"], [], 0
    for name in (name.removesuffix(".hea") for name in names if name.endswith(".hea")):
        file, record = open_wfdb((folder / name).absolute()), about["records"][name]
        recording = file.load(best_leads(file.channels)[0])
        frames, lost = cut_frames(recording, seconds, round(seconds * _FRAME_RATE))
        with_gaps += lost
        records.append(FramedRecord(name, record["patient"], frames[:, None], {*record["labels"]}))
    classes = sorted({label for record in records for label in record.labels})
    notes = [f"{with_gaps} frames with gaps are left out."] if with_gaps else []
    return frame_arrays(records, ["ECG"], classes, seconds) | {"notes": notes}
