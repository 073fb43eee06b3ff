"""Is a series more than linear noise? The test of Theiler and others (1992)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from latens.core.arrays import Floats
from latens.core.executor import Executor
from latens.core.shards import MemoryShard
from latens.models.chaos.embedding import Embedding
from latens.models.chaos.neighbours import Tree
from latens.models.chaos.settings import Settings

_LONGEST = 4096
_KEPT_IN_A_DELAY = 4
_DIMENSION = 4
_NEIGHBOURS = 5
_MOST_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class SurrogateTest:
    """How well neighbours predict a series, and noise with the same spectrum and values.

    Attributes
    ----------
    error : float
        The mean absolute error in predicting one delay ahead, in standard deviations.
    surrogate_errors : (surrogates,)
    embedding : Embedding
    """

    error: float
    surrogate_errors: Floats
    embedding: Embedding

    @property
    def p_value(self) -> float:
        """The chance that linear noise, however its values are bent, is predicted this well."""
        as_good = np.count_nonzero(self.surrogate_errors <= self.error)
        return (1 + as_good) / (1 + len(self.surrogate_errors))

    @property
    def nonlinear(self) -> bool:
        """Whether linear noise is rejected, at the 5% level. That does not yet mean chaos."""
        return self.p_value <= 0.05

    def to_dict(self) -> dict[str, Any]:
        """For JSON."""
        return {
            "nonlinear": self.nonlinear,
            "p_value": self.p_value,
            "error": self.error,
            "surrogate_errors": self.surrogate_errors.tolist(),
        }

    def __str__(self) -> str:
        verdict = "not linear noise" if self.nonlinear else "could be linear noise"
        return f"{verdict} (p = {self.p_value:.3g}, {len(self.surrogate_errors)} surrogates)"


def compare_with_surrogates(
    series: Floats, settings: Settings, count: int, seed: int, executor: Executor
) -> SurrogateTest:
    """Test a stretch from the middle of a standardised series, thinned if it is finely sampled."""
    found = replace(settings.embedding_of(series), dimension=settings.dimension or _DIMENSION)
    found.check_length(len(series), found.delay + found.span + found.theiler // 2)
    stride = max(min(found.delay // _KEPT_IN_A_DELAY, len(series) // _LONGEST), 1)
    own = replace(found, delay=round(found.delay / stride), theiler=found.theiler // stride)
    longest, thinned = max(_LONGEST, 2 * own.shortest(own.delay)), series[::stride]
    stretch = _with_matching_ends(thinned[max(len(thinned) - longest, 0) // 2 :][:longest])
    seeds = map(MemoryShard, np.random.SeedSequence(seed).spawn(count))
    errors = list(executor.map(partial(_surrogate_error, stretch, own), seeds))
    return SurrogateTest(_prediction_error(stretch, own), np.array(errors), found)


def make_surrogate(series: Floats, rng: np.random.Generator) -> Floats:
    """The same values, shuffled to nearly the same spectrum (Schreiber and Schmitz, 1996)."""
    values, amplitudes = np.sort(series), np.abs(np.fft.rfft(series))
    surrogate, mismatch = rng.permutation(series), np.inf
    for _ in range(_MOST_ROUNDS):
        spectrum = np.fft.rfft(surrogate)
        own = np.abs(spectrum)
        before, mismatch = mismatch, float(np.linalg.norm(own - amplitudes))
        if mismatch > 0.995 * before:
            break
        filtered = np.fft.irfft(spectrum * amplitudes / np.maximum(own, 1e-30), len(series))
        surrogate[np.argsort(filtered)] = values
    return surrogate


def _with_matching_ends(series: Floats) -> Floats:
    """A surrogate is periodic, so a jump from the end to the start would make it rougher."""
    from scipy.fft import next_fast_len

    slack = len(series) // 10
    lengths = {next_fast_len(size) for size in range(len(series) - 2 * slack, len(series) - slack)}
    sizes = np.array(sorted(size for size in lengths if size < len(series) - 2))[:, None]
    starts = np.minimum(np.arange(slack), len(series) - 2 - sizes)
    jumps = series[starts + sizes] - series[starts]
    kinks = series[starts + sizes + 1] - series[starts + 1] - jumps
    costs = jumps**2 + kinks**2 * series.var() / (np.diff(series).var() + 1e-30)
    size, start = np.unravel_index(costs.argmin(), costs.shape)
    return series[starts[size, start] :][: sizes[size, 0]]


def _surrogate_error(series: Floats, embedding: Embedding, seed: np.random.SeedSequence) -> float:
    return _prediction_error(make_surrogate(series, np.random.default_rng(seed)), embedding)


def _prediction_error(series: Floats, embedding: Embedding) -> float:
    points = embedding.points(series)
    times, futures = np.arange(len(points) - embedding.delay), points[embedding.delay :, -1]
    near = Tree.of(points, times).nearest(points, times, _NEIGHBOURS, embedding.theiler)
    return float(np.abs(futures[near].mean(axis=1) - futures).mean())
