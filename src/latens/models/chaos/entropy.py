"""The correlation entropy K2: how fast close pairs are lost as the embedding covers more time."""

from dataclasses import replace

import numpy as np

from latens.core.arrays import Floats
from latens.models.chaos.dimension import FEWEST_PAIRS, PER_OCTAVE, RADII, radii_between
from latens.models.chaos.pairs import CorrelationSums, sample_pairs
from latens.models.chaos.results import Clock, Curve, Exponent, Invariant
from latens.models.chaos.settings import Settings

_HIGHEST = 20
_ENOUGH = 14  # dimensions, for which it pays to take larger radii
# The loss settles only after several cycles of a flow, which the usual delay would not span.
_LONGER_DELAY = 3
_LARGEST_RADIUS = 0.3


def measure_entropy(
    series: Floats, settings: Settings, dimension: Invariant, clock: Clock, seed: int
) -> Invariant:
    """K2 of a standardised series, at radii no smaller than those that scale in `dimension`."""
    embedding = dimension.embedding
    if settings.dimension:
        highest = settings.dimension + 1
    else:
        room = len(series) // 4 // embedding.delay
        if not settings.delay and embedding.delay > 1:
            factor = int(np.clip(room // _ENOUGH, 1, _LONGER_DELAY))
            embedding, room = replace(embedding, delay=factor * embedding.delay), room // factor
        highest = int(np.clip(room, 4, _HIGHEST))
    widest = replace(embedding, dimension=highest, kind="delay")
    widest.check_length(len(series))
    radii = _radii(dimension) if settings.radii is None else radii_between(*settings.radii)
    lowest = settings.dimension or 2
    rng = np.random.default_rng(seed)
    sums = sample_pairs(widest.points(series), radii, embedding.theiler, lowest, rng)

    is_given = settings.radii is not None
    fewest = 1 if is_given and settings.dimension else 2 * FEWEST_PAIRS * dimension.embedding.delay
    columns, rows = _choose(sums, fewest, is_given)
    spans = (sums.dimensions[:rows] - 1) * embedding.delay * clock.step
    losses = -np.log(sums.sums[:rows, columns])
    problem, slope, error, ends = dimension.problem, np.nan, np.nan, (np.nan, np.nan)
    if rows < (2 if settings.dimension else 3):
        problem = problem or "too few pairs of points stay close. Give a longer series"
    else:
        first = (rows - 1) // 2
        slopes = np.polyfit(spans[first:], losses[first:], 1)[0]
        slope, ends = float(slopes.mean()), (float(spans[first]), float(spans[-1]))
        # What is left of the approach to the limit shows beside a fit that starts earlier.
        earlier = np.polyfit(spans[first // 2 :], losses[first // 2 :], 1)[0].mean()
        error = float(np.hypot(slopes.std(), earlier - slope))
    return Invariant(
        slope,
        error,
        clock.rate_units,
        problem,
        replace(widest, dimension=settings.dimension or max(lowest + rows - 1, lowest)),
        Curve(spans, losses.mean(axis=1), ends),
        is_given,
    )


def within_bound(entropy: Invariant, dimension: Invariant, exponent: Exponent) -> Invariant:
    """K2 is at most the sum of the positive exponents, and there are no more of those than D2.

    For a map of one dimension the two can be equal, so that gets some slack.
    """
    if entropy.problem or exponent.problem:
        return entropy
    each = max(exponent.slope, 0) + 2 * exponent.uncertainty + exponent.resolution
    if entropy.slope <= max(round(dimension.slope), 1.5) * each:
        return entropy
    return replace(entropy, problem="it has not yet fallen to what the Lyapunov exponent allows")


def _radii(dimension: Invariant) -> Floats:
    """From where noise no longer shows, to where a radius would not tell paths apart."""
    low = dimension.curve.fit_range[0] if np.isfinite(dimension.curve.fit_range[0]) else 0.5
    return RADII[(low * 0.99 <= RADII) & (max(_LARGEST_RADIUS, 2.01 * low) >= RADII)]


def _choose(sums: CorrelationSums, fewest: int, is_given: bool) -> tuple[slice, int]:
    """The smallest octave of radii with pairs in enough dimensions, and how many have them."""
    depths = (sums.counts >= fewest).sum(axis=0)
    if is_given:
        first = int(np.argmax(depths >= min(depths.max(), 3)))
        return slice(first, None), int(depths[first:].min())
    octaves = np.lib.stride_tricks.sliding_window_view(depths, PER_OCTAVE + 1).min(axis=1)
    first = int(np.argmax(octaves >= min(octaves.max(), _ENOUGH - 1)))
    return slice(first, first + PER_OCTAVE + 1), int(octaves[first])
