"""A simulated cohort, written as WFDB files. It exercises the pipeline and supports no claim.

A beat is a sum of Gaussian waves, each seen differently by two leads. Patients differ in their
waves, rate, ectopic foci, rhythms, noise, sampling rate and lead order.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import wfdb
from scipy.signal import lfilter

from ecgflow.config.schema import Simulation
from ecgflow.data.local_copy import LISTING
from ecgflow.seals import sha256

# Rows are waves: centre (s from R), width (s), height in each lead (mV). P is first and T last.
_P = [-0.17, 0.022, 0.13, 0.06]
_NARROW = [_P, [-0.028, 0.008, -0.12, 0.1], [0, 0.01, 1.2, -0.7], [0.03, 0.01, -0.28, -0.25]]
_LEFT_BLOCK = [_P, [-0.03, 0.016, 0.5, -0.3], [0, 0.02, 0.6, -1.0], [0.04, 0.018, 0.65, -0.6]]
_RIGHT_BLOCK = [_P, [-0.025, 0.008, -0.1, 0.25], [0, 0.011, 0.9, -0.4], [0.06, 0.024, -0.45, 0.8]]
_CONDUCTED = {
    "N": [*_NARROW, [0.27, 0.05, 0.3, 0.12]],
    "L": [*_LEFT_BLOCK, [0.3, 0.055, -0.3, 0.4]],
    "R": [*_RIGHT_BLOCK, [0.29, 0.05, 0.25, -0.2]],
}
_VENTRICULAR = [[0, 0.028, 1.5, -1.1], [0.06, 0.028, -0.5, -0.3], [0.28, 0.07, -0.5, 0.4]]
_RHYTHM_ODDS = {"N": 0.7, "B": 0.08, "SVTA": 0.08, "VT": 0.05, "AFIB": 0.09}
EMERGENCIES = ("VT", "VF", "ASYS")
_LONGEST_CYCLE = 4.0


@dataclass(frozen=True)
class SimulatedRecord:
    signals: np.ndarray
    """Samples by two leads, in mV."""
    fs: int
    lead_names: list[str]
    marks: list[tuple[int, str, str]]
    """Sample, symbol and note of each annotation."""


def write_cohort(folder: Path, simulation: Simulation) -> None:
    """Write the records and their checksums, as a publisher would."""
    for index in range(simulation.patients):
        emergency = EMERGENCIES[index // 2 % len(EMERGENCIES)] if simulation.emergencies else ""
        record = simulate_record(simulation.seed, index, simulation.minutes * 60, emergency)
        write_record(folder / f"sim{index:04d}", record)
    write_listing(folder)


def write_listing(folder: Path) -> None:
    files = sorted(file for file in folder.iterdir() if file.name != LISTING)
    (folder / LISTING).write_text("".join(f"{sha256(file)} {file.name}\n" for file in files))


def write_record(path: Path, record: SimulatedRecord) -> None:
    samples, symbols, notes = zip(*record.marks, strict=True)
    annotation = wfdb.Annotation(
        path.name, "atr", np.array(samples), list(symbols), aux_note=list(notes), fs=record.fs
    )
    wfdb.write_signals(
        path,
        np.clip(record.signals, -10, 10),
        fs=record.fs,
        kind="physical",
        formats="212",
        channel_names=record.lead_names,
        units=["mV"] * len(record.lead_names),
        adc_gain=[200.0] * len(record.lead_names),
        baseline=[0] * len(record.lead_names),
        comments=["Simulated by ecgflow. No person was recorded."],
        annotations={"atr": annotation},
    )


def simulate_record(seed: int, index: int, seconds: float, emergency: str = "") -> SimulatedRecord:
    """Patient `index` of the cohort that `seed` draws. The index also sets the sampling rate.

    `emergency`, one of `EMERGENCIES`, begins soon after the middle.
    """
    rng = np.random.default_rng([seed, index])
    fs = (360, 250, 128)[index % 3]
    usual = {2: "L", 4: "R"}.get(index % 5, "N")
    conducted = _vary(np.array(_CONDUCTED[usual]), rng, 0.18)
    foci = [_vary(np.array(_VENTRICULAR), rng, 0.25) * [1, 1, sign, sign] for sign in (1, -1)]
    focus_odds = rng.dirichlet([0.6, 0.4])
    ectopic_p = _vary(np.array([_P]), rng, 0.25)[0] * [0.8, 1, rng.choice([-0.8, 0.6]), 1]

    time = np.arange(round(seconds * fs)) / fs
    signals = np.zeros((len(time), 2))
    marks: list[tuple[int, str, str]] = []
    current = ""
    for at, interval, kind, rhythm in _beats(rng, seconds, emergency):
        if interval > _LONGEST_CYCLE:
            start, stop = at - interval + 0.4, at - 0.6
            marks.append((round(start * fs), "+", f"({emergency}"))
            current = emergency
            if emergency == "VF":
                span = slice(round(start * fs), round(stop * fs))
                signals[span] += fibrillation(rng, len(time[span]), fs)
        waves = conducted.copy()
        focus = foci[rng.choice(2, p=focus_odds)]
        if kind == "A":
            waves[0] = ectopic_p
        elif kind == "V":
            waves = focus.copy()
        elif kind == "F":
            share = rng.uniform(0.35, 0.6)
            waves = np.vstack([focus * [1, 1, share, share], waves * [1, 1, 1 - share, 1 - share]])
        near = slice(max(0, round((at - 0.4) * fs)), round((at + 0.8) * fs))
        if rhythm == "AFIB":
            waves[waves[:, 0] < -0.1, 2:] = 0
            span = slice(max(0, round((at - interval) * fs)), round(at * fs))
            signals[span] += 0.04 * np.sin(2 * np.pi * rng.uniform(5, 8) * time[span, None])
        # Repolarisation shortens with the cycle; the QRS does not.
        waves[waves[:, 0] > 0.15, :2] *= (min(interval, 1.3) / 0.85) ** 0.4
        waves = _vary(waves, rng, 0.03)
        breathing = 1 + 0.06 * np.sin(2 * np.pi * 0.25 * at)
        bumps = np.exp(-0.5 * ((time[near, None] - at - waves[:, 0]) / waves[:, 1]) ** 2)
        signals[near] += breathing * bumps @ waves[:, 2:]
        if rhythm != current:
            marks.append((max(0, round((at - 0.15) * fs)), "+", f"({rhythm}"))
            current = rhythm
        marks.append((round(at * fs), usual if kind == "N" else kind, ""))

    signals = signals * rng.lognormal(0, 0.25) + _noise(rng, time, fs)
    order = [1, 0] if index % 7 == 3 else [0, 1]
    return SimulatedRecord(signals[:, order], fs, [("MLII", "V1")[i] for i in order], marks)


def _vary(waves: np.ndarray, rng: np.random.Generator, spread: float) -> np.ndarray:
    return np.asarray(waves * rng.lognormal(0, spread * np.array([0.4, 0.6, 1, 1]), waves.shape))


def _beats(
    rng: np.random.Generator, seconds: float, emergency: str
) -> Iterator[tuple[float, float, str, str]]:
    """Yield each beat's time, the interval before it, its kind and its rhythm."""
    resting = 60 / rng.uniform(48, 112)
    ectopy = rng.uniform([0.01, 0.01, 0.0], [0.08, 0.1, 0.04])
    rhythm_odds = rng.dirichlet(12 * np.array(list(_RHYTHM_ODDS.values())))
    at, pause, rhythm = 0.0, 0.0, "N"
    while True:
        beats = rng.integers(4, 10) if rhythm in ("SVTA", "VT") else 24
        silence = 0.0
        if emergency and at > seconds / 2 and rhythm == "N":
            rhythm, beats = ("VT", 40) if emergency == "VT" else (rhythm, beats)
            silence, emergency = {"VF": 16.0, "ASYS": 4.5}.get(emergency, 0.0), ""
        for count in range(beats):
            sinus = resting * (1 + 0.04 * np.sin(1.6 * at) + 0.06 * np.sin(0.05 * at))
            kind = {"SVTA": "A", "VT": "V", "B": "NV"[count % 2], "AFIB": "N"}.get(rhythm) or str(
                rng.choice(list("AVFN"), p=[*ectopy, 1 - ectopy.sum()])
            )
            earliness = {"N": 1.0, "F": 0.94, "A": 0.7, "V": 0.64}[kind]
            interval = sinus * earliness * rng.lognormal(0, 0.015 if kind in "NF" else 0.07)
            if rhythm == "AFIB":
                interval = 0.3 + rng.gamma(3, 0.15 * resting)
            elif rhythm in ("SVTA", "VT"):
                interval = rng.uniform(0.36, 0.42)
            elif kind in "NF":
                interval += pause
            # A ventricular beat leaves the sinus node running; an atrial one resets it.
            pause = {"V": max(0.0, sinus - interval), "A": 0.1 * sinus}.get(kind, 0.0)
            interval, silence = max(interval, silence), 0.0
            at += interval
            if at > seconds - 0.1:
                return
            yield at, interval, kind, rhythm
        rhythm = str(rng.choice(list(_RHYTHM_ODDS), p=rhythm_odds)) if rhythm == "N" else "N"


def fibrillation(rng: np.random.Generator, length: int, fs: float) -> np.ndarray:
    """`length` samples by two leads, in mV: waves near 5 Hz, whose rate and size wander."""
    chaos = rng.random()  # From flutter to fibrillation.
    knots = np.linspace(0, length, int(2 * length / fs) + 2)
    hertz, *sizes = (
        np.interp(np.arange(length), knots, middle * rng.lognormal(0, chaos * spread, len(knots)))
        for middle, spread in ((rng.uniform(4, 6), 0.2), (0.45, 0.5), (0.3, 0.5))
    )
    return np.asarray(np.sin(2 * np.pi * np.cumsum(hertz) / fs)[:, None] * np.transpose(sizes))


def _noise(rng: np.random.Generator, time: np.ndarray, fs: int) -> np.ndarray:
    """Baseline wander, mains hum, and muscle noise that comes in bursts."""
    seconds = time[:, None]
    noise = rng.uniform(0, 0.02) * np.sin(2 * np.pi * rng.choice([50, 60]) * seconds)
    for hertz in rng.uniform(0.03, 0.35, 3):
        noise = noise + rng.uniform(0.02, 0.15) * np.sin(
            2 * np.pi * hertz * seconds + rng.random(2)
        )
    bursts = np.repeat(rng.random(len(time) // (2 * fs) + 1) < 0.04, 2 * fs)[: len(time), None]
    muscle = lfilter(
        [1], [1, -0.5], rng.normal(0, rng.uniform(0.005, 0.02), (len(time), 2)), axis=0
    )
    return np.asarray(noise + muscle * (1 + 4 * bursts))
