"""The monitor's speed, memory and rules: ECGFLOW_MIRROR=DIR python benchmarks/monitor.py"""

import sys
import time
import timeit
from itertools import pairwise, product

import numpy as np
import torch
from measure import MITDB, command, join_records, missed, real_mirror, report, scratch
from scipy.signal import butter, sosfilt

import ecgflow
from ecgflow.data.datasets import beat_times
from ecgflow.data.readers import open_file
from ecgflow.monitor.atrial import AtrialRhythm

torch.set_num_threads(1)
records = sorted(file.with_suffix("") for file in (real_mirror() / MITDB).glob("*.hea"))
recording = open_file(real_mirror() / MITDB / "200")
samples, fs = recording.read(0, recording.length), round(recording.fs)
seconds = len(samples) / fs


def in_chunks(size: int) -> list[tuple[float, object]]:
    """Each alert, with the end of the chunk that raised it."""
    monitor = ecgflow.Monitor(fs)
    return [
        ((start + size) / fs, alert)
        for start in range(0, len(samples), size)
        for alert in monitor.feed(samples[start : start + size])
    ]


in_chunks(len(samples))  # Compiles the kernels.
for name, size, least in (("one-second chunks", fs, 2000), ("one chunk", len(samples), None)):
    times = timeit.repeat(lambda size=size: in_chunks(size), "", time.process_time, 3, 1)
    speed = seconds / min(times)
    report(f"Monitor, two leads, {name}: times real time", speed, "x", least=least)
delays = [now - alert.onset_s for now, alert in in_chunks(fs) if alert.kind == "abnormal_beat"]
report("longest from R peak to verdict, in one-second chunks", np.max(delays), "s", most=1.5)

rng, trials = np.random.default_rng(0), []
# DS2's people, with no urgent event in their first 100 s. Sizes are spreads, in mV.
for name, band, size, leads in product(
    (100, 103, 111, 117, 121, 212), ((0.5, 5), (1, 10), (2, 20)), (0.2, 0.5, 1.5), (1, 2)
):
    shaken = open_file(real_mirror() / MITDB / str(name)).read(0, 100 * fs)[:, :leads].copy()
    sections = butter(2, band, "bandpass", fs=fs, output="sos")
    motion = sosfilt(sections, rng.normal(size=(60 * fs, leads)), axis=0)
    shaken[30 * fs : 90 * fs] += size * motion / motion.std()
    trials.append(any(alert.level == "urgent" for alert in ecgflow.Monitor(fs).feed(shaken)))
report(f"of {len(trials)} minutes of motion, those with an urgent alert", sum(trials), "", most=0)

ltafdb = real_mirror() / "physionet.org/files/ltafdb/1.0.0"
# The validation people, on whom no threshold was set.
people = beat_times.read(ltafdb, [f.name for f in ltafdb.glob("*.hea") if int(f.stem) % 6 == 0])
called = []
for start, stop in pairwise(people["starts"]):
    beats = people["time"][start:stop].tolist(), (people["labels"][start:stop] == b"V").tolist()
    called += map(AtrialRhythm().add, *beats)
called, true = np.array(called), people["rhythm"] == b"AFIB"
report(f"ltafdb, {people['record_count']} people: AF beats found", 100 * called[true].mean(), "%")
report("  other beats called AF", 100 * called[~true].mean(), "%")

with scratch() as folder:
    np.savetxt(folder / "short.csv", samples[: 30 * fs, 0], "%.3f")
    short = command(folder, "ecgflow", "monitor", "short.csv", "--fs", fs)
    report("ecgflow monitor, 30 s of text", short.seconds, "s")
    costs = {}
    for hours in (2, 24):
        join_records(folder / f"h{hours}", records[: 2 * hours])
        costs[hours] = command(folder, "ecgflow", "monitor", f"h{hours}")
        report(f"ecgflow monitor, {hours} hours of two leads", costs[hours].seconds, "s")
        report("  memory", costs[hours].megabytes, "MB")
    growth = costs[24].megabytes / costs[2].megabytes
    report("memory after 24 hours over that after 2", growth, "x", most=1.05)

    np.savetxt(
        folder / "long.csv", np.tile(samples, (2, 1)), "%.3f", ",", header="II,V1", comments=""
    )
    with (folder / "long.csv").open() as pipe:
        piped = command(folder, "ecgflow", "monitor", "-", "--fs", fs, stdin=pipe)
    report("ecgflow monitor, an hour of text on standard input", piped.seconds, "s")

sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
