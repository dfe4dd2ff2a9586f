"""Barcodes of `(n, length)` finite signals, and summaries of them, through GUDHI."""

import numpy as np
from numpy.typing import ArrayLike

from ecgflow.topology.betti import as_signals


def barcodes(signals: ArrayLike) -> list[np.ndarray]:
    """Each signal's sublevel bars as `(birth, death)` rows, in its units; one death is infinite.

    >>> sorted(barcodes([[0, 3, 1, 4, 2, 5]])[0].tolist())
    [[0.0, inf], [1.0, 3.0], [2.0, 4.0]]
    """
    # GUDHI's scikit-learn parts take over a second to import, and Betti curves need none.
    from gudhi.sklearn.cubical_persistence import CubicalPersistence

    values = as_signals(signals).astype(np.float64)
    persistence = CubicalPersistence(homology_dimensions=0, input_type="vertices")
    return [bars[bars[:, 0] < bars[:, 1]] for bars in persistence.fit_transform(list(values))]


def landscapes(signals: ArrayLike, grid: ArrayLike, layers: int = 3) -> np.ndarray:
    """The first landscapes of the finite bars at the levels `grid`, as `(n, layers, levels)`.

    Bubenik 2015, JMLR 16, but in GUDHI's scale: √2 times the tents' height.
    """
    from gudhi.representations import Landscape

    landscape = Landscape(num_landscapes=layers)
    landscape.grid_ = levels = np.asarray(grid, dtype=np.float64)
    return np.asarray(landscape.transform(_finite_bars(signals))).reshape(-1, layers, len(levels))


def silhouettes(signals: ArrayLike, grid: ArrayLike, power: float = 1.0) -> np.ndarray:
    """Mean of the finite bars' tents, weighted by length to `power`, at the levels `grid`.

    Chazal et al. 2014, doi:10.1145/2582112.2582128, but in GUDHI's scale: √2 times as high.
    """
    from gudhi.representations import Silhouette

    silhouette = Silhouette(weight=lambda bar: (bar[1] - bar[0]) ** power)
    silhouette.grid_ = np.asarray(grid, dtype=np.float64)
    return np.asarray(silhouette.transform(_finite_bars(signals)))


def _finite_bars(signals: ArrayLike) -> list[np.ndarray]:
    return [bars[np.isfinite(bars[:, 1])] for bars in barcodes(signals)]
