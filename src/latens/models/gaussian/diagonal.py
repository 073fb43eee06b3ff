"""Gaussians with diagonal covariance, scored and accumulated by one matrix product each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.jit import kernel

# Terms that cancel in a log density may be this large before single precision loses 1e-3 nats.
_SINGLE_PRECISION_LIMIT = 1e4


class _Block(NamedTuple):
    powers: Floats  # (time, 2 * channels + 1): x, x squared and 1, zero where x is missing
    missing: Floats | None  # (time, channels) of 0 and 1


class _Standardised(NamedTuple):
    """The bank in coordinates centred and scaled on itself, where the powers cancel least."""

    centre: Floats
    scale: Floats
    expected_powers: Floats  # (gaussians, 2 * channels)
    channel_constants: Floats  # (gaussians, channels)
    coefficients: Floats  # (gaussians, 2 * channels + 1)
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
        scale = np.sqrt(self.variances.mean(axis=0) + self.means.var(axis=0))
        means, variances = (self.means - centre) / scale, self.variances / scale**2
        constants = -0.5 * (np.log(2 * np.pi * self.variances) + means**2 / variances)
        linear, quadratic = means / variances, -0.5 / variances
        sharpness = (np.abs(linear) - quadratic + means * linear).sum(axis=1).max()
        return _Standardised(
            centre,
            scale,
            expected_powers=np.hstack([means, means**2 + variances]),
            channel_constants=constants,
            coefficients=np.column_stack([linear, quadratic, constants.sum(axis=1)]),
            allows_single_precision=bool(sharpness < _SINGLE_PRECISION_LIMIT),
        )

    def prepare(self, frames: Floats) -> _Block:
        """Lay out (time, channels) frames for `log_densities` and `moments`."""
        bank = self._standardised
        single = frames.dtype == np.float32 and bank.allows_single_precision
        dtype: type[np.floating[Any]] = np.float32 if single else np.float64
        frames = np.require(frames, dtype, ["C", "W"])
        powers = np.empty((len(frames), 2 * frames.shape[1] + 1), dtype)
        gaps = _fill_powers(frames, bank.centre, 1 / bank.scale, powers)
        return _Block(powers, np.isnan(frames).astype(dtype) if gaps else None)

    def log_densities(self, block: _Block, rows: Ints) -> Floats:
        """A new (rows, time) array."""
        bank = self._standardised
        densities = bank.coefficients[rows].astype(block.powers.dtype) @ block.powers.T
        if block.missing is not None:
            densities -= bank.channel_constants[rows].astype(densities.dtype) @ block.missing.T
        return densities

    def moments(self, block: _Block, rows: Ints, weights: Floats) -> Floats:
        """Weighted sums of the powers, (rows, 2 * channels + 1)."""
        sums = (weights @ block.powers).astype(np.float64)
        if block.missing is not None:
            absent = np.tile(weights @ block.missing, 2)
            sums[:, :-1] += absent * self._standardised.expected_powers[rows]
        return sums

    def occupancy(self, moments: Floats) -> Floats:
        """The total weight behind each row of moments, in frames."""
        return moments[:, -1]

    def updated(self, moments: Floats, seen: Bools, floor: Floats) -> tuple[Self, int]:
        """Re-estimate the Gaussians marked `seen`, and count the variances held at `floor`."""
        bank = self._standardised
        first, second = np.hsplit(moments[seen, :-1] / moments[seen, -1:], 2)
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
    channels = frames.shape[1]
    gaps = False
    for t in range(len(frames)):
        for c in range(channels):
            value = (frames[t, c] - centre[c]) * inverse_scale[c]
            missing = np.isnan(value)
            gaps |= missing
            value = 0.0 if missing else value
            powers[t, c] = value
            powers[t, channels + c] = value * value
        powers[t, 2 * channels] = 1
    return gaps
