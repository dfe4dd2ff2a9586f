"""Some beats of each group, cut out once, so that a review need not search the file for them."""

from dataclasses import dataclass

import numpy as np

BEFORE_SECONDS, AFTER_SECONDS = 0.3, 0.45
_OVERLAID, _MEASURED = 20, 200


@dataclass(frozen=True)
class Overlays:
    groups: np.ndarray
    shapes: np.ndarray
    """Beats by leads by samples, in the recording's unit."""
    heights: np.ndarray
    """For each lead, how tall its usual beat is."""
    centres: np.ndarray
    """For each lead, the level halfway up that beat."""


def cut_overlays(
    samples: np.ndarray, rate: float, times: np.ndarray, groups: np.ndarray
) -> Overlays:
    """From cleaned `samples` by leads, at `rate` Hz. The beats are spread evenly over the time."""
    offsets = np.arange(-round(BEFORE_SECONDS * rate), round(AFTER_SECONDS * rate) + 1)

    def spread(rows: np.ndarray, most: int) -> np.ndarray:
        return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]

    def cut(seconds: np.ndarray) -> np.ndarray:
        at = np.rint(seconds * rate).astype(int)[:, None] + offsets
        return samples[at.clip(0, len(samples) - 1)].transpose(0, 2, 1)

    members = (np.flatnonzero(groups == group) for group in range(groups.max(initial=0) + 1))
    rows = np.concatenate([spread(own, _OVERLAID) for own in members])
    moments = times[groups > 0] if groups.any() else np.arange(0, len(samples) / rate)
    usual = cut(spread(moments, _MEASURED))
    top, bottom = np.median(usual.max(2), axis=0), np.median(usual.min(2), axis=0)
    return Overlays(groups[rows], cut(times[rows]), top - bottom, (top + bottom) / 2)
