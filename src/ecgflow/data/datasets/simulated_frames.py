"""Labelled frames from simulated patients, for the demo and the tests. They support no claim."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import resample

from ecgflow.data.frames import FramedRecord, frame_arrays
from ecgflow.data.simulate import simulate_record

PATIENTS, FRAMES, SECONDS, SAMPLES = 48, 48, 3, 300
MOST_OF_A_RHYTHM = 4
RHYTHMS = ("AFIB", "B", "N", "SVTA", "VT")


def read(folder: Path, names: list[str]) -> dict[str, Any]:
    """A frame takes the rhythm at its middle. Patients are spread over two years and two sites."""
    records = []
    for index in range(PATIENTS):
        record = simulate_record(seed=1, index=index, seconds=FRAMES * SECONDS)
        signals = record.signals[:, np.argsort(record.lead_names)]
        frames = resample(signals.reshape(FRAMES, -1, 2), SAMPLES, axis=1).swapaxes(1, 2)
        starts, notes = zip(*((at, note[1:]) for at, _, note in record.marks if note), strict=True)
        middles = (np.arange(len(frames)) + 0.5) * SECONDS * record.fs
        rhythms = np.array(notes)[np.searchsorted(starts[1:], middles)]
        name, date = f"sim{index:04d}", f"{2020 + index % 2}-06-01"
        for rhythm in RHYTHMS:
            own = frames[rhythms == rhythm][:MOST_OF_A_RHYTHM].astype(np.float16)
            records.append(FramedRecord(name, name, own, {f"rhythm:{rhythm}"}, date, index // 24))
    return frame_arrays(records, ["MLII", "V1"], [f"rhythm:{name}" for name in RHYTHMS], SECONDS)
