"""The digits' maps from GUDHI and scikit-learn alone: python plain_explorer.py DIGITS.npz

It takes GUDHI's quickest route, a cubical complex, and finds no cycles and writes no page.
"""

import sys

import numpy as np
from gudhi.representations import PersistenceImage
from gudhi.sklearn.cubical_persistence import CubicalPersistence
from scipy.ndimage import distance_transform_edt
from sklearn.manifold import MDS, TSNE, Isomap

fields = []
for image in np.load(sys.argv[1])["images"]:
    field = distance_transform_edt(image == 0) - distance_transform_edt(image > 0)
    fields.append((field - field.min()) / np.ptp(field))
diagrams = CubicalPersistence(1, input_type="vertices").fit_transform(fields)
vectors = PersistenceImage(0.1, lambda pair: pair[1], [10, 10], [0, 1, 0, 1]).fit_transform(
    diagrams
)
embeddings = (
    Isomap(n_neighbors=5),
    MDS(n_init=1, init="random", random_state=0),
    TSNE(init="random", random_state=0),
)
np.save("maps.npy", [embedding.fit_transform(vectors) for embedding in embeddings])
