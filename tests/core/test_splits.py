import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from latens.core.splits import folds_by_group, folds_by_label

names = st.lists(st.sampled_from(["a", "A", "b", "c", "é", "صفر", "7"]), min_size=1, max_size=60)


@given(names, st.integers(2, 5))
def test_a_group_stays_together_in_folds_that_are_about_even(groups, n_folds):
    folds = folds_by_group(groups, n_folds)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(min(n_folds, len(set(groups)))))
    assert np.ptp(np.bincount(folds, minlength=n_folds)) <= max(map(groups.count, groups))
    assert folds_by_group(groups[::-1], n_folds).tolist() == folds[::-1].tolist()


@given(names, st.integers(2, 5))
def test_every_label_is_spread_evenly(labels, n_folds):
    folds = folds_by_label(labels, n_folds, np.random.default_rng(0))
    for own in [folds, *(folds[np.array(labels) == label] for label in set(labels))]:
        assert np.ptp(np.bincount(own, minlength=n_folds)) <= 1


def test_the_seed_decides_the_folds():
    first, again, other = (
        folds_by_label(["a", "b"] * 20, 4, np.random.default_rng(seed)).tolist()
        for seed in (0, 0, 1)
    )
    assert first == again != other
