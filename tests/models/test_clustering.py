import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from latens.core.ragged import Ragged
from latens.models.clustering import cluster_moments, k_means
from latens.models.subsets import in_standard_order, some_excerpts


def test_k_means_finds_separate_clusters_despite_missing_cells():
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=400)
    points = 10 * rng.normal(size=(5, 8))[truth] + rng.normal(size=(400, 8))
    points[rng.random(points.shape) < 0.1] = np.nan
    assert adjusted_rand_score(truth, k_means(points, 5, rng)) == 1


def test_moments_are_exact_far_from_zero():
    points = np.array([[1e12 + 1, np.nan], [1e12 - 1, 4.0], [7.0, np.nan]])
    sizes, means, variances = cluster_moments(points, np.array([0, 0, 1]), 2)
    assert_allclose(sizes, [[2, 1], [1, 0]])
    assert_allclose(means, [[1e12, 4], [7, 0]])
    assert_allclose(variances, [[1, 0], [0, 0]])


@pytest.mark.parametrize("levels", [2, 10**6])
def test_the_standard_order_ignores_the_given_order_and_the_units(levels):
    rng = np.random.default_rng(0)
    sequences = Ragged.of(list(1.0 * rng.integers(levels, size=(100, 9, 2))))
    other = sequences.with_values(sequences.values * [8, 0.5]).take(rng.permutation(100))
    assert_allclose(in_standard_order(other).values, in_standard_order(sequences).values * [8, 0.5])


def test_excerpts_are_unbroken_and_spread_over_the_data():
    excerpts = some_excerpts(Ragged.of([np.arange(1e5)]), 4000, np.random.default_rng(0))
    assert all((np.diff(excerpt) == 1).all() for excerpt in excerpts)
    assert_allclose(np.histogram(excerpts.values, 4, (0, 1e5))[0], 1000, rtol=0.15)
