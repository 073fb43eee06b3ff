import pytest
from scipy.stats import binomtest

from latens.metrics.intervals import wilson_interval


@pytest.mark.parametrize("level", [0.8, 0.95])
@pytest.mark.parametrize(
    ("errors", "trials"), [(0, 1), (1, 1), (0, 300), (1, 300), (7, 20), (20, 20), (3, 10**6)]
)
def test_wilson_interval(errors, trials, level):
    low, high = wilson_interval(errors, trials, level)
    assert (low, high) == pytest.approx(binomtest(errors, trials).proportion_ci(level, "wilson"))
    assert 0 <= low <= errors / trials <= high <= 1
