"""The invariants of one series. See docs/chaos.md for the methods and their limits."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latens.core.arrays import Floats
from latens.core.errors import InputError
from latens.core.executor import open_executor
from latens.core.settings import check_count, check_number, make_rng, read_array
from latens.models.chaos.dimension import measure_dimension
from latens.models.chaos.divergence import divergence_exponent
from latens.models.chaos.embedding import Embedding, as_measured, read_series
from latens.models.chaos.entropy import measure_entropy, within_bound
from latens.models.chaos.pairs import CorrelationSums, count_pairs
from latens.models.chaos.results import Clock, Exponent, Invariant, Spectrum
from latens.models.chaos.settings import Settings
from latens.models.chaos.stretching import exponent_spectrum, largest_exponent
from latens.models.chaos.surrogates import SurrogateTest, compare_with_surrogates

MOST_SURROGATES = 10_000
MOST_EXACT_POINTS = 200_000


@dataclass(frozen=True, eq=False)
class Observed:
    """A standardised series, its clock, and the seed of whatever is sampled from it."""

    series: Floats
    clock: Clock
    seed: int

    @classmethod
    def of(
        cls, x: ArrayLike, dt: float | None, random_state: Any, unit: str = "", first: int = 0
    ) -> "Observed":
        """Check what a user gave. `unit` names that of `dt`, and `x` starts at sample `first`."""
        if dt is not None:
            check_number("dt", dt, 1e-30, 1e30)
        clock = Clock() if dt is None else Clock(float(dt), unit or "time unit")
        rng = make_rng(random_state)
        return cls(as_measured(read_series(x, first), rng), clock, int(rng.integers(2**31)))

    def exponent(self, settings: Settings) -> Exponent:
        """The largest Lyapunov exponent."""
        measure = divergence_exponent if settings.follows_pairs else largest_exponent
        return measure(self.series, settings, self.clock, self.seed)

    def spectrum(self, settings: Settings) -> Spectrum:
        """All Lyapunov exponents."""
        return exponent_spectrum(self.series, settings, self.clock, self.seed)

    def dimension(self, settings: Settings) -> Invariant:
        """The correlation dimension."""
        return measure_dimension(self.series, settings, self.seed)

    def entropy(self, settings: Settings, dimension: Invariant) -> Invariant:
        """K2, always in delay coordinates, since another principal component spans no more time."""
        return measure_entropy(self.series, settings, dimension, self.clock, self.seed)

    def test(self, settings: Settings, surrogates: int, n_jobs: int | None) -> SurrogateTest:
        """The comparison with linear noise."""
        check_surrogates(surrogates)
        with open_executor(n_jobs) as executor:
            return compare_with_surrogates(self.series, settings, surrogates, self.seed, executor)


def _embedding(series: Floats, settings: Settings) -> Embedding:
    check_count("dimension", settings.dimension)
    embedding = replace(settings.embedding_of(series), kind=settings.embedding)
    embedding.check_length(len(series))
    return embedding


def check_surrogates(count: int) -> None:
    """Refuse too few to reject anything at the 5% level, and too many to wait for."""
    check_count("The number of surrogates", count, 19, MOST_SURROGATES)


def lyapunov_exponent(
    x: ArrayLike,
    dt: float | None = None,
    *,
    delay: int | None = None,
    dimension: int | None = None,
    theiler: int | None = None,
    embedding: str = "delay",
    method: str | None = None,
    neighbours: int | None = None,
    fit_range: tuple[float, float] | None = None,
    random_state: Any = 0,
) -> Exponent:
    """The largest Lyapunov exponent of a series. Settings that are None are chosen from it.

    Parameters
    ----------
    x : array of shape (samples,)
        Evenly spaced, with no gaps.
    dt : float, optional
        The time between samples. Without it, rates are per sample.
    delay : int, optional
        Samples between coordinates.
    dimension : int, optional
        Of the embedding.
    theiler : int, optional
        Points this many samples apart, or fewer, are not neighbours.
    embedding : {"delay", "svd"}
        Delayed copies, or the leading principal components of windows of the same span.
    method : {"jacobian", "divergence"}, optional
        Multiply local Jacobians, or follow nearest neighbours. The second is less accurate,
        and the default only with a `fit_range`.
    neighbours : int, optional
        For each Jacobian.
    fit_range : (float, float), optional
        The part of the divergence curve to fit, in the units of `dt`.
    random_state : int, Generator or None
        Seeds the points that are sampled.

    Returns
    -------
    Exponent
        With its `value` in nats per unit of time, `uncertainty`, `chaotic`, `embedding` and
        `curve`. Where there is no scaling region the value is NaN, and `problem` says why.
    """
    settings = Settings(delay, dimension, theiler, embedding, method, neighbours, fit_range)
    return Observed.of(x, dt, random_state).exponent(settings)


def lyapunov_spectrum(
    x: ArrayLike,
    dt: float | None = None,
    *,
    delay: int | None = None,
    dimension: int | None = None,
    theiler: int | None = None,
    embedding: str = "delay",
    neighbours: int | None = None,
    random_state: Any = 0,
) -> Spectrum:
    """An exponent for each dimension, from local Jacobians. See `lyapunov_exponent`.

    Strongly negative exponents are underestimated, and a dimension above the system's invents some.
    """
    settings = Settings(delay, dimension, theiler, embedding, neighbours=neighbours)
    return Observed.of(x, dt, random_state).spectrum(settings)


def correlation_dimension(
    x: ArrayLike,
    dt: float | None = None,
    *,
    delay: int | None = None,
    dimension: int | None = None,
    theiler: int | None = None,
    embedding: str = "delay",
    radii: tuple[float, float] | None = None,
    random_state: Any = 0,
) -> Invariant:
    """The correlation dimension D2 of a series, on which `dt` has no effect.

    Parameters
    ----------
    radii : (float, float), optional
        The least and greatest radius to fit, in standard deviations of `x`.

    The other parameters, and the result, are those of `lyapunov_exponent`.
    """
    settings = Settings(delay, dimension, theiler, embedding, radii=radii)
    return Observed.of(x, dt, random_state).dimension(settings)


def correlation_entropy(
    x: ArrayLike,
    dt: float | None = None,
    *,
    delay: int | None = None,
    dimension: int | None = None,
    theiler: int | None = None,
    radii: tuple[float, float] | None = None,
    random_state: Any = 0,
) -> Invariant:
    """The correlation entropy K2, in nats per unit of time. See `correlation_dimension`.

    With a `dimension` m it is the rate at which pairs are lost between m and m + 1.
    """
    settings = Settings(delay, dimension, theiler, radii=radii)
    observed = Observed.of(x, dt, random_state)
    found = observed.dimension(settings)
    entropy = observed.entropy(settings, found)
    if dimension or entropy.problem:
        return entropy
    return within_bound(entropy, found, observed.exponent(Settings(theiler=theiler)))


def correlation_sums(
    x: ArrayLike,
    radii: ArrayLike,
    *,
    dimension: int,
    delay: int | None = None,
    theiler: int | None = None,
    embedding: str = "delay",
) -> CorrelationSums:
    """Exact counts of close pairs, in each dimension from 1 to `dimension`.

    Parameters
    ----------
    x : array of shape (samples,)
        At most 200,000, since the time grows with their square.
    radii : array of shape (radii,)
        Ascending, in standard deviations of `x`. A pair counts if its largest difference is less.

    The other parameters are those of `lyapunov_exponent`.
    """
    series, radii = read_series(x), read_array("radii", radii)
    if radii.ndim > 1 or radii[0] < 1e-300 or (np.diff(radii) <= 0).any():
        raise InputError("The radii are not positive and ascending. Give them so, each once.")
    if len(series) > MOST_EXACT_POINTS:
        raise InputError(
            f"The series is over the limit of {MOST_EXACT_POINTS:,} samples for exact counts. "
            "Give a part, or use correlation_dimension, which samples points."
        )
    own = _embedding(series, Settings(delay, dimension, theiler, embedding))
    points = own.points(series)
    return count_pairs(points, np.arange(len(points)), radii, own.theiler, 1)


def embed(
    x: ArrayLike, dimension: int, delay: int | None = None, embedding: str = "delay"
) -> Floats:
    """The points of a series, of shape (samples - (dimension - 1) * delay, dimension).

    They have the units of `x`. Those of the embedding "svd" are centred.
    """
    own = _embedding(read_series(x), Settings(delay, dimension, 0, embedding))
    return np.array(own.points(np.asarray(x, np.float64).ravel()))


def surrogate_test(
    x: ArrayLike,
    surrogates: int = 39,
    *,
    delay: int | None = None,
    dimension: int | None = None,
    theiler: int | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> SurrogateTest:
    """Whether neighbours predict a series better than noise with its spectrum and its values.

    Parameters
    ----------
    surrogates : int
        At least 19. The least p-value is 1 / (surrogates + 1).
    dimension : int, optional
        By default 4.
    n_jobs : int, optional
        Threads. By default, one for each core.

    The other parameters are those of `lyapunov_exponent`.
    """
    settings = Settings(delay, dimension, theiler)
    return Observed.of(x, None, random_state).test(settings, surrogates, n_jobs)
