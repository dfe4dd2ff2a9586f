"""Open anyone's recording: WFDB, EDF, a hospital's format, NumPy, a workbook or text."""

import gzip
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ecgflow.data.formats.lead_search import load_ecg
from ecgflow.data.formats.leads import choose_leads, with_shown_names
from ecgflow.data.formats.scratch import Scratch
from ecgflow.data.formats.signatures import format_name
from ecgflow.data.recording import (
    Channel,
    RecordError,
    Recording,
    Source,
    check_given_rate,
    check_limits,
    reading,
    unread_format,
)
from ecgflow.errors import EcgflowError

_EDF_OPENINGS = (b"0       ", b"\xffBIOSEMI")


def open_file(path: Path, fs: float | None = None, lead: str | None = None) -> Recording:
    """The best one or two ECG leads of a file, or `lead` alone.

    `path` is a file in any format of `docs/input-formats.md`, or a WFDB record's stem. `fs`, in Hz,
    is for files that give no rate; one that contradicts the file is refused. `lead` is a signal's
    name, such as `II`, or its number. A file that cannot be used raises `RecordError`.
    """
    if fs is not None:
        check_limits(fs)
    with reading("file"):
        source = _open_source(Path(path).absolute(), fs)
    source = replace(source, channels=with_shown_names(source.channels, source.noun))
    with reading("signal"):
        if lead is None:
            recording, notes = load_ecg(source)
        else:
            recording, notes = source.load(choose_leads(source.channels, lead)[0]), []
    check_given_rate(fs, recording.fs)
    check_limits(recording.fs, recording.length)
    if not recording.in_millivolts:
        notes.append("The file gives no unit of voltage, so its values are used as they are.")
    return replace(recording, notes=notes + recording.notes)


def reopen_file(path: Path, fs: float | None, channels: list[Channel]) -> Recording:
    """With the `channels` that `open_file` gave before, which spares the search for them."""
    with reading("file"):
        source = _open_source(path.absolute(), fs)
    by_index = {channel.index: channel for channel in source.channels}
    with reading("signal"):
        recording = source.load([by_index[channel.index] for channel in channels])
    return replace(recording, channels=channels)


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
    if stem := wfdb_stem(path):
        from ecgflow.data.formats.wfdb_record import open_wfdb

        return open_wfdb(stem)
    if path.is_dir():
        raise RecordError("it is a folder; name the recordings in it")
    if not path.is_file():
        raise RecordError("there is no such file, and no WFDB header of that name")
    with path.open("rb") as file:
        opening = file.read(512)
    if not opening:
        raise RecordError("the file is empty; copy or export it again")
    if opening.startswith(b"\x1f\x8b"):
        return _open_gzip(path, fs)
    if opening.startswith(b"\x93NUMPY"):
        return _open_npy(path, fs)
    looks_like_edf = opening.startswith(_EDF_OPENINGS) and b"\n" not in opening[:256]
    if looks_like_edf or path.suffix.lower() in (".edf", ".bdf"):
        from ecgflow.data.formats.edf import open_edf

        return open_edf(path)
    is_workbook = (
        opening.startswith(b"PK\x03\x04") and zipfile.Path(path, "xl/workbook.xml").exists()
    )
    if not is_workbook and any(byte in opening for byte in b"\0<{"):
        from ecgflow.data.formats.hospital import open_hospital

        if source := open_hospital(path):
            return source
    if not is_workbook and (name := format_name(opening, path.suffix.lower())):
        raise unread_format(name)
    from ecgflow.data.formats.text_signals import open_text

    return open_text(path, fs, _longest_sheet(path) if is_workbook else None)


def _longest_sheet(path: Path) -> str:
    from ecgflow.data.formats.exports import as_table
    from ecgflow.data.formats.sheet import read_workbook

    try:
        rows = max(read_workbook(path.read_bytes()), key=len)
    except EcgflowError as error:
        raise RecordError(str(error)) from None
    return as_table([], (rows.get(n + 1, []) for n in range(max(rows, default=1))))


def _open_gzip(path: Path, fs: float | None) -> Source:
    scratch = Scratch()
    unpacked = scratch.folder / path.stem
    with gzip.open(path) as packed, unpacked.open("wb") as file:
        shutil.copyfileobj(packed, file)
    return scratch.serving(_open_source(unpacked, fs), path)


def _open_npy(path: Path, fs: float | None) -> Source:
    """Its longer axis is time."""
    values = np.atleast_2d(np.load(path, mmap_mode="r", allow_pickle=False).squeeze())
    if values.ndim != 2 or values.dtype.kind not in "fiu" or not values.size:
        raise RecordError(f"expected numbers as samples by leads, not {values.shape}")
    if fs is None:
        raise RecordError("a NumPy file has no sampling rate; give the rate in Hz with --fs")
    values = values.T if len(values) < values.shape[1] else values

    def load(chosen: list[Channel]) -> Recording:
        indices = [channel.index for channel in chosen]
        return Recording(path, fs, len(values), chosen, [], lambda a, b: values[a:b, indices])

    return Source([Channel(index, "", None) for index in range(values.shape[1])], load, "column")


def wfdb_stem(path: Path) -> Path | None:
    """The stem of the WFDB record that `path` names, if it names one."""
    stems = [] if path.is_file() else [path]
    if path.suffix.lower() in (".hea", ".dat", ".mat"):
        stems.append(path.with_suffix(""))
    return next((stem for stem in stems if Path(f"{stem}.hea").is_file()), None)
