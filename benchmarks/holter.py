"""A cohort's figures and speed: ECGFLOW_MIRROR=DIR python benchmarks/holter.py [NAME...]

`svdb` measures V burden and SDNN on its `test` records, and `training` on the others.
`neurokit` compares HRV, and needs `pip install neurokit2`. `strips` times 500 files in one call.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb
from measure import command, missed, real_mirror, report, scratch

from ecgflow.config.schema import Data
from ecgflow.data.annotations import AAMI, read_annotations
from ecgflow.data.catalog import load_catalog
from ecgflow.holter.hrv import band_powers, time_domain


def source(name: str) -> Path:
    return real_mirror() / "physionet.org/files" / name


def reference(record: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The annotators' beat times and classes, and the intervals in ms between N beats."""
    fs = wfdb.read_header(record).fs
    marks = read_annotations(record, fs, 2**40)
    times, labels = marks.beat_samples / fs, pd.Series(marks.beat_symbols).map(AAMI).to_numpy()
    normal = (labels == "N") & ~np.isin(marks.rhythm_at(marks.beat_samples), ("AFIB", "AFL"))
    return times, labels, np.r_[np.nan, np.where(normal[1:] & normal[:-1], np.diff(times), np.nan)]


def svdb(group: str = "test") -> None:
    names = load_catalog(Data(sources={"svdb": "all"}))["svdb"].sets[group]
    records = [source("svdb/1.0.0") / str(name) for name in names]
    with scratch() as folder:
        command(folder, "ecgflow", "annotate", *records, "--out", "out")
        table = pd.read_csv(folder / "out/cohort.csv").set_axis(names)
    for name, (_, labels, normal) in zip(names, map(reference, records), strict=True):
        table.loc[name, "reference_v"] = 100 * np.mean(labels == "V")
        table.loc[name, "reference_sdnn"] = 1000 * np.nanstd(normal, ddof=1)
    print(table[["v_burden_percent", "reference_v", "sdnn_ms", "reference_sdnn"]].round(2))
    near = (table["v_burden_percent"] - table["reference_v"]).abs() <= 1
    report(f"V burden within a point, of {len(names)} records", 100 * near.mean(), "%", least=95)
    near = (table["sdnn_ms"] / table["reference_sdnn"] - 1).abs() <= 0.1
    report("SDNN within 10%", 100 * near.mean(), "%", least=80)


def training() -> None:
    svdb("training")


def neurokit() -> None:
    """On the first five unbroken minutes, and the first hour with its gaps, of nsrdb's labels."""
    import neurokit2

    gaps: dict[str, list[float]] = {}
    for header in sorted(source("nsrdb/1.0.0").glob("*.hea")):
        times, _, normal = reference(header.with_suffix(""))
        normal *= 1000
        hour = np.flatnonzero((times < 3600) & np.isfinite(normal))
        theirs = neurokit2.hrv_time({"RRI": normal[hour], "RRI_Time": times[hour]}).iloc[0]
        ours = time_domain(normal[times < 3600])
        broken = np.cumsum(np.isnan(normal))
        ends = np.searchsorted(times, times + 300).clip(max=len(times) - 1)
        first = np.flatnonzero((broken[ends] == broken) & np.isfinite(normal))[0]
        part = slice(first, ends[first])
        series = {"RRI": normal[part], "RRI_Time": times[part]}
        theirs = pd.concat([theirs, neurokit2.hrv_frequency(series, normalize=False).iloc[0]])
        ours |= band_powers(times[part], normal[part])
        for name in ("SDNN", "RMSSD", "pNN50", "LF", "HF"):
            own = next(value for key, value in ours.items() if key.startswith(name.lower()))
            gaps.setdefault(name, []).append(100 * abs(own / theirs[f"HRV_{name}"] - 1))
    for name, values in gaps.items():
        report(f"{name}: median gap from NeuroKit2, of {len(values)}", np.median(values), "%")
        report("  the greatest", max(values), "%")


def strips() -> None:
    with scratch() as folder:
        (folder / "strips").mkdir()
        for header in sorted(source("ptb-xl/1.0.1/records100").glob("*/*.hea"))[:500]:
            for file in (header, header.with_suffix(".dat")):
                (folder / "strips" / file.name).symlink_to(file)
        line = ("ecgflow", "annotate", "strips", "--out", "out")
        report("500 strips of 10 s, each", command(folder, *line).seconds / 0.5, "ms", most=20)
        report("  again, with all done", command(folder, *line).seconds, "s")


if __name__ == "__main__":
    benchmarks = {one.__name__: one for one in (svdb, training, neurokit, strips)}
    for name in sys.argv[1:] or ("svdb", "strips"):
        benchmarks[name]()
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
