"""What one right decision for each group gives, and how fast a day's review is.

    python benchmarks/review.py svdb:test
    python benchmarks/review.py svdb:validation mitdb:validation --speed

Groups were designed without the test sets. Only totals are printed, so that none can be tuned on.
`--speed` needs chromium.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from measure import BIN, MITDB, fastest, join_records, missed, real_mirror, report, scratch
from playwright.sync_api import sync_playwright
from wfdb.processing import compare_annotations

import ecgflow
from ecgflow.config.schema import Data
from ecgflow.data.annotations import AAMI, read_labels
from ecgflow.data.catalog import load_catalog
from ecgflow.holter.review.groups import group_beats
from ecgflow.holter.stored import Stored

TARGETS = {("svdb:test", "S"): 0.90, ("svdb:test", "V"): 0.985}
# From a key, or a typed time, to the frame that shows its result.
TIMED = """async (key) => {
    const start = performance.now();
    document.getElementById("time").value = key;
    if (isFinite(key)) document.forms.go.requestSubmit();
    else document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    while (document.body.ariaBusy === "true") await new Promise((go) => setTimeout(go));
    await new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
    return performance.now() - start; }"""


def counted(record: Path) -> Counter:
    """A group takes its commonest reference label, or is deleted if most of it is no beat."""
    result = ecgflow.annotate(record)
    beats, reference = result.beats, read_labels(result.recording)
    classes = np.array([AAMI[symbol] for symbol in reference.beat_symbols])
    window = round(0.15 * result.recording.fs)
    found = compare_annotations(reference.beat_samples, beats["sample"].to_numpy(), window)
    matches, truth = found.matching_sample_nums, pd.Series("false", beats.index)
    truth[matches[matches >= 0]] = classes[matches >= 0]
    decided = truth.groupby(beats["group"]).transform(lambda own: own.mode()[0])
    counts = Counter(groups=beats["group"].nunique())
    for stage, labels in (("model", beats["label"]), ("groups", decided)):
        for label in "SV":
            counts[stage, label, "right"] = 2 * np.sum((labels == label) & (truth == label))
            counts[stage, label, "all"] = np.sum(labels == label) + np.sum(classes == label)
    return counts


def report_groups(name: str) -> None:
    source, part = name.split(":")
    records = load_catalog(Data(sources={source: "all"}))[source].sets[part]
    folder = real_mirror() / "physionet.org/files" / source / "1.0.0"
    each = [counted(folder / record) for record in records]
    total = sum(each, Counter())
    report(f"{name}: most groups in a record", max(one["groups"] for one in each), "", most=20)
    for label in "SV":
        model, groups = (
            100 * total[stage, label, "right"] / total[stage, label, "all"]
            for stage in ("model", "groups")
        )
        target = TARGETS.get((name, label))
        report(f"{name}: {label} F1 of the model", model, "%")
        report(f"{name}: {label} F1 after review", groups, "%", least=target and 100 * target)


def report_speed() -> None:
    with scratch() as folder, sync_playwright() as playwright:
        headers = sorted((real_mirror() / MITDB).glob("*.hea"))
        join_records(folder / "day", [header.with_suffix("") for header in headers])
        result = ecgflow.annotate(folder / "day")
        result.write(folder / "out")
        report("a day: groups", result.beats["group"].nunique(), "", most=60)
        grouping = fastest(lambda: group_beats(result.timeline, result.labelled.signal))
        stored = Stored.read(folder / "out/day.html")
        storing = fastest(lambda: (folder / "copy").write_bytes(stored.as_bytes()))
        report("a day: grouping and storing, in annotate", grouping + storing, "s", most=0.4)

        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, start = browser.new_page(), time.perf_counter()
        line = [BIN / "ecgflow", "review", folder / "out", "--no-browser"]
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stdout.readline().split()[2], wait_until="commit")
                for part, shown in (
                    ("ECG", "#paper .lead"),
                    ("trend", "#trend .scatterlayer path"),
                ):
                    page.wait_for_function("shown => document.querySelector(shown)", arg=shown)
                    report(f"from the command to the {part}", time.perf_counter() - start, "s", 2)
                times = map(str, np.random.default_rng(0).integers(86_000, size=30))
                for name, keys, most in (
                    ("a typed time", times, 100),
                    ("the next event", "e" * 30, 100),
                    ("the next least sure beat", "l" * 30, 100),
                    ("the next group", "g" * 30, 100),
                    ("relabelling a group", "vsnfq", None),
                ):
                    taken = []
                    for key in keys:
                        page.wait_for_timeout(300)
                        taken.append(page.evaluate(TIMED, key))
                    report(f"{name}, median", np.median(taken), "ms", most)
                    report(f"{name}, slowest", max(taken), "ms")
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help="such as svdb:test")
    parser.add_argument("--speed", action="store_true", help="time a day-long record")
    options = parser.parse_args()
    for name in options.sets:
        report_groups(name)
    if options.speed:
        report_speed()
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
