"""Correlation sums: the share of pairs of points that lie within each radius."""

from dataclasses import dataclass

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel

# A float's exponent and this many bits of its mantissa nearly tell which radii it lies between.
_MANTISSA_BITS = 7
_SHIFT = 52 - _MANTISSA_BITS
_FIRST_SAMPLE = 1500
# Close pairs, over all dimensions, that one sample of points may hold.
_BUDGET = 15_000_000


@dataclass(frozen=True)
class CorrelationSums:
    """Pairs of points closer than each radius, in the maximum norm.

    Attributes
    ----------
    dimensions : (dimensions,)
        Every dimension uses the same points.
    radii : (radii,)
        Ascending.
    counts : (dimensions, radii)
        Each pair counts once, and none within the Theiler window does.
    pairs : (radii,)
        How many pairs were looked at. Where points were sampled, larger radii have fewer.
    """

    dimensions: Ints
    radii: Floats
    counts: Ints
    pairs: Ints

    @property
    def sums(self) -> Floats:
        """C(r), of shape (dimensions, radii)."""
        return self.counts / self.pairs


def count_pairs(
    points: Floats, times: Ints, radii: Floats, theiler: int, lowest: int
) -> CorrelationSums:
    """Exact counts among `points[times]`, in their first `lowest` coordinates and in each more."""
    times = times[np.argsort(points[times, 0])]
    coordinates = np.ascontiguousarray(points[times].T)
    keys = radii.view(np.int64) >> _SHIFT
    edges = (np.arange(keys[0], keys[-1] + 1) << _SHIFT).view(np.float64)
    table = np.append(0, np.searchsorted(radii, edges, "right"))
    counts = np.zeros((points.shape[1], len(radii)), np.int64)
    _count(coordinates, times, radii, table, keys[0] - 1, theiler, lowest, counts)
    ordered = np.sort(times)
    pairs = (len(times) - np.searchsorted(ordered, ordered + theiler, "right")).sum()
    dimensions = np.arange(lowest, points.shape[1] + 1)
    totals = counts[lowest - 1 :].cumsum(axis=1)
    return CorrelationSums(dimensions, radii, totals, np.full(len(radii), pairs))


def sample_pairs(
    points: Floats, radii: Floats, theiler: int, lowest: int, rng: np.random.Generator
) -> CorrelationSums:
    """Count each radius among as many random points as take a moment, up to all of them.

    Small radii hold few pairs, so they get the most points, and need them.
    """
    order, size = rng.permutation(len(points)), _FIRST_SAMPLE
    found = count_pairs(points, order[:size], radii, theiler, lowest)
    # The first coordinate is searched in bulk, which is many times cheaper for each pair.
    in_bulk = np.diff(np.sort(points[order[:size], 0]))
    while size < len(points):
        larger = 2 * size if 3 * size < len(points) else len(points)
        window = np.minimum(radii / max(np.median(in_bulk), 1e-12) / len(in_bulk), 1)
        cost = (found.sums.sum(axis=0) + window / 8) * larger**2 / 2
        if not (affordable := np.count_nonzero(np.maximum.accumulate(cost) < _BUDGET)):
            break
        size = larger
        more = count_pairs(points, order[:size], radii[:affordable], theiler, lowest)
        found.counts[:, :affordable], found.pairs[:affordable] = more.counts, more.pairs
    return found


@kernel
def _count(
    coordinates: Floats,
    times: Ints,
    radii: Floats,
    table: Ints,
    first_key: int,
    theiler: int,
    lowest: int,
    counts: Ints,
) -> None:
    """Add each pair to `counts`, at the least radius that holds it.

    The points are sorted by their first coordinate, so those within reach of one follow it.
    Each further coordinate drops some of them, without a branch that could be mispredicted.
    """
    n_axes, n_points = coordinates.shape
    distances, others = np.empty(n_points), np.empty(n_points, np.int64)
    bits, reach, end = distances.view(np.int64), radii[-1], 0
    for point in range(n_points):
        while end < n_points and coordinates[0, end] - coordinates[0, point] < reach:
            end += 1
        size, later = end - point - 1, times[point + 1 :]
        for place in range(size):
            distances[place] = 0.0 if abs(later[place] - times[point]) > theiler else reach
        for axis in range(lowest):
            row, value = coordinates[axis, point + 1 :], coordinates[axis, point]
            for place in range(size):
                distances[place] = max(distances[place], abs(row[place] - value))
        kept = 0
        for place in range(size):
            distance = distances[place]
            distances[kept], others[kept] = distance, place
            kept += distance < reach
        for axis in range(lowest - 1, n_axes):
            row, value = coordinates[axis, point + 1 :], coordinates[axis, point]
            size, kept = kept, 0
            for place in range(size):
                distance = max(distances[place], abs(row[others[place]] - value))
                distances[kept], others[kept] = distance, others[place]
                kept += distance < reach
            for place in range(kept):
                radius = table[max((bits[place] >> _SHIFT) - first_key, 0)]
                while radii[radius] <= distances[place]:
                    radius += 1
                counts[axis, radius] += 1
