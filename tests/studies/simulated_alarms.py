"""A source of bedside alarms: in each partition, a false one and a true one."""

from ecgflow.data.simulate import simulate_record
from ecgflow.data.strips import Strip, strip_arrays


def read(folder, names):
    strips = []
    for seed, partition in enumerate(("train", "validation", "test")):
        for index, (emergency, verdict) in enumerate([("", "false"), ("VT", "true")]):
            record, name = simulate_record(seed, 6, 40, emergency), f"{partition}{index}"
            labels = frozenset({f"{verdict}-alarm:Ventricular_Tachycardia"})
            strips.append(Strip(name, name, partition, record.signals, record.fs, labels))
    return strip_arrays(strips)
