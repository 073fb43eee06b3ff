from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from latens.metrics.paired import paired_difference, sign_flip_test


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=9))
def test_the_p_value_is_that_of_every_flip_of_signs(differences):
    sums = np.array(list(product([-1, 1], repeat=len(differences)))) @ differences
    expected = (np.abs(sums) >= abs(sum(differences))).mean()
    assert sign_flip_test(np.array(differences)) == pytest.approx(expected)


def test_for_single_words_it_is_mcnemars():
    differences = np.repeat([1, -1, 0], [700, 620, 5000])
    assert sign_flip_test(differences) == pytest.approx(binomtest(700, 1320).pvalue)


def test_the_interval_is_paired_and_covers_the_truth():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(200):
        common = rng.random(400) < 0.3
        one, other = (common + (rng.random(400) < share).astype(int) for share in (0.1, 0.05))
        low, high = paired_difference(one, other, np.ones(400, int)).interval
        covered += low <= 0.05 <= high
        assert high - low < 0.1
    assert 180 <= covered <= 198
