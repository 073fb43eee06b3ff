"""The parameters of some segments, and their M-step."""

import operator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from latens.core.arrays import Bools, Floats
from latens.core.em import Update
from latens.models.linear.algebra import solve
from latens.models.linear.pattern import Freedom, Pattern
from latens.models.linear.records import Records
from latens.models.linear.structure import Structure
from latens.models.linear.system import System
from latens.models.linear.update import Moments, regress
from latens.models.segments.smoothing import SegmentStatistics, gather, smooth
from latens.models.segments.step import Filters


class Prior(NamedTuple):
    """Rows that every regime is taken to have seen, as moments about a matrix of zeros.

    Their sources have no constant, so the offsets are left to the data.
    """

    of_states: Moments
    of_outputs: Moments
    of_starts: Moments

    @classmethod
    def around(cls, system: System, sources: Floats, rows: float) -> Self:
        """So many `rows` of a system with one regime, and (source, source) mean products."""
        n, sources = system.order, rows * sources
        sources[-1] = sources[:, -1] = 0

        def of(matrix: Floats, noise: Floats, sources: Floats, rows: float) -> Moments:
            return Moments(rows, sources, np.zeros_like(matrix), rows * noise).after(-matrix)

        # Only the state's offset is held a little, since the output's can stand in for it.
        held = sources + np.diag(np.arange(len(sources)) == len(sources) - 1) * min(rows, 1)
        return cls(
            of(system.matrix[0, :n], system.noise[0, :n, :n], held, rows),
            of(system.matrix[0, n:], system.noise[0, n:, n:], sources, rows),
            of(
                system.initial_mean[:, None],
                system.initial_covariance,
                held[-1:, -1:],
                min(rows, n),
            ),
        )


@dataclass(frozen=True, eq=False)
class Segments:
    """A linear system for each regime. A frame's regime gives its output and the next state.

    Attributes
    ----------
    matrix, noise
        As in `System`. The two noises are uncorrelated.
    initial_means, initial_covariances : (starts, n), (starts, n, n)
        There is one if the state `carries`, and otherwise one for each regime.
    carries : bool
        Whether the state goes on from one regime to the next, or starts afresh.
    """

    matrix: Floats
    noise: Floats
    initial_means: Floats
    initial_covariances: Floats
    carries: bool

    @classmethod
    def of(cls, system: System, n_regimes: int, *, carries: bool) -> Self:
        """Copies of a system that has one regime."""
        starts = 1 if carries else n_regimes
        return cls(
            system.matrix.repeat(n_regimes, axis=0),
            system.noise.repeat(n_regimes, axis=0),
            np.tile(system.initial_mean, (starts, 1)),
            np.tile(system.initial_covariance, (starts, 1, 1)),
            carries,
        )

    @property
    def system(self) -> System:
        """All the regimes, with the first initial state."""
        return System(self.matrix, self.noise, self.initial_means[0], self.initial_covariances[0])

    @property
    def n_parameters(self) -> int:
        """How many the data can determine, which is the same in either form."""
        system = self.system
        n, m = system.order, system.n_outputs
        each = Structure(feedthrough=True).n_parameters(n, m, system.n_inputs)
        return len(self.matrix) * each + len(self.initial_means) * n * (n + 3) // 2

    @cached_property
    def filters(self) -> Filters:
        """The same, laid out for the kernels."""
        return Filters.of(self.matrix, self.noise, self.initial_means, self.initial_covariances)

    def starts(self, records: Records) -> Bools:
        """The (rows,) at which the state starts afresh."""
        starts = (np.diff(records.regimes, prepend=0) != 0) & (not self.carries)
        starts[records.offsets[:-1]] = True
        return starts

    def statistics(self, records: Records) -> SegmentStatistics:
        """The E-step."""
        starts = self.starts(records)
        return gather(smooth(self.filters, records, starts), records, starts)

    def updated(
        self, statistics: SegmentStatistics, pattern: Pattern, prior: Prior
    ) -> Update["Segments"]:
        """The M-step. Whatever the prior, the result is no less likely."""
        n, matrix, noise = self.initial_means.shape[1], self.matrix.copy(), self.noise.copy()
        means, covariances = self.initial_means.copy(), self.initial_covariances.copy()
        of_starts = statistics.of_starts
        of_starts = of_starts.sum(axis=0, keepdims=True) if self.carries else of_starts
        regressions = (
            (matrix[:, :n], noise[:, :n, :n], statistics.of_states, pattern.state),
            (matrix[:, n:], noise[:, n:, n:], statistics.of_outputs, pattern.output),
            (means[:, :, None], covariances, of_starts, pattern.initial),
        )
        for (slopes, spreads, products, free), more in zip(regressions, prior, strict=True):
            stable = pattern.stable and free is pattern.state
            for regime in np.flatnonzero(products[:, -1, -1] > 0.5):
                slopes[regime], spreads[regime] = _improved(
                    slopes[regime], spreads[regime], products[regime], more, free, stable
                )
        return Update(
            replace(
                self,
                matrix=matrix,
                noise=noise,
                initial_means=means,
                initial_covariances=covariances,
            )
        )


def _improved(
    matrix: Floats, noise: Floats, products: Floats, prior: Moments, free: Freedom, stable: bool
) -> tuple[Floats, Floats]:
    """A step towards the prior alone would lower the likelihood, and is not taken."""
    size = len(matrix)
    sources, crossed, squares = (
        products[size:, size:],
        products[:size, size:],
        products[:size, :size],
    )
    data = Moments(products[-1, -1], sources, crossed, squares)
    both = Moments._make(map(operator.add, data, prior)).after(matrix)
    new, new_noise = regress(matrix, noise, both, free, stable=stable)
    is_better = _deviance(data.after(new), new_noise) < _deviance(data.after(matrix), noise)
    return (new, new_noise) if is_better else (matrix, noise)


def _deviance(moments: Moments, noise: Floats) -> float:
    return float(moments.rows * np.linalg.slogdet(noise)[1] + solve(noise, moments.errors).trace())
