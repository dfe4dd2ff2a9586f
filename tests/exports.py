"""A simulated recording, written as devices and spreadsheets export theirs."""

import edfio
import numpy as np
import wfdb

from ecgflow.data.simulate import simulate_record

RECORD = simulate_record(0, 1, 30)
FS = RECORD.fs
# Whole microvolts, which every format holds exactly.
ECG, V1 = np.round(RECORD.signals, 3).T
SECONDS = np.arange(len(ECG)) / FS
PERSON = ("Jane", "Doe", "1970")


def table(head, row, seconds=SECONDS, values=ECG):
    """`head`, then `row(index, time, value)` for each sample."""
    rows = (row(i, t, x) for i, (t, x) in enumerate(zip(seconds, values, strict=False)))
    return head + "\n".join(rows) + "\n"


def comma(number):
    return f"{number:.3f}".replace(".", ",")


def iso(seconds, start="2026-03-01T23:59:50"):
    return str(np.datetime64(start, "ms") + np.timedelta64(int(seconds * 1000 + 1e-6), "ms"))


def write_wfdb(stem, signals=(ECG, V1), names=("MLII", "V1"), storage="16", per_frame=None, fs=FS):
    wfdb.write_signals(
        stem,
        list(signals) if per_frame else np.column_stack(signals),
        fs=fs,
        kind="physical",
        formats=storage,
        channel_names=list(names),
        units=["mV"] * len(names),
        samples_per_frame=per_frame,
    )
    return stem


def write_edf(path, annotations=None):
    """A slow accelerometer first, then V1, II, and a lead at another rate."""
    bdf = path.suffix == ".bdf"
    file, signal = (edfio.Bdf, edfio.BdfSignal) if bdf else (edfio.Edf, edfio.EdfSignal)
    signals = [
        signal(ECG[::10], FS / 10, label="Accelerometer_X", physical_dimension="mg"),
        signal(V1 * 1000, FS, label="ECG V1", physical_dimension="uV"),
        signal(ECG * 1000, FS, label="ECG II", physical_dimension="uV"),
        signal(ECG[::2], FS / 2, label="ECG V5", physical_dimension="mV"),
    ]
    file(signals, patient=edfio.Patient(name="Jane_Doe"), annotations=annotations).write(path)
    return path
