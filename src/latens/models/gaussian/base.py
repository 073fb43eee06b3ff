"""What a mixture needs from its Gaussians, whatever their covariance."""

from typing import Any, NamedTuple, Protocol, Self

from latens.core.arrays import Bools, Floats, Ints


class Support(NamedTuple):
    """Where a block's weights are not zero. The Gaussians of a state share their frames.

    Attributes
    ----------
    offsets : (states + 1,)
        Where each state's rows begin.
    times : (states, time)
        Each state's frames, as far as its count.
    counts : (states,)
    """

    offsets: Ints
    times: Ints
    counts: Ints


class Gaussians(Protocol):
    """A bank of Gaussians over the same channels.

    Scoring takes a block of frames at a time, and `rows` picks the Gaussians that take part.
    NaN cells are missing: they are marginalised in densities and replaced by their conditional
    expectations in moments. Moments are opaque arrays with one row for each Gaussian; those
    gathered by one bank add up.
    """

    @property
    def means(self) -> Floats:
        """(gaussians, channels)."""

    @property
    def covariances(self) -> Floats:
        """(gaussians, channels, channels)."""

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""

    def prepare(self, frames: Floats) -> Any:
        """Lay out (time, channels) frames for `log_densities` and `moments`."""

    def log_densities(self, block: Any, rows: Ints) -> Floats:
        """A new (rows, time) array."""

    def moments(self, block: Any, rows: Ints, weights: Floats, support: Support) -> Floats:
        """Moments of the frames under (rows, time) weights."""

    def occupancy(self, moments: Floats) -> Floats:
        """The total weight behind each row of moments, in frames."""

    def updated(self, moments: Floats, seen: Bools, floor: Floats) -> tuple[Self, int]:
        """Re-estimate the Gaussians marked `seen`, and count the variances held at `floor`."""

    def displaced(self, rows: Ints, steps: Floats) -> Self:
        """A bank of the chosen Gaussians, each moved by its step in standard deviations."""
