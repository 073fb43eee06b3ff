"""Features that are learned: a linear map of several neighbouring frames."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.ragged import Ragged

_BLOCK_FRAMES = 4096


class Projection(NamedTuple):
    """Its `weights` have the shape (outputs, frames in the window, channels that are used).

    The window has an odd length, and uses the first channels of each frame.
    """

    weights: Floats
    offsets: Floats

    @classmethod
    def identity(cls, n_channels: int) -> "Projection":
        """The map that changes nothing."""
        return cls(np.eye(n_channels)[:, None], np.zeros(n_channels))

    def __call__(self, frames: Ragged) -> Ragged:
        """The (time, outputs) float32 features of sequences of (time, channels) frames."""
        return frames.with_values(self.of_rows(frames, np.arange(len(frames.values))))

    def of_one(self, frames: Floats) -> Floats:
        """The same for a single sequence."""
        return self(Ragged(frames, np.array([0, len(frames)]))).values

    def of_rows(self, frames: Ragged, rows: Ints) -> Floats:
        """The same for some of the rows."""
        matrix = self.weights.reshape(len(self.weights), -1).T.astype(np.float32)
        result = np.empty((len(rows), len(self.weights)), np.float32)
        for first in range(0, len(rows), _BLOCK_FRAMES):
            block = slice(first, first + _BLOCK_FRAMES)
            result[block] = windows(frames, rows[block], *self.weights.shape[1:]) @ matrix
        result += self.offsets.astype(np.float32)
        return result

    def then(self, matrix: Floats, offsets: Floats | float = 0.0) -> "Projection":
        """The map followed by a square one."""
        return Projection(np.tensordot(matrix, self.weights, 1), matrix @ self.offsets + offsets)


def windows(frames: Ragged, rows: Ints, length: int, channels: int) -> Floats:
    """(rows, length * channels) frames around some rows. Each sequence's ends are repeated."""
    owners = np.searchsorted(frames.offsets, rows, side="right")[:, None]
    around = rows[:, None] + np.arange(length) - length // 2
    around = np.clip(around, frames.offsets[owners - 1], frames.offsets[owners] - 1)
    return frames.values[around, :channels].reshape(len(rows), -1)


@dataclass(frozen=True, eq=False)
class Scatter:
    """What linear discriminant analysis needs.

    Attributes
    ----------
    counts : (classes,)
    sums : (classes, inputs)
    products : (inputs, inputs)
    """

    counts: Ints
    sums: Floats
    products: Floats

    @classmethod
    def of(cls, inputs: Floats, classes: Ints, n_classes: int) -> "Scatter":
        """From (time, inputs) windows and the class of each."""
        order, counts = (
            np.argsort(classes, kind="stable"),
            np.bincount(classes, minlength=n_classes),
        )
        inputs, sums = inputs[order].astype(np.float64), np.zeros((n_classes, inputs.shape[1]))
        sums[counts > 0] = np.add.reduceat(inputs, (counts.cumsum() - counts)[counts > 0])
        return cls(counts, sums, inputs.T @ inputs)

    def __add__(self, other: "Scatter") -> "Scatter":
        return Scatter(
            self.counts + other.counts, self.sums + other.sums, self.products + other.products
        )

    def discriminants(self, n_outputs: int, length: int) -> Projection:
        """The directions that part the classes best, centred and of unit variance within them."""
        total = self.counts.sum()
        mean, explained = (
            self.sums.sum(axis=0) / total,
            self.sums.T / self.counts.clip(1) @ self.sums,
        )
        within, between = (
            (self.products - explained) / total,
            explained / total - np.outer(mean, mean),
        )
        ridge = 1e-4 * within.diagonal() + 1e-8 * within.trace() + 1e-20
        whitening = np.linalg.inv(np.linalg.cholesky(within + np.diag(ridge)))
        vectors = np.linalg.eigh(whitening @ between @ whitening.T)[1][:, ::-1][:, :n_outputs]
        matrix = vectors.T @ whitening
        return Projection(matrix.reshape(len(matrix), length, -1), -matrix @ mean)
