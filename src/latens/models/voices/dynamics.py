"""Background models in which each frame follows from those before: MixAR and the LDM."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from latens.core.arrays import Floats
from latens.core.executor import Executor
from latens.core.ragged import Ragged
from latens.models.linear.records import Records
from latens.models.mixar import lags, starts, training
from latens.models.mixar.model import MixARModel, error_filters
from latens.models.segments.model import Segments
from latens.models.segments.training import Learner, Plan
from latens.models.subsets import some_sequences
from latens.models.voices.backgrounds import Arrays, GaussianBackground

_SEGMENT_ARRAYS = "matrix", "noise", "initial_means", "initial_covariances"


@dataclass(frozen=True, eq=False)
class MixARBackground:
    """A MixAR of cepstra, whose predictions a speaker moves."""

    components: ClassVar[int] = 32
    order: ClassVar[int] = 1
    gate_order: ClassVar[int] = 1
    most_frames: ClassVar[int] = 50_000
    frames_for_each_component: ClassVar[int] = 400

    model: MixARModel

    @classmethod
    def train(cls, sequences: Ragged, executor: Executor, rng: np.random.Generator) -> Self:
        """From (time, channels) sequences."""
        data = some_sequences(sequences, cls.most_frames, rng)
        size = max(min(cls.components, len(data.values) // cls.frames_for_each_component), 1)
        model, floor = starts.start_model(data, size, cls.order, cls.gate_order, rng)
        shards = lags.shard_series(data, model.memory)
        return cls(training.train(model, shards, floor, executor, max_iter=10).model)

    @property
    def n_channels(self) -> int:
        """The width of the frames that it takes."""
        return self.model.n_channels

    def evidence(self, frames: Floats) -> tuple[Floats, Floats]:
        """For the coefficients of every channel."""
        model = self.model
        found = model.statistics(Ragged(frames, np.array([0, len(frames)])), curvature=False)
        crosses = found.moments[..., :-1, :] @ error_filters(model.coefficients)[..., None]
        return found.occupancy, (self._whitening @ crosses).reshape(model.n_components, -1)

    @cached_property
    def _whitening(self) -> Floats:
        return _inverse_root(self.model.regressors) / np.sqrt(self.model.variances)[..., None, None]

    def to_arrays(self) -> dict[str, Floats]:
        """The parameters by name, for a model file."""
        return self.model.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The reverse."""
        return cls(MixARModel.from_arrays(arrays))


class WaveformBackground(MixARBackground):
    """A MixAR of the samples themselves."""

    components = 16
    order = 20
    gate_order = 10
    most_frames = 600_000
    frames_for_each_component = 5000
    # Samples are far from independent, so this many count as one frame of cepstra does.
    _samples_in_a_frame: ClassVar[int] = 40

    def evidence(self, frames: Floats) -> tuple[Floats, Floats]:
        """For the coefficients."""
        counts, gradients = super().evidence(frames)
        return counts / self._samples_in_a_frame, gradients / self._samples_in_a_frame


@dataclass(frozen=True, eq=False)
class LinearBackground:
    """A linear dynamic model of cepstra for each of some broad `sounds`, with one running state.

    Attributes
    ----------
    sources : (sounds, order + 1, order + 1)
        The mean outer product of the state and 1.
    """

    sounds: GaussianBackground
    segments: Segments
    sources: Floats

    @classmethod
    def train(cls, sequences: Ragged, executor: Executor, rng: np.random.Generator) -> Self:
        """From (time, channels) sequences."""
        data = some_sequences(sequences, 50_000, rng)
        sounds = GaussianBackground.train(data, executor, rng, size=32)
        records, channels = _records(sounds, data), data.values.shape[1]
        plan = Plan(4, channels, "free", carries=True, floor=0.05, smoothing=100)
        learner = Learner.start(records, len(sounds.weights), plan, executor)
        segments = learner.improved(records, executor, max_iter=3)[0].segments
        sources = segments.statistics(records).of_outputs[:, channels:, channels:]
        sources = sources + sources.sum(axis=0) / len(
            data.values
        )  # A sound may have had no frames.
        return cls(sounds, segments, sources / sources[:, -1:, -1:])

    @property
    def n_channels(self) -> int:
        """The width of the frames that it takes."""
        return self.sounds.n_channels

    def evidence(self, frames: Floats) -> tuple[Floats, Floats]:
        """For the transition and observation matrices, and their offsets."""
        found = self.segments.statistics(_records(self.sounds, Ragged.of([frames])))
        size, (of_noise, of_sources) = self.sources.shape[1], self._whitening
        parts = []
        matrices = np.split(self.segments.matrix, [size - 1], axis=1)
        for matrix, products in zip(matrices, (found.of_states, found.of_outputs), strict=True):
            parts.append(products[:, :-size, -size:] - matrix @ products[:, -size:, -size:])
        gradients = of_noise @ np.concatenate(parts, axis=1) @ of_sources.mT
        return found.of_outputs[:, -1, -1], gradients.reshape(len(gradients), -1)

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        return _inverse_root(self.segments.noise), _inverse_root(self.sources)

    def to_arrays(self) -> dict[str, Floats]:
        """The parameters by name, for a model file."""
        own = {name: getattr(self.segments, name) for name in _SEGMENT_ARRAYS}
        return self.sounds.to_arrays() | own | {"sources": self.sources}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The reverse. Raises ValueError if they do not fit together: kernels do not check."""
        sounds, n = GaussianBackground.from_arrays(arrays), arrays["initial_means"].shape[1]
        k, rows = len(sounds.means), n + sounds.means.shape[1]
        matrix, noise, means, covariances = parts = [arrays[name] for name in _SEGMENT_ARRAYS]
        if [one.shape for one in parts] != [(k, rows, n + 1), (k, rows, rows), (1, n), (1, n, n)]:
            raise ValueError("the parts of a linear dynamic model do not fit together")
        return cls(sounds, Segments(matrix, noise, means, covariances, True), arrays["sources"])


def _records(sounds: GaussianBackground, sequences: Ragged) -> Records:
    regimes = sounds.softened.best_components(sequences.values)
    return Records.of(sequences.values, regimes=regimes, offsets=sequences.offsets)


def _inverse_root(covariances: Floats) -> Floats:
    ridge = 1e-6 * covariances * np.eye(covariances.shape[-1]) + 1e-12 * np.eye(
        covariances.shape[-1]
    )
    return np.linalg.inv(np.linalg.cholesky(covariances + ridge))
