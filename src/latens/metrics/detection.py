"""How well scores tell target trials from impostors', and what a score is worth.

A trial is accepted if its score reaches the threshold. One of minus infinity never is.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Bools, Floats, Ints

# The costs of NIST's evaluations up to 2008.
TARGET_PRIOR, MISS_COST, FALSE_ALARM_COST = 0.01, 10.0, 1.0
_RESAMPLES = 1000
_MOST_RESAMPLED_TRIALS = 2e8


class ErrorRates(NamedTuple):
    """A DET curve: each (points,), by rising threshold, from accepting the most to none."""

    thresholds: Floats
    misses: Floats
    false_alarms: Floats

    @property
    def eer(self) -> float:
        """Where the two rates cross, interpolated."""
        gaps = self.misses - self.false_alarms
        after = int(np.argmax(gaps >= 0))
        if after == 0:  # More targets have no score than there are impostors with one.
            return float(self.misses[0])
        share = gaps[after] / (gaps[after] - gaps[after - 1])
        return float(share * self.misses[after - 1] + (1 - share) * self.misses[after])

    @property
    def min_dcf(self) -> float:
        """The least detection cost, as a share of that of always giving the same answer."""
        miss, false_alarm = MISS_COST * TARGET_PRIOR, FALSE_ALARM_COST * (1 - TARGET_PRIOR)
        costs = miss * self.misses + false_alarm * self.false_alarms
        return float(costs.min() / min(miss, false_alarm))


@dataclass(frozen=True, eq=False)
class Trials:
    """Scored trials of both kinds. Each attribute has the shape (trials,).

    Attributes
    ----------
    scores, is_target
    claimed, speaking
        Numbers from 0 for the enrolled speaker and the true one, in one series.
    """

    scores: Floats
    is_target: Bools
    claimed: Ints
    speaking: Ints

    @cached_property
    def _ranked(self) -> tuple[Floats, Ints]:
        """The distinct scores, and each trial's place among them, so that ties stay together."""
        return np.unique(self.scores, return_inverse=True)

    def rates(self, weights: Floats | None = None) -> ErrorRates:
        """The rates at every threshold, with each trial counted so many times."""
        levels, ranks = self._ranked
        cells = np.bincount(2 * ranks + self.is_target, weights, 2 * len(levels)).reshape(-1, 2)
        below = np.vstack([[0, 0], cells.cumsum(axis=0)]) / cells.sum(axis=0)
        first = int(levels[0] == -np.inf)
        return ErrorRates(np.append(levels, np.inf)[first:], below[first:, 1], 1 - below[first:, 0])

    def intervals(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The 95% intervals of the EER and the least cost, from resampling whole speakers."""
        rng, found = np.random.default_rng(0), []
        n_speakers = int(max(self.claimed.max(), self.speaking.max())) + 1
        count = int(np.clip(_MOST_RESAMPLED_TRIALS / len(self.scores), 100, _RESAMPLES))
        for drawn in rng.multinomial(n_speakers, np.full(n_speakers, 1 / n_speakers), count):
            weights = drawn[self.claimed] * np.where(self.is_target, 1.0, drawn[self.speaking])
            if 0 < weights @ self.is_target < weights.sum():
                rates = self.rates(weights)
                found.append((rates.eer, rates.min_dcf))
        eer, cost = np.quantile(found, [0.025, 0.975], axis=0).T.tolist()
        return (eer[0], eer[1]), (cost[0], cost[1])


def log_ratio_cost(log_ratios: Floats, is_target: Bools) -> float:
    """Cllr, in bits: 0 for sure and right log-likelihood ratios, and 1 for saying nothing."""
    losses = np.logaddexp(0, np.where(is_target, -log_ratios, log_ratios)) / np.log(2)
    return float((losses[is_target].mean() + losses[~is_target].mean()) / 2)


def calibrate(scores: Floats, is_target: Bools) -> tuple[Floats, float]:
    """The (systems,) weights and the offset that turn (trials, systems) scores into log ratios.

    This is logistic regression in which both kinds of trial weigh the same. No weight is
    negative, and Platt's softened labels keep them finite where the kinds do not overlap.
    """
    counts = np.where(is_target, is_target.sum(), (~is_target).sum())
    labels = np.where(is_target, counts + 1, 1) / (counts + 2)
    scales = scores.std(axis=0) + 1e-12
    terms = np.column_stack([(scores - scores.mean(axis=0)) / scales, np.ones(len(scores))])
    weights, used = np.zeros(terms.shape[1]), np.ones(terms.shape[1], bool)
    while True:
        weights[:] = 0
        weights[used] = _logistic(terms[:, used], labels, 1 / counts)
        if weights[:-1].min() >= 0:
            break
        used[weights[:-1].argmin()] = False
    slopes = weights[:-1] / scales
    return slopes, float(weights[-1] - slopes @ scores.mean(axis=0))


def _logistic(terms: Floats, labels: Floats, weights: Floats) -> Floats:
    """By Newton's method, whose steps from zero fall short and so need no check."""
    coefficients = np.zeros(terms.shape[1])
    for _ in range(50):
        chances = np.exp(-np.logaddexp(0, -terms @ coefficients))
        curvature = terms.T * (weights * chances * (1 - chances)) @ terms
        slope = (weights * (labels - chances)) @ terms
        step = np.linalg.solve(curvature + 1e-7 * np.eye(len(slope)), slope)
        coefficients += step
        if abs(step).max() < 1e-6:
            break
    return coefficients
