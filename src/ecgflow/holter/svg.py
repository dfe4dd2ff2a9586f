"""What the page's drawings share."""

import numpy as np

from ecgflow.signal.sliding import runs

_UNITS_A_STEP = 4


def path(across: np.ndarray, down: np.ndarray) -> str:
    """An SVG path that lifts the pen at each NaN."""
    known = np.isfinite(down)
    pens = np.where(np.r_[False, known[:-1]], "L", "M")
    points = zip(pens[known], across[known], down[known], strict=True)
    return "".join(f"{pen}{x:.1f} {y:.1f}" for pen, x, y in points)


def even_path(down: np.ndarray, step: float) -> tuple[str, float]:
    """As `path` for points `step` apart, in a third of the bytes; and the scale to draw it at."""
    scale, parts = step / _UNITS_A_STEP, []
    for first, stop in runs(np.isfinite(down)).tolist():
        heights = np.rint(down[first:stop] / scale).astype(int)
        moves = f" {_UNITS_A_STEP} ".join(map(str, [0, *np.diff(heights).tolist()]))
        parts.append(f"M{first * _UNITS_A_STEP} {heights[0]}l0 {moves}")
    return "".join(parts), scale


def dots(across: np.ndarray, down: np.ndarray) -> str:
    """A path that a round pen draws as dots. Those on one whole unit are drawn once."""
    points = np.rint(np.column_stack([across, down]))
    known = points[np.isfinite(points).all(axis=1)].astype(int)
    return "".join(f"M{x} {y}h0" for x, y in np.unique(known, axis=0).tolist())
