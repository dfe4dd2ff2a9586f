"""Augment a training record, since few records hold a pause, an extreme rate or a loose lead."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from ecgflow.data.recording import Annotations, Recording
from ecgflow.data.simulate import fibrillation
from ecgflow.monitor.alerts import VENTRICULAR_FIBRILLATION
from ecgflow.monitor.artefacts import KINDS, artefact
from ecgflow.monitor.episodes import Reference
from ecgflow.monitor.features import FeatureExtractor, Features

_SECONDS_BETWEEN_EDITS, _SECONDS_BETWEEN_ARTEFACTS = 60, 47
_SECONDS_BETWEEN_RUNS = 101
_CLIP_SECONDS, _RETIMED_SECONDS = 20, 180
_MOVEMENTS, _SHAKEN_CLIPS, _SHAKEN_SECONDS = ("rumble", "motion"), 6, 60
# Long records are cut here: more of one patient teaches little.
_LONGEST_SECONDS = 3600


def augment(
    recording: Recording, labels: Annotations, speeds: list[float], rng: np.random.Generator
) -> Iterator[tuple[Features, Reference]]:
    """The record as it is, one lead of it, edited copies, and streams that begin badly."""
    fs = recording.fs
    samples = recording.read(0, round(_LONGEST_SECONDS * fs))
    leads = samples.shape[1]
    reference = Reference.of(labels, recording.length, fs)
    yield extract(samples, fs), reference
    yield extract(samples[:, [rng.integers(leads)]], fs), reference
    for speed in speeds:
        edited = samples[:, : rng.integers(leads) + 1].copy()
        left = Reference.of(_edit(edited, labels, fs, rng), recording.length, fs * speed)
        left = _insert_runs(edited, left, fs * speed, rng)
        left = _spoil(edited, left, fs * speed, rng)
        yield extract(edited, fs * speed), left
    if len(reference.beat_times) > 1:
        for rates in ((18, 45), (130, 260)):
            part = samples[: round(_RETIMED_SECONDS * fs), : rng.integers(leads) + 1]
            part, moved = _retime(part, reference, fs, 60 / rng.uniform(*rates))
            # Holter tapes pass little hiss, and other recorders more.
            part += _sizes(part) * rng.uniform(0, 0.025) * rng.normal(size=part.shape)
            yield extract(part, fs), moved

    for _ in range(_SHAKEN_CLIPS if len(samples) > (_CLIP_SECONDS + _SHAKEN_SECONDS) * fs else 0):
        yield _shaken(samples[:, : rng.integers(leads) + 1], reference, fs, rng)

    # With no beats before it, nothing says how large a signal is.
    size = round(_CLIP_SECONDS * fs)
    for start in rng.permutation(reference.labelled(VENTRICULAR_FIBRILLATION))[:8]:
        first, stop = np.round(start * fs).astype(int)
        if len(clip := samples[first : min(stop, first + size), : rng.integers(leads) + 1]):
            yield extract(clip, fs), _throughout("VF")
            # Fibrillation grows slower and finer as it lasts.
            for gain in 0.15 ** rng.random(3):
                before, rate = samples[:size, : clip.shape[1]], fs * rng.uniform(0.6, 1.2)
                after = np.vstack([before, before[-1] + gain * (clip - clip[0])])
                edges = np.array([0, len(before), len(after)]) / rate
                labelled = Reference(
                    np.empty(0), np.empty(0, str), edges, np.array(["NOISE", "VF"])
                )
                yield extract(after, rate), labelled
    for kind in rng.choice(KINDS, 2):
        clip = np.transpose([artefact(kind, size, fs, rng) for _ in range(rng.integers(1, 3))])
        yield extract(clip, fs), replace(_throughout(""), artefacts=np.array([[-9.0, 99.0]]))


def extract(samples: np.ndarray, fs: float) -> Features:
    features = FeatureExtractor(fs, samples.shape[1]).extract(samples)
    return replace(features, beat_leads=features.beat_leads.astype(np.float32))


def _sizes(samples: np.ndarray) -> np.ndarray:
    return np.asarray(np.ptp(np.percentile(np.nan_to_num(samples[::7]), [0.5, 99.5], axis=0), 0))


def _throughout(rhythm: str) -> Reference:
    edges = np.array([-_CLIP_SECONDS, _CLIP_SECONDS], float)
    return Reference(np.empty(0), np.empty(0, str), edges, np.array([rhythm]))


def _retime(
    samples: np.ndarray, reference: Reference, fs: float, cycle: float
) -> tuple[np.ndarray, Reference]:
    """The same beats about `cycle` seconds apart, each QRS as wide as it was."""
    beats, end = reference.beat_times, len(samples) / fs
    cycles = np.diff(beats)
    # Flutter has no beats, and is left as it is.
    new = np.where(cycles > 2.5, cycles, (cycles * cycle / np.median(cycles)).clip(0.22))
    moved = beats[0] + np.r_[0, np.cumsum(new)]
    # A slow heart waits longer between T and P; a fast one shortens all but the QRS.
    room = np.minimum(new, cycles)
    kept = (0.6 * room, 0.3 * room) if cycle > 1 else (0.36 * room.clip(0, 0.25),) * 2
    old_knots, new_knots = (
        np.r_[0, np.c_[at[:-1] + kept[0], at[1:] - kept[1]].ravel()] for at in (beats, moved)
    )
    length = min(np.interp(end, old_knots, new_knots), end)
    places = np.interp(np.arange(round(length * fs)) / fs, new_knots, old_knots) * fs
    retimed = np.transpose([np.interp(places, np.arange(len(x)), x) for x in samples.T])
    edges = np.interp(reference.rhythm_edges, old_knots, new_knots)
    return retimed, replace(reference, beat_times=moved, rhythm_edges=edges)


def _insert_runs(
    samples: np.ndarray, reference: Reference, fs: float, rng: np.random.Generator
) -> Reference:
    """Write runs in place, of the patient's own lone ventricular beats. Few records have any."""
    times, classes = reference.beat_times, reference.beat_classes
    end = len(samples) / fs - 15
    lone = times[:-1][(classes[:-1] == "V") & (np.diff(times) > 0.65) & (times[:-1] < end)]
    lone = lone[lone > 1]
    for at in np.arange(31, end, _SECONDS_BETWEEN_RUNS) if len(lone) else ():
        first, cycle = np.searchsorted(times, at), rng.uniform(0.22, 0.56)
        if first == len(times) or times[first] > at + 2:
            continue
        cycles = cycle * rng.lognormal(0, 0.06, rng.integers(4, 16))
        run = times[first] + rng.uniform(0.4, 0.6) + np.cumsum(cycles) - cycles[0]
        stop = np.searchsorted(times, run[-1] + 0.7)
        if stop == len(times) or times[stop] > at + 14:
            continue
        # From before the QRS to the end of the T wave, which shortens with the cycle.
        offsets = np.arange(-0.12, min(0.5, 0.12 + cycle), 1 / fs)
        places = rng.choice(lone) + np.interp(
            offsets, [-0.12, 0.08, offsets[-1]], [-0.12, 0.08, 0.5]
        )
        beat = samples[np.round(places * fs).astype(int)]
        beat = beat - np.linspace(beat[0], beat[-1], len(beat))
        span = samples[round((run[0] - 0.12) * fs) : round((times[stop] - 0.18) * fs)]
        span[:] = np.linspace(span[0], span[-1], len(span))
        for start in np.round((run - 0.12) * fs).astype(int):
            samples[start : start + len(beat)] += beat * rng.lognormal(0, 0.1)
        times = np.r_[times[: first + 1], run, times[stop:]]
        classes = np.r_[classes[: first + 1], ["V"] * len(run), classes[stop:]]
    return replace(reference, beat_times=times, beat_classes=classes)


def _spoil(
    samples: np.ndarray, reference: Reference, fs: float, rng: np.random.Generator
) -> Reference:
    """Write artefacts in place: over the ECG, in place of one lead, or in place of all."""
    spans, kept = [], np.ones(len(reference.beat_times), bool)
    sizes = _sizes(samples)
    for at in np.arange(5, len(samples) / fs - 25, _SECONDS_BETWEEN_ARTEFACTS):
        how, kind = rng.choice(["over", "burst", "one", "all"]), rng.choice(KINDS)
        if how == "burst" and rng.random() < 0.6:
            kind = rng.choice(_MOVEMENTS)
        seconds = rng.uniform(0.7, 3) if how == "burst" else rng.uniform(4, 20)
        part = samples[round(at * fs) : round((at + seconds) * fs)]
        noise = sizes * np.transpose([artefact(kind, len(part), fs, rng) for _ in sizes])
        if how == "over":
            part += noise * rng.uniform(0.1, 4 if kind in ("hum", "breathing") else 0.9, len(sizes))
        elif how == "burst":
            part += noise * rng.uniform(0.5, 3)
        elif how == "one" and len(sizes) > 1:
            lead = rng.integers(len(sizes))
            part[:, lead] = part[0, lead] + noise[:, lead] * rng.uniform(0.3, 4)
        else:
            part[:] = part[0] + noise * np.exp(rng.uniform(np.log(0.6), np.log(10)))
            kept &= (reference.beat_times < at) | (reference.beat_times > at + seconds)
            spans.append((at, at + seconds))
    return replace(
        reference,
        beat_times=reference.beat_times[kept],
        beat_classes=reference.beat_classes[kept],
        artefacts=np.reshape(spans, (-1, 2)),
    )


def _shaken(
    samples: np.ndarray, reference: Reference, fs: float, rng: np.random.Generator
) -> tuple[Features, Reference]:
    """A clip that ends in motion, for so long that the levels and shapes adapt to it."""
    calm, shaken = round(_CLIP_SECONDS * fs), round(_SHAKEN_SECONDS * fs)
    first = rng.integers(len(samples) - calm - shaken + 1)
    clip, kind = samples[first : first + calm + shaken].copy(), rng.choice(_MOVEMENTS)
    noise = np.transpose([artefact(kind, shaken, fs, rng) for _ in clip.T])
    # Leads share electrodes, and so some of their noise.
    noise += rng.uniform(-0.9, 0.9) * noise[:, ::-1]
    level, shown = 0.12 * 15 ** rng.random(), rng.random() < 0.7
    noise *= level * _sizes(clip) / noise.std(0)
    clip[calm:] = noise + (clip[calm:] if shown else clip[calm])
    times, edges = reference.beat_times - first / fs, reference.rhythm_edges - first / fs
    moved = replace(reference, beat_times=times, rhythm_edges=edges)
    if level > 0.35 or not shown:
        moved = replace(moved, artefacts=np.array([[_CLIP_SECONDS, 99.0]]))
    return extract(clip, fs), moved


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
        part += size * rng.uniform(0, 0.02) * rng.integers(2) * rng.normal(size=part.shape)
        part += size * rng.uniform(0.003, 0.03) * (noise / noise.std() + rng.random() * 2 * waves)
    order = sorted(changes)
    rhythms = np.array([changes[sample] for sample in order], str)
    return Annotations(beats[kept], labels.beat_symbols[kept], np.array(order, int), rhythms)
