"""Pairs, cycles and persistence images, against GUDHI and worked examples."""

from itertools import pairwise, product

import gudhi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import multivariate_normal

from ecgflow.data.datasets.digits import read_bundled, read_mnist
from ecgflow.errors import EcgflowError
from ecgflow.topology import barcodes
from ecgflow.topology.diagrams import diagram_distances, persistence_images
from ecgflow.topology.pictures import distance_field, field_loops, find_ink
from ecgflow.topology.planar import diagram
from ecgflow.topology.waveforms import cloud_loops, delay_cloud, signal_pairs

SHAPES = array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=9)


def in_order(pairs):
    return np.array(sorted(np.round(pairs, 9).tolist())).reshape(-1, 2)


def loops_of(complex_):
    complex_.compute_persistence(persistence_dim_max=True)
    return complex_.persistence_intervals_in_dimension(1).reshape(-1, 2)


def triangles_of(field):
    for r, c in product(range(field.shape[0] - 1), range(field.shape[1] - 1)):
        yield (r, c), (r, c + 1), (r + 1, c)
        yield (r + 1, c + 1), (r, c + 1), (r + 1, c)


def walks_of(cycle):
    points = list(map(tuple, cycle.tolist()))
    while points:
        end = points.index(points[0], 1) + 1  # Fails unless the walk closes.
        yield points[:end]
        points = points[end:]


def check_against_gudhi(field):
    tree = gudhi.SimplexTree()
    for triangle in triangles_of(field):
        tree.insert([r * field.shape[1] + c for r, c in triangle], -np.inf)
    for vertex, value in enumerate(field.ravel()):
        tree.assign_filtration([vertex], value)
    tree.make_filtration_non_decreasing()
    loops = field_loops(field)
    np.testing.assert_array_equal(in_order(diagram(loops)), in_order(loops_of(tree)))

    triangles = np.array(list(triangles_of(field)))
    rows, columns = triangles.mean(axis=1).T
    for birth, death, cycle in loops:
        edges = [edge for walk in walks_of(cycle) for edge in pairwise(walk)]
        assert len(set(map(frozenset, edges))) == len(edges) >= 3
        assert all(tree.find([r * field.shape[1] + c for r, c in edge]) for edge in edges)
        assert field[*cycle.T].max() == birth
        # A ray from an enclosed triangle crosses the cycle an odd number of times.
        crossings = sum(
            ((r0 < rows) != (r1 < rows)) & (c0 + (rows - r0) * (c1 - c0) * (r1 - r0) > columns)
            for (r0, c0), (r1, c1) in edges
        )
        assert field[*triangles[crossings % 2 == 1].T].max() == death
    return loops


@given(arrays(np.float64, SHAPES, elements=st.integers(0, 4), fill=st.nothing()))
def test_loops_equal_gudhis_and_cycles_are_born_and_die_with_their_pairs(field):
    check_against_gudhi(field)


def test_bundled_digits_equal_gudhis():
    images = read_bundled(None, [])["images"][:20]
    assert sum(len(check_against_gudhi(distance_field(image > 0))) for image in images) >= 8


def test_mnist_digits_equal_gudhis(real_mirror):
    folder = real_mirror / "ossci-datasets.s3.amazonaws.com/mnist"
    digits = read_mnist(folder, [file.name for file in folder.iterdir()])
    assert digits["images"].shape == (10_000, 28, 28)
    assert digits["labels"][:4].tolist() == [7, 2, 1, 0]
    for image in digits["images"][:50]:
        check_against_gudhi(distance_field(image > 0))


def test_a_cycle_goes_round_an_island_too():
    field = np.zeros((7, 7))
    field[1:-1, 1:-1] = 2
    field[3, 3:5], field[2, 4] = -1, -1
    field = np.kron(field, np.ones((2, 2)))
    (loop,) = check_against_gudhi(field)
    assert len(list(walks_of(loop.cycle))) == 2


def test_the_field_is_distance_to_ink_minus_distance_to_background():
    ink = np.array([[0, 0, 1, 1, 1, 0]])
    np.testing.assert_allclose(distance_field(ink), (np.array([[2, 1, -1, -2, -1, 1]]) + 2) / 4)
    assert not distance_field(np.ones((3, 3))).any()
    assert not field_loops(distance_field(np.zeros((3, 3))))


def test_ink_is_found_on_any_background():
    images = read_bundled(None, [])["images"][:5].astype(float)
    noisy = 200.0 * (images > 0) + np.random.default_rng(0).uniform(0, 50, images.shape)
    for version in (images, 255 - images, images / 255 - 0.5, noisy, -noisy):
        np.testing.assert_array_equal(find_ink(version)[0] > 0, images > 0)
    np.testing.assert_array_equal(find_ink(images, 200)[0] > 0, images > 200)


def test_the_published_persistence_image():
    image = persistence_images([np.array([[0.109469, 0.260655], [0.109469, 0.286594]])])[0]
    np.testing.assert_allclose(image[1, :4], [0.024282, 0.043836, 0.031982, 0.009404], atol=1e-6)


def test_the_ramp_is_shared_by_all_diagrams():
    diagrams = [np.array([[0.3, 0.4]]), np.array([[0.1, 0.6]]), np.empty((0, 2))]
    images = persistence_images(diagrams, 4, 0.2, "ramp")
    mass = multivariate_normal([0.3, 0.1], 0.04).cdf([0.75, 0.25], lower_limit=[0.5, 0])
    assert images[0, 2, 0] == pytest.approx(0.1 / 0.5 * mass, rel=1e-4)
    assert not images[2].any()


def test_diagram_distances_of_a_worked_example():
    two, one, none = np.array([[0, 0.8], [0.2, 0.4]]), np.array([[0, 0.5]]), np.empty((0, 2))
    for metric, row in (("bottleneck", [0, 0.3, 0.4, 0]), ("wasserstein", [0, 0.4, 0.5, 0])):
        matrix = diagram_distances([two, one, none, two], metric)
        np.testing.assert_allclose(matrix[[0, 3]], [row, row], rtol=0.01)
        assert not diagram_distances([none] * 3, metric).any()
    with pytest.raises(EcgflowError, match="too long"):
        diagram_distances(list(np.random.default_rng(0).random((2000, 50, 2))), "bottleneck")


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30))
def test_signal_pairs_lie_where_gudhis_bars_begin_and_end(values):
    signal = np.array(values, float)
    (bars,), (pairs,) = barcodes([signal]), signal_pairs([signal])
    np.testing.assert_array_equal(in_order(signal[pairs]), in_order(bars[bars[:, 1] < np.inf]))
    for dip, peak in pairs:
        between = signal[min(dip, peak) : max(dip, peak) + 1]
        assert (between.min(), between.max()) == (signal[dip], signal[peak])


@given(st.integers(0, 10_000), st.integers(3, 60), st.booleans())
def test_cloud_loops_equal_the_alpha_complexs(seed, count, on_a_grid):
    cloud = np.random.default_rng(seed).uniform(0, 6, (count, 2))
    cloud = cloud.round() if on_a_grid else cloud  # Repeated, collinear and cocircular points.
    expected = np.sqrt(loops_of(gudhi.AlphaComplex(cloud, precision="exact").create_simplex_tree()))
    loops = cloud_loops(cloud, 1e-6)
    expected = expected[expected[:, 1] - expected[:, 0] > 1e-6]
    np.testing.assert_allclose(in_order(diagram(loops)), in_order(expected), atol=1e-8)
    for birth, _, cycle in loops:
        steps = [np.diff(walk, axis=0) for walk in walks_of(cycle)]
        assert np.hypot(*np.vstack(steps).T).max() / 2 == pytest.approx(birth)


def test_a_sine_makes_one_round_loop_and_a_ramp_or_a_flat_line_none():
    sine = np.sin(np.arange(126) * 2 * np.pi / 100)
    (loop,) = cloud_loops(delay_cloud(sine, 25, 200), 0.01)
    assert (loop.birth, loop.death) == pytest.approx((np.pi / 199, 1), abs=1e-3)
    for signal in (np.arange(50.0), np.ones(50)):
        assert not cloud_loops(delay_cloud(signal, 3, 200), 1e-6)
