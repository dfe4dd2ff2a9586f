"""Missed and false beats within 150 ms, and time, beside wfdb's plain XQRS.

    python benchmarks/detection.py ds1 ds2 --flutter --motion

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
from scipy.signal import butter, sosfiltfilt
from wfdb.processing import compare_annotations, xqrs_detect

from ecgflow.config.schema import Data
from ecgflow.data.annotations import BEAT_SYMBOLS, open_recording, read_labels
from ecgflow.data.catalog import load_catalog
from ecgflow.signal.conditioning import RATE, Conditioned, condition
from ecgflow.signal.detection import FoundBeats, find_beats
from ecgflow.signal.gaps import judge_gaps
from ecgflow.signal.stretches import touched, within

SVDB = Path("physionet.org/files/svdb/1.0.0")
VFDB = Path("physionet.org/files/vfdb/1.0.0")
VFDB_TUNING = (418, 420, 423, 424, 427, 429, 605, 607, 611, 614)
MOTION_BANDS = ((0.5, 5), (1, 10), (2, 8), (3, 20))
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


def judged(samples: np.ndarray, fs: float) -> tuple[np.ndarray, FoundBeats]:
    """The beats' times, and the stretches as `annotate` has them before a model adds any."""
    signal = conditioned(samples, fs)
    found = find_beats(signal)
    times = found.positions / signal.rate
    return times, judge_gaps(signal, found, times)


def score(path: Path, methods: tuple[str, ...]) -> Counter:
    recording = open_recording(path, LEADS)
    samples, fs = recording.read(0, recording.length), recording.fs
    marks = wfdb.read_annotations(path, annotator="atr")
    flutter = marks.sample[np.isin(marks.symbol, ["[", "]"])]
    truth = marks.sample[np.isin(marks.symbol, BEAT_SYMBOLS)]
    counts = Counter(beats=len(truth))
    for method in methods:
        start = time.perf_counter()
        if method == "XQRS":
            beats = xqrs_detect(samples[:, 0], fs, verbose=False)
        else:
            times, found = judged(samples[:, : 2 if method == "two leads" else 1], fs)
            beats = np.rint(times * fs).astype(int)
            counts[method, "unreadable"] = within(found.breaks, truth / fs).sum()
            moments = np.arange(0, recording.length, fs / 4)
            called, true = within(found.flutter, moments / fs), within(flutter, moments)
            counts[method, "flutter"] = true.sum() / 4
            counts[method, "found"] = (called & true).sum() / 4
            counts[method, "not flutter"] = (called & ~true).sum() / 4
        counts[method, "seconds"] = time.perf_counter() - start
        compared = compare_annotations(truth, beats[~within(flutter, beats)], round(0.15 * fs))
        counts[method, "missed"], counts[method, "false"] = compared.fn, compared.fp
    return counts


def report_flutter(mirror: Path) -> None:
    """Seconds called flutter, by vfdb's label."""
    total, called = Counter(), Counter()
    for name in VFDB_TUNING:
        recording = open_recording(mirror / VFDB / str(name), [[], []])
        labels, moments = read_labels(recording), np.arange(0, recording.length, recording.fs)
        latest = np.searchsorted(labels.rhythm_samples, moments, "right").clip(min=1) - 1
        kinds = {"VF": "VF", "VFIB": "VF", "VFL": "VF", "VT": "VT"}
        rhythms = np.array([kinds.get(rhythm, "other") for rhythm in labels.rhythms])[latest]
        found = judged(recording.read(0, recording.length), recording.fs)[1]
        total.update(rhythms)
        called.update(rhythms[within(found.flutter, moments / recording.fs)])
    for kind, seconds in total.items():
        report(f"vfdb: called flutter, of {seconds:,} s labelled {kind}", called[kind], "s")


def report_motion(paths: list[Path]) -> None:
    """Add 2 s of band-limited noise every 30 s, with a deviation of half a QRS's height."""
    random, counts = np.random.default_rng(0), Counter()
    for path in paths:
        recording = open_recording(path, LEADS)
        fs, samples = round(recording.fs), recording.read(0, round(900 * recording.fs))
        height = np.median(np.ptp(samples.reshape(-1, 2 * fs, 2), axis=1), axis=0).max()
        starts = np.arange(15, 890, 30)
        for turn, start in enumerate(starts):
            band = butter(
                2, MOTION_BANDS[turn % len(MOTION_BANDS)], "bandpass", fs=fs, output="sos"
            )
            noise = sosfiltfilt(band, random.normal(size=(6 * fs, 2)), axis=0)[2 * fs : 4 * fs]
            samples[start * fs : (start + 2) * fs] += height / 2 * noise / noise.std(axis=0)
        counts["bursts"] += len(starts)
        for leads in (1, 2):
            found = judged(samples[:, :leads], fs)[1]
            counts[f"unreadable, {leads} lead(s)"] += within(found.unreadable, starts + 1).sum()
            counts[f"flutter, {leads} lead(s)"] += touched(found.flutter, starts, starts + 2).sum()
    for name, count in counts.items():
        report(f"motion: {name}", count, "")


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
    parser.add_argument("--flutter", action="store_true", help="score vfdb's tuning records too")
    parser.add_argument("--motion", action="store_true", help="score motion added to ds1 too")
    parser.add_argument("--no-xqrs", action="store_true")
    options = parser.parse_args()
    methods = METHODS[:2] if options.no_xqrs else METHODS

    report("find_beats, 24 hours of two leads", time_a_day(sets["ds1"], options.threads), "s")
    for name in options.sets:
        totals = sum((score(path, methods) for path in sets[name]), Counter())
        report(f"{name}: annotated beats", totals["beats"], "")
        for method in methods:
            lost, false = totals[method, "missed"], totals[method, "false"]
            label = f"{name}, {method}:"
            goal = TARGETS.get((name, method))
            report(f"{label} errors ({lost} missed, {false} false)", lost + false, "", most=goal)
            if method != "XQRS":
                report(f"{label} beats in unreadable stretches", totals[method, "unreadable"], "")
                seconds = totals[method, "flutter"]
                report(f"{label} flutter found, of {seconds:.0f} s", totals[method, "found"], "s")
                report(f"{label} false flutter", totals[method, "not flutter"], "s")
            report(f"{label} time from raw samples", totals[method, "seconds"], "s")
    if options.flutter:
        report_flutter(real_mirror())
    if options.motion:
        report_motion([path for path in sets["ds1"] if path.name != "207"])
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
