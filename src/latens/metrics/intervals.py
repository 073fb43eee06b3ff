"""Confidence intervals for error rates."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from latens.core.arrays import Floats, Ints

_RESAMPLES = 4000


def wilson_interval(errors: int, trials: int, level: float = 0.95) -> tuple[float, float]:
    """The Wilson score interval for a rate of `errors` in independent `trials`."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre = (errors + z**2 / 2) / (trials + z**2)
    reach = z * math.sqrt(errors * (trials - errors) / trials + z**2 / 4) / (trials + z**2)
    return (centre - reach if errors else 0.0), (centre + reach if errors < trials else 1.0)


def resampled_rates(tallies: Ints) -> Floats:
    """Errors over words in many seeded resamplings of the rows of (recordings, 2) `tallies`."""
    kinds, counts = np.unique(tallies, axis=0, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(tallies), counts / len(tallies), _RESAMPLES)
    errors, words = (drawn @ kinds).T
    return errors / words.clip(1)


def bootstrap_interval(
    tallies: Sequence[tuple[int, int]], level: float = 0.95
) -> tuple[float, float]:
    """The percentile interval of a rate, from resampling whole sentences' (errors, words).

    Resampling a few sentences, or flawless ones, shows no doubt. So it includes Wilson's.
    """
    rates = resampled_rates(np.array(tallies))
    low, high = np.quantile(rates, [(1 - level) / 2, (1 + level) / 2]).tolist()
    n_errors, n_words = np.sum(tallies, axis=0).tolist()
    least = wilson_interval(n_errors, n_words, level) if n_errors <= n_words > 0 else (low, high)
    return min(low, least[0]), max(high, least[1])
