"""Trees, mixtures and learned features from frames whose labels are fixed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.em import accumulate, run_em
from latens.core.executor import Executor, collect
from latens.core.ragged import Ragged
from latens.core.shards import LazyShard, MemoryShard, Shard, itself
from latens.models.gaussian.aligned import AlignedFrames, AlignedMixtures
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.update import split_mixtures
from latens.models.projection import Projection, Scatter, windows
from latens.models.transforms import semi_tied_statistics
from latens.models.trees import grow_trees
from latens.models.tying import Tying
from latens.speech.acoustic import AcousticModel
from latens.speech.corpus_labels import CorpusLabels, Read, as_they_are, joined

# Each shard costs a full set of statistics, and a model grows with the root of its frames.
_SHARD_FRAMES, _SHARD_FRAMES_PER_ROOT = 32_768, 40
_FLAT_FRAMES = 5000

_FRAMES_PER_LEAF = 100
_FRAMES_PER_COMPONENT, _MOST_COMPONENTS = 20, 64
# A state's share of the Gaussians follows this power of its frames.
_OCCUPANCY_POWER = 0.3
# As a share of the variance within states. So high a floor is what carries over to new voices.
_VARIANCE_FLOOR = 0.6
# The unit that stands in for untrained ones learns from this many frames of all speech.
_SPARE_FRAMES = 2000

_WINDOW_FRAMES, _N_FEATURES = 13, 39
# Wide precomputed features get a shorter window, so that it holds about this many values.
_MOST_SPLICED_VALUES = 13 * 40
_SEMI_TIED_ROUNDS, _SEMI_TIED_FRAMES = 3, 40_000


@dataclass(frozen=True, eq=False)
class Estimation:
    """Labels, and the pieces of `frames` that they refer to."""

    labels: CorpusLabels
    frames: Sequence[Shard[Ragged]]
    executor: Executor

    def tree(self, n_states: int) -> Tying:
        """Tie the labels' contexts into at most so many states."""
        tying, contexts = self.labels.tying, self.labels.contexts
        if n_states <= tying.offsets[-1]:
            return Tying(tying.sizes)
        flat = self._flat(Tying(np.array([len(contexts.slots)])))
        shards = map(self.labels.in_contexts(self.frames).shard, _spans(len(self.labels)))
        moments = accumulate(AlignedMixtures(flat.emissions), shards, self.executor).moments
        return grow_trees(tying, contexts, moments, n_states, _FRAMES_PER_LEAF)

    def model(
        self, tying: Tying, n_gaussians: int = 0, each: int | None = None, kept: Bools | None = None
    ) -> AcousticModel:
        """With about `n_gaussians` in all or `each` in a state, from the `kept` recordings."""
        model, (shards, occupancy) = self._flat(tying), self._labelled(tying, kept)
        overall = AlignedMixtures(model.emissions).gaussians.variances[0]
        emissions = self._improve(model.emissions, shards, 0.01 * overall, 1)
        floor = _VARIANCE_FLOOR * _within_states(emissions, occupancy, tying)

        shares = occupancy**_OCCUPANCY_POWER
        wanted = np.minimum(n_gaussians * shares / shares.sum(), occupancy / _FRAMES_PER_COMPONENT)
        wanted = np.full(len(wanted), each or np.rint(wanted).clip(1, _MOST_COMPONENTS), np.int64)
        # Single Gaussians that are only a step towards a transform need no floor.
        rounds = int(wanted.max() - 1).bit_length() or int(n_gaussians > 0)
        for halvings in reversed(range(rounds)):
            emissions = split_mixtures(emissions, -(-wanted // 2**halvings))
            emissions = self._improve(emissions, shards, floor, 1 + (halvings < 2))
        model = replace(model, emissions=emissions)
        return model.with_moves(self.labels.move_counts(tying))[0]

    def refined(self, model: AcousticModel, iterations: int) -> AcousticModel:
        """The model after more iterations on all the frames, its variances no lower than now."""
        floor = AlignedMixtures(model.emissions).gaussians.variances.min(axis=0)
        shards, _ = self._labelled(model.tying)
        return replace(model, emissions=self._improve(model.emissions, shards, floor, iterations))

    def projection(self, tying: Tying, n_statics: int) -> Projection:
        """Discriminant analysis of windows of static features, and then a semi-tied transform."""
        count, labelled = len(self.labels), self.labels.in_states(self.frames, tying)
        length = min(_WINDOW_FRAMES, max(_MOST_SPLICED_VALUES // n_statics - 1, 0) | 1)
        splice = partial(_spliced, length, n_statics)
        total = self.executor.total(
            lambda data: Scatter.of(data.frames, data.states, tying.n_states),
            (labelled.shard(span, splice) for span in _spans(count, per_root=0)),
        )
        projection = total.discriminants(min(_N_FEATURES, tying.n_states - 2), length)

        stride = -(-count // _SEMI_TIED_FRAMES)
        sample, states = self._sample(self.labels, tying, stride, projection.of_rows)
        for _ in range(_SEMI_TIED_ROUNDS):
            shards: list[Shard[AlignedFrames]] = [
                MemoryShard(AlignedFrames(sample[span], states[span]))
                for span in _spans(len(sample))
            ]
            flat, floor = _flat_model(tying, sample).emissions, np.full(sample.shape[1], 0.1)
            model = AlignedMixtures(self._improve(flat, shards, floor, 1))
            found = self.executor.total(partial(semi_tied_statistics, model), shards)
            matrix = found.best_transform()[:, :-1]
            projection, sample = projection.then(matrix), sample @ matrix.T.astype(np.float32)
        return projection

    def _sample(
        self, labels: CorpusLabels, tying: Tying, stride: int, read: Read = as_they_are
    ) -> AlignedFrames:
        parts = labels.in_states(self.frames, tying).parts(slice(None, None, stride), read)
        return joined(*collect(itself, parts, self.executor))

    @cached_property
    def _typical(self) -> Floats:
        stride = len(self.labels) // _FLAT_FRAMES + 1
        return self._sample(self.labels, self.labels.tying, stride).frames

    def _flat(self, tying: Tying) -> AcousticModel:
        return _flat_model(tying, self._typical)

    def _labelled(
        self, tying: Tying, kept: Bools | None = None
    ) -> tuple[list[Shard[AlignedFrames]], Ints]:
        """The frames and each state's count. A state that has none gets a sample of all speech."""
        labels = self.labels if kept is None else self.labels.of_recordings(kept)
        unseen, spare = np.flatnonzero(self.labels.occupancy(tying) == 0), self._typical[:0]
        if len(unseen):
            spoken = self.labels.spoken()
            stride = len(spoken) * len(unseen) // _SPARE_FRAMES + 1
            spare = self._sample(spoken, tying, stride).frames
        extra = np.tile(spare, (len(unseen), 1)), unseen.repeat(len(spare))
        labelled, count = labels.in_states(self.frames, tying), len(labels)

        def shard(span: slice) -> Shard[AlignedFrames]:
            beyond = slice(max(span.start - count, 0), max(span.stop - count, 0))
            last = MemoryShard(AlignedFrames(extra[0][beyond], extra[1][beyond]))
            return LazyShard(joined, [*labelled.parts(span), last])

        shards = self.executor.keep(itself, map(shard, _spans(count + len(extra[1]))))
        return shards, labels.occupancy(tying) + np.bincount(extra[1], minlength=tying.n_states)

    def _improve(
        self, emissions: Mixtures, shards: list[Shard[AlignedFrames]], floor: Floats, times: int
    ) -> Mixtures:
        maximise = partial(AlignedMixtures.updated, floor=floor)
        fit = run_em(
            AlignedMixtures(emissions), shards, maximise, executor=self.executor, max_iter=times
        )
        return fit.model.emissions


def _flat_model(tying: Tying, sample: Floats) -> AcousticModel:
    variances = sample.var(axis=0, dtype=np.float64)
    variances = np.maximum(variances, 1e-6 * variances.max() or 1)
    means = np.tile(sample.mean(axis=0, dtype=np.float64), (tying.n_states, 1))
    return AcousticModel.of_gaussians(tying, means, variances)


def _within_states(emissions: Mixtures, occupancy: Ints, tying: Tying) -> Floats:
    spoken, variances = slice(tying.sizes[0], None), AlignedMixtures(emissions).gaussians.variances
    return np.average(variances[spoken], axis=0, weights=occupancy[spoken])


def _spliced(length: int, n_statics: int, frames: Ragged, rows: Ints) -> Floats:
    if not len(rows):
        return np.zeros((0, length * n_statics), frames.values.dtype)
    return windows(frames, rows, length, n_statics)


def _spans(length: int, per_root: int = _SHARD_FRAMES_PER_ROOT) -> list[slice]:
    """An even number of stretches."""
    count = 2 * -(-length // (2 * max(_SHARD_FRAMES, per_root * math.isqrt(length))))
    return [slice(i * length // count, (i + 1) * length // count) for i in range(count)]
