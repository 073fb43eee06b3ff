"""Diagonal mixtures on frames whose states are known, so that each meets only its own Gaussians."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.em import Repairs, Update
from latens.core.jit import kernel
from latens.models.gaussian.density import DensityStatistics
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.update import update_mixtures

_BLOCK_FRAMES = 2048
# A component this far behind its state's best gets nothing of the frame.
_LOWEST_LOG_SHARE = -9.0


class AlignedFrames(NamedTuple):
    """(time, channels) frames with no missing cell, and the (time,) state of each."""

    frames: Floats
    states: Ints


@dataclass(frozen=True, eq=False)
class AlignedMixtures:
    """Mixtures of `DiagonalGaussians`, as a model that the EM loop can train on `AlignedFrames`."""

    emissions: Mixtures

    @property
    def gaussians(self) -> DiagonalGaussians:
        """The components of all states."""
        assert isinstance(self.emissions.gaussians, DiagonalGaussians)
        return self.emissions.gaussians

    def statistics(self, data: AlignedFrames) -> DensityStatistics:
        """The E-step."""
        scores, moments = self._weigh(data, np.ones(len(data.states)), by_frame=False)
        return DensityStatistics(float(scores.sum()), len(scores), moments.astype(np.float64))

    def log_likelihoods(self, data: AlignedFrames) -> Floats:
        """Each frame's, in its state."""
        return self._weigh(data, np.zeros(len(data.states)), by_frame=False)[0]

    def moments(self, data: AlignedFrames, weights: Floats) -> Floats:
        """Those of each Gaussian, if the frames have (time,) `weights`."""
        return self._weigh(data, weights, by_frame=False)[1].astype(np.float64)

    def updated(self, statistics: DensityStatistics, floor: Floats) -> Update["AlignedMixtures"]:
        """The M-step, with variances of at least the (channels,) `floor`."""
        update = update_mixtures(self.emissions, statistics.moments, floor)
        return update.inside(AlignedMixtures, Repairs())

    def expected_gaussians(self, data: AlignedFrames) -> tuple[Floats, Floats]:
        """(time, channels) means and precisions, of components weighed by their posteriors."""
        _, coefficients = self._weigh(data, np.ones(len(data.states)), by_frame=True)
        return self.gaussians.parameters_of(coefficients)

    def _weigh(
        self, data: AlignedFrames, weights: Floats, *, by_frame: bool
    ) -> tuple[Floats, Floats]:
        bank, scores = self.gaussians, np.empty(len(weights))
        dtype = bank.prepare(data.frames[:0]).powers.dtype
        coefficients = bank.coefficients.astype(dtype)
        sums = np.zeros(
            (len(data.states if by_frame else coefficients), coefficients.shape[1]), dtype
        )
        for first in range(0, len(data.states), _BLOCK_FRAMES):
            block = slice(first, first + _BLOCK_FRAMES)
            _add_weighted(
                bank.prepare(data.frames[block]).powers, data.states[block], weights[block],
                coefficients, self.emissions.log_weights, self.emissions.offsets,
                by_frame, sums[block] if by_frame else sums, scores[block],
            )  # fmt: skip
        return scores, sums[:, : 2 * bank.means.shape[1] + 1]


@kernel
def _add_weighted(
    powers: Floats, states: Ints, weights: Floats,
    coefficients: Floats, log_weights: Floats, offsets: Ints,
    by_frame: bool, sums: Floats, scores: Floats,
) -> None:  # fmt: skip
    """Add each frame's powers to its Gaussians' sums, or `by_frame` their coefficients to its own.

    Each counts by its posterior and its frame's weight. `scores` become the log likelihoods.
    """
    shares, width = np.empty(len(log_weights)), np.uint64(powers.shape[1])
    for t in range(len(states)):
        first, stop = np.uint64(offsets[states[t]]), np.uint64(offsets[states[t] + 1])
        peak, mass = -np.inf, 0.0
        for row in range(first, stop):
            density = powers.dtype.type(0)
            for c in range(width):
                density += coefficients[row, c] * powers[t, c]
            shares[row] = density + log_weights[row]
            peak = max(peak, shares[row])
        for row in range(first, stop):
            behind = shares[row] - peak
            shares[row] = np.exp(behind) if behind > _LOWEST_LOG_SHARE else 0.0
            mass += shares[row]
        scores[t] = peak + np.log(mass)
        if weights[t] == 0:
            continue
        for row in range(first, stop):
            if shares[row] == 0:
                continue
            weight = powers.dtype.type(weights[t] * shares[row] / mass)
            if by_frame:
                for c in range(width):
                    sums[t, c] += weight * coefficients[row, c]
            else:
                for c in range(width):
                    sums[row, c] += weight * powers[t, c]
