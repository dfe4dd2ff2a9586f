"""The peer of the feature stage: wfdb, SciPy, PyWavelets and GUDHI on two processes.

It borrows ecgflow's NumPy measurements and filter kernel, so both compute the same features.
Usage: plain_features.py RECORDS_FOLDER OUT_FOLDER
"""

import sys
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import pywt
import wfdb
from gudhi.representations import BettiCurve
from gudhi.sklearn.cubical_persistence import CubicalPersistence
from scipy import signal

from ecgflow.config.schema import Features
from ecgflow.data.annotations import BEAT_SYMBOLS
from ecgflow.signal import rhythm, waves, windows
from ecgflow.signal.filters import smoothing_kernel


def gudhi_curves(beats: np.ndarray, grid: np.ndarray) -> np.ndarray:
    bars = CubicalPersistence(homology_dimensions=0).fit_transform(list(beats))
    return BettiCurve(predefined_grid=grid).fit_transform(bars)


def describe(path: Path, out: Path) -> None:
    record = wfdb.read_record(path, layout="uniform")
    names = [lead.name for lead in record.metadata.signals]
    lead = record.signals.values[:, names.index("MLII") if "MLII" in names else 0]
    lead = signal.resample_poly(lead, 5, 9, padtype="edge")
    approximation, *details = pywt.wavedec(lead, "db4", level=8)
    lead -= pywt.waverec([approximation, *map(np.zeros_like, details)], "db4")[: len(lead)]
    lead = signal.fftconvolve(lead, smoothing_kernel(Features()), "same")

    marks = wfdb.read_annotations(path, annotator="atr")
    times = marks.sample[np.isin(marks.symbol, BEAT_SYMBOLS)] / 360
    intervals, clock = rhythm.rr_intervals(times), np.arange(len(lead)) / 200
    offsets = windows.window_offsets(windows.beat_edges(intervals, 3), 400)
    window = np.interp(times[:, None] + offsets, clock, lead)
    unit = windows.to_unit_range(window).astype(np.float16).astype(float)
    segments = waves.level(np.interp(times[:, None] + waves.OFFSETS_S, clock, lead))
    timing, likeness = rhythm.rhythm_features(intervals), []
    for block in np.array_split(np.arange(len(times)), -(-len(times) // 512)):
        usual = waves.usual_beat(segments[block], timing["rr_before_to_local"][block])
        likeness.append(
            np.column_stack([*waves.likeness_features(segments[block], usual).values()])
        )
    measured = timing | waves.wave_features(segments) | windows.window_statistics(window, unit)
    grid = np.linspace(0, 1, 100)
    np.savez(
        out / path.name,
        window=unit,
        betti=np.stack([gudhi_curves(unit, grid), gudhi_curves(-unit, grid - 1)], axis=1),
        spectrum=windows.spectrum(unit, 64),
        features=np.column_stack([*measured.values(), np.vstack(likeness)]),
    )


if __name__ == "__main__":
    records, out = map(Path, sys.argv[1:])
    with Pool(2) as pool:
        pool.starmap(
            describe, [(header.with_suffix(""), out) for header in records.glob("*.hea")], 1
        )
