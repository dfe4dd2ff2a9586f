"""What a loose lead, a moving patient or an overloaded amplifier puts on a wire, for training."""

import numpy as np
from scipy.signal import butter, lfilter, sosfilt

from ecgflow.data.simulated_motion import motion
from ecgflow.signal.mains import MAINS_HZ

KINDS = ("hiss", "coloured", "rumble", "motion", "hum", "breathing", "rails", "pops")


def artefact(kind: str, length: int, fs: float, rng: np.random.Generator) -> np.ndarray:
    """One lead of one of `KINDS`, with a range of about 1."""
    time, white = np.arange(length) / fs, rng.normal(size=length)

    def band(low: float, high: float) -> np.ndarray:
        sections = butter(
            rng.integers(1, 5), (low, min(high, 0.49 * fs)), "band", fs=fs, output="sos"
        )
        return np.asarray(sosfilt(sections, white))

    def tone(hertz: float, harmonics: float) -> np.ndarray:
        phase = 2 * np.pi * hertz * time
        sizes = [1, *(harmonics * rng.random(2) ** 2)]
        return np.asarray(
            np.sum([s * np.sin(n * phase + 7 * rng.random()) for n, s in enumerate(sizes, 1)], 0)
        )

    if kind == "hiss":
        wave = white if rng.random() < 0.5 else band(rng.uniform(5, 25), 150)
    elif kind == "coloured":
        spectrum = np.fft.rfft(white)
        spectrum /= (np.fft.rfftfreq(length, 1 / fs) + 0.2) ** rng.uniform(0.2, 1.2)
        wave = np.fft.irfft(spectrum, length)
    elif kind == "rumble":
        wave = band(rng.uniform(0.4, 2), rng.uniform(7, 25))
    elif kind == "motion":
        wave = motion(length, fs, rng)
    elif kind == "hum":
        wave = tone(rng.choice(MAINS_HZ) + rng.normal(0, 0.15), 0.4)
        wave *= 1 + 0.4 * rng.random() * tone(rng.uniform(0.1, 1), 1) / 2
        wave = wave.clip(-1, 1) if rng.random() < 0.3 else wave
    elif kind == "breathing":
        wave = tone(rng.uniform(0.1, 0.7), 0.4)
    elif kind == "rails":
        slow = (
            band(0.1, rng.uniform(0.5, 5)) if rng.random() < 0.6 else tone(rng.uniform(0.2, 3), 0)
        )
        wave = (slow / slow.std() * rng.uniform(2, 40)).clip(-1, 1)
    else:
        pops = white * (rng.random(length) < rng.uniform(0.5, 5) / fs)
        wave = lfilter([1], [1, -np.exp(-1 / (fs * 10 ** rng.uniform(-2.5, 0)))], pops)
    wave = (wave - wave.mean()) / (np.ptp(wave) + 1e-12)
    return np.asarray(wave + 10 ** rng.uniform(-4, -1.7) * rng.normal(size=length))
