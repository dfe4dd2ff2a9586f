"""Open anyone's recording: WFDB, EDF or delimited text."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ecgflow.data.formats.leads import choose_leads
from ecgflow.data.recording import (
    Channel,
    RecordError,
    Recording,
    Source,
    check_given_rate,
    check_limits,
    reading,
)

_EDF_OPENINGS = (b"0       ", b"\xffBIOSEMI")


def open_file(path: Path, fs: float | None = None, lead: str | None = None) -> Recording:
    """The best one or two ECG leads of a file, or `lead` alone.

    `path` is an EDF, BDF or text file, or a WFDB record's header, signal file or stem. `fs`, in Hz,
    is for files that give no rate; one that contradicts the file is refused. `lead` is a signal's
    name, such as `II`. A file that cannot be used raises `RecordError`.
    """
    if fs is not None:
        check_limits(fs)
    with reading("file"):
        source = _open_source(Path(path).absolute(), fs)
    chosen, notes = choose_leads(source.channels, lead)
    with reading("signal"):
        recording = source.load(chosen)
    check_given_rate(fs, recording.fs)
    check_limits(recording.fs, recording.length)
    if not recording.in_millivolts:
        notes.append("The file gives no unit of voltage, so its values are used as they are.")
    return replace(recording, notes=notes + recording.notes)


def open_array(samples: ArrayLike, fs: float | None) -> Recording:
    """One lead, or samples by one or two leads, in any unit, at `fs` Hz. NaN marks a gap."""
    values = np.asarray(samples)
    values = values[:, None] if values.ndim == 1 else values
    if (
        values.ndim != 2
        or values.shape[1] not in (1, 2)
        or not len(values)
        or values.dtype.kind not in "fiu"
    ):
        raise RecordError(f"expected numbers as samples by one or two leads, not {values.shape}")
    if fs is None:
        raise RecordError("an array needs its rate, `fs`")
    check_limits(fs, len(values))
    channels = [Channel(index, f"lead {index + 1}", None) for index in range(values.shape[1])]
    return Recording(Path(), fs, len(values), channels, [], lambda a, b: values[a:b].astype(float))


def _open_source(path: Path, fs: float | None) -> Source:
    """Each format's library is imported only when needed, since they are slow to load."""
    if stem := _wfdb_stem(path):
        from ecgflow.data.formats.wfdb_record import open_wfdb

        return open_wfdb(stem)
    if path.is_dir():
        raise RecordError("it is a folder; name the recordings in it")
    if not path.is_file():
        raise RecordError("there is no such file, and no WFDB header of that name")
    with path.open("rb") as file:
        opening = file.read(256)
    if not opening:
        raise RecordError("the file is empty; copy or export it again")
    looks_like_edf = opening.startswith(_EDF_OPENINGS) and b"\n" not in opening
    if looks_like_edf or path.suffix.lower() in (".edf", ".bdf"):
        from ecgflow.data.formats.edf import open_edf

        return open_edf(path)
    from ecgflow.data.formats.text_signals import open_text

    return open_text(path, fs)


def _wfdb_stem(path: Path) -> Path | None:
    stems = [] if path.is_file() else [path]
    if path.suffix.lower() in (".hea", ".dat", ".mat"):
        stems.append(path.with_suffix(""))
    return next((stem for stem in stems if Path(f"{stem}.hea").is_file()), None)
