"""iRhythm's "Cardiology" test set, cut into the frames of the CLOPS paper."""

import json
import re
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from ecgflow.data.frames import FramedRecord, frame_arrays

RATE, FRAME = 200, 256
RHYTHMS = (
    *("AFIB", "AVB_TYPE2", "BIGEMINY", "EAR", "IVR", "JUNCTIONAL"),
    *("NOISE", "NSR", "SVT", "TRIGEMINY", "VT", "WENCKEBACH"),
)
# The committee's labels; the `_rev` files are single readers'.
_COMMITTEE = re.compile(r"(.*/(([0-9a-f]+)_\d+))_grp\d\.episodes\.json")


def read(folder: Path, names: list[str]) -> dict[str, Any]:
    """A frame takes the rhythm at its start. Flutter joins AFIB; sudden bradycardia is dropped."""
    records = []
    with ZipFile(folder / names[0]) as packed:
        for match in filter(None, map(_COMMITTEE.fullmatch, sorted(packed.namelist()))):
            signal = np.frombuffer(packed.read(f"{match[1]}.ecg"), "<i2")
            frames = signal[: len(signal) // FRAME * FRAME].reshape(-1, 1, FRAME)
            for episode in json.loads(packed.read(match[0]))["episodes"]:
                rhythm = {"AFL": "AFIB"}.get(episode["rhythm_name"], episode["rhythm_name"])
                # Onsets count from 1, and offsets are inclusive.
                first, stop = (-(-at // FRAME) for at in (episode["onset"] - 1, episode["offset"]))
                if rhythm in RHYTHMS:
                    own = frames[first:stop].astype(np.float32)
                    records.append(FramedRecord(match[2], match[3], own, {f"rhythm:{rhythm}"}))
    return frame_arrays(records, ["ECG"], [f"rhythm:{name}" for name in RHYTHMS], FRAME / RATE)
