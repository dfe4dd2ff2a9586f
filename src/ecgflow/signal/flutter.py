"""Ventricular flutter and fibrillation: a smooth wave of 3 to 8 Hz, and no QRS in any lead.

It is found from the wave alone, since the detector may put any number of beats in it, or none.
"""

import numpy as np
from scipy.fft import rfft
from scipy.ndimage import maximum_filter1d

from ecgflow.signal.conditioning import RATE
from ecgflow.signal.energy import Lead
from ecgflow.signal.sliding import around, blocks, runs
from ecgflow.signal.stretches import merged, no_stretches

_HOP, _WINDOW = RATE // 2, 3 * RATE
_TAPER = np.hanning(_WINDOW).astype(np.float32)
_HERTZ = np.fft.rfftfreq(_WINDOW, 1 / RATE)
_BAND = (_HERTZ > 1.2) & (_HERTZ <= 30)
# The kurtosis of the slope is 1.5 in a sine wave, 3 in noise, and about 10 with distinct beats.
_SMOOTH, _ROUGH, _DISTINCT = 4.5, 6.0, 7.5
_FEWEST_SURE, _SURE_SHARE, _ENOUGH_SURE, _NEAR_SURE = 3, 0.1, 8, 41
_SMALLEST = 0.5
"""The root mean square over a usual beat's envelope. Atrial flutter in a pause lies below this."""
_EDGE_SECONDS, _BEFORE_BEAT, _AFTER_BEAT = 1.0, 0.15, 0.25


def find_flutter(leads: list[Lead], distinct: np.ndarray) -> np.ndarray:
    """Rows of start and end in seconds. `distinct` holds the times of beats that are beyond doubt.

    An episode is a run of windows that may be flutter, of which enough surely are.
    """
    kurtosis = np.stack([_slope_kurtosis(lead) for lead in leads])
    possible, rapid, sure = np.zeros((3, kurtosis.shape[1]), bool)
    for lead, own in zip(leads, kurtosis, strict=True):
        wanted = np.flatnonzero((own > 0) & (own < _ROUGH) & (kurtosis.max(axis=0) < _DISTINCT))
        if not len(wanted):
            continue
        middles = wanted * _HOP + _WINDOW // 2
        hertz, purity, fast = _spectra(lead.wave, middles)
        size = around(lead.body, middles, _WINDOW // 2).std(axis=1) / lead.usual
        may_be = (hertz > 2.5) & (hertz < 8.1) & (purity > 0.5) & (fast < 0.12)
        possible[wanted] |= may_be
        rapid[wanted] |= may_be & (hertz > 3.2)
        # The slower the wave, the purer it must be, or it is a tachycardia with wide beats.
        pure = (hertz > 2.9) & (purity > np.interp(hertz, (3, 4.5), (0.86, 0.76))) & (fast < 0.04)
        sure[wanted] |= may_be & pure & (own[wanted] < _SMOOTH) & (size > _SMALLEST)
    sure &= kurtosis.max(axis=0) < _ROUGH

    if not sure.any():
        return no_stretches()
    # Flutter may slow into a tachycardia, which must not join the episode.
    possible &= rapid | maximum_filter1d(sure, _NEAR_SURE)
    spans = merged(runs(possible), gap=2).astype(int)
    counts = np.diff(np.r_[0, sure.cumsum()][spans])[:, 0]
    spans = spans[counts >= np.clip(_SURE_SHARE * np.diff(spans)[:, 0], _FEWEST_SURE, _ENOUGH_SURE)]
    starts, ends = ((spans - [0, 1]) * _HOP + _WINDOW // 2).T / RATE
    # A window passes only when most of it is flutter, so the episode reaches past its middle.
    beats = np.r_[-np.inf, distinct, np.inf]
    before = beats[np.searchsorted(beats, starts + _EDGE_SECONDS / 2) - 1] + _AFTER_BEAT
    after = beats[np.searchsorted(beats, ends - _EDGE_SECONDS / 2)] - _BEFORE_BEAT
    rows = np.c_[
        np.maximum(starts - _EDGE_SECONDS, before), np.minimum(ends + _EDGE_SECONDS, after)
    ]
    return merged(rows, gap=_EDGE_SECONDS)


def _slope_kurtosis(lead: Lead) -> np.ndarray:
    """For each whole window; 0 where the lead is mostly missing."""
    hops = _WINDOW // _HOP
    if len(lead.wave) < _WINDOW:
        return np.zeros(0)
    squares = blocks(lead.slope * lead.slope, _HOP)
    present = ~blocks(lead.missing, _HOP)[:, _HOP // 2]
    second, fourth, known = (
        np.convolve(sums.astype(float), np.ones(hops), "valid")[: len(lead.wave) // _HOP - hops + 1]
        for sums in (np.einsum("ij->i", squares), np.vecdot(squares, squares), present)
    )
    return np.asarray(_WINDOW * fourth / (second**2 + 1e-36) * (known > hops / 2))


def _spectra(wave: np.ndarray, middles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ruling frequency, and the shares of the power that lie near it and above 10 Hz."""
    spectra = rfft(around(wave, middles, _WINDOW // 2)[:, 1:] * _TAPER)
    power, hertz = np.abs(spectra[:, _BAND]) ** 2, _HERTZ[_BAND]
    power /= power.sum(axis=1, keepdims=True) + 1e-30
    ruling = hertz[power.argmax(axis=1), None]
    near = np.abs(hertz - ruling) <= np.maximum(0.201 * ruling, 0.7)
    return ruling[:, 0], (power * near).sum(axis=1), power[:, hertz > 9.9].sum(axis=1)
