"""Measure each speed and memory target: ECGFLOW_MIRROR=DIR python benchmarks/run.py [NAME...]

`slurm` runs only when named, and needs a cluster: tests/cluster/with-slurm provides one.
"""

import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import wfdb
import yaml
from measure import (
    MITDB,
    Cost,
    command,
    copy_records,
    fastest,
    join_records,
    missed,
    real_mirror,
    report,
    scratch,
)
from plain_features import gudhi_curves

import ecgflow
from ecgflow.config.load import load_config
from ecgflow.config.root import STUDIES
from ecgflow.config.schema import Simulation
from ecgflow.data.simulate import write_cohort, write_listing
from ecgflow.topology import betti_curves
from ecgflow.topology.transformers import BettiCurves

HERE = Path(__file__).parent.absolute()
MITDB_ALONE = """
preset: standard
beats:
  experiments:
    detection: {records: [mitdb]}
    typing: {records: [mitdb]}
    ds1-ds2: null
    extended-ds2: null
"""


def mitdb_records() -> list[Path]:
    return sorted(file.with_suffix("") for file in (real_mirror() / MITDB).glob("*.hea"))


def first_lead(record: str) -> np.ndarray:
    return wfdb.read_record(real_mirror() / MITDB / record, layout="uniform").signals.values[:, 0]


def workflow(folder: Path, mirror: Path, *arguments: object) -> Cost:
    others = dict.fromkeys(load_config({"preset": "standard"}).data.sources)
    alone = dict.fromkeys(STUDIES) | {"data": {"sources": others | {"mitdb": "all"}}}
    (folder / "mitdb.yaml").write_text(yaml.safe_dump(alone | yaml.safe_load(MITDB_ALONE)))
    options = ("--cores", 2, "--configfile", "mitdb.yaml", "--config", f"mirror={mirror}")
    return command(folder, "ecgflow", "run", *arguments, *options)


def topology() -> None:
    lead = first_lead("203")
    inputs = {
        "real": lead[: 1600 * 400].reshape(-1, 400).copy(),
        "white noise": np.random.default_rng(0).normal(size=(1600, 400)),
    }
    for name, beats in inputs.items():
        grid = np.linspace(beats.min(), beats.max(), 100)
        np.testing.assert_array_equal(betti_curves(beats, grid), gudhi_curves(beats, grid))
        ours = fastest(partial(betti_curves, beats, grid), 20)
        report(f"betti_curves, {name}, a beat", ours / len(beats) * 1e6, "µs")
        peer = fastest(partial(gudhi_curves, beats, grid))
        report("  times GUDHI's speed", peer / ours, "x", least=50)
        transformer = fastest(partial(BettiCurves().fit(beats).transform, beats), 20)
        report("  the same as a transformer", peer / transformer, "x")
    report(
        "betti_curves, one beat alone",
        fastest(lambda: betti_curves(beats[:1], grid), 99) * 1e6,
        "µs",
    )


def features() -> None:
    with scratch() as folder:
        ours = workflow(folder, real_mirror(), "features")
        report("mitdb from mirror to caches", ours.seconds, "s", most=20)
        peer = command(folder, "python", HERE / "plain_features.py", real_mirror() / MITDB, ".")
        report("  times the plain script's speed", peer.seconds / ours.seconds, "x", least=3)
        agreement = [
            np.mean(np.load(file)[:, 0] == np.load(folder / f"{file.parent.name[:3]}.npz")["betti"])
            for file in folder.glob("work/*/caches/mitdb/*/*/betti.npy")
        ]
        report("  Betti counts equal in both, worst record", 100 * min(agreement), "%", least=99.9)
    with scratch() as folder:
        copy_records(folder / "mirror", mitdb_records(), 480)
        tenfold = workflow(folder, folder / "mirror", "features")
        report("ten times mitdb: time over mitdb's", tenfold.seconds / ours.seconds, "x", most=11)
        report("  memory over mitdb's", tenfold.megabytes / ours.megabytes, "x", most=1.5)


def long_records() -> None:
    for days in (1, 10):
        with scratch() as folder:
            join_records(folder / "mirror" / MITDB / "long", mitdb_records() * days)
            write_listing(folder / "mirror" / MITDB)
            cost = workflow(folder, folder / "mirror", "features")
            report(f"a {days}-day record to its cache", cost.seconds, "s")
            report("  memory", cost.megabytes, "MB", most=1000 if days == 1 else None)


def annotate() -> None:
    with scratch() as folder:
        np.savetxt(folder / "strip.csv", first_lead("119")[: 30 * 360], "%.3f")
        strip = ("ecgflow", "annotate", "strip.csv", "--fs", 360, "--out", "out")
        quickest = min(command(folder, *strip).seconds for _ in range(3))
        report("annotate, 30 s of text", quickest, "s", most=3)
        costs = {}
        for days in (1, 10):
            join_records(folder / "long", mitdb_records() * days)
            costs[days] = cost = command(folder, "ecgflow", "annotate", "long", "--out", days)
            report(f"annotate, a {days}-day record of two leads", cost.seconds, "s", most=7 * days)
            report("  memory", cost.megabytes, "MB", most=1000 * days)
    hour = np.concatenate([first_lead("119"), first_lead("208")])
    report(
        "ecgflow.annotate, an hour of one lead",
        fastest(lambda: ecgflow.annotate(hour, fs=360)),
        "s",
    )
    if find_spec("neurokit2"):  # Not a dependency: install it to compare.
        from neurokit2 import ecg_process

        peer = fastest(partial(ecg_process, hour, sampling_rate=360), 1)
        report("NeuroKit2's ecg_process, the same hour", peer, "s")
        report("  24 of those over annotate's day", 24 * peer / costs[1].seconds, "x", least=50)


def planning() -> None:
    with scratch() as folder:
        report(
            "ecgflow --help",
            min(command(folder, "ecgflow", "--help").seconds for _ in range(5)),
            "s",
            most=0.3,
        )
        (folder / "seed").mkdir()
        write_cohort(folder / "seed", Simulation(patients=5, minutes=0.5))
        originals = [file.with_suffix("") for file in (folder / "seed").glob("*.hea")]
        copy_records(folder / "mirror", originals, 2000)
        for state, target in (("not yet cached", "fetch"), ("cached", "features")):
            workflow(folder, folder / "mirror", target)
            plan = workflow(folder, folder / "mirror", "--dry-run")
            report(f"planning 2,000 records, {state}", plan.seconds, "s", most=5)


def slurm() -> None:
    seconds = []
    for options in ((), ("--workflow-profile", "slurm")):
        with scratch() as folder:
            workflow(folder, real_mirror(), "fetch")
            seconds.append(workflow(folder, real_mirror(), "features", *options).seconds)
    report(
        "mitdb's caches: Slurm's time beyond the local one", seconds[1] - seconds[0], "s", most=30
    )


if __name__ == "__main__":
    usual = (topology, features, long_records, planning, annotate)
    benchmarks = {benchmark.__name__: benchmark for benchmark in (*usual, slurm)}
    for benchmark in [benchmarks[name] for name in sys.argv[1:]] or usual:
        benchmark()
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
