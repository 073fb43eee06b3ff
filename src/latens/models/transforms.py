"""Linear maps of features that make them likelier under diagonal Gaussians.

A speaker's transform (fMLLR) and the semi-tied transform share their statistics and their update,
which is that of Gales, "Maximum likelihood linear transformations for HMM-based speech
recognition" (1998).
"""

from dataclasses import dataclass

import numpy as np

from latens.core.arrays import Floats
from latens.core.jit import kernel
from latens.models.gaussian.aligned import AlignedFrames, AlignedMixtures

_BLOCK_FRAMES = 256
_SWEEPS = 20


@dataclass(frozen=True, eq=False)
class TransformStatistics:
    """What decides the (d, d + 1) transform of frames that are extended by a 1.

    Attributes
    ----------
    count : float
    scatters : (d, d + 1, d + 1)
        Of the extended frames, weighted by each channel's precision.
    crosses : (d, d + 1)
        The same of each channel's mean with the extended frames.
    """

    count: float
    scatters: Floats
    crosses: Floats

    def __add__(self, other: "TransformStatistics") -> "TransformStatistics":
        return TransformStatistics(
            self.count + other.count, self.scatters + other.scatters, self.crosses + other.crosses
        )

    def scaled_to(self, count: float) -> "TransformStatistics":
        """As if from so many frames."""
        share = count / self.count
        return TransformStatistics(count, share * self.scatters, share * self.crosses)

    def best_transform(self) -> Floats:
        """The likeliest transform that is reached row by row from the identity."""
        size = len(self.crosses)
        diagonals = np.einsum("ijj->ij", self.scatters)
        ridged = self.scatters + (1e-7 * diagonals + 1e-30)[:, :, None] * np.eye(size + 1)
        transform, inverse = np.eye(size, size + 1), np.eye(size)
        _improve_rows(np.linalg.inv(ridged), self.crosses, float(self.count), transform, inverse)
        return transform


def speaker_statistics(
    model: AlignedMixtures, data: AlignedFrames, original: Floats
) -> TransformStatistics:
    """For the transform of (time, d) `original` frames, which `data` holds as moved so far."""
    means, precisions = model.expected_gaussians(data)
    return _gather(original, means, precisions)


def semi_tied_statistics(model: AlignedMixtures, data: AlignedFrames) -> TransformStatistics:
    """For the transform of frames and means alike that suits diagonal covariances best."""
    means, precisions = model.expected_gaussians(data)
    return _gather(data.frames - means, np.zeros_like(means), precisions)


def resting_statistics(model: AlignedMixtures) -> TransformStatistics:
    """Those expected of frames from the model itself, whose best transform is the identity."""
    means, variances = model.gaussians.means, model.gaussians.variances
    precisions = model.emissions.weights[:, None] / variances
    found, channels = _gather(means, means, precisions), np.arange(means.shape[1])
    found.scatters[:, channels, channels] += precisions.T @ variances
    return TransformStatistics(model.emissions.n_states, found.scatters, found.crosses)


def transformed(frames: Floats, transform: Floats) -> Floats:
    """(time, d) frames under a transform whose last column is the offset."""
    matrix = transform.astype(frames.dtype)
    return frames @ matrix[:, :-1].T + matrix[:, -1]


def weighted_scatters(frames: Floats, precisions: Floats) -> Floats:
    """(d, d + 1, d + 1): of (time, d) frames extended by a 1, under each channel's weights."""
    extended = np.ones((len(frames), frames.shape[1] + 1), np.float32)
    extended[:, :-1], precisions = frames, precisions.astype(np.float32, copy=False)
    rows, columns = np.tril_indices(extended.shape[1])
    pairs = np.empty((_BLOCK_FRAMES, len(rows)), np.float32)
    packed = np.zeros((frames.shape[1], len(rows)))
    for first in range(0, len(frames), _BLOCK_FRAMES):
        block = extended[first : first + _BLOCK_FRAMES]
        _fill_pairs(block, pairs)
        packed += precisions[first : first + _BLOCK_FRAMES].T @ pairs[: len(block)]
    scatters = np.empty((len(packed), extended.shape[1], extended.shape[1]))
    scatters[:, rows, columns] = scatters[:, columns, rows] = packed
    return scatters


def _gather(frames: Floats, means: Floats, precisions: Floats) -> TransformStatistics:
    pulls = (means * precisions).T.astype(np.float64)
    crosses = np.column_stack([pulls @ frames, pulls.sum(axis=1)])
    return TransformStatistics(len(frames), weighted_scatters(frames, precisions), crosses)


@kernel
def _fill_pairs(frames: Floats, pairs: Floats) -> None:
    """Overwrite each row of `pairs` with the lower triangle of a frame's outer product."""
    for t in range(len(frames)):
        frame, row, first = frames[t], pairs[t], np.uint64(0)
        for i in range(len(frame)):
            for j in range(np.uint64(i + 1)):
                row[first + j] = frame[i] * frame[j]
            first += np.uint64(i + 1)


@kernel
def _improve_rows(
    inverse_scatters: Floats, crosses: Floats, count: float, transform: Floats, inverse: Floats
) -> None:
    """Overwrite `transform`, and keep `inverse` the transposed inverse of its square part."""
    size = len(transform)
    pulled, pushed, cofactors = np.empty(size + 1), np.empty(size + 1), np.zeros(size + 1)
    for step in range(_SWEEPS * size):
        i = step % size
        for j in range(size):
            cofactors[j] = inverse[i, j]
        square = linear = 0.0
        for j in range(size + 1):
            pull = push = 0.0
            for k in range(size + 1):
                pull += inverse_scatters[i, j, k] * crosses[i, k]
                push += inverse_scatters[i, j, k] * cofactors[k]
            pulled[j], pushed[j] = pull, push
            square += push * cofactors[j]
            linear += pull * cofactors[j]
        # Of the two roots, the one that keeps the determinant's sign.
        root = (np.sqrt(linear**2 + 4 * square * count) - linear) / (2 * square)
        for j in range(size + 1):
            transform[i, j] = pulled[j] + root * pushed[j]
        growth = linear + root * square
        for j in range(size):
            overlap = -1.0 * (i == j)
            for k in range(size):
                overlap += inverse[j, k] * transform[i, k]
            for k in range(size):
                inverse[j, k] -= overlap / growth * cofactors[k]
