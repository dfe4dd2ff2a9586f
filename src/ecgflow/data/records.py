"""Read WFDB records and their annotations."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import wfdb

from ecgflow.errors import EcgflowError

# WFDB's beat codes. Flutter waves (!), blocked P waves (x) and artefacts (|) are no beats.
BEAT_SYMBOLS = tuple("NLRBAaJSVrFejnE/fQ?")
_MILLIVOLTS = {"v": 1e3, "mv": 1.0, "uv": 1e-3, "\N{GREEK SMALL LETTER MU}v": 1e-3}
_RHYTHM_SYNONYMS = {"NSR": "N", "VFIB": "VF"}


class RecordError(EcgflowError):
    """A record that cannot be read as it stands."""


@dataclass(frozen=True)
class Recording:
    """The chosen leads of a record, read a stretch at a time."""

    path: Path
    fs: float
    length: int
    channels: list[int]
    lead_names: list[str]
    to_millivolts: list[float]
    notes: list[str]

    def read(self, start: int, stop: int) -> np.ndarray:
        """Samples by leads, in mV; NaN where a sample is missing."""
        with _reading("signal"):
            record = wfdb.read_record(
                self.path, layout="uniform", start=start, stop=stop, channels=self.channels
            )
        return np.asarray(record.signals.values * self.to_millivolts)


@dataclass(frozen=True)
class Annotations:
    beat_samples: np.ndarray
    beat_symbols: np.ndarray
    rhythm_samples: np.ndarray
    rhythms: np.ndarray


def open_recording(path: Path, leads: list[list[str]]) -> Recording:
    """Choose each lead by its preferred names, in any letter case."""
    path = path.absolute()
    with _reading("header"):
        header = wfdb.read_header(path)
        signals = header.signals
    if not header.n_frames or not 50 <= header.fs <= 20_000:
        raise RecordError(f"its header gives {header.n_frames} samples at {header.fs} Hz")
    names = [signal.name or f"signal {index}" for index, signal in enumerate(signals)]
    scales = [_MILLIVOLTS.get((signal.units or "mV").casefold(), 0.0) for signal in signals]
    free = [index for index, scale in enumerate(scales) if scale]
    if len(free) < len(leads):
        raise RecordError(f"it has {len(free)} voltage signals, and the config needs {len(leads)}")
    chosen, notes = {}, []
    for slot, preferred in enumerate(leads):
        named = [i for name in preferred for i in free if names[i].casefold() == name.casefold()]
        if named:
            chosen[slot] = named[0]
            free.remove(named[0])
    for slot, preferred in enumerate(leads):
        if slot not in chosen:
            chosen[slot] = free.pop(0)
            notes.append(f"has no lead {' or '.join(preferred)}; {names[chosen[slot]]} is used")
    channels = [chosen[slot] for slot in range(len(leads))]
    return Recording(
        path=path,
        fs=float(header.fs),
        length=header.n_frames,
        channels=channels,
        lead_names=[names[i] for i in channels],
        to_millivolts=[scales[i] for i in channels],
        notes=notes,
    )


def read_labels(recording: Recording) -> Annotations:
    with _reading("annotations"):
        marks = wfdb.read_annotations(recording.path, annotator="atr")
        # wfdb reads a cut file without complaint, and the beats after the cut would be lost.
        if not Path(f"{recording.path}.atr").read_bytes().endswith(bytes(2)):
            raise ValueError("the file is cut short")
    # An annotation file may count time at a rate of its own.
    samples = np.rint(marks.sample * recording.fs / (marks.fs or recording.fs)).astype(np.int64)
    symbols = np.array(marks.symbol, dtype=str)
    beats = np.isin(symbols, BEAT_SYMBOLS)
    if np.any(np.diff(samples[beats]) < 0):
        raise RecordError("its beat annotations are out of order")
    # One of svdb's beats lies just past the end, so a second's grace is given.
    if beats.any() and samples[beats][-1] > recording.length + recording.fs:
        raise RecordError(
            f"a beat is annotated at sample {samples[beats][-1]}, "
            f"but the signal ends at {recording.length}"
        )
    changes = np.flatnonzero(symbols == "+")
    rhythms = [(marks.aux_note[i] or "").strip("(\0 ") for i in changes]
    return Annotations(
        beat_samples=samples[beats],
        beat_symbols=symbols[beats].astype("U1"),
        rhythm_samples=samples[changes],
        rhythms=np.array([_RHYTHM_SYNONYMS.get(name, name) for name in rhythms], dtype=str),
    )


@contextmanager
def _reading(part: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # wfdb raises many kinds on a malformed file.
        raise RecordError(f"cannot read its {part} ({type(error).__name__}: {error})") from error
