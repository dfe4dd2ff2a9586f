"""The loops of an image, as in Bao, Liu and Iuricich 2022 (arXiv:2204.09783)."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import distance_transform_edt

from ecgflow.errors import EcgflowError
from ecgflow.topology.planar import Loop, planar_loops

_CLEAN_BORDER = 0.9


def find_ink(images: np.ndarray, threshold: float | None = None) -> tuple[np.ndarray, str]:
    """How far each pixel lies on the ink's side of the threshold, and that rule in words.

    The background is whatever the borders hold, be it dark or light. If it is one value, all else
    is ink, as in MNIST. If it varies, the threshold is halfway between black and white.
    """
    borders = np.hstack([images[:, [0, -1]].swapaxes(1, 2), images[:, :, [0, -1]]])
    low, high = images.min(), images.max()
    is_light = np.median(borders) > (low + high) / 2
    if threshold is None:
        paper = high if is_light else low
        threshold = paper if np.mean(borders == paper) >= _CLEAN_BORDER else (low + high) / 2
    elif not low <= threshold <= high:
        raise EcgflowError(f"The threshold must lie among the pixels' values, {low:g} to {high:g}.")
    if is_light:
        return threshold - images, f"whatever is below {threshold:g}"
    return images - threshold, f"whatever is above {threshold:g}"


def distance_field(ink: ArrayLike) -> np.ndarray:
    """Distance to ink minus distance to background, scaled to [0, 1]; zero if either is absent."""
    ink = np.asarray(ink, bool)
    if ink.all() or not ink.any():
        return np.zeros(ink.shape)
    field = distance_transform_edt(~ink) - distance_transform_edt(ink)
    return np.asarray((field - field.min()) / np.ptp(field))


def field_loops(field: ArrayLike) -> list[Loop]:
    """The loops of `{field <= level}`, the longest first, with cycles as `(row, column)` points.

    Pixels are vertices, each square is cut from top right to bottom left, and a simplex takes its
    largest vertex's value. Their code reduces a matrix; `planar` needs none.
    """
    field = np.asarray(field, np.float64)
    if field.ndim != 2 or min(field.shape) < 2 or not np.isfinite(field).all():
        raise ValueError(f"field must be finite and at least 2 by 2; its shape is {field.shape}")
    points, triangles, neighbours = _grid(*field.shape)
    corners = field.ravel()[triangles]
    sides = np.maximum(corners[:, [1, 2, 0]], corners[:, [2, 0, 1]])
    return planar_loops(points, triangles, neighbours, sides, np.maximum(sides[:, 0], sides[:, 1]))


@lru_cache(maxsize=1)
def _grid(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    vertex = np.arange(rows * columns).reshape(rows, columns)
    upper = [vertex[:-1, :-1], vertex[:-1, 1:], vertex[1:, :-1]]
    lower = [vertex[1:, 1:], vertex[1:, :-1], vertex[:-1, 1:]]
    numbers = np.arange(2 * upper[0].size).reshape(2, rows - 1, columns - 1)
    uppers, lowers = (np.pad(half, 1, constant_values=-1) for half in numbers)
    beside_upper = [lowers[1:-1, 1:-1], lowers[1:-1, :-2], lowers[:-2, 1:-1]]
    beside_lower = [uppers[1:-1, 1:-1], uppers[1:-1, 2:], uppers[2:, 1:-1]]
    triangles, neighbours = (
        np.moveaxis(np.array(halves), 1, -1).reshape(-1, 3)
        for halves in ([upper, lower], [beside_upper, beside_lower])
    )
    return np.indices((rows, columns)).reshape(2, -1).T, triangles, neighbours
