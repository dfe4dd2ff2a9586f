"""A converted cohort as labelled frames, for continual learning."""

from pathlib import Path
from typing import Any

from ecgflow.data.formats.leads import best_leads
from ecgflow.data.formats.wfdb_record import open_wfdb
from ecgflow.data.frames import FramedRecord, cut_frames, frame_arrays
from ecgflow.storage import read_versioned, write_json

FORMAT = 1
LABELS = "labels.json"
RATE = 250


def write_labels(
    folder: Path, seconds: float, labels: dict[str, list[str]], patients: dict[str, str]
) -> None:
    records = {name: {"patient": patients[name], "labels": labels[name]} for name in sorted(labels)}
    write_json(folder / LABELS, {"format": FORMAT, "seconds": seconds, "records": records})


def read(folder: Path, names: list[str]) -> dict[str, Any]:
    """Consecutive frames of each record's first lead, all with the record's labels."""
    about = read_versioned(folder / LABELS, FORMAT)
    seconds, records, with_gaps = about["seconds"], [], 0
    for name in (name.removesuffix(".hea") for name in names if name.endswith(".hea")):
        file, record = open_wfdb((folder / name).absolute()), about["records"][name]
        recording = file.load(best_leads(file.channels)[0])
        frames, lost = cut_frames(recording, seconds, round(seconds * RATE))
        with_gaps += lost
        records.append(FramedRecord(name, record["patient"], frames[:, None], {*record["labels"]}))
    classes = sorted({label for record in records for label in record.labels})
    notes = [f"{with_gaps} frames with gaps are left out."] if with_gaps else []
    return frame_arrays(records, ["ECG"], classes, seconds) | {"notes": notes}
