"""From a cleaned signal and beat times to the arrays that models see. No label comes in here."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ecgflow.config.schema import Features
from ecgflow.signal import rhythm, waves, windows
from ecgflow.topology.betti import betti_curves

# Beats that share one usual beat: about seven minutes, so slow drift in shape is followed.
BLOCK_BEATS = 512


@dataclass(frozen=True)
class BeatBlock:
    arrays: dict[str, np.ndarray]
    feature_names: list[str]


def describe_beats(
    read: Callable[[int, int], np.ndarray],
    rate: float,
    peaks: np.ndarray,
    features: Features,
    wanted: np.ndarray | None = None,
    warp: float = 1.0,
) -> Iterator[BeatBlock]:
    """Yield `window`, `betti`, `spectrum` and `features` for the beats, a block at a time.

    Args:
        read: Gives the cleaned samples by leads between two positions.
        rate: Samples a second. Passing `rate / k` describes the recording played `k` times slower.
        peaks: Every beat's position in samples, rising.
        features: What to compute.
        wanted: A mask of the beats to yield; all by default. The rest still give context.
        warp: See `windows.window_offsets`.
    """
    if not len(peaks):
        return
    intervals = rhythm.rr_intervals(peaks / rate)
    timing = rhythm.rhythm_features(intervals)
    edges = windows.beat_edges(intervals, features.window_beats)
    reach = rhythm.RR_LIMITS_S[1] * features.window_beats * rate
    for block in np.array_split(np.arange(len(peaks)), math.ceil(len(peaks) / BLOCK_BEATS)):
        keep = np.ones(len(block), bool) if wanted is None else wanted[block]
        if not keep.any():
            continue
        start = max(0, int(peaks[block[0]] - reach))
        leads = np.ascontiguousarray(read(start, int(peaks[block[-1]] + reach)).T, np.float32)
        at = peaks[block] - start
        offsets = windows.window_offsets(edges[block[keep]], features.window_samples, warp) * rate
        near = np.tile(waves.OFFSETS_S * rate, (len(block), 1))
        columns = {name: values[block[keep]] for name, values in timing.items()}
        units, curves, spectra = [], [], []
        for number, lead in enumerate(leads, 1):
            segments = waves.level(windows.sample_around(lead, at, near))
            usual = waves.usual_beat(segments, timing["rr_before_to_local"][block])
            likeness = waves.likeness_features(segments, usual)
            window = windows.sample_around(lead, at[keep], offsets)
            # Round first, so that all else follows from the window as it is stored.
            units.append(windows.to_unit_range(window).astype(np.float16))
            unit = units[-1].astype(np.float32)
            curves += [
                betti_curves(side, features.betti_levels, features.betti_convention)
                for side in (unit, -unit)
            ]
            spectra.append(windows.spectrum(unit, features.spectrum_bins))
            measured = (
                waves.wave_features(segments[keep])
                | {name: values[keep] for name, values in likeness.items()}
                | windows.window_statistics(window, unit)
            )
            columns |= {f"lead{number}_{name}": values for name, values in measured.items()}
        betti = np.stack(curves, axis=1).reshape(len(offsets), len(leads), 2, -1)
        arrays: dict[str, np.ndarray] = {
            "window": np.stack(units, axis=1),
            "betti": betti.astype(np.int16),
            "spectrum": np.stack(spectra, axis=1).astype(np.float16),
            "features": np.column_stack(list(columns.values())).astype(np.float32),
        }
        yield BeatBlock(arrays, list(columns))
