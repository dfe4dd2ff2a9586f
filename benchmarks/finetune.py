"""What five reviewed minutes mend, what learning a source costs the others, and how long it takes.

    ECGFLOW_MIRROR=DIR python benchmarks/finetune.py [--model FOLDER]
    ECGFLOW_MIRROR=DIR python benchmarks/finetune.py mitdb:validation svdb:validation

The databases' own labels stand in for a review. Only totals are printed, so none can be tuned on.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from measure import command, missed, real_mirror, report, scratch

from ecgflow.api import choose_model
from ecgflow.config.schema import Data
from ecgflow.data.catalog import load_catalog
from ecgflow.holter.annotation import PACKAGED_MODEL
from ecgflow.holter.cohort.register import Entry
from ecgflow.holter.finetune.examples import pooled, recording_examples
from ecgflow.holter.finetune.fitting import Fitting
from ecgflow.holter.finetune.reviewed import Reviewed, open_reviewed
from ecgflow.holter.scoring.records import Counts
from ecgflow.holter.scoring.table import score_table
from ecgflow.signal.stretches import merged, within

REVIEWS = {
    "the first 5 minutes": np.array([[0, 300]]),
    "10 s of each minute": np.arange(0, 1800, 60)[:, None] + [0, 10],
}


def headers(name: str) -> list[Path]:
    source, part = name.split(":")
    patterns = load_catalog(Data(sources={source: "all"}))[source].sets[part]
    folder = real_mirror() / "physionet.org/files" / source / "1.0.0"
    return [header for pattern in patterns for header in sorted(folder.glob(f"{pattern}.hea"))]


def counted(record: Reviewed, model) -> Counts:
    return record.count(record.network.adapted(model.adapter), model, beats_given=False)


def errors_elsewhere(record: Reviewed, start, seconds: np.ndarray) -> list[int]:
    """Outside these stretches, before and after learning from the beats inside them."""
    whole, stretches = record.reference, np.rint(seconds * record.network.fs).astype(int)
    labels, inside = whole.labels, within(stretches, whole.labels.beat_samples)
    given = replace(
        labels, beat_samples=labels.beat_samples[inside], beat_symbols=labels.beat_symbols[inside]
    )
    beats = pooled([recording_examples(record.network, given)], ["one person"])
    tuned = start.with_adapter(Fitting(start.adapter, {}).fit(beats, "people"))
    unscored = merged(whole.unscored, stretches).astype(int)
    rest = replace(record, reference=replace(whole, unscored=unscored))
    return [counted(rest, model).errors for model in (start, tuned)]


def report_reviews(name: str, records: list[Reviewed], start) -> None:
    for review, seconds in REVIEWS.items():
        each = np.array([errors_elsewhere(record, start, seconds) for record in records])
        before, after = each.sum(0)
        is_target = name == "mitdb:ds2" and len(seconds) == 1
        print(f"{name}, {review}: {before:,} errors to {after:,};", end=" ")
        print(f"{(np.diff(each) < 0).sum()} records gain, {(np.diff(each) > 0).sum()} lose")
        report("  errors left", 100 * after / max(1, before), "%", most=50 if is_target else None)


def pooled_f1(records: list[Reviewed], model) -> pd.Series:
    table = score_table({str(at): counted(one, model) for at, one in enumerate(records)}, {})
    return table.query("record == 'all'").set_index("metric")["value"][["f1_N", "f1_S", "f1_V"]]


def report_source(name: str, sets: dict[str, list[Reviewed]], folder: Path) -> None:
    with scratch() as out:
        line = "finetune", *headers(name), "--model", folder, "--out", "tuned", "--jobs", 2
        cost = command(out, "ecgflow", *line)
        start, tuned = choose_model(folder), choose_model(out / "tuned")
        scores = pd.read_csv(out / "tuned/scores.csv").query("record == 'all' & metric == 'errors'")
    print(
        f"All of {name}, {len(sets[name])} records, reach {tuned.adapter.reach[-1]:.1f}:", end=" "
    )
    print(", ".join(f"{row.value:,.0f} errors {row.stage}" for row in scores.itertuples()))
    report("  the command", cost.seconds, "s", most=60)
    report("  memory", cost.megabytes, "MB")
    for other in (other for other in sets if other != name):
        before, after = pooled_f1(sets[other], start), pooled_f1(sets[other], tuned)
        print(f"  {other}:", *(f"{n} {before[n]:.4f} to {after[n]:.4f}" for n in before.index))
        report("  the largest fall in F1", 100 * (before - after).max(), "%", most=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["mitdb:ds2", "svdb:test"])
    parser.add_argument("--model", type=Path, default=PACKAGED_MODEL)
    options = parser.parse_args()
    start, sets = choose_model(options.model), {}
    for name in options.sets:
        entries = (Entry(header.name, str(header)) for header in headers(name))
        sets[name] = [open_reviewed(start, "atr", entry, threads=1) for entry in entries]
        report_reviews(name, sets[name], start)
    for name in sets:
        report_source(name, sets, options.model.absolute())
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
