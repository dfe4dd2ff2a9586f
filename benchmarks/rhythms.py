"""How the rules for rhythms agree with the reference rhythms, given the reference beat labels.

    python benchmarks/rhythms.py ds1 paced ltafdb

Atrial fibrillation and flutter, which a model names, are taken from the reference too.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb
from measure import MITDB, real_mirror

from ecgflow.config.schema import Data
from ecgflow.data.annotations import AAMI, read_annotations
from ecgflow.data.catalog import load_catalog
from ecgflow.holter.rhythms import ATRIAL, beat_rhythms

DERIVED = ("VT", "IVR", "SVTA", "B", "T", "AB", "P")


def records(name: str) -> Iterator[Path]:
    if name == "ltafdb":
        headers = (real_mirror() / "physionet.org/files/ltafdb/1.0.0").glob("*.hea")
        return (header.with_suffix("") for header in sorted(headers))
    sets = load_catalog(Data(sources={"mitdb": "all"}))["mitdb"].sets
    ds1 = [record for record in sets["extended"] if record in sets["ds1"]]
    paced = [record for record in sets["extended"] if record not in ds1]
    return (real_mirror() / MITDB / str(record) for record in (ds1 if name == "ds1" else paced))


def agreement(record: Path) -> pd.DataFrame:
    """For each rhythm, its beats by the reference, by the rules, and by both."""
    fs = wfdb.read_header(record).fs
    marks = read_annotations(record, fs, 2**40)
    changes = np.searchsorted(marks.rhythm_samples, marks.beat_samples, "right")
    reference = np.r_[["N"], marks.rhythms][changes]
    named = beat_rhythms(
        pd.Series(marks.beat_symbols).map(AAMI).to_numpy("U1"),
        np.diff(marks.beat_samples, prepend=np.nan) / fs,
        np.where(np.isin(reference, ATRIAL), reference, "N"),
    )
    pairs = [(reference == name, named == name) for name in DERIVED]
    counts = [(theirs.sum(), ours.sum(), (theirs & ours).sum()) for theirs, ours in pairs]
    return pd.DataFrame(counts, DERIVED, ["reference", "rules", "both"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=["ds1", "paced", "ltafdb"])
    for name in parser.parse_args().sets:
        table = sum(map(agreement, records(name))).query("reference + rules > 0")
        table = table.eval("sensitivity = both / reference").eval("predictivity = both / rules")
        print(f"{name}, in beats\n{table.round(3)}\n")
