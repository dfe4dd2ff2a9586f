"""Beats with their neighbours and timing: the rows of records and strips, and the error score."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import percentile_filter

from ecgflow.cache.load import RecordCache
from ecgflow.data.strips import stored_strips
from ecgflow.errors import EcgflowError
from ecgflow.signal import beat_context
from ecgflow.signal.adaptation import usual_shapes
from ecgflow.signal.beat_context import LENGTH, OFFSETS, OWN_DIFFERENCE, USUAL, context_rows
from ecgflow.signal.conditioning import Conditioned, condition
from ecgflow.signal.detection import find_beats
from ecgflow.signal.rhythm import rr_intervals
from ecgflow.signal.segments import CENTRE, LEADS, beat_segments

_SINUS = {"SR", "SARRH", "SBRAD", "STACH", "NORM", "normal"}
_NOT_ONLY_SINUS = {"PVC", "PAC", "BIGU", "TRIGU", "PRC(S)", "extra-beats", "SVARR", "SVTAC", "PSVT"}
_NOT_ONLY_SINUS |= {"AFIB", "AFLT", "2AVB", "3AVB", "PACE"}
_FEWEST_BEATS = 6
_LEAST_SPREAD, _NOISE_WEIGHT, _USUAL_WEIGHT = 0.1, 0.4, 0.5
# The logarithm of a shape's error counts beyond this, with that weight beside earliness.
_ODD_SHAPE, _SHAPE_WEIGHT = 0.8, 0.25
# Earliness is halved where a third of the beats around are off by this many typical errors.
_IRREGULAR = 12


def rows_of(segments: np.ndarray, times: np.ndarray) -> np.ndarray:
    """`context_rows` of `beat_segments`, against the usual beat of the recording around each."""
    shapes = segments[:, :, CENTRE + OFFSETS].astype(np.float32)
    shapes -= shapes.mean(axis=2, keepdims=True)
    return context_rows(shapes, usual_shapes(shapes, times)[0], rr_intervals(times)[:-1])


def has_lead(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows[..., USUAL].any(axis=-1))


@lru_cache(4)  # A job holds several runs on the same strips.
def normal_strips(folder: Path, source: str) -> tuple[np.ndarray, frozenset[str]]:
    """The rows of the training strips whose labels allow only sinus beats, and their people."""
    cache, rng = RecordCache(folder), np.random.default_rng(0)
    if "partition" not in cache:
        raise EcgflowError(f"{source} holds no strips; leave it out of `strips`.")
    found, people = [np.empty((0, LENGTH), np.float32)], set()
    for strip in stored_strips(cache, "train"):
        names = {label.partition(":")[2] for label in strip.labels}
        if not names & _SINUS or names & _NOT_ONLY_SINUS:
            continue
        # Users bring any lead.
        samples = strip.samples[:, rng.permutation(strip.samples.shape[1])[:LEADS]].astype(float)
        signal = _conditioned(samples, strip.fs)
        beats = find_beats(signal)
        if len(beats.positions) >= _FEWEST_BEATS and not len(beats.breaks):
            segments = beat_segments(signal, beats.positions)
            rows = rows_of(segments, beats.positions / signal.rate)[1:-1]
            found.append(rows[has_lead(rows)])
            people.add(strip.patient)
    return np.concatenate(found), frozenset(people)


def _conditioned(samples: np.ndarray, fs: float) -> Conditioned:
    return condition(lambda start, stop: samples[start:stop], len(samples), fs)


def context_scores(
    residuals: np.ndarray, present: np.ndarray, rows: pd.DataFrame
) -> dict[str, np.ndarray]:
    """Each variant's scores, from any method's `(beats, leads, LENGTH)` residuals.

    Only the beat's own shape and interval count, so that it is not blamed for a neighbour.
    `present` marks the leads that each beat has.
    """
    weights = present / np.maximum(present.sum(axis=1, keepdims=True), 1)
    early = (beat_context.earliness(residuals) * weights).sum(axis=1)
    typical = np.median(np.abs(early[rows["partition"] == "validation"])) + 1e-9
    oddness = np.empty(len(rows))
    for own in rows.groupby("record").indices.values():
        errors = np.abs(residuals[own, :, OWN_DIFFERENCE])
        errors /= np.median(errors, axis=0) + _LEAST_SPREAD
        logs = (np.log(errors.mean(axis=2) + 0.05) * weights[own]).sum(axis=1)
        # Noise raises the errors of a beat's neighbours too, and fibrillation their earliness.
        noise = _NOISE_WEIGHT * percentile_filter(logs, 30, 15)
        oddness[own] = logs - _USUAL_WEIGHT * np.median(logs) - noise
        early[own] /= 1 + percentile_filter(np.abs(early[own]), 35, 61) / (_IRREGULAR * typical)
    shape = np.logaddexp(0, 3 * (oddness - _ODD_SHAPE)) / 3
    return {"main": early + _SHAPE_WEIGHT * shape, "shape-only": oddness, "timing-only": early}
