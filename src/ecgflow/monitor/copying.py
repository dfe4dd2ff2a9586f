"""Copy into an array, within a kernel."""

import numpy as np

from ecgflow.kernels import njit


@njit(cache=True)
def put(out: np.ndarray, values: np.ndarray | tuple[float, ...]) -> None:
    """`out[: len(values)] = values`, whose error message alone takes numba seconds to compile."""
    for index in range(len(values)):
        out[index] = values[index]
