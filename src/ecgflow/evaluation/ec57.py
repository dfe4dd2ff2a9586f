"""Set a model's beats and rhythms against reference ones, as ANSI/AAMI EC57 does."""

from copy import copy

import numpy as np
import wfdb
from wfdb.processing import bxb

from ecgflow.data.annotations import AAMI, AAMI_SYMBOLS
from ecgflow.data.recording import Annotations
from ecgflow.learning.labelling import Labelled
from ecgflow.signal.stretches import within

STEP_SECONDS = 0.25


def match_beats(
    reference: wfdb.Annotation, labelled: Labelled, fs: float, start: int, stop: int
) -> np.ndarray:
    """Counts by true and called class, in AAMI's order, of the beats between two samples.

    Beats within 150 ms are one. The last row is of false beats, and the last column of missed ones.
    """
    # `bxb` has its own table of symbols, in which a junctional escape beat is S.
    reference = copy(reference)
    reference.symbol = [AAMI.get(symbol, symbol) for symbol in reference.symbol]
    symbols = labelled.called["predicted"].tolist()
    found = wfdb.Annotation("found", "test", labelled.samples, symbols)
    counts = bxb(reference, found, fs, start=start, stop=stop).counts
    # It counts false and missed beats apart where a signal is marked as unreadable.
    size = len(AAMI_SYMBOLS)
    rows = [[*counts[name][:size], sum(counts[name][size:])] for name in AAMI_SYMBOLS]
    return np.array([*rows, [*np.add(counts["O"], counts["X"]), 0]])


def match_fibrillation(
    reference: Annotations, labelled: Labelled, fs: float, start: int, stop: int
) -> np.ndarray:
    """Seconds by whether AF is true, and whether it is called; first no, then yes.

    Atrial flutter is left out, and so is time without a rhythm label.
    """
    clock = np.arange(start / fs, stop / fs, STEP_SECONDS)
    names = reference.rhythm_at(clock * fs)
    latest = np.searchsorted(labelled.samples, clock * fs, "right")
    called = np.r_[False, labelled.rhythm == "AFIB"][latest] & ~within(labelled.found.breaks, clock)
    cells = 2 * np.isin(names, ("AFIB", "WPWAF")) + called
    return STEP_SECONDS * np.bincount(cells, ~np.isin(names, ("", "AFL")), 4).reshape(2, 2)
