"""Isomap, metric MDS and t-SNE in the plane.

The first two lay out some landmarks and place every other example against those, so their cost
grows in step with the examples. When all examples are landmarks, they are the exact methods.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import coo_array, csgraph, csr_array
from scipy.special import entr

from ecgflow.explorer.neighbours import Distances, Neighbours
from ecgflow.kernels import njit

_MDS_STEPS = 300
# Steps, momentum and exaggeration of the attraction.
_TSNE_PHASES = ((250, 0.5, 12.0), (750, 0.8, 1.0))


def isomap(distances: Distances, neighbours: Neighbours, landmarks: np.ndarray) -> np.ndarray:
    """Classical scaling of the shortest paths between neighbours.

    Tenenbaum, de Silva and Langford 2000, doi:10.1126/science.290.5500.2319. Parts that no
    neighbours connect are joined at their nearest examples, as in scikit-learn.
    """
    starts = np.arange(distances.count).repeat(neighbours.indices.shape[1])
    links = np.column_stack([starts, neighbours.indices.ravel(), neighbours.distances.ravel()])

    def graph(links: np.ndarray) -> coo_array:
        # A sparse matrix may drop a link of no length.
        entries = np.maximum(links[:, 2], 1e-300), tuple(links[:, :2].T.astype(np.int32))
        return coo_array(entries, (distances.count, distances.count))

    parts = csgraph.connected_components(graph(links), directed=False)[1]
    joined = graph(np.vstack([links, *_bridges(distances, parts)]))
    return _classical(csgraph.dijkstra(joined, directed=False, indices=landmarks), landmarks)


def mds(distances: Distances, landmarks: np.ndarray) -> np.ndarray:
    """Least stress by majorisation (SMACOF), starting from classical scaling."""
    lengths = distances.rows(landmarks)
    unit = lengths.max() or 1.0
    places = np.ascontiguousarray(_classical(lengths, landmarks).T / unit, np.float32)
    wanted = np.ascontiguousarray(lengths.T / unit, np.float32)
    for _ in range(_MDS_STEPS):
        places = _majorise(places, places.take(landmarks, axis=1), wanted)
    return np.asarray(places.T * np.float64(unit))


def _bridges(distances: Distances, parts: np.ndarray) -> list[np.ndarray]:
    """The shortest link from each part to each earlier one, as `start, end, length` rows."""
    bridges = []
    for part in range(1, parts.max() + 1):
        links = np.full((distances.count, 3), np.inf)
        for some, block in distances.blocks(np.flatnonzero(parts == part)):
            found = np.column_stack(
                [some[block.argmin(axis=0)], np.arange(distances.count), block.min(axis=0)]
            )
            links = np.where(found[:, 2:] < links[:, 2:], found, links)
        rising = links[:, 2].argsort(kind="stable")
        shortest = np.unique(parts[rising], return_index=True)[1]
        bridges.append(links[rising[shortest[:part]]])
    return bridges


def _classical(lengths: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """`lengths` runs from each landmark to every example."""
    products = -(lengths**2) / 2
    products -= products[:, landmarks].mean(axis=1, keepdims=True)
    products -= products.mean(axis=0)
    last = len(landmarks) - 1
    values, vectors = eigh(products[:, landmarks], subset_by_index=(last - 1, last))
    # Examples in a line, or all in one spot, span fewer than two axes.
    spanned = values > max(1e-10 * values[-1], 0)
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), [0, 1]])
    axes = vectors * spanned / np.sqrt(np.where(spanned, values, 1))
    return np.asarray(products.T @ axes[:, ::-1])


@njit(cache=True, fastmath=True, error_model="numpy")
def _majorise(places: np.ndarray, anchors: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Move each example to the mean of the spots at the wanted distance from each anchor."""
    moved = np.empty_like(places)
    xs, ys = anchors[0], anchors[1]
    for i in range(places.shape[1]):
        x, y, lengths = places[0, i], places[1, i], wanted[i]
        sum_x = sum_y = np.float32(0)
        for j in range(len(xs)):
            dx, dy = x - xs[j], y - ys[j]
            ratio = lengths[j] / np.sqrt(dx * dx + dy * dy + np.float32(1e-14))
            sum_x += xs[j] + ratio * dx
            sum_y += ys[j] + ratio * dy
        moved[0, i], moved[1, i] = sum_x / len(xs), sum_y / len(xs)
    return moved


def neighbours_needed(perplexity: float) -> int:
    return int(3 * perplexity + 1)


def tsne(neighbours: Neighbours, perplexity: float, seed: int) -> np.ndarray:
    """t-SNE (van der Maaten and Hinton 2008, JMLR 9) on scikit-learn's schedule, started at random.

    Every pair repels exactly. On vector units that is quicker than a Barnes-Hut tree at the sizes
    that a page can show.
    """
    joint = affinities(neighbours, perplexity)
    links = joint.indptr.astype(np.uint32), joint.indices.astype(np.uint32)
    count = joint.shape[0]
    places = 1e-4 * np.random.default_rng(seed).standard_normal((2, count), np.float32)
    rate = max(count / _TSNE_PHASES[0][2] / 4, 50)
    for steps, momentum, exaggeration in _TSNE_PHASES:
        weights = (exaggeration * joint.data).astype(np.float32)
        velocity, gains = np.zeros_like(places), np.ones_like(places)
        for _ in range(steps):
            gradient = 4 * (_attraction(places, *links, weights) - _repulsion(places))
            gains = np.where(velocity * gradient < 0, gains + 0.2, np.maximum(gains * 0.8, 0.01))
            velocity = momentum * velocity - rate * gains * gradient
            places += velocity
    return places.T.astype(np.float64)


def affinities(neighbours: Neighbours, perplexity: float) -> csr_array:
    """The joint probabilities of the pairs. Few examples get a lower perplexity."""
    near = neighbours.first(neighbours_needed(perplexity))
    count, width = near.indices.shape
    excess = near.distances**2 - near.distances[:, :1] ** 2
    excess /= np.maximum(excess[:, -1:], 1e-300)
    entropy = np.log(max(1, min(perplexity, width / 3)))
    log_precision = np.full((count, 1), 12.0)
    for halving in range(22):
        conditional = np.exp(-np.exp(log_precision) * excess)
        conditional /= conditional.sum(axis=1, keepdims=True)
        surplus = entr(conditional).sum(axis=1, keepdims=True) - entropy
        log_precision += np.sign(surplus) * 8 / 2**halving
    given = csr_array(
        (conditional.ravel(), near.indices.ravel(), np.arange(count + 1) * width), (count, count)
    )
    return csr_array((given + given.T) / (2 * count))


@njit(cache=True, fastmath=True, error_model="numpy")
def _attraction(
    places: np.ndarray, starts: np.ndarray, others: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    pull = np.empty_like(places)
    xs, ys = places[0], places[1]
    for i in range(len(xs)):
        near, strengths = others[starts[i] : starts[i + 1]], weights[starts[i] : starts[i + 1]]
        x, y = xs[i], ys[i]
        sum_x = sum_y = np.float32(0)
        for k in range(len(near)):
            dx, dy = x - xs[near[k]], y - ys[near[k]]
            force = strengths[k] / (np.float32(1) + dx * dx + dy * dy)
            sum_x += force * dx
            sum_y += force * dy
        pull[0, i], pull[1, i] = sum_x, sum_y
    return pull


@njit(cache=True, fastmath=True, error_model="numpy")
def _repulsion(places: np.ndarray) -> np.ndarray:
    push = np.zeros_like(places)
    xs, ys, push_x, push_y = places[0], places[1], push[0], push[1]
    total = 0.0
    for i in range(len(xs)):
        x, y = xs[i], ys[i]
        sum_x = sum_y = closeness = np.float32(0)
        for j in range(i):
            dx, dy = x - xs[j], y - ys[j]
            kernel = np.float32(1) / (np.float32(1) + dx * dx + dy * dy)
            closeness += kernel
            force_x, force_y = kernel * kernel * dx, kernel * kernel * dy
            sum_x += force_x
            sum_y += force_y
            push_x[j] -= force_x
            push_y[j] -= force_y
        push_x[i], push_y[i] = sum_x, sum_y
        total += 2 * float(closeness)
    return push / np.float32(total)
