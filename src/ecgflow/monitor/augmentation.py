"""Augment a training record, since few records hold a pause or a fast rhythm."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from ecgflow.data.recording import Annotations, Recording
from ecgflow.data.simulate import fibrillation
from ecgflow.monitor.episodes import Reference
from ecgflow.monitor.features import FeatureExtractor, Features

_SECONDS_BETWEEN_EDITS = 60
# Long records are cut here: more of one patient teaches little.
_LONGEST_SECONDS = 3600


def augment(
    recording: Recording, labels: Annotations, speeds: list[float], rng: np.random.Generator
) -> Iterator[tuple[Features, Reference]]:
    """The record as it is, one lead of it, and an edited copy at each multiple of its speed."""
    fs = recording.fs
    samples = recording.read(0, round(_LONGEST_SECONDS * fs))
    leads = samples.shape[1]

    def extract(values: np.ndarray, rate: float) -> Features:
        features = FeatureExtractor(rate, values.shape[1]).extract(values)
        return replace(features, beat_leads=features.beat_leads.astype(np.float32))

    reference = Reference.of(labels, recording.length, fs)
    yield extract(samples, fs), reference
    yield extract(samples[:, [rng.integers(leads)]], fs), reference
    for speed in speeds:
        edited = samples[:, : rng.integers(leads) + 1].copy()
        left = _edit(edited, labels, fs, rng)
        yield extract(edited, fs * speed), Reference.of(left, recording.length, fs * speed)


def _edit(
    samples: np.ndarray, labels: Annotations, fs: float, rng: np.random.Generator
) -> Annotations:
    """Write pauses, blocked P waves, flutter and faint stretches in place, and label them."""
    beats = labels.beat_samples
    changes = dict(zip(labels.rhythm_samples, labels.rhythms, strict=True))
    kept = np.ones(len(beats), bool)
    for at in np.arange(30 * fs, len(samples) - 30 * fs, _SECONDS_BETWEEN_EDITS * fs):
        first, stop = np.searchsorted(beats, [at, at + rng.uniform(2, 12) * fs])
        if stop - first < 2 or stop == len(beats) or beats[stop] - at > 20 * fs:
            continue
        # From just before a QRS to just before a P wave, or a QRS if the heart is fast.
        starts = beats[first:stop] - round(0.09 * fs)
        margins = np.minimum(np.diff(beats[first : stop + 1]) // 3, fs // 3)
        ends = (beats[first + 1 : stop + 1] - margins).astype(int)
        part = samples[starts[0] : ends[-1]]
        size, line = np.ptp(part, axis=0), np.linspace(part[0], part[-1], len(part))
        kind = rng.choice(["faint", "arrest", "block", "flutter"], p=[0.3, 0.3, 0.3, 0.1])
        if kind == "faint":
            part[:] = line + (part - line) * rng.uniform(0.1, 0.4)
            continue
        kept[first:stop] = False
        if kind != "block":
            part[:] = line
        if kind == "flutter":
            part += size * rng.uniform(0.3, 1.5) * fibrillation(rng, len(part), fs)[:, : len(size)]
            earlier = sorted(sample for sample in changes if sample <= ends[-1])
            changes |= {ends[-1]: changes[earlier[-1]] if earlier else ""}
            changes |= {
                sample: "VFL" for sample in [starts[0], *earlier] if starts[0] <= sample < ends[-1]
            }
        for start, end in zip(starts, ends, strict=True) if kind == "block" else ():
            samples[start:end] = np.linspace(samples[start], samples[end], max(0, end - start))
        noise = rng.normal(size=part.shape)
        noise = uniform_filter1d(noise, round(fs * rng.uniform(0.01, 0.12)), axis=0)
        waves = np.sin(2 * np.pi * rng.uniform(3, 7) * np.arange(len(part)) / fs)[:, None]
        part += size * rng.uniform(0.003, 0.03) * (noise / noise.std() + rng.random() * 2 * waves)
    order = sorted(changes)
    rhythms = np.array([changes[sample] for sample in order], str)
    return Annotations(beats[kept], labels.beat_symbols[kept], np.array(order, int), rhythms)
