"""What a moving electrode adds to an ECG, for training."""

import numpy as np
from scipy.signal import butter, fftconvolve, sosfilt


def motion(length: int, fs: float, rng: np.random.Generator) -> np.ndarray:
    """Coloured noise that comes and goes, with jolts of an electrode. Its spread is 1."""
    top = rng.choice([rng.uniform(2, 8), rng.uniform(8, 40)], p=[0.7, 0.3])
    band = butter(
        rng.integers(1, 3), (rng.uniform(0.5, top / 2), top), "bandpass", fs=fs, output="sos"
    )
    knots = rng.normal(0, rng.uniform(0, 0.9), int(length / fs / rng.uniform(0.125, 1)) + 2)
    envelope = np.exp(np.interp(np.linspace(0, len(knots) - 1, length), range(len(knots)), knots))
    noise = sosfilt(band, rng.normal(size=length)) * envelope
    noise /= noise.std()
    time = np.arange(round(fs)) / fs
    for _ in range(rng.integers(4)):
        rise, fall = rng.uniform(0.008, 0.06), np.exp(rng.uniform(np.log(0.02), np.log(0.4)))
        jolt = (1 - np.exp(-((time / rise) ** 2))) * np.exp(-time / fall)
        jolts = rng.laplace(size=length) * (rng.random(length) < rng.uniform(0.1, 1.5) / fs)
        noise += fftconvolve(jolts, jolt / jolt.max())[:length] * rng.uniform(0.5, 3)
    noise = sosfilt(butter(2, 0.5, "highpass", fs=fs, output="sos"), noise)
    return np.asarray(noise / noise.std())
