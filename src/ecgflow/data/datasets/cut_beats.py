"""Readers of collections of one patient's beats, each cut and scaled alike. `N` is normal."""

from pathlib import Path

import numpy as np

from ecgflow.data.simulate import simulate_record

_LENGTH = 140


def read_ecg5000(folder: Path, names: list[str]) -> dict[str, np.ndarray]:
    """The UCR archive's two files, joined: a row is a class from 1 to 5, then 140 samples."""
    tables = {name: np.loadtxt(folder / name, np.float32) for name in sorted(names, reverse=True)}
    rows = np.vstack(list(tables.values()))
    classes = np.array(["N", "class-2", "class-3", "class-4", "class-5"])
    return {
        "beats": rows[:, 1:],
        "labels": classes[rows[:, 0].astype(int) - 1],
        # The archive's small training file, whose anomalies served to choose designs.
        "development": np.concatenate([np.full(len(t), "TRAIN" in n) for n, t in tables.items()]),
    }


def simulate_beats(folder: Path, names: list[str]) -> dict[str, np.ndarray]:
    """Cut from one beat to the next, as ECG5000's are."""
    record = simulate_record(0, 0, 900)
    peaks, symbols = zip(*(mark[:2] for mark in record.marks if mark[1] != "+"), strict=True)
    places = np.linspace(peaks[:-1], peaks[1:], _LENGTH, axis=1)
    beats = np.interp(places, np.arange(len(record.signals)), record.signals[:, 0])
    beats = (beats - beats.mean(1, keepdims=True)) / beats.std(1, keepdims=True)
    labels = np.array(symbols[1:])
    # A normal beat that follows an ectopic one is neither.
    kept = (labels != "N") | (np.array(symbols[:-1]) == "N")
    return {
        "beats": beats[kept].astype(np.float32),
        "labels": labels[kept],
        "development": np.zeros(kept.sum(), bool),
    }
