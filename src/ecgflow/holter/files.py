"""Labelled beats as a CSV file, and as a WFDB annotation file."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import wfdb

from ecgflow.holter.timeline import Timeline

ANNOTATOR = "ecgflow"
# The subtypes of WFDB's mark of signal quality.
_UNREADABLE, _CLEAN = -1, 0

Columns = tuple[np.ndarray, ...]


def as_csv(beats: pd.DataFrame) -> bytes:
    """pyarrow writes a day's beats ten times faster than pandas."""
    import pyarrow.csv

    columns = {name: beats[name].to_numpy() for name in beats}
    columns |= {n: v.astype(float).round(4) for n, v in columns.items() if v.dtype.kind == "f"}
    table = pyarrow.table({n: pyarrow.array(v, from_pandas=True) for n, v in columns.items()})
    options = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(table, out := io.BytesIO(), options)
    return out.getvalue()


def as_wfdb(timeline: Timeline) -> bytes:
    """The beats, with `+` at each new rhythm, `[` and `]` around flutter, `~` around noise."""
    beats, rhythms = timeline.beats, timeline.beats["rhythm"].to_numpy("U4")
    # A rhythm is named again after a break, since a reader cannot know that it went on.
    changes = (rhythms != np.r_[[""], rhythms[:-1]]) | beats["rr_s"].isna().to_numpy()
    changes &= ~np.isin(rhythms, ("", "VFL"))
    unreadable, flutter = timeline.unreadable, timeline.flutter

    def marks(times: np.ndarray, symbol: object, subtype: int = 0, note: object = "") -> Columns:
        samples = np.rint(times * timeline.fs).astype(np.int64)
        return np.broadcast_arrays(samples, np.asarray(symbol, "U1"), subtype, np.asarray(note))

    # On one sample, what ends comes before what begins, and a beat comes last.
    parts = [
        marks(flutter[:, 1], "]"),
        marks(_at_least_a_sample(unreadable, timeline.fs), "~", _CLEAN),
        marks(unreadable[:, 0], "~", _UNREADABLE),
        marks(flutter[:, 0], "["),
        marks(flutter[:, 0], "+", note="(VFL"),
        marks(timeline.spans[changes, 0], "+", note=np.char.add("(", rhythms[changes])),
        marks(timeline.times, beats["label"].to_numpy()),
    ]
    samples, symbols, subtypes, notes = map(np.concatenate, zip(*parts, strict=True))
    order = samples.argsort(kind="stable")
    annotation = wfdb.Annotation(
        "beats",
        ANNOTATOR,
        samples[order],
        symbols[order].tolist(),
        subtype=subtypes[order],
        aux_note=notes[order].tolist(),
        fs=timeline.fs,
    )
    # wfdb accepts fewer characters in a name than file systems do.
    with TemporaryDirectory() as scratch:
        wfdb.write_annotations(plain := Path(scratch, f"beats.{ANNOTATOR}"), annotation)
        return plain.read_bytes()


def _at_least_a_sample(stretches: np.ndarray, fs: float) -> np.ndarray:
    """Each stretch's end, kept off the sample of its start."""
    return np.asarray(np.maximum(stretches[:, 1], (np.rint(stretches[:, 0] * fs) + 1) / fs))
