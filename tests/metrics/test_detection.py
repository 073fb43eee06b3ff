"""Detection metrics against counting, scikit-learn and known distributions."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_curve

from latens.metrics.detection import Trials, calibrate, log_ratio_cost


def trials_of(scores, is_target):
    speakers = np.arange(len(scores)) % 20
    return Trials(np.array(scores, float), np.array(is_target, bool), speakers, speakers[::-1])


def gaussian(count, seed=0):
    is_target = np.arange(count) % 7 == 0
    return np.random.default_rng(seed).standard_normal(count) + 2 * is_target, is_target


@pytest.mark.parametrize("seed", range(5))
def test_rates_with_ties_equal_scikit_learns(seed):
    scores, is_target = gaussian(300, seed)
    rates = trials_of(scores.round(1), is_target).rates()
    false_alarms, hits, thresholds = roc_curve(is_target, scores.round(1), drop_intermediate=False)
    np.testing.assert_allclose(
        rates, [thresholds[::-1], 1 - hits[::-1], false_alarms[::-1]], 0, 1e-12
    )
    assert rates.min_dcf == pytest.approx((1 - hits + 9.9 * false_alarms).min())


def test_the_eer_of_two_gaussians():
    assert trials_of(*gaussian(100_000)).rates().eer == pytest.approx(norm.cdf(-1), abs=0.004)


@pytest.mark.parametrize(
    ("scores", "eer"),
    [([3, 4, 1, 2], 0), ([1, 2, 3, 4], 1), ([1, 1, 1, 1], 0.5), ([-np.inf, 4, -np.inf, 2], 0.5)],
)
def test_the_eer_at_the_extremes(scores, eer):
    assert trials_of(scores, [1, 1, 0, 0]).rates().eer == eer


def test_intervals_widen_when_errors_belong_to_a_few_speakers():
    speaking, claimed = np.indices((20, 20, 10)).reshape(3, -1)[:2]
    is_target, rng = speaking == claimed, np.random.default_rng(0)
    scores = rng.standard_normal(len(claimed)) + 8 * is_target
    widths = []
    for is_missed in (speaking < 2, np.arange(len(claimed)) % 10 == 0):
        trials = Trials(scores - 20 * (is_target & is_missed), is_target, claimed, speaking)
        low, high = trials.intervals()[0]
        assert low - 1e-9 <= trials.rates().eer <= high + 1e-9
        widths.append(high - low)
    assert widths[0] > 0.15 > 0.01 > widths[1]


def test_calibration_finds_the_true_ratio_and_drops_a_contrary_system():
    scores, is_target = gaussian(60_000)
    weights, offset = calibrate(np.column_stack([scores, -gaussian(60_000, 1)[0]]), is_target)
    assert (*weights, offset) == pytest.approx((2, 0, -2), abs=0.1)
    assert log_ratio_cost(0 * scores, is_target) == pytest.approx(1)
    assert log_ratio_cost(2 * scores - 2, is_target) < log_ratio_cost(4 * scores - 4, is_target)


def test_calibration_stays_modest_where_the_kinds_do_not_overlap():
    is_target = np.arange(40) < 20
    (weight,), offset = calibrate(is_target[:, None] * 1.0, is_target)
    assert (weight + offset, offset) == pytest.approx((np.log(21), -np.log(21)), abs=1e-3)
