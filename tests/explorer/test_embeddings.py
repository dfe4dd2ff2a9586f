"""The maps and their votes, against scikit-learn."""

import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, pdist
from scipy.special import rel_entr
from sklearn.datasets import load_digits, make_blobs, make_s_curve
from sklearn.manifold import MDS, TSNE, Isomap
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

from ecgflow.explorer.embeddings import affinities, isomap, mds, tsne
from ecgflow.explorer.maps import even_sample
from ecgflow.explorer.neighbours import Distances, nearest, neighbour_votes

CURVE = make_s_curve(300, random_state=0)[0]
BLOBS = make_blobs(300, 5, centers=4, random_state=0)[0]
ALL = np.arange(300)


def test_neighbours_equal_scikit_learns():
    lengths, indices = NearestNeighbors(n_neighbors=7).fit(CURVE).kneighbors()
    for distances in (Distances.euclidean(CURVE), Distances.of_matrix(cdist(CURVE, CURVE))):
        found = nearest(distances, 7)
        np.testing.assert_array_equal(found.indices, indices)
        np.testing.assert_allclose(found.distances, lengths)


@pytest.mark.filterwarnings("ignore:The number of connected", "ignore:Changing the sparsity")
@pytest.mark.parametrize("points", [CURVE, BLOBS], ids=["connected", "in parts"])
def test_isomap_equals_scikit_learns(points):
    distances = Distances.euclidean(points)
    ours = isomap(distances, nearest(distances, 5), ALL[::-1])
    theirs = Isomap(n_neighbors=5).fit_transform(points)
    np.testing.assert_allclose(pdist(ours), pdist(theirs), atol=1e-6)


def test_mds_leaves_no_more_stress_than_scikit_learns():
    def stress(places):
        return np.sum((pdist(places) - pdist(BLOBS)) ** 2)

    theirs = MDS(n_init=1, init="random", random_state=0).fit_transform(BLOBS)
    assert stress(mds(Distances.euclidean(BLOBS), ALL)) <= 1.001 * stress(theirs)


def test_landmarks_give_nearly_the_whole_map():
    distances = Distances.euclidean(CURVE)
    near = nearest(distances, 8)
    assert procrustes(isomap(distances, near, ALL), isomap(distances, near, ALL[:60]))[2] < 0.02
    assert procrustes(mds(distances, ALL), mds(distances, ALL[:100]))[2] < 0.05


def test_tsne_fits_as_well_as_scikit_learns():
    points = load_digits().data[:200]
    near = nearest(Distances.euclidean(points), 91)
    joint = affinities(near, 30).toarray()[np.triu_indices(200, 1)]

    def divergence(places):
        kernel = 1 / (1 + pdist(places) ** 2)
        return 2 * rel_entr(joint, kernel / (2 * kernel.sum())).sum()

    theirs = TSNE(init="random", random_state=0).fit(points)
    # Their own figure for their map comes out of our affinities.
    assert divergence(theirs.embedding_) == pytest.approx(theirs.kl_divergence_, abs=0.02)
    ours = tsne(near, 30, 0)
    assert divergence(ours) < 1.15 * divergence(theirs.embedding_)
    np.testing.assert_array_equal(tsne(near, 30, 0), ours)


@pytest.mark.parametrize("points", [np.ones((40, 3)), np.eye(3), np.arange(9.0)[:, None] // 3])
def test_equal_few_or_collinear_examples_get_finite_places(points):
    distances, landmarks = Distances.euclidean(points), np.arange(len(points))
    near = nearest(distances, 91)
    assert np.isfinite(tsne(near, 30, 0)).all()
    for places in (isomap(distances, near, landmarks), mds(distances, landmarks)):
        np.testing.assert_allclose(pdist(places), pdist(points), atol=1e-4)


def test_votes_come_from_other_patients():
    labels, patients = np.random.default_rng(0).integers(3, size=300), ALL // 50
    expected = cross_val_predict(
        KNeighborsClassifier(5), CURVE, labels, groups=patients, cv=LeaveOneGroupOut()
    )
    votes = neighbour_votes(Distances.euclidean(CURVE), labels, patients, 5)
    np.testing.assert_array_equal(votes, expected)


def test_all_that_tie_vote():
    labels = np.array([*"aaabbbbbb"])
    votes = neighbour_votes(Distances.euclidean(np.ones((9, 2))), labels, np.arange(9), 1)
    assert set(votes) == {"b"}


def test_a_sample_keeps_rare_classes_whole():
    labels = np.repeat([*"NVQ"], [500, 60, 4])
    chosen = even_sample(labels, 104, seed=0)
    assert np.unique(labels[chosen], return_counts=True)[1].tolist() == [50, 4, 50]
    assert np.all(np.diff(chosen) > 0)
    assert len(even_sample(labels, 1000, seed=0)) == len(labels)
