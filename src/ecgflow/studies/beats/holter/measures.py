"""Measures beyond beat labels, each a ratio of two sums over patients, who can be resampled."""

from collections.abc import Iterable, Iterator

import numpy as np

from ecgflow.cache.load import RecordCache
from ecgflow.data.datasets.challenges import ALARM_SECONDS, alarm_verdict
from ecgflow.data.readers import open_array
from ecgflow.data.strips import Strip
from ecgflow.evaluation.ec57 import STEP_SECONDS, match_fibrillation
from ecgflow.learning.beat_times import label_beat_times
from ecgflow.learning.labelling import Labelled, label_recording
from ecgflow.models.classifiers import Classifier
from ecgflow.models.holter import BEATS, RHYTHMS
from ecgflow.signal.stretches import within
from ecgflow.studies.beats.holter import weak_labels
from ecgflow.studies.beats.holter.artefact import qrs_heights, real_noise
from ecgflow.studies.beats.holter.corpus import beat_numbers, match, timed_records, usual_leads
from ecgflow.studies.beats.holter.weak_labels import BUNDLE_BLOCKS, ECTOPY

Count = tuple[str, float, float]
"""A metric, and what one record adds to its numerator and its denominator."""
_AFIB, _AFL, _VFL = map(RHYTHMS.index, ("AFIB", "AFL", "VFL"))
_NOISE_DECIBELS = (6, 12)


def strip_counts(classifier: Classifier, strip: Strip) -> Iterator[Count]:
    labelled = label_recording(classifier, open_array(usual_leads(strip), strip.fs))
    counted, labels = labelled.called["confidence"] > 0, strip.labels
    if is_true_vt := alarm_verdict(labels) == ("Ventricular_Tachycardia", True):
        counted &= labelled.samples > len(strip.samples) - ALARM_SECONDS * strip.fs
    calls = set(labelled.called["predicted"][counted])
    is_plain = labels.isdisjoint(ECTOPY | {"code:PACE"})
    is_sinus = is_plain and labels.isdisjoint({"code:AFIB", "code:AFLT", "code:SVARR"})
    questions = {
        "not_N_in_normal": (is_sinus and "code:NORM" in labels, calls - {"N"}),
        "not_N_in_block": (is_sinus and labels & BUNDLE_BLOCKS, calls - {"N"}),
        "S_in_AF": (is_plain and "code:AFIB" in labels, "S" in calls),
        "S_in_sinus_arrhythmia": (is_sinus and "code:SARRH" in labels, "S" in calls),
        "V_in_PVC": ("code:PVC" in labels, "V" in calls),
        "S_in_PAC": ("code:PAC" in labels, "S" in calls),
        "V_in_normal": ("verdict:normal" in labels, "V" in calls),
        "V_in_true_VT_alarm": (is_true_vt, "V" in calls),
    }
    yield from ((name, bool(found), 1) for name, (asked, found) in questions.items() if asked)
    if any(label.startswith(("code:", "verdict:")) for label in labels):
        is_af = not labels.isdisjoint({"code:AFIB", "verdict:AF"})
        called = 2 * np.sum(np.asarray(labelled.rhythm)[counted] == "AFIB") > counted.sum()
        yield "f1_AF", 2 * (is_af and called), int(is_af) + int(called)


def timing_counts(
    classifier: Classifier, cache: RecordCache, partition: str
) -> Iterator[tuple[str, Count]]:
    """With each record's patient. The model is given beat times, and nothing else."""
    for patient, times, _, rhythms in timed_records(cache, partition):
        intervals = np.diff(times, prepend=np.nan)
        called = label_beat_times(classifier, intervals)[1] == "AFIB"
        seconds = np.nan_to_num(intervals) * (rhythms >= 0) * (rhythms != _AFL)
        yield from ((patient, one) for one in _agreement("AF", rhythms == _AFIB, called, seconds))


def record_counts(
    classifier: Classifier, cache: RecordCache, noises: list[np.ndarray]
) -> Iterator[Count]:
    """Rhythms by duration; with beat labels, also false S beats, and V beats under `noises`."""
    recording, labels = cache.recording(), cache.labels()
    labelled = label_recording(classifier, recording)
    if not len(labels.beat_samples):
        clock = np.arange(0, recording.length / recording.fs, STEP_SECONDS)
        names = labels.rhythm_at(clock * recording.fs)
        rhythms, seconds = weak_labels.rhythm_numbers(names), (names != "") * STEP_SECONDS
        in_flutter = within(labelled.found.flutter, clock)
        yield from _agreement("VFL", rhythms == _VFL, in_flutter, seconds * (names != "NOISE"))
        return
    af = match_fibrillation(labels, labelled, recording.fs, 0, recording.length)
    yield "sensitivity_AF", af[1, 1], af[1].sum()
    yield "predictivity_AF", af[1, 1], af[:, 1].sum()

    true, classes = labels.beat_samples / recording.fs, beat_numbers(labels.beat_symbols)
    matched, calls = _matched(labelled, recording.fs, true, classes)
    yield "false_S_per_1000", 1000 * np.sum((calls == "S") & (matched == 0)), np.sum(classes == 0)
    signal, rng = labelled.signal, np.random.default_rng(0)
    heights = qrs_heights(signal, true * signal.rate)
    for decibels in _NOISE_DECIBELS if noises else ():
        # As in the MIT-BIH noise stress test, the signal's power is that of a sine of QRS height.
        spreads = heights / 8**0.5 / 10 ** (decibels / 20)
        noise = np.column_stack([real_noise(noises, len(signal.samples), rng) for _ in heights])
        noisy = open_array(signal.samples + noise * spreads, signal.rate)
        matched, calls = _matched(label_recording(classifier, noisy), signal.rate, true, classes)
        right = np.sum((calls == "V") & (matched == BEATS.index("V")))
        yield "sensitivity_V_in_noise", right, np.sum(classes == BEATS.index("V"))
        yield "predictivity_V_in_noise", right, np.sum(calls == "V")


def _matched(
    labelled: Labelled, fs: float, true: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The true class of each detection, or -1 if it is no beat; and what it was called."""
    if not len(labelled.samples):
        return np.empty(0, int), np.empty(0, str)
    nearest, is_beat = match(labelled.samples / fs, true)
    return np.where(is_beat, classes[nearest], -1), labelled.called["predicted"]


def _agreement(
    rhythm: str, true: np.ndarray, called: np.ndarray, seconds: np.ndarray
) -> Iterable[Count]:
    both = seconds[true & called].sum()
    yield f"sensitivity_{rhythm}", both, seconds[true].sum()
    yield f"predictivity_{rhythm}", both, seconds[called].sum()
