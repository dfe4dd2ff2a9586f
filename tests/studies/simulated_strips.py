"""A source of labelled strips, each named after its partition and labels."""

from ecgflow.data.simulate import simulate_record
from ecgflow.data.strips import Strip, strip_arrays

LABELS = ["verdict:normal", "verdict:other", "code:SR", "code:SR code:PAC", "code:NORM code:AFIB"]


def read(folder, names):
    record = simulate_record(0, 0, 12)
    return strip_arrays(
        [
            Strip(name, name, partition, record.signals, record.fs, frozenset(labels.split()))
            for partition in ("train", "test")
            for labels in LABELS
            if (name := f"{partition} {labels}")
        ]
    )
