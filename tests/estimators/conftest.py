import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from latens.estimators.hmm import HMM


@pytest.fixture
def one_openmp_thread():
    """The peers' k-means crawls when its threads compete for a busy machine."""
    with threadpool_limits(1, user_api="openmp"):
        yield


@pytest.fixture
def known():
    """Three overlapping regimes in two channels."""
    return HMM.from_parameters(
        start_probabilities=[0.5, 0.3, 0.2],
        transitions=[[0.9, 0.07, 0.03], [0.05, 0.9, 0.05], [0.1, 0.1, 0.8]],
        means=[[-3, 0], [0, 2], [3, -1]],
        covariances=[[1, 0.5], [0.6, 1], [1.5, 0.8]],
    )


@pytest.fixture
def draw(known):
    """Makes a list of sequences of unequal length."""

    def sequences(count, longest=80):
        rng = np.random.default_rng(0)
        return [known.sample(n, rng)[0] for n in rng.integers(longest // 2, longest, count)]

    return sequences
