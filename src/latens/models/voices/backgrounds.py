"""Models of all voices, one for each family, and the evidence that each takes from a sound."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol, Self

import numpy as np

from latens.core.arrays import Floats
from latens.core.executor import Executor
from latens.core.ragged import Ragged
from latens.core.shards import shard_sequences
from latens.models.clustering import random_cells
from latens.models.gaussian.density import MixtureDensity, in_blocks
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.scales import Scales
from latens.models.gaussian.starts import MixtureMaker
from latens.models.subsets import some_frames
from latens.models.training import train

Arrays = Mapping[str, Floats]

# Frames for each Gaussian, in each iteration. The first is also the fewest that one needs.
_FRAMES = 100, 100, 100, 200, 300
# Posteriors are softened to this power, so that a short enrolment reaches more components.
_SOFTENING = 0.5


class Background(Protocol):
    """A family's model of speech in general."""

    @classmethod
    def train(cls, sequences: Ragged, executor: Executor, rng: np.random.Generator) -> Self:
        """From (time, channels) sequences."""

    @property
    def n_channels(self) -> int:
        """The width of the frames that it takes."""

    def evidence(self, frames: Floats) -> tuple[Floats, Floats]:
        """One sound's counts and gradients, as a row of `Evidence`."""

    def to_arrays(self) -> dict[str, Floats]:
        """The parameters by name, for a model file."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The reverse."""


@dataclass(frozen=True, eq=False)
class GaussianBackground:
    """A universal background model (Reynolds and others, 2000), whose means a speaker moves."""

    most_components: ClassVar[int] = 128

    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def train(
        cls, sequences: Ragged, executor: Executor, rng: np.random.Generator, size: int = 0
    ) -> Self:
        """With as many components as the frames allow, up to `size` or the usual number."""
        size = max(min(size or cls.most_components, len(sequences.values) // _FRAMES[0]), 1)
        frames = some_frames(sequences.values, _FRAMES[0] * size, rng)
        spread = frames.var(axis=0, dtype=np.float64) + 1e-4
        scales = Scales(np.ptp(frames, axis=0), np.sqrt(spread), spread, spread / 100)
        maker, sample = MixtureMaker(scales, False), some_frames(frames, 40 * size, rng)
        labels = random_cells(maker.in_deviations(sample), size, rng)
        model = MixtureDensity(maker.from_labels(sample, labels, 1, size))
        for count in _FRAMES:
            shards = shard_sequences(in_blocks(some_frames(sequences.values, count * size, rng)))
            model = train(model, shards, scales, executor, max_iter=1).model
        found = model.emissions
        assert isinstance(found.gaussians, DiagonalGaussians)
        return cls(found.weights, found.gaussians.means, found.gaussians.variances)

    @property
    def n_channels(self) -> int:
        """The width of the frames that it takes."""
        return int(self.means.shape[1])

    def evidence(self, frames: Floats) -> tuple[Floats, Floats]:
        """For the means."""
        moments = self.softened.statistics(in_blocks(frames)).moments
        counts, sums, _ = self._softened_gaussians.about_means(moments)
        return counts, sums * self._inverse_deviations

    @cached_property
    def softened(self) -> MixtureDensity:
        """The mixture whose posteriors are those of this one to a power."""
        logs = np.log(self.weights + 1e-300) * _SOFTENING
        logs += (1 - _SOFTENING) / 2 * np.log(self.variances).sum(axis=1)
        weights = np.exp(logs - np.logaddexp.reduce(logs))
        return MixtureDensity(Mixtures(self._softened_gaussians, weights, np.array([0, len(logs)])))

    @cached_property
    def _softened_gaussians(self) -> DiagonalGaussians:
        return DiagonalGaussians(self.means, self.variances / _SOFTENING)

    @cached_property
    def _inverse_deviations(self) -> Floats:
        return self.variances**-0.5

    def to_arrays(self) -> dict[str, Floats]:
        """The parameters by name, for a model file."""
        return {"weights": self.weights, "means": self.means, "variances": self.variances}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The reverse. Raises ValueError if they do not fit together: kernels do not check."""
        model = cls(arrays["weights"], arrays["means"], arrays["variances"])
        if (
            model.variances.shape != model.means.shape
            or model.means.shape[:1] != model.weights.shape
        ):
            raise ValueError("the parts of a background model do not fit together")
        return model
