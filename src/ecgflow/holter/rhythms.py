"""The rhythm at each beat, in WFDB's names.

A model names the sustained rhythms. The others are patterns of beat labels, bounded as in the
MIT-BIH and Long-Term AF databases: from the first ectopic beat to the last.
"""

import numpy as np

from ecgflow.signal.stretches import PAUSE_SECONDS

RHYTHMS = {
    "AFIB": "atrial fibrillation",
    "AFL": "atrial flutter",
    "VFL": "ventricular flutter or fibrillation",
    "VT": "ventricular tachycardia",
    "IVR": "idioventricular rhythm",
    "SVTA": "supraventricular tachyarrhythmia",
    "B": "ventricular bigeminy",
    "T": "ventricular trigeminy",
    "AB": "atrial bigeminy",
    "P": "paced rhythm",
}
"""All but N, which is none of these."""
ATRIAL = ("AFIB", "AFL")
_TACHYCARDIA = 100
_FEWEST_BEATS = 3


def beat_rhythms(
    labels: np.ndarray, intervals: np.ndarray, sustained: np.ndarray | None = None
) -> np.ndarray:
    """Each beat's rhythm. No pattern spans an interval that is NaN, and no run spans a pause.

    >>> labels = np.array(list("NVNVNVNNVVVN"))
    >>> " ".join(beat_rhythms(labels, np.full(12, 0.5)))
    'N B B B B B N N VT VT VT N'
    """
    rhythms = np.full(len(labels), "N", "U4")
    # A model that names no rhythm also calls a beat Q if it cannot place it.
    paced = _paced(labels, intervals) & (sustained is not None)
    sustained = rhythms.copy() if sustained is None else sustained
    supraventricular, ventricular = (_run_rates(labels == name, intervals) for name in "SV")
    # Later rules overrule earlier ones.
    rhythms[_every_nth(labels, intervals, "V", 3)] = "T"
    rhythms[_every_nth(labels, intervals, "S", 2)] = "AB"
    rhythms[_every_nth(labels, intervals, "V", 2)] = "B"
    rhythms[supraventricular >= _TACHYCARDIA] = "SVTA"
    rhythms[sustained != "N"] = sustained[sustained != "N"]
    rhythms[paced] = "P"
    rhythms[ventricular > 0] = "IVR"
    rhythms[ventricular >= _TACHYCARDIA] = "VT"
    rhythms[sustained == "VFL"] = "VFL"
    return rhythms


def in_a_row(marked: np.ndarray, linked: np.ndarray, fewest: int = 1) -> np.ndarray:
    """The first and last beat of each series of `marked` ones, each `linked` to the one before."""
    follows = marked[1:] & marked[:-1] & linked[1:]
    firsts = np.flatnonzero(marked & ~np.r_[False, follows])
    lasts = np.flatnonzero(marked & ~np.r_[follows, False])
    return np.column_stack([firsts, lasts])[lasts - firsts + 1 >= fewest]


def _spread(count: int, series: np.ndarray, values: np.ndarray | float = 1.0) -> np.ndarray:
    """For each of `count` beats, the value of the series that holds it, or 0."""
    padded = np.zeros((len(series), 2))
    padded[:, 1] = values
    lengths = np.diff(np.r_[0, np.add(series, [0, 1]).ravel(), count])
    return np.repeat(np.r_[padded.ravel(), 0], lengths)


def _run_rates(marked: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """For each beat in a run, the run's mean rate; else 0."""
    first, last = (found := in_a_row(marked, intervals < PAUSE_SECONDS, _FEWEST_BEATS)).T
    elapsed = np.nancumsum(intervals)
    rates = 60 * (last - first) / np.maximum(elapsed[last] - elapsed[first], 0.1)
    return _spread(len(marked), found, rates.round(6))


def _every_nth(labels: np.ndarray, intervals: np.ndarray, label: str, period: int) -> np.ndarray:
    """Three or more `label` beats, `period` beats apart, with only normal ones between."""
    at = np.flatnonzero(labels != "N")
    # The pause that compensates for an early beat may be long, and is part of the pattern.
    breaks = np.cumsum(np.isnan(intervals))[at]
    linked = (np.diff(at, prepend=0) == period) & (np.diff(breaks, prepend=0) == 0)
    return _spread(len(labels), at[in_a_row(labels[at] == label, linked, _FEWEST_BEATS)]) > 0


def _paced(labels: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """Three or more paced beats with no conducted one between. Ventricular beats may be."""
    at = np.flatnonzero((labels != "V") & (labels != "F"))
    breaks = np.cumsum(~(intervals < PAUSE_SECONDS))[at]
    linked = np.diff(breaks, prepend=0) == 0
    return _spread(len(labels), at[in_a_row(labels[at] == "Q", linked, _FEWEST_BEATS)]) > 0
