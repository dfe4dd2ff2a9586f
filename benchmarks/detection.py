"""Missed and false beats within 150 ms, and time, beside wfdb's plain XQRS.

    python benchmarks/detection.py ds1 ds2

The detector is tuned on `ds1`, `paced` and `svdb`, which leave out 201 (a DS2 patient) and
every fifth svdb record. Only totals are printed, so that DS2 cannot be tuned on.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import wfdb
from measure import MITDB, fastest, missed, real_mirror, report
from wfdb.processing import compare_annotations, xqrs_detect

from ecgflow.config.schema import Data
from ecgflow.data.annotations import BEAT_SYMBOLS, open_recording
from ecgflow.data.catalog import load_catalog
from ecgflow.signal.conditioning import RATE, Conditioned, condition
from ecgflow.signal.detection import find_beats

SVDB = Path("physionet.org/files/svdb/1.0.0")
LEADS = [["MLII"], []]
METHODS = ("two leads", "one lead", "XQRS")
TARGETS = {("ds2", "two leads"): 113}


def record_sets(mirror: Path) -> dict[str, list[Path]]:
    catalog = load_catalog(Data(sources={"mitdb": "all", "svdb": "all"}))
    mitdb, svdb = catalog["mitdb"].sets, catalog["svdb"].sets["training"]
    return {
        "ds1": [mirror / MITDB / name for name in mitdb["ds1"] if name != "201"],
        "paced": [mirror / MITDB / name for name in ("102", "104", "107", "217")],
        "svdb": [mirror / SVDB / name for name in svdb],
        "ds2": [mirror / MITDB / name for name in mitdb["ds2"]],
    }


def conditioned(samples: np.ndarray, fs: float) -> Conditioned:
    return condition(lambda start, stop: samples[start:stop], len(samples), fs)


def within(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Whether each value lies in a stretch; `edges` holds starts and ends in turn."""
    return np.searchsorted(edges, values) % 2 == 1


def score(path: Path) -> Counter:
    recording = open_recording(path, LEADS)
    samples, fs = recording.read(0, recording.length), recording.fs
    marks = wfdb.read_annotations(path, annotator="atr")
    flutter = marks.sample[np.isin(marks.symbol, ["[", "]"])]
    truth = marks.sample[np.isin(marks.symbol, BEAT_SYMBOLS)]
    counts = Counter(beats=len(truth))
    for method in METHODS:
        start = time.perf_counter()
        if method == "XQRS":
            beats = xqrs_detect(samples[:, 0], fs, verbose=False)
        else:
            signal = conditioned(samples[:, : 2 if method == "two leads" else 1], fs)
            found = find_beats(signal)
            beats = np.rint(found.positions * fs / signal.rate).astype(int)
            counts[method, "unreadable"] = within(found.unreadable.ravel(), truth / fs).sum()
        counts[method, "seconds"] = time.perf_counter() - start
        compared = compare_annotations(truth, beats[~within(flutter, beats)], round(0.15 * fs))
        counts[method, "missed"], counts[method, "false"] = compared.fn, compared.fp
    return counts


def time_a_day(paths: list[Path], threads: int) -> float:
    recordings = [open_recording(path, LEADS) for path in paths]
    parts = [conditioned(one.read(0, one.length), one.fs).samples for one in recordings]
    samples = np.resize(np.concatenate(parts), (24 * 3600 * RATE, 2))
    day = conditioned(samples, RATE)
    return fastest(lambda: find_beats(day, threads))


def main() -> None:
    sets = record_sets(real_mirror())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=list(sets))
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()

    report("find_beats, 24 hours of two leads", time_a_day(sets["ds1"], options.threads), "s")
    for name in options.sets:
        totals = sum((score(path) for path in sets[name]), Counter())
        report(f"{name}: annotated beats", totals["beats"], "")
        for method in METHODS:
            lost, false = totals[method, "missed"], totals[method, "false"]
            label = f"{name}, {method}:"
            goal = TARGETS.get((name, method))
            report(f"{label} errors ({lost} missed, {false} false)", lost + false, "", most=goal)
            if method != "XQRS":
                report(f"{label} beats in unreadable stretches", totals[method, "unreadable"], "")
            report(f"{label} time from raw samples", totals[method, "seconds"], "s")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
