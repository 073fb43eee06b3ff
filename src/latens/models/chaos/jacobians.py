"""Local models of where a point goes next, fitted to where its neighbours went."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.models.chaos.embedding import Embedding
from latens.models.chaos.neighbours import Tree
from latens.models.chaos.settings import MOST_NEIGHBOURS

DIMENSIONS = (1, 2, 3, 4, 5, 6, 8, 10, 12)
NEIGHBOURS, NEIGHBOURS_IN_NOISE = 30, 60
# Across an attractor, neighbours spread only by its curvature. A fit to that spread would invent
# an exponent of twice the largest, so directions with less than this share of it are damped.
RIDGE = 1e-3
_CURVED_DIRECTIONS = 3
_MOST_CANDIDATES = 60_000
_TRIALS = 400
_FEWEST_STEPS = 18
_EXACT = 1e-4  # In standard deviations, an error that no further dimension need improve on.
_BLOCK_VALUES = 2**16


class LocalFits(NamedTuple):
    """One fit for each of some points, without the point itself or its Theiler window.

    Attributes
    ----------
    jacobians : (points, dimension, dimension)
        Of a step of one delay.
    errors : (points,)
        In predicting the last coordinate.
    radii : (points,)
        The root mean square distance of the neighbours.
    """

    jacobians: Floats
    errors: Floats
    radii: Floats


@dataclass(frozen=True, eq=False)
class Flow:
    """A series as points that each move on by one delay.

    Times count the samples of `series`, and name the point that ends there.
    """

    series: Floats
    embedding: Embedding
    seed: int

    @classmethod
    def of(cls, series: Floats, embedding: Embedding, seed: int) -> "Flow":
        """Averaging over one delay leaves every invariant as it is, and less of the noise."""
        embedding.check_length(len(series), _FEWEST_STEPS * embedding.delay)
        sums, delay = np.append(0, np.cumsum(series)), embedding.delay
        return cls(
            series if delay == 1 else (sums[delay:] - sums[:-delay]) / delay, embedding, seed
        )

    def having(self, **changes: Any) -> "Flow":
        """The same series in another embedding."""
        embedding = replace(self.embedding, **changes)
        return self if embedding == self.embedding else replace(self, embedding=embedding)

    @property
    def times(self) -> range:
        """Those that have a point, and a successor."""
        return range(self.embedding.span - 1, len(self.series) - self.embedding.delay)

    @property
    def most_neighbours(self) -> int:
        """How many every point is sure to have."""
        candidates = min(len(self.times) // self._stride, _MOST_CANDIDATES)
        return min(candidates - 2 * self.embedding.theiler // self._stride - 2, MOST_NEIGHBOURS)

    def fit(self, times: Ints, neighbours: int, ridge: float = RIDGE) -> LocalFits:
        """The local models at `times`."""
        points, step = self._points, self.embedding.delay
        size = max(_BLOCK_VALUES // (neighbours * points.shape[1]), 1)
        fits = []
        for rows in np.split(times - self.times.start, range(size, len(times), size)):
            near = self._tree.nearest(points, rows, neighbours, self.embedding.theiler)
            before = points[near] - points[rows, None]
            fits.append(_regress(before, points[near + step] - points[rows + step, None], ridge))
        return LocalFits._make(map(np.concatenate, zip(*fits, strict=True)))

    def partings(self, times: Ints, later: int) -> Floats:
        """How far the series is from that of each nearest neighbour, `later` samples on."""
        rows = times - self.times.start
        near = self._tree.nearest(self._points, rows, 1, self.embedding.theiler)[:, 0]
        pairs = np.column_stack([rows, near]) + self.times.start + later
        return np.abs(np.diff(self.series[pairs[pairs.max(axis=1) < len(self.series)]]))[:, 0]

    def linear_errors(self, times: Ints) -> list[Floats]:
        """As `LocalFits.errors`, for one linear model of the series and one of its normal scores.

        The second allows for linear noise that a sensor has bent.
        """
        from scipy.special import ndtri

        levels = np.sort(self.series[:: 1 + len(self.series) // _MOST_CANDIDATES])
        scores = ndtri((np.arange(len(levels)) + 0.5) / len(levels))
        fitted, tried = (
            self._tree.times[:: 1 + len(self._tree.times) // 4000],
            times - self.times.start,
        )
        rows, step = np.append(fitted, tried), self.embedding.delay
        values = np.column_stack([self._points[rows], self._points[rows + step, -1]])
        errors = []
        for scale in (levels, scores):
            scaled = np.column_stack([np.ones(len(rows)), np.interp(values, levels, scale)])
            known, new = np.split(scaled, [len(fitted)])
            predicted = new[:, :-1] @ np.linalg.lstsq(known[:, :-1], known[:, -1])[0]
            errors.append(values[len(fitted) :, -1] - np.interp(predicted, scale, levels))
        return errors

    @property
    def _stride(self) -> int:
        """Of a finely sampled series, the neighbours would all come from a few passes."""
        return max(self.embedding.delay // 3, 1)

    @cached_property
    def _points(self) -> Floats:
        return self.embedding.points(self.series)

    @cached_property
    def _tree(self) -> Tree:
        rows = np.arange(0, len(self.times), self._stride)
        if len(rows) > _MOST_CANDIDATES:
            rows = np.random.default_rng(self.seed).choice(rows, _MOST_CANDIDATES, replace=False)
        return Tree.of(self._points, rows)


def trial_times(flow: Flow) -> Ints:
    """Some times from all over, on which to compare settings."""
    times = flow.times
    count = min(_TRIALS, len(times))
    return times.start + np.random.default_rng(flow.seed).choice(len(times), count, replace=False)


def typical_error(errors: Floats) -> float:
    """A geometric mean that the few large errors of false neighbours still raise."""
    squares = errors**2
    return float(np.exp(np.log(squares + 0.05 * squares.mean() + 1e-24).mean() / 2))


def usable_dimensions(flow: Flow) -> list[int]:
    """Those that leave most of the series as points. There is always one."""
    longest = len(flow.series) // 4
    return [one for one in DIMENSIONS if (one - 1) * flow.embedding.delay < longest]


def choose_dimension(flow: Flow, neighbours: int | None, gain: float = 0.93) -> int:
    """Where local models predict best. A higher dimension must scale the error by `gain`."""
    dimensions = usable_dimensions(flow)
    times = trial_times(flow.having(dimension=dimensions[-1]))
    best, least = 0, np.inf
    for place, dimension in enumerate(dimensions):
        trial = flow.having(dimension=dimension)
        count = min(neighbours or NEIGHBOURS, trial.most_neighbours)
        error = max(typical_error(trial.fit(times, count).errors), _EXACT)
        if error < gain * least:
            best, least = place, error
        elif place >= max(best + 2, 3):
            break
    return dimensions[best]


def is_noisy(flow: Flow) -> bool:
    """Whether more neighbours predict better: noise then matters more than curvature."""
    if flow.most_neighbours < NEIGHBOURS_IN_NOISE:
        return False
    times = trial_times(flow)
    few, many = (
        typical_error(flow.fit(times, k).errors) for k in (NEIGHBOURS, NEIGHBOURS_IN_NOISE)
    )
    return many < few


def _regress(before: Floats, after: Floats, ridge: float) -> LocalFits:
    """Fit displacements of shape (points, neighbours, dimension) to those one step earlier.

    Quadratic terms in the widest directions take up the curvature, so that the linear ones are
    the derivative at the point itself.
    """
    dimension = before.shape[2]
    squares = np.einsum("pnd,pnd->pn", before, before)
    radii = np.sqrt(squares.mean(axis=1, keepdims=True)) + 1e-12
    before = before / radii[..., None]
    along = _widest_coordinates(before)
    first, second = np.triu_indices(along.shape[2])
    terms = np.concatenate([before, along[..., first] * along[..., second]], axis=2)

    weights = 1 / (1 + 4 * squares / radii**2)
    weights = (weights / weights.sum(axis=1, keepdims=True))[:, None]
    centres = weights @ terms
    terms -= centres
    weighted = terms.mT * weights
    gram = weighted @ terms
    damping = ridge * np.trace(gram[:, :dimension, :dimension], 0, 1, 2)[:, None, None] + 1e-12
    inverse = np.linalg.inv(gram + damping * np.eye(terms.shape[2]))
    slopes = inverse @ (weighted @ after)
    # A second pass gives back what the ridge took from the wide directions.
    slopes += damping * (inverse @ slopes)
    errors = (weights @ after - centres @ slopes)[:, 0, -1]
    return LocalFits(slopes[:, :dimension].mT / radii[..., None], errors, radii[:, 0])


def _widest_coordinates(displacements: Floats) -> Floats:
    """Coordinates along nearly principal axes, found at a fraction of the cost of exact ones."""
    spread, each = displacements.mT @ displacements, np.arange(len(displacements))
    axes: list[Floats] = []
    for _ in range(min(_CURVED_DIRECTIONS, spread.shape[1])):
        axis = spread[each, spread.diagonal(0, 1, 2).argmax(axis=1)][..., None]
        for earlier in axes:
            axis -= earlier * (earlier.mT @ axis)
        axis /= np.sqrt(axis.mT @ axis) + 1e-150
        spread = spread - axis * (axis.mT @ spread)
        spread -= (spread @ axis) * axis.mT
        axes.append(axis)
    return displacements @ np.concatenate(axes, axis=2)
