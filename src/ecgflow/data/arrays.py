"""Read a user's NumPy file of signals or images, and the labels that go with it."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ecgflow.errors import EcgflowError

SUFFIXES = (".npy", ".npz")
_LABEL_NAMES = ("labels", "predicted")


def read_arrays(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A file's array of numbers, and any that a `.npz` calls `labels` or `predicted`."""
    arrays = _load(path)
    labels = {name: arrays.pop(name) for name in _LABEL_NAMES if name in arrays}
    if len(arrays) != 1:
        raise EcgflowError(
            f"{path} must hold one array, beside any called labels and predicted, "
            f"but it holds: {', '.join(arrays) or 'none'}."
        )
    (values,) = arrays.values()
    if values.dtype.kind not in "biuf" or not values.size:
        raise EcgflowError(f"{path} must hold real numbers, not {values.shape} of {values.dtype}.")
    return values, labels


def read_label_file(path: Path, count: int) -> np.ndarray:
    """A `.npy` file, or one column of text, which may have a title."""
    if path.suffix.lower() == ".npy":
        return _load(path)[path.stem]
    with _reading(path, "save it as UTF-8 text"), path.open(encoding="utf-8-sig") as file:
        rows = [list(filter(None, (c.strip(" \t;\xa0") for c in row))) for row in csv.reader(file)]
    rows = [row for row in rows if row]
    if any(len(row) > 1 for row in rows):
        raise EcgflowError(f"{path} must have one column. Put a label with a comma in quotes.")
    labels = [label for (label,) in rows]
    # A first line that is a label elsewhere is no title: the file is one too long.
    titled = len(labels) == count + 1 and labels[0] not in labels[1:]
    return np.array(labels[titled:])


def as_labels(labels: np.ndarray, count: int, name: str) -> np.ndarray:
    """One text for each example. Whole numbers lose their decimal point."""
    if labels.shape not in ((count,), (count, 1)):
        held = f"{len(labels):,}" if labels.ndim == 1 else f"the shape {labels.shape}"
        raise EcgflowError(f"There are {count:,} examples, but {name} has {held}: give one each.")
    if labels.dtype.kind == "S":
        return np.strings.decode(labels.ravel(), "utf-8", "replace")
    texts = labels.ravel().astype(str)
    return np.array([t.removesuffix(".0") for t in texts]) if labels.dtype.kind == "f" else texts


def _load(path: Path) -> dict[str, np.ndarray]:
    with _reading(path, "save plain arrays, not objects, with numpy.save or numpy.savez"):
        if not zipfile.is_zipfile(path):
            return {path.stem: np.lib.format.open_memmap(path, "r")}
        with np.load(path, allow_pickle=False) as archive:
            return {name: np.asarray(array) for name, array in archive.items()}


@contextmanager
def _reading(path: Path, advice: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise EcgflowError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise EcgflowError(f"{path} is damaged or of another kind: {advice}.") from error
