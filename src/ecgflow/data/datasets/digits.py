"""Readers of handwritten digits. Each gives `images`, as bytes with a zero background."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import zoom

from ecgflow.errors import EcgflowError


def read_mnist(folder: Path, files: list[str]) -> dict[str, Any]:
    arrays = {}
    for kind in ("images", "labels"):
        if not (names := sorted(name for name in files if f"-{kind}-" in name)):
            raise EcgflowError(f"The config chooses none of MNIST's files of {kind}.")
        arrays[kind] = np.concatenate([_read_idx(folder / name) for name in names])
    return arrays


def read_bundled(folder: Path, files: list[str]) -> dict[str, Any]:
    """scikit-learn's 8 by 8 digits, enlarged to MNIST's size.

    Their pixels count the ink in 4 by 4 blocks, so one that is under half full becomes background.
    """
    from sklearn.datasets import load_digits

    digits = load_digits()
    cover = zoom(digits.images / 16, (1, 3, 3), order=1, mode="grid-constant", grid_mode=True)
    images = np.pad(np.rint(255 * cover * (cover >= 0.5)), ((0, 0), (2, 2), (2, 2)))
    note = "stands in for MNIST as a demo: real digits, not simulated, too coarse for any claim"
    return {"images": images.astype(np.uint8), "labels": digits.target, "notes": [note]}


def _read_idx(file: Path) -> np.ndarray:
    content = gzip.decompress(file.read_bytes())
    axes = content[3]
    shape = np.frombuffer(content, ">u4", axes, offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(shape)
