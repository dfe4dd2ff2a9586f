"""Tell a series of RR intervals from a waveform's samples, when nothing else says which it is.

An ECG from a converter lies around 512 or 2048, as intervals in ms may. But it repeats one smooth,
prominent shape at a steady spacing of tens or hundreds of values, and intervals do not.
"""

from typing import Literal

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d
from scipy.signal import find_peaks
from scipy.stats import spearmanr

from ecgflow.signal.sliding import around

_PART, _MOST_PARTS = 6000, 9
# A QRS complex and its surroundings, and the spacing of beats, in values at about 125 Hz.
_REACH, _SPACINGS = 10, (25, 300)
_SURELY_INTERVALS, _SURELY_WAVEFORM = 0.77, 0.85
_MID_SCALES = (512, 1024, 2048)
# Ten seconds of the slowest ECG.
_FEWEST_SAMPLES = 1000


def kind_of_series(values: np.ndarray) -> Literal["intervals", "waveform", "either"]:
    values = values[np.isfinite(values)]
    if not np.ptp(values):
        return "either"
    parts = np.array_split(values, max(1, len(values) // _PART))
    scores = [_waveform_score(part) for part in parts[:: len(parts) // _MOST_PARTS + 1]]
    score = np.quantile(scores, 0.7)
    if score >= _SURELY_WAVEFORM:
        return "waveform"
    # With its leads off, a converter gives white noise around the middle of its range.
    centred = values - values.mean()
    idle = (
        np.isclose(np.median(values), _MID_SCALES, rtol=0.01).any() and _smoothness(centred) < 0.2
    )
    is_doubtful = idle or score >= _SURELY_INTERVALS or _is_mostly_noise(parts[len(parts) // 2])
    return "either" if is_doubtful else "intervals"


def _is_mostly_noise(values: np.ndarray) -> bool:
    """Intervals scatter more where they are long. Added noise is the same at any level."""
    if len(values) < _FEWEST_SAMPLES or values.std() < 0.07 * np.median(values):
        return False
    steps = np.abs(np.diff(values))
    has_ectopy = np.quantile(steps, 0.99) > 8 * np.median(steps)
    return not has_ectopy and abs(spearmanr(values[1:] + values[:-1], steps)[0]) < 0.08


def _waveform_score(values: np.ndarray) -> float:
    # No heart changes its rate this smoothly, though slow, deep breathing comes near.
    if _smoothness(np.diff(values)) > 0.93:
        return 1.0
    # One of these brings any rate up to 1,000 Hz near 125 Hz.
    return max(
        _repetition(uniform_filter1d(uniform_filter1d(values, step), step)[::step])
        for step in (1, 2, 4, 8)
    )


def _repetition(values: np.ndarray) -> float:
    """How alike the tallest deflections are, less a cost if they are few or unevenly spaced."""
    if len(values) < _SPACINGS[1]:
        return 0.0
    wave = values - median_filter(values, 2 * _REACH + 1)
    size = np.abs(wave)
    peaks = find_peaks(size, np.percentile(size, 99) / 2, distance=_SPACINGS[0])[0]
    if len(peaks) < 3 or np.median(size[peaks]) < 3 * size.mean():
        return 0.0
    shapes = around(wave, peaks, _REACH) * np.sign(wave[peaks, None])
    usual, spacing = np.median(shapes, axis=0), np.median(np.diff(peaks))
    if _smoothness(usual) < 0.2 or spacing > _SPACINGS[1]:
        return 0.0
    alike = np.median(shapes @ usual / np.linalg.norm(shapes, axis=1)) / np.linalg.norm(usual)
    uneven = np.median(np.abs(np.diff(peaks) / spacing - 1))
    uncovered = max(0, 0.8 - len(peaks) * spacing / len(values))
    return float(alike - 0.3 * uneven - 0.3 * uncovered - 0.3 / len(peaks))


def _smoothness(values: np.ndarray) -> float:
    """The correlation of neighbours, about zero."""
    return float(values[1:] @ values[:-1] / max(values @ values, 1e-30))
