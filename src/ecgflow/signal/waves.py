"""P, Q, R, S and T measurements, and each beat's likeness to its patient's usual beat."""

import numpy as np

STEP_S = 0.005
OFFSETS_S = np.arange(-56, 89) * STEP_S
_TINY = 1e-3


def _span(start_s: float, stop_s: float) -> slice:
    return slice(round(start_s / STEP_S) + 56, round(stop_s / STEP_S) + 57)


_PARTS = {"p": _span(-0.28, -0.08), "qrs": _span(-0.08, 0.1), "t": _span(0.12, 0.44)}


def level(segments: np.ndarray) -> np.ndarray:
    """Put each segment, sampled at `OFFSETS_S`, on its own PQ level."""
    return np.asarray(segments - segments[:, _span(-0.1, -0.06)].mean(axis=1, keepdims=True))


def wave_features(segments: np.ndarray) -> dict[str, np.ndarray]:
    """Each wave's height (mV) and time from the annotated peak (s), and the QRS's shape."""
    features = {}
    searches = {
        "p": (_PARTS["p"], np.abs),
        "q": (_span(-0.08, 0), np.negative),
        "r": (_span(-0.04, 0.04), np.positive),
        "s": (_span(0, 0.1), np.negative),
        "t": (_PARTS["t"], np.abs),
    }
    for wave, (span, prominence) in searches.items():
        peak = prominence(segments[:, span]).argmax(axis=1) + span.start
        features[f"{wave}_height"] = segments[np.arange(len(segments)), peak]
        features[f"{wave}_time"] = OFFSETS_S[peak]
    return features | _qrs_shape(segments)


def usual_beat(segments: np.ndarray, earliness: np.ndarray) -> np.ndarray:
    """The median of the beats that are not early. It reads no label."""
    return np.asarray(np.median(segments[earliness >= np.quantile(earliness, 0.4)], axis=0))


def likeness_features(segments: np.ndarray, usual: np.ndarray) -> dict[str, np.ndarray]:
    """How consecutive beats differ from `usual`, so that a patient's own shape cancels."""
    features = {}
    size = np.ptp(usual) + _TINY
    for part, span in _PARTS.items():
        distance = np.log(np.std(segments[:, span] - usual[span], axis=1) / size + _TINY)
        features[f"{part}_correlation"] = _correlation(segments[:, span], usual[None, span])
        features[f"{part}_distance"] = distance
        features[f"{part}_distance_to_typical"] = distance - np.quantile(distance, 0.3)
    usual_shape = _qrs_shape(usual[None])
    for name, values in _qrs_shape(segments).items():
        features[f"{name}_to_usual"] = values - usual_shape[name]
    # Noise disturbs neighbours too; an ectopic beat usually stands alone.
    padded = np.pad(features["qrs_distance"], 1, "reflect")
    features["qrs_distance_to_neighbours"] = padded[1:-1] - np.minimum(padded[:-2], padded[2:])
    return features


def _qrs_shape(segments: np.ndarray) -> dict[str, np.ndarray]:
    """Logarithms of size, steepness and two widths that need no onset or offset to be found."""
    qrs = segments[:, _span(-0.1, 0.12)]
    size = np.ptp(qrs, axis=1) + _TINY
    slopes = np.abs(np.diff(qrs, axis=1))
    energy = slopes**2 + 1e-9
    energy /= energy.sum(axis=1, keepdims=True)
    times = np.arange(slopes.shape[1]) * STEP_S
    return {
        "qrs_size": np.log(size),
        "qrs_slope": np.log(slopes.max(axis=1) / size + _TINY),
        "qrs_spread": 0.5 * np.log(energy @ times**2 - (energy @ times) ** 2 + 1e-6),
        "qrs_area": np.log(np.abs(qrs).mean(axis=1) / size + _TINY),
    }


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first = first - first.mean(axis=1, keepdims=True)
    second = second - second.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return np.asarray(np.vecdot(first, second) / (norms + 1e-6))
