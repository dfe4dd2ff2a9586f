"""Open a database's WFDB records, and read reference annotations."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import wfdb

from ecgflow.data.formats.leads import configured_leads
from ecgflow.data.formats.wfdb_record import open_wfdb
from ecgflow.data.recording import Annotations, RecordError, Recording, reading

# WFDB's beat codes. Flutter waves (!), blocked P waves (x) and artefacts (|) are no beats.
BEAT_SYMBOLS = tuple("NLRBAaJSVrFejnE/fQ?")
AAMI_SYMBOLS = {"N": "NLRejB", "S": "AaJSn", "V": "VEr", "F": "F", "Q": "/fQ?"}
AAMI = {symbol: name for name, symbols in AAMI_SYMBOLS.items() for symbol in symbols}
_RHYTHM_SYNONYMS = {"NSR": "N", "VFIB": "VF"}


def open_recording(path: Path, leads: list[list[str]]) -> Recording:
    """Choose each lead by its preferred names, in any letter case."""
    source = open_wfdb(path.absolute())
    chosen, notes = configured_leads(source.channels, leads)
    recording = source.load(chosen)
    if not 50 <= recording.fs <= 20_000:
        raise RecordError(f"its header gives {recording.length} samples at {recording.fs} Hz")
    return replace(recording, notes=notes)


def read_labels(recording: Recording, annotator: str = "atr") -> Annotations:
    """Read the WFDB annotations beside a recording: for `a.edf`, `a.edf.atr` or `a.atr`."""
    stem = recording.path
    if stem.is_file() and not Path(f"{stem}.{annotator}").exists():
        stem = stem.with_suffix("")
    return recording.placed(read_annotations(stem, recording.fs, recording.clock_length, annotator))


def read_annotations(stem: Path, fs: float, length: int, annotator: str = "atr") -> Annotations:
    """Beats and rhythms from `STEM.ANNOTATOR`, for a signal of `length` samples at `fs` Hz."""
    with reading("annotations"):
        marks = wfdb.read_annotations(stem, annotator=annotator)
        # wfdb reads a cut file without complaint, and the beats after the cut would be lost.
        if not Path(f"{stem}.{annotator}").read_bytes().endswith(bytes(2)):
            raise ValueError("the file is cut short")
    # An annotation file may count time at a rate of its own.
    samples = np.rint(marks.sample * fs / (marks.fs or fs)).astype(np.int64)
    symbols = np.array(marks.symbol, dtype=str)
    beats = np.isin(symbols, BEAT_SYMBOLS)
    if np.any(np.diff(samples[beats]) < 0):
        raise RecordError("its beat annotations are out of order")
    # One of svdb's beats lies just past the end, so a second's grace is given.
    if beats.any() and samples[beats][-1] > length + fs:
        raise RecordError(
            f"a beat is annotated at sample {samples[beats][-1]}, but the signal ends at {length}"
        )
    changes = np.flatnonzero(symbols == "+")
    rhythms = [(marks.aux_note[i] or "").strip("(\0 ") for i in changes]
    return Annotations(
        beat_samples=samples[beats],
        beat_symbols=symbols[beats].astype("U1"),
        rhythm_samples=samples[changes],
        rhythms=np.array([_RHYTHM_SYNONYMS.get(name, name) for name in rhythms], dtype=str),
    )
