"""Whether two recognizers differ, from their errors on the same recordings."""

from typing import NamedTuple

import numpy as np

from latens.core.arrays import Ints
from latens.metrics.intervals import resampled_rates


class Difference(NamedTuple):
    """One error rate less another.

    Attributes
    ----------
    difference : float
    interval : (low, high)
        95%, from resampling the recordings.
    p_value : float
        The chance of so large a difference either way, if neither were the better.
    standard_error : float
    """

    difference: float
    interval: tuple[float, float]
    p_value: float
    standard_error: float


def paired_difference(errors: Ints, others: Ints, words: Ints) -> Difference:
    """From the (recordings,) errors of each of two recognizers, and the words in each recording."""
    rates = resampled_rates(np.column_stack([errors - others, words]))
    low, high = np.quantile(rates, [0.025, 0.975]).tolist()
    difference = float((errors - others).sum() / max(words.sum(), 1))
    return Difference(difference, (low, high), sign_flip_test(errors - others), float(rates.std()))


def sign_flip_test(differences: Ints) -> float:
    """The exact two-sided permutation test of whole paired differences. For ±1 it is McNemar's."""
    sizes = np.abs(differences[differences != 0])
    if not len(sizes):
        return 1.0
    from scipy import signal, stats

    # The distribution of the sum of the sizes that come out positive.
    chances = np.ones(1)
    for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
        own = np.zeros(size * count + 1)
        own[::size] = stats.binom.pmf(np.arange(count + 1), count, 0.5)
        chances = signal.convolve(chances, own)
    lesser = (sizes.sum() - abs(differences.sum())) // 2
    return float(np.clip(2 * chances[: lesser + 1].sum(), 0, 1))
