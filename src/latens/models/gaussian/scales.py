"""How wide the features of a data set are, and from that the variance floor."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from latens.core.arrays import Floats
from latens.models.clustering import cluster_moments, k_means
from latens.models.gaussian.base import Gaussians
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.subsets import some_frames

_SAMPLE_FRAMES = 2048
_FRAMES_PER_CLUSTER = 8

_LOWEST_FRACTION = 1e-3

# A standard deviation, relative to the values, that double precision can still tell from zero.
_RESOLUTION = 1e-13
_LOWEST_VARIANCE = 1e-140


@dataclass(frozen=True, eq=False)
class Scales:
    """Sizes in the units of the data, each (channels,).

    Attributes
    ----------
    extent
        From the lowest value to the highest.
    peak_width
        The standard deviation of a Gaussian that is as dense as the data's denser parts.
    typical
        The variance within a cluster.
    floor
        The lowest variance allowed.
    """

    extent: Floats
    peak_width: Floats
    typical: Floats
    floor: Floats

    def raised_to(self, floor: Floats) -> Self:
        """With a floor of at least `floor`."""
        return replace(self, floor=np.maximum(self.floor, floor))

    def fraction_of_typical(self, fraction: float) -> Floats:
        """A floor. It is fixed for a constant channel, which then favours no model."""
        return np.where(self.extent > 0, fraction, 1.0) * self.typical

    def admitting(self, gaussians: Gaussians) -> Self:
        """With a floor below all of `gaussians`, which EM could otherwise make less likely."""
        lowest = relative_variances(gaussians, self.floor).min()
        return self if lowest > 1 - 1e-6 else replace(self, floor=self.floor * lowest)


def measure_scales(frames: Floats, n_clusters: int) -> Scales:
    """Measure (time, channels) frames. The floor is the lowest that the arithmetic allows.

    A typical variance is the smaller of two estimates that err upwards: that within k-means
    clusters, and the squared peak width. Neither grows with the distance between regimes, and the
    second heeds a quiet regime and ignores outliers.
    """
    rng = np.random.default_rng(0)
    lowest, highest = np.nan_to_num(_channel_limits(frames))
    extent, level = highest - lowest, np.maximum(-lowest, highest)
    floor = (_RESOLUTION * level) ** 2 + _LOWEST_VARIANCE
    sample = some_frames(frames, _SAMPLE_FRAMES, rng).astype(np.float64)
    # Only its own value can give a scale to a channel that never changes.
    stand_in = np.where(extent > 0, extent, np.where(level > 0, level, 1.0))
    widths = np.array([_peak_width(channel) for channel in np.sort(sample.T)])
    widths = np.maximum(np.where(widths > 0, widths, stand_in), np.sqrt(floor))

    count = max(1, min(n_clusters, len(sample) // _FRAMES_PER_CLUSTER))
    labels = k_means(centred(sample) / widths, count, rng)
    sizes, _, variances = cluster_moments(sample, labels, count)
    within = (sizes * variances).sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)
    return Scales(extent, widths, np.clip(within, 1e-6 * widths**2, widths**2), floor)


def fraction_for_density(frames_per_gaussian: float) -> float:
    """A floor, over the typical variance, that binds only where a Gaussian would collapse."""
    return float(np.clip((10 / frames_per_gaussian) ** 2, _LOWEST_FRACTION, 0.5))


def fraction_for_classes(means_per_frame: float) -> float:
    """A higher floor for models that compete: blur costs them little, and overfitting much."""
    return float(np.clip(4 * means_per_frame, _LOWEST_FRACTION, 1.0))


def centred(frames: Floats) -> Floats:
    """Float64 frames less the mean of the cells present in each channel."""
    return frames - cluster_moments(frames, np.zeros(len(frames), dtype=np.int64), 1)[1]


def relative_variances(gaussians: Gaussians, floor: Floats) -> Floats:
    """The (gaussians, channels) variances along each Gaussian's own axes, over the floor."""
    if isinstance(gaussians, DiagonalGaussians):
        return gaussians.variances / floor
    units = np.outer(np.sqrt(floor), np.sqrt(floor))
    # Through the inverse, the narrow axes stay exact beside very wide ones.
    inverse_sizes = np.linalg.eigvalsh(np.linalg.inv(gaussians.covariances / units))
    return 1 / np.maximum(inverse_sizes, _RESOLUTION)


def _channel_limits(frames: Floats) -> Floats:
    """The (2, channels) lowest and highest values."""
    # NumPy reduces long rows many times faster than rows of a few channels.
    fold = min(len(frames), 64)
    whole = len(frames) // fold * fold
    rows = frames[:whole].reshape(whole // fold, fold, -1)
    rest = np.vstack([np.fmin.reduce(rows), np.fmax.reduce(rows), frames[whole:]])
    return np.array([np.fmin.reduce(rest), np.fmax.reduce(rest)], dtype=np.float64)


def _peak_width(ordered: Floats) -> float:
    """From the spans of runs of neighbouring values. Repeats count once, being no evidence."""
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    if len(distinct) < 2:
        return 0.0
    run = min(int(np.sqrt(len(distinct))), 16)
    spans = distinct[run:] - distinct[:-run]
    narrow = np.partition(spans, len(spans) // 10)[len(spans) // 10]
    return float(narrow * len(distinct) / run / np.sqrt(2 * np.pi))
