"""Gaussians with full covariance."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from latens.core.arrays import Bools, Floats, Ints


class _Group(NamedTuple):
    """The frames of a block that lack the same channels."""

    times: Ints | slice
    present: Bools  # (channels,)
    values: Floats  # (present channels + 1, times), centred, with ones in the last row


class _Whitening(NamedTuple):
    maps: Floats  # (gaussians, channels, channels + 1), from a group's values to unit normals
    log_constants: Floats  # (gaussians,)


@dataclass(frozen=True, eq=False)
class FullGaussians:
    """A `Gaussians` bank, always scored in float64.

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
    def _centre(self) -> Floats:
        return self.means.mean(axis=0)

    @cached_property
    def _complete_whitening(self) -> _Whitening:
        return _whiten(self.means - self._centre, self.covariances)

    def _whitening(self, present: Bools) -> _Whitening:
        if present.all():
            return self._complete_whitening
        marginal = self.covariances[:, present][:, :, present]
        return _whiten((self.means - self._centre)[:, present], marginal)

    def prepare(self, frames: Floats) -> list[_Group]:
        """Lay out (time, channels) frames for `log_densities` and `moments`."""
        values = np.ones((frames.shape[1] + 1, len(frames)))
        np.subtract(frames.T, self._centre[:, None], out=values[:-1])
        present = ~np.isnan(values)
        if present.all():
            return [_Group(slice(None), present[:-1, 0], values)]
        patterns, pattern_of = np.unique(present.T, axis=0, return_inverse=True)
        groups = []
        for index, pattern in enumerate(patterns):
            times = np.flatnonzero(pattern_of == index)
            groups.append(_Group(times, pattern[:-1], values[np.ix_(pattern, times)]))
        return groups

    def log_densities(self, block: list[_Group], rows: Ints) -> Floats:
        """A new (rows, time) array."""
        densities = np.empty((len(rows), sum(group.values.shape[1] for group in block)))
        for group in block:
            maps, log_constants = self._whitening(group.present)
            white = maps[rows] @ group.values
            distances = np.einsum("gct,gct->gt", white, white)
            densities[:, group.times] = log_constants[rows, None] - 0.5 * distances
        return densities

    def moments(self, block: list[_Group], rows: Ints, weights: Floats) -> Floats:
        """Weighted sums of the outer products of [x, 1], (rows, channels + 1, channels + 1)."""
        size = self.means.shape[1] + 1
        total = np.zeros((len(rows), size, size))
        for group in block:
            sums = (weights[:, None, group.times] * group.values) @ group.values.T
            total += sums if group.present.all() else self._completed(sums, rows, group.present)
        return total

    def _completed(self, sums: Floats, rows: Ints, present: Bools) -> Floats:
        """The expected moments of all channels, given those of the channels present."""
        covariances, means = self.covariances[rows], (self.means - self._centre)[rows]
        cross = covariances[:, present]
        gain = np.linalg.solve(cross[:, :, present], cross).mT
        lift = np.zeros((len(rows), len(present) + 1, sums.shape[1]))
        lift[:, :-1, :-1] = gain
        lift[:, :-1, -1] = means - np.einsum("gcp,gp->gc", gain, means[:, present])
        lift[:, -1, -1] = 1
        completed = lift @ sums @ lift.mT
        completed[:, :-1, :-1] += sums[:, -1:, -1:] * (covariances - gain @ cross)
        return completed

    def occupancy(self, moments: Floats) -> Floats:
        """The total weight behind each row of moments, in frames."""
        return moments[:, -1, -1]

    def updated(self, moments: Floats, seen: Bools, floor: Floats) -> tuple[Self, int]:
        """Re-estimate the Gaussians marked `seen`, and count the directions held at `floor`.

        Raising the eigenvalues, in units of the floor, gives the most likely covariance above it.
        """
        averages = moments[seen] / moments[seen, -1:, -1:]
        first = averages[:, :-1, -1]
        units = np.outer(np.sqrt(floor), np.sqrt(floor))
        spread = averages[:, :-1, :-1] - first[:, :, None] * first[:, None, :]
        sizes, axes = np.linalg.eigh(spread / units)
        floored = (axes * np.maximum(sizes, 1)[:, None, :]) @ axes.mT
        means, covariances = self.means.copy(), self.covariances.copy()
        means[seen] = self._centre + first
        covariances[seen] = (floored + floored.mT) / 2 * units
        return type(self)(means, covariances), int((sizes < 1).sum())

    def displaced(self, rows: Ints, steps: Floats) -> Self:
        """A bank of the chosen Gaussians, each moved along its main axis of correlation."""
        covariances = self.covariances[rows]
        deviations = np.sqrt(np.einsum("gcc->gc", covariances))
        sizes, axes = np.linalg.eigh(covariances / deviations[:, :, None] / deviations[:, None, :])
        direction = axes[:, :, -1] * np.sqrt(sizes[:, -1:]) * deviations
        return type(self)(self.means[rows] + steps[:, None] * direction, covariances)


def _whiten(means: Floats, covariances: Floats) -> _Whitening:
    roots = np.linalg.cholesky(covariances)
    inverse_roots = np.linalg.inv(roots)
    maps = np.concatenate([inverse_roots, -inverse_roots @ means[:, :, None]], axis=2)
    log_constants = -np.log(np.sqrt(2 * np.pi) * np.einsum("gcc->gc", roots)).sum(axis=1)
    return _Whitening(maps, log_constants)
