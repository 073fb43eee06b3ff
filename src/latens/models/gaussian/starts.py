"""First mixtures, from frames that have been sorted into clusters."""

from dataclasses import dataclass

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.models.clustering import cluster_moments
from latens.models.gaussian.base import Gaussians
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.full import FarApartGaussians, FullGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.scales import Scales, centred

# Beyond this squared distance over variance, the powers of `DiagonalGaussians` lose 1e-5 nats.
_WIDEST_FOR_POWERS = 1e11

# Starts are chosen on a sample of about this many frames.
_SAMPLE_FRAMES = 4096
_SAMPLE_FRAMES_PER_GAUSSIAN = 64


def sample_size(n_gaussians: int) -> int:
    """How many frames are enough to choose a start."""
    return max(_SAMPLE_FRAMES, _SAMPLE_FRAMES_PER_GAUSSIAN * n_gaussians)


def diagonal_gaussians(
    means: Floats, variances: Floats, extent: Floats, floor: Floats
) -> Gaussians:
    """The fastest bank that is accurate for means `extent` apart with variances down to `floor`."""
    if (extent**2 < _WIDEST_FOR_POWERS * floor).all():
        return DiagonalGaussians(means, variances)
    return FarApartGaussians(means, variances[:, :, None] * np.eye(means.shape[1]))


@dataclass(frozen=True, eq=False)
class MixtureMaker:
    """Makes mixtures of one kind for one data set."""

    scales: Scales
    full_covariance: bool

    def in_peak_widths(self, frames: Floats) -> Floats:
        """Frames in units that favour the channels with distinct levels."""
        return centred(frames) / self.scales.peak_width

    def in_deviations(self, frames: Floats) -> Floats:
        """Frames in units that give every channel the same say."""
        _, means, variances = cluster_moments(frames, np.zeros(len(frames), dtype=np.int64), 1)
        return (frames - means) / np.sqrt(variances + self.scales.floor)

    def from_labels(self, frames: Floats, labels: Ints, n_states: int, size: int) -> Mixtures:
        """Mixtures of `size` components. Label ``state * size + component`` marks their frames.

        Correlations start at zero. A component that has no cell of a channel starts as broad as
        all the frames.
        """
        sizes, means, variances = cluster_moments(frames, labels, n_states * size)
        if not sizes.all():
            _, mean, variance = cluster_moments(frames, np.zeros_like(labels), 1)
            means, variances = np.where(sizes, means, mean), np.where(sizes, variances, variance)
        variances = np.maximum(variances, self.scales.floor)
        gaussians = (
            FullGaussians(means, variances[:, :, None] * np.eye(frames.shape[1]))
            if self.full_covariance
            else diagonal_gaussians(means, variances, self.scales.extent, self.scales.floor)
        )
        counts = 1.0 + np.bincount(labels, minlength=n_states * size).reshape(n_states, size)
        weights = counts / counts.sum(axis=1, keepdims=True)
        return Mixtures(gaussians, weights.ravel(), np.arange(n_states + 1) * size)
