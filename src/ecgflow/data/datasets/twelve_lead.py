"""Three databases of short 12-lead WFDB records: Chapman-Shaoxing, PTB-XL and CPSC 2018."""

import re
import warnings
from ast import literal_eval
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import wfdb

from ecgflow.data.frames import FramedRecord, frame_arrays
from ecgflow.data.recording import RecordError, reading
from ecgflow.errors import EcgflowError

LEADS = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
RHYTHMS = [f"rhythm:{name}" for name in ("AFIB", "GSVT", "SB", "SR")]

# The four groups of Chapman's rhythms, by SNOMED code, and the PTB-XL statements that match them.
_GROUPED = {
    "AFIB": "164889003 164890007 AFIB AFLT",
    # AVNRT and SAAWR have one code each in Chapman's table, and another in its headers.
    "GSVT": "426761007 427084000 713422000 233897008 233896004 251166008 195101003 17366009 "
    "STACH SVTAC PSVT",
    "SB": "426177001 SBRAD",
    "SR": "426783006 427393009 SR SARRH",
}
_GROUP_OF = {code: f"rhythm:{name}" for name, codes in _GROUPED.items() for code in codes.split()}
# PTB-XL's reports are in German, English and Swedish.
_EXTRA_BEATS, _NOTED = "extrasys|prematur|ectopi|ektop|igemin", "noted:extra-beats"
_CPSC = {
    "164889003": "AF",
    "270492004": "IAVB",
    "164909002": "LBBB",
    "426783006": "NSR",
    "284470004": "PAC",
    "164884008": "PVC",
    "59118001": "RBBB",
    "429622005": "STD",
    "164931005": "STE",
}


def read_chapman(folder: Path, names: list[str]) -> dict[str, Any]:
    """Each record is one person. Its rhythm is the first among its diagnoses."""
    records = []
    for stem, signal, codes in _records(folder, names, rate=500, least=5000):
        groups = [_GROUP_OF[code] for code in codes if code in _GROUP_OF]
        # Halving the rate gives the paper's 2,500 samples.
        frame = signal[:, :5000].reshape(1, len(LEADS), -1, 2).mean(3)
        records.append(FramedRecord(stem.name, stem.name, frame, set(groups[:1])))
    return frame_arrays(records, LEADS, RHYTHMS, seconds=10)


def unpack_chapman_dates(workbook: Path, folder: Path, names: list[str]) -> None:
    """The columns in use of `Diagnostics.xlsx`, as text: the same bytes, whoever saved it."""
    table = pd.read_excel(workbook, usecols=["FileName", "Rhythm"], engine="openpyxl")
    table.to_csv(folder / names[0], index=False, lineterminator="\n")


def read_chapman_dates(folder: Path, names: list[str]) -> dict[str, Any]:
    """Row n of `Diagnostics.xlsx` is record JSn, and its file's name holds the date."""
    table = pd.read_csv(folder / names[0])
    return {
        "labels": table["Rhythm"].to_numpy(str),
        "record": np.array([f"JS{row:05d}" for row in range(1, len(table) + 1)]),
        "date": pd.to_datetime(table["FileName"].str[5:13]).to_numpy("datetime64[D]"),
    }


def read_cpsc(folder: Path, names: list[str]) -> dict[str, Any]:
    """Consecutive frames of five seconds, each with all of its record's labels."""
    records = []
    for stem, signal, codes in _records(folder, names, rate=500, least=2500):
        frames = signal[:, : signal.shape[1] // 2500 * 2500].reshape(len(LEADS), -1, 2500)
        labels = {f"finding:{_CPSC[code]}" for code in codes if code in _CPSC}
        records.append(FramedRecord(stem.name, stem.name, frames.swapaxes(0, 1), labels))
    return frame_arrays(records, LEADS, [f"finding:{name}" for name in _CPSC.values()], seconds=5)


def read_ptb_xl(folder: Path, names: list[str]) -> dict[str, Any]:
    """Labelled by Chapman's `rhythm` groups, `diagnosis`, rhythm `statement` and every SCP `code`.

    `noted:extra-beats` marks any mention of such beats outside the codes, which often omit them.
    Folds 9 and 10 are the `partition`s for validation and test, as published.
    """
    table = pd.read_csv(folder / "ptbxl_database.csv", index_col="filename_lr").fillna({"site": -1})
    statements = pd.read_csv(folder / "scp_statements.csv", index_col=0)
    label_of = dict("diagnosis:" + statements["diagnostic_class"].dropna())
    label_of |= {code: f"statement:{code}" for code in statements.query("rhythm == 1").index}
    reported = table["report"].str.contains(_EXTRA_BEATS, case=False, na=False)
    table["extra_beats"] = reported | table["extra_beats"].notna()
    about = table.to_dict("index")
    records, partitions = [], []
    for stem, signal, _ in _records(folder, names, rate=100, least=1000):
        row = about[stem.as_posix()]
        codes = literal_eval(row["scp_codes"])
        labels = {label_of[code] for code in codes if code in label_of}
        labels |= {f"code:{code}" for code in codes} | ({_NOTED} if row["extra_beats"] else set())
        groups = {_GROUP_OF[code] for code in codes if code in _GROUP_OF}
        partitions.append({9: "validation", 10: "test"}.get(row["strat_fold"], "train"))
        records.append(
            FramedRecord(
                name=stem.name,
                patient=str(int(row["patient_id"])),
                frames=signal[None, :, :1000],
                labels=labels | groups if len(groups) == 1 else labels,
                date=row["recording_date"][:10],
                site=int(row["site"]),
            )
        )
    classes = [*RHYTHMS, *sorted(set(label_of.values())), *("code:" + statements.index), _NOTED]
    return frame_arrays(records, LEADS, classes, seconds=10) | {"partition": np.array(partitions)}


def _records(
    folder: Path, names: list[str], rate: int, least: int
) -> Iterator[tuple[Path, np.ndarray, list[str]]]:
    """Yield each record's path, its leads in mV and its header's diagnosis codes."""
    problems = []
    for stem in (Path(name).with_suffix("") for name in names if name.endswith(".hea")):
        try:
            yield stem, *_read(folder.absolute() / stem, rate, least)
        except RecordError as error:
            problems.append(f"Record {stem.name} in {folder} is malformed: {error}.")
    if problems:
        advice = "To go on without a record, add `source/record: reason` to `data.exclude`."
        raise EcgflowError("\n".join([*problems, advice]))


def _read(path: Path, rate: int, least: int) -> tuple[np.ndarray, list[str]]:
    with reading("header and signal"), warnings.catch_warnings():
        # CPSC's headers have a date where the time belongs.
        warnings.filterwarnings("ignore", "The base (time|date)")
        header = wfdb.read_header(path)
        held = [signal.name.upper() for signal in wfdb.read_channel_header(path).signals]
        channels = [held.index(lead.upper()) for lead in LEADS]
        values = wfdb.read_record(path, layout="uniform", channels=channels).signals.values
    if header.fs != rate or len(values) < least:
        raise RecordError(f"it has {len(values)} samples at {header.fs:g} Hz")
    # Publishers write both `#Dx:` and `# Dx:`.
    diagnoses = " ".join(re.findall(r"(?im)^[#\s]*Dx\s*:(.*)", "\n".join(header.comments)))
    # A lead that came off is stored as missing samples.
    return np.nan_to_num(values.T).astype(np.float16), diagnoses.replace(",", " ").split()
