"""t-SNE (van der Maaten and Hinton 2008, JMLR 9), on scikit-learn's schedule, started at random.

Every pair repels exactly. On vector units that is quicker than a Barnes-Hut tree at the sizes that
a page can show.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr

from ecgflow.explorer.neighbours import Neighbours
from ecgflow.kernels import njit

# Steps, momentum and exaggeration of the attraction.
_PHASES = ((250, 0.5, 12.0), (750, 0.8, 1.0))


def neighbours_needed(perplexity: float) -> int:
    return int(3 * perplexity + 1)


def tsne(neighbours: Neighbours, perplexity: float, seed: int) -> np.ndarray:
    joint = affinities(neighbours, perplexity)
    links = joint.indptr.astype(np.uint32), joint.indices.astype(np.uint32)
    count = joint.shape[0]
    places = 1e-4 * np.random.default_rng(seed).standard_normal((2, count), np.float32)
    rate = max(count / _PHASES[0][2] / 4, 50)
    for steps, momentum, exaggeration in _PHASES:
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
