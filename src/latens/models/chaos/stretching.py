"""Lyapunov exponents from the product of local Jacobians along the series."""

from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.errors import InputError
from latens.core.jit import kernel
from latens.models.chaos import jacobians
from latens.models.chaos.jacobians import Flow, LocalFits, typical_error
from latens.models.chaos.results import Clock, Curve, Exponent, Spectrum
from latens.models.chaos.settings import Settings

# Nats for each delay, about a tenth of a cycle. Fits to a noisy cycle can reach this.
WEAKEST_CHAOS = 0.008
REPEATING_RADIUS = 1e-8
_MOST_STEPS = 8000
_CHECKED_STEPS = 2000
_STRETCHES = 8
_SETTLING_STEPS = 20
_BLOCKS = 10
_WORST_ERROR = 0.35
_MOST_SWELLING = 3.5
# The most that the error of local models may be, as a share of a linear model's, in chaos.
_LEAST_GAIN = 0.8
# In just enough dimensions nothing is invented, and contraction shows only in thin directions.
_SPECTRUM_RIDGE = 1e-6


class _Stretching(NamedTuple):
    """`logs` has the shape (stretches, steps, exponents), in nats for each step."""

    logs: Floats
    fits: LocalFits
    times: Ints


def largest_exponent(series: Floats, settings: Settings, clock: Clock, seed: int) -> Exponent:
    """The largest exponent of a standardised series."""
    flow = _flow_of(series, settings, seed)
    if not settings.dimension:
        # The dimension that predicts best may still fold in places, so one more is safer.
        flow = _raised(flow, flow.embedding.dimension + 1)
        if jacobians.is_noisy(flow):  # Another lifts the neighbours' spread above it.
            flow = _raised(flow, flow.embedding.dimension + 1)
    neighbours = _neighbours_of(flow, settings)
    flow = flow.having(kind=settings.embedding)
    found = _stretch(flow, neighbours, 1, jacobians.RIDGE)
    higher = _raised(flow, flow.embedding.dimension + 1)
    steps = min(found.logs.shape[1], _CHECKED_STEPS // len(found.logs))
    times = np.maximum(found.times[:, :steps], higher.times.start)
    other = _multiply(higher, times, min(neighbours, higher.most_neighbours), 1, jacobians.RIDGE)
    # Points before the first of the higher embedding were stood in for.
    shared = (times == found.times[:, :steps])[:, _settling(steps) :]
    doubt = abs((other.logs - found.logs[:, :steps])[:, _settling(steps) :][shared].mean())
    return _exponents(flow, found, neighbours, clock, doubt)[0]


def exponent_spectrum(series: Floats, settings: Settings, clock: Clock, seed: int) -> Spectrum:
    """All exponents of a standardised series, in no more dimensions than prediction needs."""
    flow = _flow_of(series, settings, seed, gain=0.7)
    neighbours = _neighbours_of(flow, settings)
    flow = flow.having(kind=settings.embedding)
    found = _stretch(flow, neighbours, flow.embedding.dimension, _SPECTRUM_RIDGE)
    exponents = _exponents(flow, found, neighbours, clock, 0.0)
    return Spectrum(tuple(sorted(exponents, key=lambda exponent: -exponent.slope)))


def _flow_of(series: Floats, settings: Settings, seed: int, **choice: float) -> Flow:
    embedding = settings.embedding_of(series)
    flow = Flow.of(series, embedding, seed)
    if settings.dimension:
        return flow
    return flow.having(dimension=jacobians.choose_dimension(flow, settings.neighbours, **choice))


def _raised(flow: Flow, least: int) -> Flow:
    """With a dimension of at least `least`, if the series is long enough."""
    enough = [one for one in jacobians.usable_dimensions(flow) if one >= least]
    return flow.having(dimension=enough[0]) if enough and flow.embedding.dimension < least else flow


def _neighbours_of(flow: Flow, settings: Settings) -> int:
    if settings.neighbours is None:
        usual = jacobians.NEIGHBOURS_IN_NOISE if jacobians.is_noisy(flow) else jacobians.NEIGHBOURS
        return min(max(usual, 2 * flow.embedding.dimension), flow.most_neighbours)
    least = flow.embedding.dimension + 2
    if not least <= settings.neighbours <= flow.most_neighbours:
        raise InputError(
            f"neighbours is {settings.neighbours}. Give from {least} to {flow.most_neighbours:,} "
            "for this series and embedding."
        )
    return int(settings.neighbours)


def _stretch(flow: Flow, neighbours: int, count: int, ridge: float) -> _Stretching:
    """Follow the whole series or, if it is long, stretches from all along it."""
    times = np.arange(flow.times.start, flow.times.stop, flow.embedding.delay)[None]
    if times.size > _MOST_STEPS:
        steps = _MOST_STEPS // _STRETCHES
        starts = np.linspace(0, times.size - steps, _STRETCHES).astype(int)
        times = times[0, starts[:, None] + np.arange(steps)]
    return _multiply(flow, times, neighbours, count, ridge)


def _multiply(flow: Flow, times: Ints, neighbours: int, count: int, ridge: float) -> _Stretching:
    fits = flow.fit(times.ravel(), neighbours, ridge)
    dimension = flow.embedding.dimension
    matrices = np.ascontiguousarray(fits.jacobians).reshape(*times.shape, dimension, dimension)
    lengths = np.empty((*times.shape, count))
    for own, out in zip(matrices, lengths, strict=True):
        _carry(own, np.random.default_rng(flow.seed).standard_normal((count, dimension)), out)
    return _Stretching(np.log(lengths), fits, times)


def _settling(steps: int) -> int:
    """How many steps arbitrary vectors are given to turn into the directions that grow most."""
    return min(_SETTLING_STEPS, steps // 4)


def _exponents(
    flow: Flow, found: _Stretching, neighbours: int, clock: Clock, doubt: float
) -> list[Exponent]:
    logs = found.logs[:, _settling(found.logs.shape[1]) :].reshape(-1, found.logs.shape[2])
    repeats = np.quantile([found.fits.radii, abs(found.fits.errors)], 0.99) < REPEATING_RADIUS
    if repeats:  # Nothing ever parts from an exact cycle, or returns to it.
        logs, doubt = np.zeros_like(logs), 0.0
    blocks = np.array([block.mean(axis=0) for block in np.array_split(logs, _BLOCKS)])
    rates = logs.mean(axis=0)
    errors = np.hypot(blocks.std(axis=0, ddof=1) / np.sqrt(_BLOCKS), doubt)
    problem = None if repeats else _problem(flow, neighbours, rates.max())

    step = flow.embedding.delay * clock.step
    times = step * np.arange(len(logs) + 1)
    return [
        Exponent(
            float(rate / step),
            float(error / step),
            clock.rate_units,
            problem,
            flow.embedding,
            Curve(times, np.append(0, growth.cumsum()), (0.0, float(times[-1]))),
            is_range_given=False,
            resolution=WEAKEST_CHAOS / step,
            method="jacobian",
            neighbours=neighbours,
        )
        for rate, error, growth in zip(rates, errors, logs.T, strict=True)
    ]


def _problem(flow: Flow, neighbours: int, rate: float) -> str | None:
    """Why the Jacobians describe no deterministic law, if they do not."""
    flow = flow.having(kind="delay")  # The last principal component is mostly noise.
    times = jacobians.trial_times(flow)
    errors = np.abs(flow.fit(times, neighbours).errors)
    if typical_error(errors) > _WORST_ERROR:
        return "neighbours do not move alike, as in noise or dynamics of many dimensions"
    linear = min(np.median(np.abs(own)) for own in flow.linear_errors(times))
    if abs(rate) > WEAKEST_CHAOS and np.median(errors) > _LEAST_GAIN * linear:
        return "a linear model predicts about as well as neighbours do, as in coloured noise"
    if rate > WEAKEST_CHAOS:
        levels = [np.ptp(np.quantile(one, [0.02, 0.98])) for one in np.array_split(flow.series, 5)]
        if max(levels) > _MOST_SWELLING * min(levels):
            return "the series swells or fades, so it is not on one attractor. Give a steady part"
        later = min(
            flow.embedding.span + int(5 / rate) * flow.embedding.delay, len(flow.times) // 4
        )
        partings = flow.partings(times, later)
        at_first = max(np.quantile(one, 0.75) for one in (errors, flow.partings(times, 0)))
        if not partings.size or np.quantile(partings, 0.75) < 3 * at_first:
            return "neighbours never part much further, as on a cycle with noise or a jump"
    return None


@kernel
def _carry(matrices: Floats, vectors: Floats, lengths: Floats) -> None:
    """Carry the rows of `vectors` through each matrix, and make them orthonormal again.

    Overwrites `vectors`, and `lengths` with how much each had grown beside the earlier ones.
    """
    count, dimension = vectors.shape
    image = np.empty(dimension)
    for step in range(len(matrices)):
        for own in range(count):
            for row in range(dimension):
                # A trace of the vector survives a singular matrix.
                image[row] = 1e-9 * vectors[own, row]
                for column in range(dimension):
                    image[row] += matrices[step, row, column] * vectors[own, column]
            for earlier in range(own):
                overlap = 0.0
                for row in range(dimension):
                    overlap += image[row] * vectors[earlier, row]
                for row in range(dimension):
                    image[row] -= overlap * vectors[earlier, row]
            square = 1e-60
            for row in range(dimension):
                square += image[row] ** 2
            lengths[step, own] = np.sqrt(square)
            for row in range(dimension):
                vectors[own, row] = image[row] / lengths[step, own]
