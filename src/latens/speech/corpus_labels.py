"""The labels of a whole corpus, which lie in pieces as its frames do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.executor import Executor, collect
from latens.core.ragged import Ragged, offsets_of
from latens.core.shards import LazyShard, MemoryShard, Shard, zipped
from latens.models.gaussian.aligned import AlignedFrames
from latens.models.tying import SILENCE, Contexts, Tying
from latens.speech.frame_labels import FrameLabels, Tally, contexts_of, suited_sizes

# From a piece's frames and some of its rows, to a vector for each of those.
Read = Callable[[Ragged, Ints], Floats]


def as_they_are(frames: Ragged, rows: Ints) -> Floats:
    """The frames in those rows."""
    return frames.values[rows]


@dataclass(frozen=True, eq=False)
class CorpusLabels:
    """The `pieces`, and where each one's `recordings` begin. Only counts leave the executor."""

    tying: Tying
    pieces: Sequence[Shard[FrameLabels]]
    recordings: Ints
    executor: Executor

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def offsets(self) -> Ints:
        """How many labelled frames come before each recording, and then how many there are."""
        return offsets_of(self._tally.lengths)

    @cached_property
    def contexts(self) -> Contexts:
        """The distinct contexts."""
        return contexts_of(self._tally.keys, self.tying)

    def move_counts(self, tying: Tying) -> Floats:
        """The (states, moves) counts under a tying of the same sizes."""
        counts = np.zeros((tying.n_states, self._tally.counts.shape[1]))
        np.add.at(counts, tying.states(self.contexts), self._tally.counts)
        return counts

    def occupancy(self, tying: Tying) -> Ints:
        """The frames in each state."""
        return self.move_counts(tying).sum(axis=1).astype(np.int64)

    def resized(self, size: int | None) -> Self:
        """With `size` states in each spoken unit, or as many as suit its durations."""
        durations = np.hstack(collect(FrameLabels.durations, self.pieces, self.executor))
        tying = Tying(suited_sizes(self.tying.sizes, durations, size))
        return replace(self._changed(lambda own: own.resized(tying)), tying=tying)

    def spoken(self) -> Self:
        """Without silence."""
        return self._changed(lambda own: own.only(own.units[own.segments] != SILENCE))

    def of_recordings(self, chosen: Bools) -> Self:
        """Those of some of the (recordings,)."""

        def choose(piece: tuple[FrameLabels, Bools]) -> FrameLabels:
            own, wanted = piece
            return own.only(np.repeat(wanted, np.diff(own.offsets))[own.rows])

        wishes = [*map(MemoryShard, np.split(chosen, self.recordings[1:-1]))]
        return replace(self, pieces=self.executor.keep(choose, zipped(self.pieces, wishes)))

    def in_states(self, frames: Sequence[Shard[Ragged]], tying: Tying) -> "LabelledFrames":
        """The corpus's frames, with their states under a tying of the same sizes."""
        return self._classed(frames, lambda keys: tying.states(contexts_of(keys, tying)))

    def in_contexts(self, frames: Sequence[Shard[Ragged]]) -> "LabelledFrames":
        """The corpus's frames, with their places in `contexts`."""
        known = self._tally.keys
        return self._classed(frames, lambda keys: np.searchsorted(known, keys))

    @cached_property
    def _tally(self) -> Tally:
        return self.executor.total(FrameLabels.tally, self.pieces)

    def _changed(self, change: Callable[[FrameLabels], FrameLabels]) -> Self:
        return replace(self, pieces=self.executor.keep(change, self.pieces))

    def _classed(
        self, frames: Sequence[Shard[Ragged]], classify: Callable[[Ints], Ints]
    ) -> "LabelledFrames":
        def classes(own: FrameLabels) -> tuple[Ints, Ints]:
            keys, owners = own.keys
            return own.rows, classify(keys)[owners]

        return LabelledFrames(
            frames, self.executor.keep(classes, self.pieces), self.offsets[self.recordings]
        )


@dataclass(frozen=True, eq=False)
class LabelledFrames:
    """The labelled frames of a corpus as if they lay end to end, to be cut anywhere.

    Attributes
    ----------
    frames : list of shards
    classes : list of shards
        Each piece's labelled rows, and the class of each.
    offsets : (pieces + 1,)
    """

    frames: Sequence[Shard[Ragged]]
    classes: Sequence[Shard[tuple[Ints, Ints]]]
    offsets: Ints

    def parts(self, span: slice, read: Read = as_they_are) -> list[Shard[AlignedFrames]]:
        """What each of one or more pieces has of a span, which may have a step."""
        first, stop, step = span.indices(int(self.offsets[-1]))
        lowest = int(np.searchsorted(self.offsets[:-1], first, "right")) - 1
        parts: list[Shard[AlignedFrames]] = []
        for piece in range(lowest, max(lowest + 1, int(np.searchsorted(self.offsets, stop)))):
            before = int(self.offsets[piece])
            start = first - before if first >= before else (first - before) % step
            cut = partial(_cut, read, slice(start, stop - before, step))
            parts.append(LazyShard(cut, [self.frames[piece], self.classes[piece]]))
        return parts

    def shard(self, span: slice, read: Read = as_they_are) -> Shard[AlignedFrames]:
        """A span as one shard."""
        return LazyShard(joined, self.parts(span, read))


def joined(*parts: AlignedFrames) -> AlignedFrames:
    """End to end."""
    return AlignedFrames(*map(np.concatenate, zip(*parts, strict=True)))


def _cut(read: Read, some: slice, frames: Ragged, classes: tuple[Ints, Ints]) -> AlignedFrames:
    rows, states = (one[some].copy() for one in classes)
    return AlignedFrames(read(frames, rows), states)
