"""From transcribed sentences to models of their units, in stages that each align for the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.errors import InputError
from latens.core.executor import Executor, collect
from latens.core.ragged import Ragged, offsets_of
from latens.core.shards import MemoryShard, Shard, zipped
from latens.models.gaussian.aligned import AlignedFrames
from latens.models.gaussian.mixtures import Mixtures
from latens.models.transforms import transformed
from latens.models.tying import Tying
from latens.search.graph import StateGraph, expand, expand_each
from latens.search.network import Network
from latens.search.space import SearchSpace
from latens.search.trace import Path
from latens.speech.acoustic import AcousticModel
from latens.speech.adaptation import MOST_FRAMES, Adapter
from latens.speech.corpus_labels import CorpusLabels
from latens.speech.estimation import Estimation
from latens.speech.forcing import forced_path, matches
from latens.speech.frame_labels import FrameLabels
from latens.speech.mmi import FOR_SENTENCES, Contests, Discrimination, find_contests

N_STAGES = 7

# Tied states for the root of the number of frames, and Gaussians for each of those states.
_STATES_PER_ROOT_FRAME = 1.3
_GAUSSIANS_PER_STATE = 9
# Models that only align for the next stage are this much smaller.
_ROUGH_STATES, _ROUGH_GAUSSIANS = 0.6, 0.25
_MOST_UNITS_IN_CONTEXT = 200

# Speaker-adaptive training needs two speakers, and this many frames of the typical one.
_SPEAKER_FRAMES = 1000
_FEWEST_FRAMES_TO_PROJECT = 5000

_Pieces = Sequence[Shard[Ragged]]


class Sentences(NamedTuple):
    """Training recordings, speaker by speaker, in pieces.

    Noisy copies of them all may follow, in everything but `networks`. They take their labels from
    the originals, and each counts as a speaker apart.

    Attributes
    ----------
    frames : list of shards of Ragged of (time, features)
    networks : list of shards of lists of Network
    lengths : (recordings,)
    pieces : (pieces + 1,)
    speakers : (speakers + 1,)
        Where the recordings of each piece and of each speaker begin.
    n_statics : int
        How many features come before the deltas.
    """

    frames: _Pieces
    networks: Sequence[Shard[list[Network]]]
    lengths: Ints
    pieces: Ints
    speakers: Ints
    n_statics: int


class Rivals(NamedTuple):
    """What discriminative training lets be heard, and each transcript's log weight in it."""

    network: Network
    weights: Sequence[float]


@dataclass(eq=False)
class UnitTraining:
    """One run of the stages.

    Attributes
    ----------
    in_context : bool
        Whether the units are parts of words, which their neighbours change.
    n_states, n_mixtures : int or None
        States in each unit and Gaussians in each state, if they are not to follow the data.
    unaligned : list of int
        The recordings that the last alignment left out.
    objectives : list of float
        That of discriminative training, at its start and after each step.
    """

    data: Sentences
    in_context: bool
    n_states: int | None
    n_mixtures: int | None
    executor: Executor
    unaligned: list[int] = field(default_factory=list)
    objectives: list[float] = field(default_factory=list)

    def stages(
        self, model: AcousticModel, held_back: Bools, rivals: Rivals | None, *, adapt: bool
    ) -> Iterator[tuple[str, AcousticModel]]:
        """Each stage's name and model, from the `model` of a flat start.

        The mixtures of the stage "held back" have not seen the (recordings,) that are `held_back`.
        """
        data, frames = self.data, self.data.frames
        yield "flat start", model
        for _ in range(1 if self.in_context else 2):
            labels = self._align(model, frames).resized(self.n_states)
            model = self._rough(self._on(labels, frames), labels.tying)
        yield "without context", model

        known = self._on(self._align(model, frames), frames)
        if self.in_context:
            model = self._rough(known, self._tree(known, _ROUGH_STATES))
            yield "in context", model
            known = self._on(self._align(model, frames), frames)

        projection, tying = None, self._tree(known)
        if len(known.labels) >= _FEWEST_FRAMES_TO_PROJECT:
            projection = known.projection(tying, data.n_statics)
            frames = self.executor.keep(projection.__call__, frames)
            known = self._on(known.labels, frames)
        speaker_frames = np.diff(offsets_of(data.lengths)[data.speakers])
        adapt = adapt and len(speaker_frames) > 1 and np.median(speaker_frames) >= _SPEAKER_FRAMES
        transforms: list[Floats | None] = [None] * len(speaker_frames)
        moved = known
        for _ in range(2 * adapt):
            moved, transforms = self._adapted(known, moved.model(tying), transforms)
        model = self._rough(moved, self._tree(moved))
        labels = self._align(model, moved.frames)
        known = moved = self._on(labels, frames)
        if adapt:
            moved, transforms = self._adapted(known, model, transforms)

        tying = self._tree(moved)
        size = _GAUSSIANS_PER_STATE * self._most_states(labels), self.n_mixtures
        kept = ~np.resize(held_back, len(data.lengths))
        model = known.model(tying, *size, kept if np.diff(labels.offsets)[kept].any() else None)
        yield "held back", replace(model, projection=projection)
        model = replace(known.refined(model, 2), projection=projection)
        yield "learned features", model
        if adapt:
            adapted = moved.refined(moved.model(tying, *size), 1).emissions
            yield "speaker-adaptive", (model := replace(model, adapted=adapted))
        if rivals is not None:
            yield "discriminative", self._discriminative(model, frames, moved.frames, rivals)

    def _discriminative(
        self, model: AcousticModel, frames: _Pieces, moved: _Pieces, rivals: Rivals
    ) -> AcousticModel:
        """Both sets of mixtures are trained against the rivals of the unadapted ones."""

        def space(graph: StateGraph) -> SearchSpace:
            return SearchSpace.of(graph, model.log_moves, graph.states)

        def contest(piece: tuple[Ragged, list[Network], Sequence[float]]) -> Contests | None:
            own, networks, weights = piece
            truths = zip(map(space, expand_each(networks, model.tying)), weights, strict=True)
            return find_contests(free, truths, model.emissions, own, FOR_SENTENCES)

        def trained(emissions: Mixtures, own: _Pieces) -> tuple[Mixtures, list[float]]:
            start = Discrimination(emissions, FOR_SENTENCES)
            return start.trained(zipped(own, contests), self.executor)

        free, networks = space(expand(rivals.network, model.tying)), [*self.data.networks]
        bounds = pairwise(self.data.pieces[: len(networks) + 1])
        weights = [MemoryShard(rivals.weights[first:stop]) for first, stop in bounds]
        n_versions = len(frames) // len(networks)
        contests = self.executor.keep(
            contest, zipped(frames, networks * n_versions, weights * n_versions)
        )
        emissions, self.objectives = trained(model.emissions, frames)
        adapted = model.adapted and trained(model.adapted, moved)[0]
        return replace(model, emissions=emissions, adapted=adapted)

    def _on(self, labels: CorpusLabels, frames: _Pieces) -> Estimation:
        return Estimation(labels, frames, self.executor)

    def _most_states(self, labels: CorpusLabels) -> int:
        return round(_STATES_PER_ROOT_FRAME * np.sqrt(len(labels)))

    def _tree(self, known: Estimation, share: float = 1.0) -> Tying:
        ties = self.in_context and len(known.labels.tying.sizes) <= _MOST_UNITS_IN_CONTEXT
        return known.tree(round(share * self._most_states(known.labels)) * ties)

    def _rough(self, known: Estimation, tying: Tying) -> AcousticModel:
        return known.model(
            tying, round(_ROUGH_GAUSSIANS * _GAUSSIANS_PER_STATE * self._most_states(known.labels))
        )

    def _align(self, model: AcousticModel, frames: _Pieces) -> CorpusLabels:
        def align(graph: StateGraph, own: Floats) -> Path | None:
            path = forced_path(graph, model, own)
            return path if path and matches(path, model.tying) else None

        def align_each(piece: tuple[Ragged, list[Network]]) -> FrameLabels:
            own, networks = piece
            paths = list(map(align, expand_each(networks, model.tying), own))
            return FrameLabels.of(model.tying, paths, own.offsets)

        data, executor = self.data, self.executor
        whole = executor.keep(align_each, zipped(frames[: len(data.networks)], data.networks))
        lengths = np.concatenate(collect(FrameLabels.by_recording, whole, executor))
        self.unaligned = np.flatnonzero(lengths == 0).tolist()
        if not lengths.any():
            raise InputError(
                "No transcript fits its recording: check that the texts belong to the audio"
                + (", or give fewer states." if self.n_states else ".")
            )
        n_versions = len(frames) // len(whole)
        before = offsets_of(np.tile(lengths, n_versions))[data.pieces[:-1]]
        pairs = zipped(whole * n_versions, [*map(MemoryShard, before.tolist())])
        pieces = executor.keep(lambda pair: pair[0].thinned(pair[1]), pairs)
        return CorpusLabels(model.tying, pieces, data.pieces, executor)

    def _adapted(
        self, known: Estimation, model: AcousticModel, starts: list[Floats | None]
    ) -> tuple[Estimation, list[Floats | None]]:
        """The frames with each speaker's transform applied, and the transforms."""
        data, adapter = self.data, Adapter(model.emissions)
        labelled = known.labels.in_states(known.frames, model.tying)
        shards = [
            labelled.shard(slice(first, stop, max(1, -(-(stop - first) // MOST_FRAMES))))
            for first, stop in pairwise(known.labels.offsets[data.speakers].tolist())
        ]

        def fit(speaker: tuple[AlignedFrames, Floats | None]) -> Floats:
            return adapter.fit(*speaker[0], speaker[1], 1)

        transforms = collect(fit, zipped(shards, [*map(MemoryShard, starts)]), self.executor)
        voices = np.repeat(np.arange(len(starts)), np.diff(data.speakers))
        shares = []
        for own in np.split(voices, data.pieces[1:-1]):
            speakers, firsts = np.unique(own, return_index=True)
            shares.append(MemoryShard((firsts, [transforms[speaker] for speaker in speakers])))
        moved = self.executor.keep(_moved, zipped(known.frames, shares))
        return self._on(known.labels, moved), [*transforms]


def _moved(piece: tuple[Ragged, tuple[Ints, list[Floats]]]) -> Ragged:
    """A piece's frames, given the first recording and the transform of each of its speakers."""
    frames, (firsts, transforms) = piece
    parts = np.split(frames.values, frames.offsets[firsts[1:]])
    return frames.with_values(np.concatenate([*map(transformed, parts, transforms)]))
