"""Ways to compare persistence diagrams, each an array of finite `(birth, death)` rows."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import squareform
from scipy.special import ndtr

from ecgflow.errors import EcgflowError

# Distinct diagrams times their pairs. This many take some minutes to match.
_MOST_MATCHING = 20_000_000


def persistence_images(
    diagrams: Sequence[np.ndarray],
    cells: int = 10,
    deviation: float = 0.1,
    weight: Literal["persistence", "ramp"] = "persistence",
) -> np.ndarray:
    """Images of shape `(n, birth, persistence)` over the unit square.

    Adams et al. 2017, JMLR 18. Each pair adds a Gaussian of standard `deviation`, integrated over
    each of `cells` by `cells` cells and weighted by the pair's persistence, as in TopoEmbedding.
    `ramp` divides that weight by the greatest persistence in all the diagrams: dividing by each
    diagram's own would blow noise up where there is nothing else.
    """
    if weight not in ("persistence", "ramp"):
        raise ValueError(f"weight must be 'persistence' or 'ramp', not {weight!r}")
    images = np.zeros((len(diagrams), cells, cells))
    greatest = 0.0
    for image, pairs in zip(images, diagrams, strict=True):
        if len(pairs):
            births, lives = pairs[:, 0], pairs[:, 1] - pairs[:, 0]
            across, up = cell_masses([births, lives], cells, deviation)
            image[:] = (across.T * lives) @ up
            greatest = max(greatest, lives.max())
    return images / greatest if weight == "ramp" and greatest else images


def cell_masses(centres: ArrayLike, cells: int, deviation: float) -> np.ndarray:
    """How much of a Gaussian at each centre falls in each of the even cells of [0, 1]."""
    edges = np.arange(cells + 1) / cells
    return np.diff(ndtr((edges - np.asarray(centres)[..., None]) / deviation))


def diagram_distances(
    diagrams: Sequence[np.ndarray], metric: Literal["bottleneck", "wasserstein"]
) -> np.ndarray:
    """The matrix of GUDHI's distances. Wasserstein's is of order 1, to within 1%."""
    from gudhi import bottleneck_distance, hera

    measure = {
        "bottleneck": bottleneck_distance,
        "wasserstein": partial(hera.wasserstein_distance, order=1, delta=0.01),
    }[metric]
    # Many are the same, most often empty, so each distinct one is matched once.
    distinct = {pairs.tobytes(): pairs for pairs in diagrams}
    if len(distinct) * sum(map(len, distinct.values())) > _MOST_MATCHING:
        raise EcgflowError(
            f"The {metric} distances of these {len(diagrams):,} diagrams would take too long. "
            "Show fewer examples, or compare their persistence images."
        )
    matrix = squareform([measure(*two) for two in combinations(distinct.values(), 2)])
    numbers = {content: number for number, content in enumerate(distinct)}
    which = [numbers[pairs.tobytes()] for pairs in diagrams]
    return np.asarray(matrix[np.ix_(which, which)])
