"""The M-step: three regressions, for the next state, the output and the initial state."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from latens.core.arrays import Floats
from latens.core.em import Update
from latens.models.linear.algebra import at_least, deviations, inverse, solve, symmetric
from latens.models.linear.expectation import SystemStatistics
from latens.models.linear.pattern import Freedom, Pattern
from latens.models.linear.system import System

_MOST_SWEEPS = 2000
_SWEEP_TOLERANCE = 1e-11
_MOST_HALVINGS = 30
_LARGEST_POLE = 1 - 1e-7


class Moments(NamedTuple):
    """Expected sums of products of a regression's sources and its present errors."""

    rows: float
    sources: Floats
    errors_by_sources: Floats
    errors: Floats

    def after(self, change: Floats) -> "Moments":
        """The same once `change` has been added to the matrix."""
        crossed = self.errors_by_sources - change @ self.sources
        errors = symmetric(self.errors - (self.errors_by_sources + crossed) @ change.T)
        return Moments(self.rows, self.sources, crossed, errors)


Solver: TypeAlias = Callable[[Moments, Floats, Freedom], Floats]
"""From the moments, the present noise and the freedom to a change of the matrix."""


def closed_form(moments: Moments, noise: Floats, free: Freedom) -> Floats:
    """The best change: jointly with the noise where a formula exists, and else given the noise."""
    change = np.zeros(free.matrix.shape)
    if len(free.classes) == 1:
        columns = free.classes[0].columns
        crossed = moments.errors_by_sources[:, columns]
        change[:, columns] = solve(moments.sources[columns][:, columns], crossed.T).T
    elif free.is_nested and free.noise.all():
        # Each class is regressed on its sources and on the new errors of the classes before it.
        earlier = np.empty(0, np.intp)
        for rows, columns in free.classes:
            _, sources, crossed, errors = moments.after(change)
            joint = np.vstack([np.hstack([sources, crossed.T]), np.hstack([crossed, errors])])
            regressors = np.concatenate([columns, len(sources) + earlier])
            known = joint[regressors]
            slopes = solve(known[:, regressors], known[:, len(sources) + rows])
            change[rows[:, None], columns] = slopes[: len(columns)].T
            earlier = np.concatenate([earlier, rows])
    else:
        curvature, slope = _normal_equations(moments, noise, free)
        change[free.matrix] = solve(curvature, slope[:, None])[:, 0]
    return change


def element_wise(moments: Moments, noise: Floats, free: Freedom) -> Floats:
    """Set each free entry in turn to its best value, then the noise, until nothing moves."""
    change = np.zeros(free.matrix.shape)
    for _ in range(_MOST_SWEEPS if free.matrix.any() else 0):
        curvature, slope = _normal_equations(moments.after(change), noise, free)
        scale = deviations(curvature)
        lower = np.tril(curvature / np.outer(scale, scale), -1) + np.eye(len(scale))
        # Forward substitution is that sweep: each entry sees the new values of those before it.
        sweep = np.linalg.solve(lower, slope / scale)
        change[free.matrix] += sweep / scale
        noise = _best_noise(moments.after(change), noise, free)
        if sweep @ sweep < _SWEEP_TOLERANCE**2 * moments.rows:
            break
    return change


SOLVERS: dict[str, Solver] = {"closed-form": closed_form, "element-wise": element_wise}


def maximise(
    system: System, statistics: SystemStatistics, pattern: Pattern, solver: Solver = closed_form
) -> Update[System]:
    """A system that is no less likely. The two noises must be uncorrelated."""
    if not np.isfinite(statistics.log_likelihood + statistics.sources.sum()):
        return Update(system)
    n, matrix, noise = system.order, system.matrix.copy(), system.noise.copy()
    for regime in range(len(matrix)):
        count, sources = statistics.counts[regime], statistics.sources[regime]
        transitions = count - statistics.last_counts[regime]
        for rows, free, number, products in (
            (slice(n), pattern.state, transitions, sources - statistics.last_sources[regime]),
            (slice(n, None), pattern.output, count, sources),
        ):
            if number == 0:
                continue
            own = noise[regime, rows, rows]
            gradient = statistics.matrix_gradient[regime, rows]
            noise_gradient = statistics.noise_gradient[regime, rows, rows]
            moments = _moments(number, products, own, gradient, noise_gradient)
            stable = pattern.stable and free is pattern.state
            matrix[regime, rows], noise[regime, rows, rows] = regress(
                matrix[regime, rows], own, moments, free, solver, stable=stable
            )

    mean, covariance = system.initial_mean, system.initial_covariance
    if pattern.learns_initial:
        count = statistics.n_records
        gradients = statistics.initial_gradient[:, None], statistics.initial_covariance_gradient
        moments = _moments(count, np.full((1, 1), float(count)), covariance, *gradients)
        column, covariance = regress(mean[:, None], covariance, moments, pattern.initial)
        mean = column[:, 0]
    return Update(System(matrix, noise, mean, covariance))


def regress(
    matrix: Floats,
    noise: Floats,
    moments: Moments,
    free: Freedom,
    solver: Solver = closed_form,
    *,
    stable: bool = False,
) -> tuple[Floats, Floats]:
    """A regression's better matrix and noise. A `stable` one begins with its transition."""
    change = solver(moments, noise, free)
    if stable:
        change = _keeping_stable(matrix[:, : len(matrix)], change, moments, noise, free)
    return matrix + change, _best_noise(moments.after(change), noise, free)


def _moments(
    count: float, sources: Floats, noise: Floats, gradient: Floats, noise_gradient: Floats
) -> Moments:
    return Moments(count, sources, noise @ gradient, count * noise + noise @ noise_gradient @ noise)


def _normal_equations(moments: Moments, noise: Floats, free: Freedom) -> tuple[Floats, Floats]:
    rows, columns = free.matrix.nonzero()
    precision = inverse(noise)
    curvature = precision[rows][:, rows] * moments.sources[columns][:, columns]
    return curvature, (precision @ moments.errors_by_sources)[rows, columns]


def _best_noise(moments: Moments, noise: Floats, free: Freedom) -> Floats:
    best = at_least(np.where(free.noise, moments.errors / moments.rows, 0.0), free.floor)
    return np.where(free.noise, best, noise)


def _keeping_stable(
    transition: Floats, change: Floats, moments: Moments, noise: Floats, free: Freedom
) -> Floats:
    """Any part of the change gains too, since the objective is concave."""
    n = len(transition)
    for halvings in range(_MOST_HALVINGS):
        part = change / 2**halvings
        if np.abs(np.linalg.eigvals(transition + part[:, :n])).max() < _LARGEST_POLE:
            break
    else:
        part = np.zeros_like(change)
    if not halvings:
        return change
    others = replace(free, matrix=free.matrix & (np.arange(change.shape[1]) >= n))
    return part + closed_form(moments.after(part), noise, others)
