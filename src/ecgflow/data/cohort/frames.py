"""A converted cohort as labelled frames, for continual learning."""

from pathlib import Path
from typing import Any

import numpy as np

from ecgflow.data.frames import FramedRecord, frame_arrays
from ecgflow.data.readers import open_file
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
    from scipy.signal import resample  # Slow to load, and the conversion does without.

    about = read_versioned(folder / LABELS, FORMAT)
    seconds, records, with_gaps = about["seconds"], [], 0
    for name in (name.removesuffix(".hea") for name in names if name.endswith(".hea")):
        recording, record = open_file(folder / name), about["records"][name]
        length = round(seconds * recording.fs)
        cut = recording.read(0, recording.length // length * length)[:, 0].reshape(-1, length)
        whole = cut[np.isfinite(cut).all(1)].astype(np.float32)
        frames = resample(whole, round(seconds * RATE), axis=1)
        with_gaps += len(cut) - len(whole)
        records.append(FramedRecord(name, record["patient"], frames[:, None], {*record["labels"]}))
    classes = sorted({label for record in records for label in record.labels})
    notes = [f"{with_gaps} frames with gaps are left out."] if with_gaps else []
    return frame_arrays(records, ["ECG"], classes, seconds) | {"notes": notes}
