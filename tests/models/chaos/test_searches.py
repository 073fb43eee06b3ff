"""Pair counts, neighbours and embeddings against brute force."""

import numpy as np
import pytest
from orbits import noise, orbit
from scipy.spatial.distance import cdist

import latens
from latens.models.chaos.neighbours import Tree
from latens.models.chaos.pairs import count_pairs, sample_pairs
from latens.models.chaos.surrogates import make_surrogate


def brute_counts(points, radii, theiler):
    pairs = np.triu_indices(len(points), theiler + 1)
    return (cdist(points, points, "chebyshev")[pairs][:, None] < radii).sum(axis=0), len(pairs[0])


@pytest.mark.parametrize("seed", range(12))
def test_pair_counts_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    x = (orbit("lorenz")[:500], noise("white", 400, seed), rng.integers(0, 5, 300))[seed % 3]
    delay, dimension, theiler = rng.integers(1, 6), rng.integers(1, 7), rng.integers(0, 20)
    radii = np.sort(10 ** rng.uniform(-3, 1, rng.integers(1, 40)))
    found = latens.correlation_sums(x, radii, dimension=dimension, delay=delay, theiler=theiler)
    points = latens.embed((x - x.mean()) / x.std(), dimension, delay)
    for used, counts, sums in zip(found.dimensions, found.counts, found.sums, strict=True):
        expected, pairs = brute_counts(points[:, :used], radii, theiler)
        np.testing.assert_array_equal(counts, expected)
        np.testing.assert_allclose(sums, expected / pairs)
    assert found.dimensions.tolist() == list(range(1, dimension + 1))


def test_a_pair_exactly_at_a_radius_is_outside_it():
    points = np.random.default_rng(0).integers(0, 6, (200, 3)).astype(float)
    radii = np.array([1, 2, np.nextafter(2, 3), 3, 5])
    found = count_pairs(points, np.arange(200), radii, 2, 3)
    np.testing.assert_array_equal(found.counts[0], brute_counts(points, radii, 2)[0])


def test_sampled_sums_are_near_exact_ones_and_use_every_point_at_small_radii():
    points, radii = latens.embed(orbit("henon"), 3, 1), np.geomspace(1e-3, 1, 10)
    exact = count_pairs(points, np.arange(len(points)), radii, 10, 2)
    sampled = sample_pairs(points, radii, 10, 2, np.random.default_rng(0))
    np.testing.assert_array_equal(sampled.counts[:, 0], exact.counts[:, 0])
    assert sampled.pairs[-1] < exact.pairs[-1] / 4
    np.testing.assert_allclose(sampled.sums, exact.sums, rtol=0.03)


@pytest.mark.parametrize(("length", "dimension"), [(30, 1), (97, 2), (700, 3), (1500, 9)])
@pytest.mark.parametrize("has_ties", [False, True])
def test_neighbours_are_the_nearest_outside_the_theiler_window(length, dimension, has_ties):
    points = np.random.default_rng(length).standard_normal((length, dimension)).cumsum(axis=0)
    points = points.round() if has_ties else points
    candidates, times = np.arange(0, length, 2), np.arange(length)
    found = Tree.of(points, candidates).nearest(points, times, 5, 4)
    distances = cdist(points, points)
    allowed = np.where(abs(times[:, None] - candidates) > 4, distances[:, candidates], np.inf)
    assert (abs(found - times[:, None]) > 4).all()
    np.testing.assert_allclose(
        np.take_along_axis(distances, found, 1), np.sort(allowed)[:, :5], atol=1e-9
    )


def test_delay_embedding_holds_delayed_copies():
    x = orbit("henon")[:200]
    np.testing.assert_array_equal(latens.embed(x, 3, 4), np.c_[x[:-8], x[4:-4], x[8:]])


def test_svd_embedding_holds_the_leading_principal_components():
    x = orbit("lorenz")[:3000]
    windows = np.lib.stride_tricks.sliding_window_view(x, 21)
    left = np.linalg.svd(windows - windows.mean(axis=0), full_matrices=False)[0]
    for own, expected in zip(latens.embed(x, 3, 10, "svd").T, left.T, strict=False):
        assert abs(np.corrcoef(own, expected)[0, 1]) == pytest.approx(1, abs=1e-9)


def test_a_surrogate_keeps_the_values_and_the_spectrum_but_not_the_order():
    x = noise("resonant", 1024)
    surrogate = make_surrogate(x, np.random.default_rng(0))
    np.testing.assert_array_equal(np.sort(surrogate), np.sort(x))
    own, expected = (np.abs(np.fft.rfft(one)) for one in (surrogate, x))
    assert np.linalg.norm(own - expected) < 0.02 * np.linalg.norm(expected)
    assert abs(np.corrcoef(surrogate, x)[0, 1]) < 0.5
