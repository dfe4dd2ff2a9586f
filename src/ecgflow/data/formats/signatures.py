"""Name the formats that are not read, so that a refusal can say what the file is."""

import re

_OPENINGS = {
    rb"ALIVE\0": "AliveCor Kardia ATC",
    rb"%PDF": "PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8|II\*\0|MM\0\*": "an image",
    rb"MATLAB \d": "MATLAB, without a WFDB header (.hea) beside it",
    rb"\x89HDF": "HDF5",
    rb"\xd0\xcf\x11\xe0": "an old or a locked Excel workbook",
    rb"PK\x03\x04.{26}[^\0]{1,80}\.npy": "NumPy npz",
    rb"PK\x03\x04.{26}mimetype": "OpenDocument",
    rb"PK\x03\x04": "a ZIP archive",
    rb"BZh\d1AY": "a bzip2 archive",
    rb"\xfd7zXZ": "an xz archive",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"Rar!": "a RAR archive",
    rb".{257}ustar": "a tar archive",
    rb"PAR1": "Parquet",
    rb"ARROW1": "Arrow",
    rb"SQLite format": "SQLite",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"RIFF.{4}WAVE": "WAV audio",
    rb"GDF \d": "GDF",
    rb"XDF:": "XDF",
    rb"TDSm": "LabVIEW TDMS",
    rb".{8}\.FIT": "Garmin FIT",
    rb"Brain ?Vision": "BrainVision",
    rb"\W{0,4}<[?!\w].*>\s*<": "XML of an unknown kind",
    rb'\s*(\[\s*)?\{\s*"[^\n]*(\n\s*["\[{\]}]|\s*\Z)': "JSON",
}
_SUFFIXES = {".acq": "BIOPAC AcqKnowledge", ".adicht": "LabChart", ".fif": "FIF"}


def format_name(opening: bytes, suffix: str) -> str | None:
    """By a file's first bytes, or else its extension."""
    found = (name for start, name in _OPENINGS.items() if re.match(start, opening, re.DOTALL))
    return next(found, _SUFFIXES.get(suffix))
