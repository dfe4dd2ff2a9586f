"""Read a user's NumPy file of signals or images, and the labels that go with it."""

import logging
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from ecgflow.data.formats.sheet import read_cells
from ecgflow.errors import EcgflowError

log = logging.getLogger(__name__)

SUFFIXES = (".npy", ".npz")
_LABEL_NAMES = ("labels", "predicted")
_FLOAT = re.compile(r"-?\d+\.(0+|\d+[eE][-+]\d+)")


def read_arrays(path: Path) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A file's array of numbers, and any that a `.npz` calls `labels` or `predicted`."""
    arrays = _load(path)
    labels = {name: arrays.pop(name) for name in _LABEL_NAMES if name in arrays}
    if len(arrays) != 1:
        raise EcgflowError(
            f"{path} must hold one array, beside any called labels and predicted, "
            f"but it holds {len(arrays)}."
        )
    (values,) = arrays.values()
    if values.dtype.kind not in "biuf" or not values.size:
        # A record array's full type would quote the names of its fields.
        held = f"{values.shape} of {values.dtype.name}"
        raise EcgflowError(f"{path} must hold real numbers, not {held}.")
    return values, labels


def read_label_file(path: Path, count: int) -> np.ndarray:
    """A `.npy` file, or one column of text or xlsx, with a title or only the `count` labels."""
    if path.suffix.lower() == ".npy":
        return next(iter(_load(path).values()), np.empty(0))
    try:
        # A space or a bar may be part of a label.
        rows = [list(filter(None, row)) for row in read_cells(path, "\t;,")[0].values()]
    except EcgflowError as error:
        raise EcgflowError(f"Cannot read {path}: {error}.") from error
    if any(len(row) > 1 for row in rows):
        raise EcgflowError(f"{path} must have one column. Quote a label that holds , ; or a tab.")
    labels = [label for (label,) in rows]
    # A first line that is a label elsewhere is no title: the file is one too long.
    if len(labels) == count + 1 and labels[0] not in labels[1:]:
        log.info("The first line of %s is taken as its title.", path)
        del labels[0]
    return np.array(labels)


def as_labels(labels: np.ndarray, count: int, name: str) -> np.ndarray:
    """One text for each example. `1.0` and `1.000e+00` become `1`, so that they match it."""
    if labels.shape not in ((count,), (count, 1)):
        held = f"{len(labels):,}" if labels.ndim == 1 else f"the shape {labels.shape}"
        raise EcgflowError(f"There are {count:,} examples, but {name} has {held}: give one each.")
    if labels.dtype.kind == "S":
        labels = np.strings.decode(labels, "utf-8", "replace")
    texts, which = np.unique(labels.ravel().astype(str), return_inverse=True)
    plain = [str(float(t)).removesuffix(".0") if _FLOAT.fullmatch(t) else t for t in texts]
    return np.array(plain)[which]


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        if not zipfile.is_zipfile(path):
            return {"array": np.lib.format.open_memmap(path, "r")}
        with np.load(path, allow_pickle=False) as archive:
            return {name: np.asarray(array) for name, array in archive.items()}
    except OSError as error:
        raise EcgflowError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        advice = "save plain arrays, not objects, with numpy.save or numpy.savez"
        raise EcgflowError(f"{path} is damaged or of another kind: {advice}.") from error
