"""Read the formats of hospitals' carts and Holter systems, through ecgdatakit."""

import logging
import warnings
from pathlib import Path

import numpy as np
from ecgdatakit import ChecksumWarning, FileParser, Lead

from ecgflow.data.formats.names import unit_to_millivolts
from ecgflow.data.recording import Channel, Recording, Source, known_start, reading, unread_format

_PHILIPS = "Philips Sierra XML"
_READ = ("ISHNE Holter", "SCP-ECG", "DICOM Waveform", "HL7 aECG", "GE MUSE XML", _PHILIPS)
_LEAD_FAULT = -32768


def open_hospital(path: Path) -> Source | None:
    """None if the file is in no format that ecgdatakit knows."""
    if not (found := FileParser.detect_format(path)):
        return None
    if (kind := found["name"]) not in _READ:
        raise unread_format(kind)
    # The libraries' warnings quote the file's fields, and pydicom logs its own too.
    logging.getLogger("pydicom").propagate = False
    with reading(f"{kind} data"), warnings.catch_warnings(record=True, action="always") as caught:
        parsed = FileParser.parse(path, auto_scale=False)
    leads, began, notes = parsed.leads, parsed.recording.date, []
    start = known_start(began.time()) if began else None
    if any(w.category is ChecksumWarning or "truncated" in str(w.message) for w in caught):
        notes.append("The file fails its format's checks, so it may be damaged or cut short.")
    channels = [
        Channel(
            index,
            lead.label,
            unit_to_millivolts(lead.resolution_unit if lead.is_raw else lead.units),
            float(lead.sampling_rate),
        )
        for index, lead in enumerate(leads)
        if len(lead.samples)
    ]

    def load(chosen: list[Channel]) -> Recording:
        kept = [leads[channel.index] for channel in chosen]
        fs, length = float(kept[0].sampling_rate), max(len(lead.samples) for lead in kept)
        if kind == _PHILIPS:
            length = _before_calibration(kept[0].samples, fs)

        def read(start: int, stop: int) -> np.ndarray:
            return np.column_stack([_stretch(lead, start, stop) for lead in kept])

        return Recording(path, fs, length, chosen, notes, read, start=start)

    return Source(channels, load)


def _stretch(lead: Lead, start: int, stop: int) -> np.ndarray:
    values = np.asarray(lead.samples[start:stop], float)
    values = np.where(values == _LEAD_FAULT, np.nan, values)
    if lead.is_raw and lead.resolution:
        values = values * lead.resolution + lead.offset
    return np.pad(values, (0, stop - start - len(values)), constant_values=np.nan)


def _before_calibration(samples: np.ndarray, fs: float) -> int:
    """Where a Philips strip's ECG ends, and the square pulse that follows it begins."""
    tail = samples[-round(2 * fs) :]
    # The pulse and the line around it hold a few values, where an ECG keeps changing.
    changes = np.flatnonzero(np.diff(tail))[-8:]
    if len(changes) and (level := len(tail) - int(changes[0])) > 0.15 * fs:
        return len(samples) - level
    # A filtered pulse is not level, but it lies in the second after the strip's ten.
    return round(10 * fs) if len(samples) == round(11 * fs) else len(samples)
