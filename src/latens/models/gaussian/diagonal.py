"""Gaussians with diagonal covariance, scored and accumulated by one matrix product each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.jit import kernel
from latens.models.gaussian.base import Support

# Terms that cancel in a log density may be this large before single precision loses 1e-3 nats.
_SINGLE_PRECISION_LIMIT = 1e4

# Rows of powers are padded with zeros to a multiple of the widest vector register.
_VECTOR = 16

# A plain loop beats the matrix product when states have weight on so few of the frames.
_SPARSE_SHARE = 0.3


class _Block(NamedTuple):
    powers: Floats  # (time, width): x, x squared and 1, with zeros where x is missing
    missing: Floats | None  # (time, channels) of 0 and 1


class _Standardised(NamedTuple):
    """The bank in coordinates centred and scaled on itself, where the powers cancel least."""

    centre: Floats
    scale: Floats
    expected_powers: Floats  # (gaussians, 2 * channels)
    channel_constants: Floats  # (gaussians, channels)
    coefficients: Floats  # (gaussians, width)
    allows_single_precision: bool


@dataclass(frozen=True, eq=False)
class DiagonalGaussians:
    """A `Gaussians` bank. Float32 frames are scored in float32 unless the bank is too sharp.

    Attributes
    ----------
    means, variances : (gaussians, channels)
    """

    means: Floats
    variances: Floats

    @property
    def covariances(self) -> Floats:
        """(gaussians, channels, channels)."""
        return self.variances[:, :, None] * np.eye(self.means.shape[1])

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return 2 * self.means.size

    @cached_property
    def _standardised(self) -> _Standardised:
        centre = self.means.mean(axis=0)
        scale = np.sqrt((self.variances + (self.means - centre) ** 2).mean(axis=0))
        means, variances = (self.means - centre) / scale, self.variances / scale**2
        constants = -0.5 * (np.log(2 * np.pi * self.variances) + means**2 / variances)
        linear, quadratic = means / variances, -0.5 / variances
        sharpness = (np.abs(linear) - quadratic + means * linear).sum(axis=1).max()
        in_range = (np.abs(centre) < 100 * scale) & (np.abs(np.log10(scale)) < 30)
        width = 2 * len(centre) + 1
        coefficients = np.zeros((len(means), width + (-width % _VECTOR if width > _VECTOR else 0)))
        coefficients[:, :width] = np.column_stack([linear, quadratic, constants.sum(axis=1)])
        return _Standardised(
            centre,
            scale,
            expected_powers=np.hstack([means, means**2 + variances]),
            channel_constants=constants,
            coefficients=coefficients,
            allows_single_precision=bool(sharpness < _SINGLE_PRECISION_LIMIT and in_range.all()),
        )

    @property
    def coefficients(self) -> Floats:
        """(gaussians, width): a log density is a row's product with a frame's prepared powers."""
        return self._standardised.coefficients

    def parameters_of(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The (rows, channels) means and precisions that rows of coefficients stand for."""
        centre, scale = (one.astype(coefficients.dtype) for one in self._standardised[:2])
        linear, precisions = coefficients[:, : len(scale)], -2 * coefficients[:, len(scale) :]
        precisions = precisions[:, : len(scale)]
        return centre + scale * linear / precisions, precisions / scale**2

    def prepare(self, frames: Floats) -> _Block:
        """Lay out (time, channels) frames for `log_densities` and `moments`."""
        bank = self._standardised
        single = frames.dtype == np.float32 and bank.allows_single_precision
        dtype: type[np.floating[Any]] = np.float32 if single else np.float64
        frames = np.require(frames, dtype, ["C", "W"])
        powers = np.empty((len(frames), bank.coefficients.shape[1]), dtype)
        if not _fill_powers(
            frames, bank.centre.astype(dtype), (1 / bank.scale).astype(dtype), powers
        ):
            return _Block(powers, None)
        powers[np.isnan(powers)] = 0
        return _Block(powers, np.isnan(frames).astype(dtype))

    def log_densities(self, block: _Block, rows: Ints) -> Floats:
        """A new (rows, time) array."""
        bank = self._standardised
        densities = bank.coefficients[rows].astype(block.powers.dtype) @ block.powers.T
        if block.missing is not None:
            densities -= bank.channel_constants[rows].astype(densities.dtype) @ block.missing.T
        return densities

    def moments(self, block: _Block, rows: Ints, weights: Floats, support: Support) -> Floats:
        """Weighted sums of the powers, (rows, 2 * channels + 1)."""
        if support.counts.sum() < _SPARSE_SHARE * support.times.size:
            sums = np.zeros((len(rows), block.powers.shape[1]), block.powers.dtype)
            _add_supported(weights, block.powers, *support, sums)
        else:
            sums = weights @ block.powers
        sums = sums[:, : 2 * self.means.shape[1] + 1].astype(np.float64)
        if block.missing is not None:
            absent = np.tile(weights @ block.missing, 2)
            sums[:, :-1] += absent * self._standardised.expected_powers[rows]
        return sums

    def occupancy(self, moments: Floats) -> Floats:
        """The total weight behind each row of moments, in frames."""
        return moments[:, -1]

    def about_means(self, moments: Floats) -> tuple[Floats, Floats, Floats]:
        """The weight behind each row of moments, and its sums and squares about the row's mean."""
        scale, counts = self._standardised.scale, moments[:, -1:]
        means = self._standardised.expected_powers[:, : len(scale)]
        sums = moments[:, : len(scale)] - counts * means
        squares = moments[:, len(scale) : -1] - means * (2 * sums + counts * means)
        return counts[:, 0], sums * scale, squares * scale**2

    def updated(self, moments: Floats, seen: Bools, floor: Floats) -> tuple[Self, int]:
        """Re-estimate the Gaussians marked `seen`, and count the variances held at `floor`."""
        bank = self._standardised
        averages, channels = moments[seen] / moments[seen, -1:], len(floor)
        first, second = averages[:, :channels], averages[:, channels:-1]
        spread = (second - first**2) * bank.scale**2
        means, variances = self.means.copy(), self.variances.copy()
        means[seen] = bank.centre + first * bank.scale
        variances[seen] = np.maximum(spread, floor)
        return type(self)(means, variances), int((spread < floor).sum())

    def displaced(self, rows: Ints, steps: Floats) -> Self:
        """A bank of the chosen Gaussians, each moved by its step in standard deviations."""
        variances = self.variances[rows]
        return type(self)(self.means[rows] + steps[:, None] * np.sqrt(variances), variances)


@kernel
def _fill_powers(frames: Floats, centre: Floats, inverse_scale: Floats, powers: Floats) -> bool:
    """Overwrite `powers`, and say whether any cell is missing."""
    channels, width = np.uint64(frames.shape[1]), np.uint64(powers.shape[1])
    gaps = False
    for t in range(len(frames)):
        for c in range(channels):
            value = (frames[t, c] - centre[c]) * inverse_scale[c]
            gaps |= np.isnan(value)
            powers[t, c] = value
            powers[t, channels + c] = value * value
        for c in range(channels + channels, width):
            powers[t, c] = c == channels + channels
    return gaps


@kernel
def _add_supported(
    weights: Floats, powers: Floats, offsets: Ints, times: Ints, counts: Ints, sums: Floats
) -> None:
    """Add weights @ powers to `sums`, four frames at a time so that it is seldom stored."""
    for state in range(len(counts)):
        whole = counts[state] - counts[state] % 4
        for k in range(0, whole, 4):
            t0, t1, t2, t3 = (
                times[state, k],
                times[state, k + 1],
                times[state, k + 2],
                times[state, k + 3],
            )
            for row in range(offsets[state], offsets[state + 1]):
                w0, w1, w2, w3 = (
                    weights[row, t0],
                    weights[row, t1],
                    weights[row, t2],
                    weights[row, t3],
                )
                for c in range(powers.shape[1]):
                    pair = w0 * powers[t0, c] + w1 * powers[t1, c]
                    sums[row, c] += pair + w2 * powers[t2, c] + w3 * powers[t3, c]
        for k in range(whole, counts[state]):
            for row in range(offsets[state], offsets[state + 1]):
                for c in range(powers.shape[1]):
                    sums[row, c] += weights[row, times[state, k]] * powers[times[state, k], c]
