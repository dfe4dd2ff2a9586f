"""Checking, converting and planning a cohort: ECGFLOW_MIRROR=DIR python benchmarks/cohort.py"""

import sys

import numpy as np
import yaml
from measure import MITDB, command, missed, real_mirror, report, scratch

from ecgflow.config.load import load_config
from ecgflow.config.root import STUDIES
from ecgflow.data.annotations import read_labels
from ecgflow.data.readers import open_file

RECORDINGS, SECONDS, FS = 2000, 10, 360
originals = sorted((real_mirror() / MITDB).glob("*.hea"))
config = dict.fromkeys(STUDIES) | {
    "data": {
        "sources": dict.fromkeys(load_config({}).data.sources),
        "cohorts": {"ward": {"sheet": "ward/sheet.csv"}},
    }
}

with scratch() as folder:
    (ward := folder / "ward").mkdir()
    rows = ["file,patient"]
    for first, original in enumerate(originals):
        recording = open_file(original)
        labels = read_labels(recording)
        for piece, number in enumerate(range(first, RECORDINGS, len(originals))):
            start, stop = piece * SECONDS * FS, (piece + 1) * SECONDS * FS
            (recording.read(start, stop) * 200).round().astype("<i2").tofile(ward / f"{number}.dat")
            leads = "".join(f"{number}.dat 16 200 16 0 0 0 0 {name}\n" for name in ("MLII", "V1"))
            (ward / f"{number}.hea").write_text(f"{number} 2 {FS} {stop - start}\n{leads}")
            inside = (labels.beat_samples >= start) & (labels.beat_samples < stop)
            beats = np.column_stack([labels.beat_samples - start, labels.beat_symbols])[inside]
            np.savetxt(
                ward / f"{number}.beats.csv", beats, "%s", ",", header="sample,label", comments=""
            )
            rows += [f"{number},{original.stem}"] * bool(inside.any())
    (ward / "sheet.csv").write_text("\n".join(rows))
    (folder / "own.yaml").write_text(yaml.safe_dump(config))
    fetch = ("ecgflow", "run", "--cores", 1, "--configfile", "own.yaml", "--", "fetch")

    cost = command(folder, *fetch)
    report(f"check and convert {len(rows) - 1:,} recordings of {SECONDS} s", cost.seconds, "s")
    report("  memory", cost.megabytes, "MB")
    report("again, with nothing changed", command(folder, *fetch).seconds, "s", most=5)
    (ward / "0.beats.csv").write_text("sample,label\n77,V\n")
    report("again, with one file of labels changed", command(folder, *fetch).seconds, "s")

sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
