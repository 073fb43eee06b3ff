"""All the pairs of points within each of many frames: how many are close, and which are closest.

Distances are in the maximum norm, with which binning commutes. So the gaps between samples are
binned once, and all else runs on bytes. Several frames are interleaved, which makes each step at a
lag one long loop that the compiler vectorises.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from latens.core.arrays import Floats, Ints
from latens.core.jit import inlined, kernel
from latens.features.embedding import FOLLOWED_DELAYS, MOST_SAMPLES, Embedding

Samples = NDArray[np.int16]
Bytes = NDArray[np.uint8]
Keys = NDArray[np.uint16]

BIN = 8
"""The width of a bin of distances, in units of the samples."""

# A key is a bin and then a point's number, so the least key names the nearest point.
_LAST_BIN = 2**16 // MOST_SAMPLES - 1

_ABREAST = 16
# Any more would overflow a byte, and a double.
_MOST_TALLIED, _MOST_MULTIPLIED = 255, 64


class Pairs(NamedTuple):
    """What the pairs beyond the Theiler window show.

    Attributes
    ----------
    counts : (frames, 2, radii)
        The pairs closer than each radius, in the embedding's dimension and in one more.
    divergence : (frames, FOLLOWED_DELAYS + 1)
        The mean logarithm of the distance between nearest neighbours, after each number of delays.
        No distance counts as less than a bin.
    """

    counts: Ints
    divergence: Floats


def measure_pairs(frames: Samples, embedding: Embedding, radii: Ints) -> Pairs:
    """From (frames, samples) values within ±16,000, and radii that are whole numbers of bins."""
    count, length = frames.shape
    padded = np.zeros((-(-count // _ABREAST), _ABREAST, length), np.int16)
    padded.reshape(-1, length)[:count] = frames
    groups = np.ascontiguousarray(padded.transpose(0, 2, 1)).reshape(len(padded), -1)
    counts = np.zeros((len(groups), 2, len(radii), _ABREAST), np.int64)
    divergence = np.zeros((len(groups), FOLLOWED_DELAYS + 1, _ABREAST))
    n_points, dimension, delay = embedding.n_points, embedding.dimension, embedding.delay
    bins = (radii // BIN).astype(np.uint8)
    for samples, own_counts, own_divergence in zip(groups, counts, divergence, strict=True):
        keys = np.full(n_points * _ABREAST, 2**16 - 1, np.uint16)
        _sweep(samples, dimension, delay, embedding.theiler_window, bins, own_counts, keys)
        _follow(samples, dimension, delay, keys, own_divergence)
    return Pairs(
        np.moveaxis(counts, -1, 1).reshape(-1, 2, len(radii))[:count],
        np.moveaxis(divergence, -1, 1).reshape(-1, FOLLOWED_DELAYS + 1)[:count],
    )


@kernel
def _sweep(
    samples: Samples, dimension: int, delay: int, theiler_window: int, radii: Bytes,
    counts: Ints, keys: Keys,
) -> None:  # fmt: skip
    """Add to the (2, radii, frames) `counts`, and lower each point's key to its neighbour's."""
    n_points, step = len(keys) // _ABREAST, delay * _ABREAST
    numbers = (np.arange(len(keys)) // _ABREAST).astype(np.uint16)
    gaps, distances = np.empty(len(samples), np.uint8), np.empty(len(keys), np.uint8)
    for first in range(theiler_window + 1, n_points, _MOST_TALLIED):
        tallies = np.zeros((2, len(radii), (n_points - first) * _ABREAST), np.uint8)
        for lag in range(first, min(first + _MOST_TALLIED, n_points)):
            shift = lag * _ABREAST
            own = distances[: len(keys) - shift]
            _bin_gaps(samples, samples[shift:], gaps)
            own[:] = 0
            for coordinate in range(dimension):
                _raise_to(own, gaps[coordinate * step :])
            _offer(keys, own, numbers[shift:])
            _offer(keys[shift:], own, numbers)
            _tally(own, radii, tallies[0])
            _raise_to(own, gaps[dimension * step :])
            _tally(own, radii, tallies[1])
        for extra in range(2):
            for radius in range(len(radii)):
                _add_points(tallies[extra, radius], counts[extra, radius])


@inlined
def _bin_gaps(earlier: Samples, later: Samples, gaps: Bytes) -> None:
    for i in range(len(later)):
        gap = np.uint16(max(earlier[i], later[i]) - min(earlier[i], later[i]))
        gaps[i] = min(np.uint16(gap // np.uint16(BIN)), np.uint16(_LAST_BIN))


@inlined
def _raise_to(distances: Bytes | Samples, gaps: Bytes | Samples) -> None:
    for i in range(len(distances)):
        distances[i] = max(distances[i], gaps[i])


@inlined
def _offer(keys: Keys, distances: Bytes, numbers: Keys) -> None:
    for i in range(len(distances)):
        keys[i] = min(keys[i], np.uint16(distances[i] * MOST_SAMPLES + numbers[i]))


@inlined
def _tally(distances: Bytes, radii: Bytes, tallies: Bytes) -> None:
    for row in range(len(radii)):
        radius = radii[row]
        for i in range(len(distances)):
            tallies[row, i] += distances[i] < radius


@inlined
def _add_points(tallies: Bytes, counts: Ints) -> None:
    for point in range(len(tallies) // _ABREAST):
        for frame in range(_ABREAST):
            counts[frame] += tallies[point * _ABREAST + frame]


@kernel
def _follow(samples: Samples, dimension: int, delay: int, keys: Keys, divergence: Floats) -> None:
    """Add to the (steps, frames) `divergence` of the points from the neighbours in their keys."""
    n_points, n_steps, step = len(keys) // _ABREAST, len(divergence), delay * _ABREAST
    gaps = np.empty((dimension + n_steps - 1, len(keys)), np.int16)
    for row in range(len(gaps)):
        ahead = samples[row * step :]
        for i in range(len(keys)):
            neighbour = np.uint64(keys[i] % MOST_SAMPLES * _ABREAST + i % _ABREAST)
            gaps[row, i] = abs(ahead[i] - ahead[neighbour])
    for later in range(n_steps):
        distances = np.full(len(keys), BIN, np.int16)
        for coordinate in range(dimension):
            _raise_to(distances, gaps[later + coordinate])
        # One logarithm of a product stands for many.
        for first in range(0, n_points, _MOST_MULTIPLIED):
            products = np.ones(_ABREAST)
            for point in range(first, min(first + _MOST_MULTIPLIED, n_points)):
                for frame in range(_ABREAST):
                    products[frame] *= distances[point * _ABREAST + frame]
            for frame in range(_ABREAST):
                divergence[later, frame] += np.log(products[frame]) / n_points
