"""From diagrams to the maps on the page (Bao, Liu and Iuricich 2022, arXiv:2204.09783)."""

from dataclasses import dataclass

import numpy as np

from ecgflow.config.explorer import FEWEST_EXAMPLES, Layout
from ecgflow.errors import EcgflowError
from ecgflow.explorer.embeddings import isomap, mds, neighbours_needed, tsne
from ecgflow.explorer.examples import ExampleTopology
from ecgflow.explorer.neighbours import Distances, Neighbours, nearest
from ecgflow.topology.diagrams import diagram_distances, persistence_images

_SHOWN_NEIGHBOURS = 6


@dataclass(frozen=True)
class ExampleMap:
    topology: ExampleTopology
    layout: Layout
    images: np.ndarray
    distances: Distances
    neighbours: Neighbours
    places: dict[str, np.ndarray]
    """Each example's point in each of the `EMBEDDINGS`."""


def even_sample(labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Rising positions of up to `most` examples, with the labels taking turns while they last."""
    if len(labels) < FEWEST_EXAMPLES:
        raise EcgflowError(f"A map needs {FEWEST_EXAMPLES} examples, and there are {len(labels)}.")
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    grouped = shuffled[labels[shuffled].argsort(kind="stable")]
    turns = np.empty(len(labels), np.intp)
    turns[grouped] = np.arange(len(labels)) - np.searchsorted(labels[grouped], labels[grouped])
    return np.sort(shuffled[turns[shuffled].argsort(kind="stable")[:most]])


def embed(topology: ExampleTopology, layout: Layout) -> ExampleMap:
    """Place the examples in the plane by their diagrams' distances, as TopoEmbedding does."""
    images = persistence_images(topology.diagrams, layout.cells, layout.deviation, layout.weight)
    if layout.distance == "image":
        distances = Distances.euclidean(images.reshape(len(images), -1))
    else:
        distances = Distances.of_matrix(diagram_distances(topology.diagrams, layout.distance))
    needed = max(neighbours_needed(layout.perplexity), layout.isomap_neighbours, _SHOWN_NEIGHBOURS)
    near = nearest(distances, needed)
    landmarks = np.random.default_rng(layout.seed).permutation(len(images))[: layout.landmarks]
    places = {
        "isomap": isomap(distances, near.first(layout.isomap_neighbours), landmarks),
        "mds": mds(distances, landmarks),
        "tsne": tsne(near, layout.perplexity, layout.seed),
    }
    return ExampleMap(topology, layout, images, distances, near.first(_SHOWN_NEIGHBOURS), places)
