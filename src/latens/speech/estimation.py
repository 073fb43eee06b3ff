"""Trees, mixtures and learned features from frames whose labels are fixed."""

import operator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.em import accumulate, run_em
from latens.core.executor import Executor
from latens.core.ragged import Ragged
from latens.core.shards import MemoryShard, Shard
from latens.models.gaussian.aligned import AlignedFrames, AlignedMixtures
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.update import split_mixtures
from latens.models.projection import Projection, Scatter, windows
from latens.models.transforms import semi_tied_statistics
from latens.models.trees import grow_trees
from latens.models.tying import SILENCE, Tying
from latens.speech.acoustic import AcousticModel
from latens.speech.frame_labels import FrameLabels

_SHARD_FRAMES = 32_768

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
    """Labels, and the (corpus rows, features) `values` that they refer to."""

    labels: FrameLabels
    values: Floats
    executor: Executor

    def tree(self, n_states: int) -> Tying:
        """Tie the labels' contexts into at most so many states."""
        tying, (contexts, owners) = self.labels.tying, self.labels.contexts
        if n_states <= tying.offsets[-1]:
            return Tying(tying.sizes)
        flat = self._flat(Tying(np.array([len(contexts.slots)])))
        shards = _shards(self.labels.rows, owners, self.values)
        moments = accumulate(AlignedMixtures(flat.emissions), shards, self.executor).moments
        return grow_trees(tying, contexts, moments, n_states, _FRAMES_PER_LEAF)

    def model(
        self, tying: Tying, n_gaussians: int = 0, each: int | None = None, kept: Bools | None = None
    ) -> AcousticModel:
        """A model with about `n_gaussians` in all or `each` in a state, from the `kept` frames."""
        model, shards = self._flat(tying), self._labelled(tying, kept)
        overall = AlignedMixtures(model.emissions).gaussians.variances[0]
        occupancy = np.sum(
            [np.bincount(one.load().states, minlength=tying.n_states) for one in shards], axis=0
        )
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
        emissions = self._improve(model.emissions, self._labelled(model.tying), floor, iterations)
        return replace(model, emissions=emissions)

    def projection(self, frames: Ragged, tying: Tying, n_statics: int) -> Projection:
        """Discriminant analysis of windows of static features, and then a semi-tied transform."""
        rows, states = self.labels.rows, self.labels.states(tying)
        length = min(_WINDOW_FRAMES, max(_MOST_SPLICED_VALUES // n_statics - 1, 0) | 1)

        def scatter(span: slice) -> Scatter:
            spliced = windows(frames, rows[span], length, n_statics)
            return Scatter.of(spliced, states[span], tying.n_states)

        spans = [MemoryShard(span) for span in _spans(len(rows))]
        total = reduce(operator.add, self.executor.map(scatter, spans))
        projection = total.discriminants(min(_N_FEATURES, tying.n_states - 2), length)

        some = slice(None, None, -(-len(rows) // _SEMI_TIED_FRAMES))
        sample, states = projection.of_rows(frames, rows[some]), states[some]
        for _ in range(_SEMI_TIED_ROUNDS):
            shards = _shards(np.arange(len(sample)), states, sample)
            flat, floor = _flat_model(tying, sample).emissions, np.full(sample.shape[1], 0.1)
            model = AlignedMixtures(self._improve(flat, shards, floor, 1))
            parts = self.executor.map(partial(semi_tied_statistics, model), shards)
            found = reduce(operator.add, parts)
            matrix = found.best_transform()[:, :-1]
            projection, sample = projection.then(matrix), sample @ matrix.T.astype(np.float32)
        return projection

    def _flat(self, tying: Tying) -> AcousticModel:
        rows = self.labels.rows
        return _flat_model(tying, self.values[rows[:: len(rows) // 5000 + 1]])

    def _labelled(self, tying: Tying, kept: Bools | None = None) -> list[Shard[AlignedFrames]]:
        """The frames of each state. A state that has none gets a sample of all speech."""
        rows, states = self.labels.rows, self.labels.states(tying)
        spoken = rows[self.labels.units[self.labels.segments] != SILENCE]
        unseen = np.flatnonzero(np.bincount(states, minlength=tying.n_states) == 0)
        if kept is not None:
            rows, states = rows[kept], states[kept]
        spare = spoken[:: len(spoken) * len(unseen) // _SPARE_FRAMES + 1]
        rows = np.append(rows, np.tile(spare, len(unseen)))
        return _shards(rows, np.append(states, unseen.repeat(len(spare))), self.values)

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


def _spans(length: int) -> list[slice]:
    """An even number of stretches. Each costs a full set of statistics, so they are few."""
    count = 2 * min(-(-length // (2 * _SHARD_FRAMES)), max(16, length // (32 * _SHARD_FRAMES)))
    return [slice(i * length // count, (i + 1) * length // count) for i in range(count)]


def _shards(rows: Ints, states: Ints, values: Floats) -> list[Shard[AlignedFrames]]:
    return [
        MemoryShard(AlignedFrames(values[rows[span]], np.ascontiguousarray(states[span])))
        for span in _spans(len(rows))
    ]
