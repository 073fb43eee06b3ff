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

# The automatic floor is this fraction of a typical variance, and rises when data is scarce.
_LOWEST_FRACTION = 1e-3
_HIGHEST_FRACTION = 0.7
_SCARCE_FRAMES = 15

# A standard deviation, relative to the values, that double precision can still tell from zero.
_RESOLUTION = 1e-13
_LOWEST_VARIANCE = 1e-140


@dataclass(frozen=True, eq=False)
class Scales:
    """Sizes in the units of the data.

    Attributes
    ----------
    extent : (channels,)
        From the lowest value to the highest.
    peak_width : (channels,)
        The standard deviation of a Gaussian that is as dense as the data's denser parts.
    floor : (channels,)
        The lowest variance allowed.
    fraction : float
        The floor over the variance that is typical within a cluster.
    """

    extent: Floats
    peak_width: Floats
    floor: Floats
    fraction: float

    def admitting(self, gaussians: Gaussians) -> Self:
        """With a floor below all of `gaussians`, which EM could otherwise make less likely."""
        lowest = relative_variances(gaussians, self.floor).min()
        return self if lowest > 1 - 1e-6 else replace(self, floor=self.floor * lowest)


def measure_scales(
    frames: Floats, n_clusters: int, n_gaussians: int, fraction: float | None
) -> Scales:
    """Measure (time, channels) frames, of which no channel is wholly missing.

    A typical variance is the smaller of two estimates that can only err upwards: that within
    k-means clusters, and the squared peak width. Neither grows with the distance between regimes,
    and the second heeds a quiet regime and ignores outliers. A `fraction` of None is automatic.
    """
    if fraction is None:
        scarcity = (_SCARCE_FRAMES * n_gaussians / len(frames)) ** 2
        fraction = min(max(scarcity, _LOWEST_FRACTION), _HIGHEST_FRACTION)
    rng = np.random.default_rng(0)
    lowest, highest = _channel_limits(frames)
    extent, level = highest - lowest, np.maximum(-lowest, highest)
    sample = some_frames(frames, _SAMPLE_FRAMES, rng).astype(np.float64)
    # Only its own value can give a scale to a channel that never changes.
    stand_in = np.where(extent > 0, extent, np.where(level > 0, level, 1.0))
    widths = np.array([_peak_width(channel) for channel in np.sort(sample.T)])
    widths = np.maximum(np.where(widths > 0, widths, stand_in), _RESOLUTION * level)

    count = max(1, min(n_clusters, len(sample) // _FRAMES_PER_CLUSTER))
    labels = k_means(centred(sample) / widths, count, rng)
    sizes, _, variances = cluster_moments(sample, labels, count)
    within = (sizes * variances).sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)
    floor = fraction * np.clip(within, 1e-6 * widths**2, widths**2)
    floor = np.where(extent > 0, floor, 1e-6 * stand_in**2)
    floor = np.maximum(floor, (_RESOLUTION * level) ** 2 + _LOWEST_VARIANCE)
    return Scales(extent, widths, floor, fraction)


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
