"""The largest exponent from how nearest neighbours part (Rosenstein, Collins and De Luca, 1993)."""

from dataclasses import replace

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.errors import InputError
from latens.models.chaos.embedding import Embedding
from latens.models.chaos.jacobians import Flow, choose_dimension
from latens.models.chaos.neighbours import Tree
from latens.models.chaos.results import Clock, Curve, Exponent
from latens.models.chaos.settings import Settings
from latens.models.chaos.stretching import REPEATING_RADIUS, WEAKEST_CHAOS

_MOST_REFERENCES = 20_000
_MOST_CANDIDATES = 200_000
_MOST_LAGS = 200
_HORIZON_IN_DELAYS = 200
_GROUPS = 10
# In nats. Nearer than this to the size of the attractor, distances grow more slowly.
_HEADROOM = 1.5
_LEAST_RISE = 1.0


def divergence_exponent(series: Floats, settings: Settings, clock: Clock, seed: int) -> Exponent:
    """The largest exponent of a standardised series."""
    embedding = settings.embedding_of(series)
    if not settings.dimension:
        dimension = choose_dimension(Flow.of(series, embedding, seed), None)
        embedding = replace(embedding, dimension=dimension)
    embedding = replace(embedding, kind=settings.embedding)
    lags = _lags(embedding, len(series), settings.fit_range, clock.step)
    groups, ceiling = _follow(series, embedding, lags, np.random.default_rng(seed))
    logs = groups.mean(axis=0)

    if settings.fit_range is None:
        first, last = _straight_part(logs, lags, ceiling, embedding.span)
    else:
        first, last = int(np.searchsorted(lags, settings.fit_range[0] / clock.step - 1e-6)), -1
    part = slice(first, last % len(lags) + 1)
    slopes = np.polyfit(lags[part], groups[:, part].T, 1)[0]
    rate, bend = slopes.mean(), _bend(lags[part], logs[part])
    error = np.hypot(slopes.std(ddof=1) / np.sqrt(_GROUPS), bend / 2)

    is_growing = rate * embedding.delay > WEAKEST_CHAOS
    problem = None
    if (
        logs[0] > ceiling - _HEADROOM
        or logs[lags < embedding.span + embedding.delay][-1] > ceiling - _HEADROOM / 2
    ):
        problem = "neighbours part at once, as in noise or dynamics of many dimensions"
    elif is_growing and (np.ptp(logs[part]) < _LEAST_RISE or bend > rate / 2):
        problem = "the distance between neighbours does not grow at a steady rate"
    times = lags * clock.step
    return Exponent(
        float(rate / clock.step),
        float(error / clock.step),
        clock.rate_units,
        problem,
        embedding,
        Curve(times, logs, (float(times[first]), float(times[last]))),
        is_range_given=settings.fit_range is not None,
        resolution=WEAKEST_CHAOS / embedding.delay / clock.step,
        method="divergence",
        neighbours=1,
    )


def _lags(embedding: Embedding, length: int, fit: tuple[float, float] | None, step: float) -> Ints:
    """The samples after which distances are taken, from 0."""
    if fit is None:
        embedding.check_length(length, 4)
        horizon = min(_HORIZON_IN_DELAYS * embedding.delay, length // 5)
        horizon = min(horizon, length - embedding.shortest())
    else:
        horizon = int(min(fit[1] / step + 1e-6, 1e15))
        embedding.check_length(length, horizon)
    lags = np.unique(np.linspace(0, horizon, _MOST_LAGS + 1).round().astype(np.int64))
    if fit is not None and np.count_nonzero(lags >= fit[0] / step - 1e-6) < 2:
        raise InputError(
            f"fit_range is {fit}, which holds under two steps. Widen it, in the units of dt."
        )
    return lags


def _follow(
    series: Floats, embedding: Embedding, lags: Ints, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Mean log distances, of shape (groups, lags), and that of points taken at random."""
    points = embedding.points(series)
    n_points = len(points) - lags[-1]
    candidates, references = (
        np.arange(n_points) if n_points <= most else np.sort(rng.choice(n_points, most, False))
        for most in (_MOST_CANDIDATES, _MOST_REFERENCES * 20 // max(len(lags) // 3, 20))
    )
    partners = Tree.of(points, candidates).nearest(points, references, 1, embedding.theiler)[:, 0]

    def log_distances(own: Ints, others: Ints) -> Floats:
        gaps = points[own] - points[others]
        return np.log(np.einsum("pd,pd->p", gaps, gaps) + REPEATING_RADIUS**2) / 2

    logs = np.column_stack([log_distances(references + lag, partners + lag) for lag in lags])
    groups = np.array([group.mean(axis=0) for group in np.array_split(logs, _GROUPS)])
    return groups, float(log_distances(references, rng.permutation(references)).mean())


def _straight_part(logs: Floats, lags: Ints, ceiling: float, span: int) -> tuple[int, int]:
    """The places in the curve between its first turn and its saturation."""
    # Neighbours within one band of a banded attractor never get as far as random points.
    final = logs[-len(logs) // 4 :]
    is_level = abs(np.diff([half.mean() for half in np.array_split(final, 2)])[0]) < 0.05
    if is_level and final.mean() > logs[0] + 2 * _HEADROOM:
        ceiling = min(ceiling, final.mean())
    beyond = np.flatnonzero(logs > ceiling - _HEADROOM)
    last = max(beyond[0] - 1 if beyond.size else len(logs) - 1, 2)
    # A neighbour is chosen for being close, partly by luck, which lasts for about one span.
    first = max(int(np.searchsorted(lags, span - 1)), last // 4)
    return min(first, last // 2), int(last)


def _bend(lags: Ints, logs: Floats) -> float:
    """The difference in slope between the two halves of a curve."""
    if len(lags) < 3:
        return 0.0
    middle = len(lags) // 2
    halves = slice(middle + 1), slice(middle, None)
    return float(abs(np.diff([np.polyfit(lags[half], logs[half], 1)[0] for half in halves])[0]))
