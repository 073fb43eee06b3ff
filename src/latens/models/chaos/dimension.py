"""The correlation dimension: the slope of correlation sums, where it has a plateau."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.models.chaos.embedding import Embedding
from latens.models.chaos.pairs import CorrelationSums, sample_pairs
from latens.models.chaos.results import Curve, Invariant
from latens.models.chaos.settings import Settings

PER_OCTAVE = 4
RADII = 2.0 ** (np.arange(-22 * PER_OCTAVE, PER_OCTAVE + 1) / PER_OCTAVE)
# Close pairs come in runs about a delay long, so a count needs this many for each sample of it.
FEWEST_PAIRS = 50
_HIGHEST = 12
_NARROWEST = 6  # steps of radius
_LARGEST_SUM = 0.1
# Noise fills every dimension that it is given, so its slope grows by 0.15 to 1 with each.
_MOST_GROWTH = 0.1
_MOST_ROUGHNESS = 0.08
_LEAST_SLOPE = 0.3


class _Regions(NamedTuple):
    """Stretches of the sums, from the radius `first` to `last` in a `row` and the next two."""

    row: Floats
    first: Floats
    last: Floats
    slope: Floats
    roughness: Floats
    growth: Floats
    cost: Floats


def measure_dimension(series: Floats, settings: Settings, seed: int) -> Invariant:
    """The correlation dimension of a standardised series."""
    embedding = settings.embedding_of(series)
    lowest = settings.dimension or 2
    fitting = min(_HIGHEST, 1 + len(series) // 4 // embedding.delay)
    widest = replace(embedding, dimension=max(lowest + 2, 0 if settings.dimension else fitting))
    widest.check_length(len(series))
    radii = RADII if settings.radii is None else radii_between(*settings.radii)
    rng = np.random.default_rng(seed)
    sums = sample_pairs(widest.points(series), radii, embedding.theiler, lowest, rng)
    found = _read_off(sums, embedding, is_given=settings.radii is not None)
    if settings.embedding == "delay":
        return found

    # Principal components shrink, so in them even noise stops gaining: delays give the verdict.
    embedding = replace(found.embedding, kind="svd")
    sums = sample_pairs(
        embedding.points(series), radii, embedding.theiler, embedding.dimension, rng
    )
    repeated = replace(sums, counts=sums.counts.repeat(3, axis=0))
    own = _read_off(repeated, embedding, is_given=settings.radii is not None)
    return replace(own, problem=found.problem or own.problem)


def radii_between(low: float, high: float) -> Floats:
    """From one radius to another, at least as finely as `RADII`."""
    steps = max(round(PER_OCTAVE * np.log2(high / low)), _NARROWEST)
    return np.geomspace(low, high, steps + 1)


def _read_off(sums: CorrelationSums, embedding: Embedding, is_given: bool) -> Invariant:
    """Weigh all regions by how flat they are, and fit the one that best stands for them.

    The flattest alone is often so by chance, and then off by a tenth.
    """
    with np.errstate(divide="ignore"):
        logs = np.log(sums.sums)
    rows = [_regions(sums, logs, row, embedding.delay, is_given) for row in range(len(logs) - 2)]
    regions = _Regions._make(np.concatenate(rows, axis=1))
    if not len(regions.cost):
        return _too_few(sums, logs, embedding, is_given)
    weights = np.exp((regions.cost.min() - regions.cost) / 0.025)
    mean = float(np.average(regions.slope, weights=weights))
    spread = np.sqrt(np.average((regions.slope - mean) ** 2, weights=weights))
    best = (regions.cost + 3 * abs(regions.slope - mean) / max(mean, 0.5)).argmin()
    row, first, last = (int(one[best]) for one in regions[:3])
    slope = float(
        np.polyfit(np.log(sums.radii[first : last + 1]), logs[row, first : last + 1], 1)[0]
    )

    problem = None
    if abs(regions.growth[best]) > _MOST_GROWTH:
        problem = "the slope keeps changing with the dimension, as it does for noise"
    elif regions.roughness[best] > _MOST_ROUGHNESS:
        problem = "the slope keeps changing with the radius"
    elif slope < _LEAST_SLOPE:
        problem = "the sums hardly grow with the radius, as among a few separate points"
    seen = np.isfinite(logs[row])
    return Invariant(
        slope,
        float(np.hypot(spread, regions.roughness[best] * slope)),
        "",
        problem,
        replace(embedding, dimension=int(sums.dimensions[row])),
        Curve(
            sums.radii[seen], logs[row, seen], (float(sums.radii[first]), float(sums.radii[last]))
        ),
        is_given,
    )


def _regions(sums: CorrelationSums, logs: Floats, row: int, delay: int, is_given: bool) -> Floats:
    """Every stretch with enough pairs, as an array of shape (fields of _Regions, stretches)."""
    usable = sums.counts[row + 2] >= (1 if is_given else FEWEST_PAIRS * delay)
    if not is_given:
        usable &= (sums.sums[row] < _LARGEST_SUM) & (sums.radii <= 1)
    places = np.flatnonzero(usable)
    if (
        len(places) <= _NARROWEST
        or np.ptp(places) >= len(places)
        or (is_given and not usable.all())
    ):
        return np.empty((len(_Regions._fields), 0))
    own, log_radii = logs[row : row + 3, places], np.log(sums.radii[places])
    slopes = (own[:, PER_OCTAVE:] - own[:, :-PER_OCTAVE]) / (log_radii[PER_OCTAVE] - log_radii[0])
    starts, stops = np.triu_indices(
        slopes.shape[1] + 1, slopes.shape[1] if is_given else _NARROWEST - PER_OCTAVE + 1
    )

    def means(values: Floats) -> Floats:
        totals = np.append(0, values.cumsum())
        return (totals[stops] - totals[starts]) / (stops - starts)

    first, last = places[starts], places[stops + PER_OCTAVE - 1]
    level, growth = means(slopes.mean(axis=0)), means(slopes[2] - slopes[0]) / 2
    scale, octaves = np.maximum(level, 0.5), (last - first) / PER_OCTAVE
    roughness = np.sqrt(np.maximum(means((slopes**2).mean(axis=0)) - level**2, 0)) / scale
    cost = (
        (roughness + 0.02) / np.sqrt(octaves)
        + (abs(growth) + 4 * np.sqrt(delay / sums.counts[row, first]) / octaves) / scale
        + 0.05 * np.sqrt(sums.radii[last])  # The dimension is a limit at small radii.
        + 0.002 * row
        + 0.1 * (level > sums.dimensions[row] - 0.7)  # Too tight.
        + 0.1 * (level < 0.5)  # Between the samples of an exact cycle there is nothing.
    )
    return np.array(
        [np.full(len(cost), row), first, last, means(slopes[0]), roughness, growth, cost]
    )


def _too_few(
    sums: CorrelationSums, logs: Floats, embedding: Embedding, is_given: bool
) -> Invariant:
    """No region could be judged. Given radii are still fitted, where they hold pairs."""
    seen = np.isfinite(logs[0])
    radii, slope, ends = sums.radii[seen], np.nan, (np.nan, np.nan)
    if is_given and len(radii) > 1:
        slope = float(np.polyfit(np.log(radii), logs[0, seen], 1)[0])
        ends = float(radii[0]), float(radii[-1])
    problem = (
        "too few pairs of points are close. Give a longer series" + ", or larger radii" * is_given
    )
    if not is_given and sums.sums[0, 0] >= _LARGEST_SUM:
        problem = "the series keeps returning to exactly the same few points"
    embedding = replace(embedding, dimension=int(sums.dimensions[0]))
    return Invariant(
        slope, np.nan, "", problem, embedding, Curve(radii, logs[0, seen], ends), is_given
    )
