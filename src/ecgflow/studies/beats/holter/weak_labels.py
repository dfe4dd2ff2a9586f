"""What a label on a whole strip, or on a stretch of rhythm, says about each beat in it.

A label is a set of classes, any of which would be right, held as one bit for each.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from ecgflow.data.datasets.challenges import alarm_verdict
from ecgflow.models.holter import BEATS, RHYTHMS
from ecgflow.signal.sliding import runs
from ecgflow.studies.beats.train.splicing import UNKNOWN

N, S, V, F, PACED, NO_BEAT = (1 << number for number in range(len(BEATS)))
SINUS, AFIB, AFL, VFL = (1 << number for number in range(len(RHYTHMS)))
ANY_BEAT, ATRIAL = N | S | V | F | PACED, SINUS | AFIB | AFL
ECTOPY = frozenset(
    {"code:PVC", "code:PAC", "code:BIGU", "code:TRIGU", "code:PRC(S)", "noted:extra-beats"}
)
BUNDLE_BLOCKS = frozenset({"code:CLBBB", "code:CRBBB"})
_SINUS_STATEMENTS = {"SR", "SARRH", "SBRAD", "STACH", "NORM"}
_RARE_WEIGHTS = {"AFLT": 3, "PAC": 2.5, "PVC": 1.5}
_RARE_WEIGHTS |= dict.fromkeys(["SARRH", "STACH", "CLBBB", "CRBBB", "AFIB"], 1)
_SINUS_REACH_BEATS = 12
# These rhythms are of the ventricles, and leave open what the atria do.
_HIDING_THE_ATRIA = ("B", "T", "VT", "IVR", "P", "PM", "HGEA", "VER", "BI", "ASYS", "NOISE")


@dataclass(frozen=True)
class WeakLabel:
    beats: int
    """The classes that any of its beats may have."""
    rhythms: int
    present: int = 0
    """Classes that at least one beat has."""
    usual_beats: int = 0
    """The classes of the beats that have the strip's usual shape, if they are fewer."""
    weight: float = 1.0
    """How often it is drawn for training."""


def strip_label(labels: frozenset[str]) -> WeakLabel:
    """From the labels of a strip of PTB-XL, or of either Challenge."""
    names = {label.partition(":")[2] for label in labels if label.startswith(("code:", "verdict:"))}
    if any(label.startswith("code:") for label in labels):
        return _resting(names, noted="noted:extra-beats" in labels)
    if names:
        return _HANDHELD[names.pop()]
    kind, is_true = alarm_verdict(labels)
    if not is_true:
        return WeakLabel(N | S | PACED | NO_BEAT, ATRIAL)
    if kind == "Ventricular_Flutter_Fib":
        return WeakLabel(ANY_BEAT, ATRIAL | VFL, V)
    return WeakLabel(ANY_BEAT, ATRIAL, V * (kind == "Ventricular_Tachycardia"))


# Ectopic beats make a handheld strip "other", but not one in fibrillation.
_HANDHELD = {
    "normal": WeakLabel(N | NO_BEAT, SINUS, usual_beats=N, weight=0.7),
    "AF": WeakLabel(N | V | NO_BEAT, AFIB, usual_beats=N, weight=3),
    "other": WeakLabel(ANY_BEAT | NO_BEAT, SINUS | AFL, usual_beats=N | S),
    "noisy": WeakLabel(N | NO_BEAT, SINUS),
}


def _resting(codes: set[str], noted: bool) -> WeakLabel:
    present = V * ("PVC" in codes) | S * ("PAC" in codes)
    beats, rhythms = N | present | F * ("PVC" in codes), SINUS
    if not present and (noted or codes & {"BIGU", "TRIGU", "PRC(S)"}):
        beats |= S | V
    if "PVC" in codes or codes & {"SVARR", "SVTAC", "PSVT"}:
        beats |= S
    if "3AVB" in codes:
        beats |= V
    if not codes & _SINUS_STATEMENTS:
        rhythms = ATRIAL  # Many a strip without a statement is in fibrillation.
    # A pacemaker may pace the atria alone, or be idle, so no beat is sure to look paced.
    if "PACE" in codes:
        beats, rhythms = beats | PACED | V, ATRIAL
    if codes & {"AFIB", "AFLT"}:
        rhythms = AFIB * ("AFIB" in codes) | AFL * ("AFLT" in codes)
        beats, present = beats & ~S, present & ~S
    usual = beats & ~(V | F) if present and not codes & {"BIGU", "PACE"} else beats
    weight = max(_RARE_WEIGHTS.get(code, 0.5) for code in codes)
    return WeakLabel(beats | NO_BEAT, rhythms, present, usual, weight)


def rhythm_numbers(names: np.ndarray, unlabelled: int = UNKNOWN) -> np.ndarray:
    """WFDB's rhythm names as indices of `RHYTHMS`, or `UNKNOWN`."""
    kinds, kind = np.unique(names, return_inverse=True)
    known = {name: number for number, name in enumerate(RHYTHMS)}
    known |= dict.fromkeys(_HIDING_THE_ATRIA, UNKNOWN) | {"": unlabelled}
    known |= {"VF": known["VFL"], "WPWAF": known["AFIB"]}
    return np.array([known.get(name, 0) for name in kinds.astype(str)], np.int8)[kind]


def with_evident_sinus(rhythms: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Name the unknown rhythm between two stretches of sinus rhythm, and around S beats.

    Labellers call no beat S in fibrillation. Left unknown, frequent ectopy passes for it.
    """
    filled = rhythms.copy()
    for start, stop in runs(rhythms == UNKNOWN):
        sides = np.r_[rhythms[max(0, start - 1) : start], rhythms[stop : stop + 1]]
        if len(sides) and (sides == RHYTHMS.index("N")).all():
            filled[start:stop] = sides[0]
    is_near_s = maximum_filter1d(targets == BEATS.index("S"), 2 * _SINUS_REACH_BEATS + 1)
    return np.where((filled == UNKNOWN) & is_near_s, RHYTHMS.index("N"), filled)


def beats_in_rhythms(names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The beat classes and rhythms that a detection may have, under each WFDB rhythm name."""
    numbers = rhythm_numbers(names)
    rhythms = np.where(numbers == UNKNOWN, ATRIAL, 1 << numbers.clip(min=0))
    ventricular = (names == "VT") | (rhythms == VFL)
    return np.where(ventricular, V, ANY_BEAT | NO_BEAT), rhythms
