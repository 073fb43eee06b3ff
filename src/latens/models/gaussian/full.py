"""Gaussians with full covariance."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.jit import kernel
from latens.models.gaussian.base import Support

# Gaussians are taken a few at a time, so that this many cells of work stay in the cache.
_BATCH_CELLS = 32768

# A Gaussian with an axis narrower than this, relative to its variances, could not be factored.
_THINNEST = 1e-10


class _Group(NamedTuple):
    """The frames of a block that lack the same channels."""

    times: Ints | slice
    present: Bools  # (channels,)
    values: Floats  # (present channels, times)


class _Whitening(NamedTuple):
    maps: Floats  # (gaussians, channels, channels), from deviations to unit normals
    log_constants: Floats  # (gaussians,)


@dataclass(frozen=True, eq=False)
class FullGaussians:
    """A `Gaussians` bank, scored in float64 about each Gaussian's own mean.

    Attributes
    ----------
    means : (gaussians, channels)
    covariances : (gaussians, channels, channels)
    """

    means: Floats
    covariances: Floats

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return self.means.size * (self.means.shape[1] + 3) // 2

    @cached_property
    def _complete_whitening(self) -> _Whitening:
        return _whiten(self.covariances)

    def _whitening(self, present: Bools) -> _Whitening:
        if present.all():
            return self._complete_whitening
        return _whiten(self.covariances[:, present][:, :, present])

    def prepare(self, frames: Floats) -> list[_Group]:
        """Lay out (time, channels) frames for `log_densities` and `moments`."""
        values = np.array(frames.T, dtype=np.float64, order="C")
        present = ~np.isnan(values)
        if present.all():
            return [_Group(slice(None), np.ones(len(values), dtype=bool), values)]
        order = np.lexsort(present)
        changes = np.flatnonzero(np.diff(present[:, order]).any(axis=0)) + 1
        return [
            _Group(times, present[:, times[0]], values[np.ix_(present[:, times[0]], times)])
            for times in np.split(order, changes)
        ]

    def log_densities(self, block: list[_Group], rows: Ints) -> Floats:
        """A new (rows, time) array."""
        densities = np.empty((len(rows), sum(group.values.shape[1] for group in block)))
        for times, present, values in block:
            maps, log_constants = self._whitening(present)
            means = self.means[rows][:, present, None]
            for batch in _batches(len(rows), values):
                white = maps[rows[batch]] @ (values - means[batch])
                densities[batch, times] = _log_densities(white, log_constants[rows[batch]])
        return densities

    def moments(self, block: list[_Group], rows: Ints, weights: Floats, support: Support) -> Floats:
        """Weighted sums of outer products of [x - mean, 1], (rows, channels + 1, channels + 1)."""
        size = self.means.shape[1] + 1
        total = np.zeros((len(rows), size, size))
        for times, present, values in block:
            means = np.ascontiguousarray(self.means[rows][:, present])
            roots = np.sqrt(weights[:, times], order="C")
            sums = np.empty((len(rows), len(values) + 1, len(values) + 1))
            for batch in _batches(len(rows), values):
                weighted = _weighted_deviations(values, means[batch], roots[batch])
                sums[batch] = weighted @ weighted.mT
            total += sums if present.all() else self._completed(sums, rows, present)
        return total

    def _completed(self, sums: Floats, rows: Ints, present: Bools) -> Floats:
        """The expected moments of all channels, given those of the channels present."""
        covariances = self.covariances[rows]
        cross = covariances[:, present]
        maps = _whiten(cross[:, :, present]).maps
        gain = (maps @ cross).mT @ maps
        gain[:, present] = np.eye(present.sum())
        lift = np.zeros((len(rows), len(present) + 1, sums.shape[1]))
        lift[:, :-1, :-1] = gain
        lift[:, -1, -1] = 1
        completed = lift @ sums @ lift.mT
        doubt = (covariances - gain @ cross) * np.outer(~present, ~present)
        completed[:, :-1, :-1] += sums[:, -1:, -1:] * doubt
        return completed

    def occupancy(self, moments: Floats) -> Floats:
        """The total weight behind each row of moments, in frames."""
        return moments[:, -1, -1]

    def updated(self, moments: Floats, seen: Bools, floor: Floats) -> tuple[Self, int]:
        """Re-estimate the Gaussians marked `seen`, and count the directions held at `floor`."""
        averages = moments[seen] / moments[seen, -1:, -1:]
        shift = averages[:, :-1, -1]
        spread = averages[:, :-1, :-1] - shift[:, :, None] * shift[:, None, :]
        means, covariances = self.means.copy(), self.covariances.copy()
        means[seen] += shift
        covariances[seen], floored = self._floored(spread, floor, self.covariances[seen])
        return type(self)(means, covariances), floored

    @staticmethod
    def _floored(spread: Floats, floor: Floats, previous: Floats) -> tuple[Floats, int]:
        """Raising the eigenvalues, in units of the floor, gives the likeliest matrix above it."""
        own_floors = np.maximum(floor, _THINNEST * np.einsum("gcc->gc", spread))
        roots = np.sqrt(own_floors)
        units = roots[:, :, None] * roots[:, None, :]
        sizes, axes = np.linalg.eigh(spread / units)
        raised = spread + (axes * np.maximum(1 - sizes, 0)[:, None, :]) @ axes.mT * units
        raised = (raised + raised.mT) / 2
        if (own_floors > floor).any():  # A floor that has risen may exclude a better old matrix.
            worse = _misfit(raised, spread) > _misfit(previous, spread)
            raised[worse] = previous[worse]
        return raised, int((sizes < 1).sum())

    def displaced(self, rows: Ints, steps: Floats) -> Self:
        """A bank of the chosen Gaussians, each moved along its main axis of correlation."""
        covariances = self.covariances[rows]
        deviations = np.sqrt(np.einsum("gcc->gc", covariances))
        sizes, axes = np.linalg.eigh(covariances / deviations[:, :, None] / deviations[:, None, :])
        direction = axes[:, :, -1] * np.sqrt(sizes[:, -1:]) * deviations
        return type(self)(self.means[rows] + steps[:, None] * direction, covariances)


class FarApartGaussians(FullGaussians):
    """Diagonal Gaussians too many deviations apart to share the centre of `DiagonalGaussians`."""

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return 2 * self.means.size

    @staticmethod
    def _floored(spread: Floats, floor: Floats, previous: Floats) -> tuple[Floats, int]:
        variances = np.einsum("gcc->gc", spread)
        floored = np.maximum(variances, floor)[:, :, None] * np.eye(len(floor))
        return floored, int((variances < floor).sum())


def _whiten(covariances: Floats) -> _Whitening:
    roots = np.linalg.cholesky(covariances)
    pivots = np.einsum("gcc->gc", roots)
    # Inverting swaps rows by size, so the channels' units are taken out first.
    deviations = np.sqrt(np.einsum("gcc->gc", covariances))
    maps = np.linalg.inv(roots / deviations[:, :, None]) / deviations[:, None, :]
    return _Whitening(maps, -np.log(np.sqrt(2 * np.pi) * pivots).sum(axis=1))


def _misfit(covariances: Floats, spread: Floats) -> Floats:
    """Minus the mean log density that each covariance gives to frames of that spread."""
    maps, log_constants = _whiten(covariances)
    return 0.5 * np.einsum("gij,gij->g", maps @ spread, maps) - log_constants


def _batches(count: int, values: Floats) -> list[slice]:
    size = max(1, _BATCH_CELLS // max(1, values.size))
    return [slice(start, start + size) for start in range(0, count, size)]


@kernel
def _log_densities(white: Floats, log_constants: Floats) -> Floats:
    """(gaussians, time) from (gaussians, channels, time) whitened deviations."""
    densities = np.empty((len(white), white.shape[2]))
    for g in range(len(white)):
        density = densities[g]
        for t in range(len(density)):
            density[t] = log_constants[g]
        for c in range(white.shape[1]):
            channel = white[g, c]
            for t in range(len(density)):
                density[t] -= 0.5 * channel[t] * channel[t]
    return densities


@kernel
def _weighted_deviations(values: Floats, means: Floats, factors: Floats) -> Floats:
    """[x - mean, 1] times (gaussians, time) factors, as (gaussians, channels + 1, time)."""
    channels, length = values.shape
    result = np.empty((len(means), channels + 1, length))
    for g in range(len(means)):
        factor = factors[g]
        for c in range(channels):
            row, channel, mean = result[g, c], values[c], means[g, c]
            for t in range(length):
                row[t] = (channel[t] - mean) * factor[t]
        for t in range(length):
            result[g, channels, t] = factor[t]
    return result
