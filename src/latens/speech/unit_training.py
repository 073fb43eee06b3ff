"""From transcribed sentences to models of their units, in stages that each align for the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.errors import InputError
from latens.core.executor import Executor
from latens.core.ragged import Ragged, even_spans
from latens.core.shards import SHARD_FRAMES, MemoryShard
from latens.models.gaussian.mixtures import Mixtures
from latens.models.transforms import transformed
from latens.models.tying import Tying
from latens.search.graph import StateGraph, expand, expand_each
from latens.search.network import Network
from latens.search.space import SearchSpace
from latens.search.trace import Path
from latens.speech.acoustic import AcousticModel
from latens.speech.adaptation import Adapter
from latens.speech.estimation import Estimation
from latens.speech.flat_start import flat_start
from latens.speech.forcing import forced_path, matches
from latens.speech.frame_labels import FrameLabels
from latens.speech.mmi import FOR_SENTENCES, Discrimination, find_contests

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


class Sentences(NamedTuple):
    """Training recordings, speaker by speaker.

    Noisy copies of them all may follow in `frames` and `speakers`. They take their labels from the
    originals, and each counts as a speaker apart.

    Attributes
    ----------
    frames : Ragged of (time, features)
    levels : (total time,)
    networks : list of Network
    speakers : (speakers + 1,)
        Where each speaker's recordings begin.
    n_statics : int
        How many features come before the deltas.
    """

    frames: Ragged
    levels: Floats
    networks: Sequence[Network]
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
        self, sizes: Ints, held_back: Bools, rivals: Rivals | None, *, adapt: bool
    ) -> Iterator[tuple[str, AcousticModel]]:
        """Each stage's name and model, starting from units of some `sizes`.

        The mixtures of the stage "held back" have not seen the (recordings,) that are `held_back`.
        """
        data, frames = self.data, self.data.frames
        model = flat_start(
            frames.part(slice(0, len(data.networks))),
            data.levels,
            data.networks,
            Tying(sizes),
            self.executor,
        )
        yield "flat start", model
        for _ in range(1 if self.in_context else 2):
            labels = self._align(model, frames).resized(self.n_states)
            model = self._rough(self._on(labels, frames.values), labels.tying)
        yield "without context", model

        known = self._on(self._align(model, frames), frames.values)
        if self.in_context:
            model = self._rough(known, self._tree(known, _ROUGH_STATES))
            yield "in context", model
            known = self._on(self._align(model, frames), frames.values)

        projection, tying = None, self._tree(known)
        if len(known.labels.rows) >= _FEWEST_FRAMES_TO_PROJECT:
            projection = known.projection(frames, tying, data.n_statics)
            frames = projection(frames)
            known = self._on(known.labels, frames.values)
        speaker_frames = np.diff(frames.offsets[data.speakers])
        adapt = adapt and len(speaker_frames) > 1 and np.median(speaker_frames) >= _SPEAKER_FRAMES
        transforms: list[Floats | None] = [None] * len(speaker_frames)
        moved = known
        for _ in range(2 * adapt):
            moved, transforms = self._adapted(known, moved.model(tying), transforms)
        model = self._rough(moved, self._tree(moved))
        labels = self._align(model, frames.with_values(moved.values))
        known = moved = self._on(labels, frames.values)
        if adapt:
            moved, transforms = self._adapted(known, model, transforms)

        tying = self._tree(moved)
        size = _GAUSSIANS_PER_STATE * self._most_states(labels), self.n_mixtures
        kept = ~np.repeat(np.resize(held_back, len(frames)), frames.lengths)[labels.rows]
        model = known.model(tying, *size, kept if kept.any() else None)
        yield "held back", replace(model, projection=projection)
        model = replace(known.refined(model, 2), projection=projection)
        yield "learned features", model
        if adapt:
            adapted = moved.refined(moved.model(tying, *size), 1).emissions
            yield "speaker-adaptive", (model := replace(model, adapted=adapted))
        if rivals is not None:
            yield "discriminative", self._discriminative(model, frames, moved.values, rivals)

    def _discriminative(
        self, model: AcousticModel, frames: Ragged, moved: Floats, rivals: Rivals
    ) -> AcousticModel:
        """Both sets of mixtures are trained against the rivals of the unadapted ones."""

        def space(graph: StateGraph) -> SearchSpace:
            return SearchSpace.of(graph, model.log_moves, graph.states)

        def truths(span: slice) -> list[tuple[SearchSpace, float]]:
            places = [place % len(rivals.weights) for place in range(span.start, span.stop)]
            graphs = expand_each([self.data.networks[place] for place in places], model.tying)
            return [(space(g), rivals.weights[p]) for g, p in zip(graphs, places, strict=True)]

        def trained(emissions: Mixtures, values: Floats) -> tuple[Mixtures, list[float]]:
            return Discrimination(emissions, values, FOR_SENTENCES).trained(contests, self.executor)

        free = space(expand(rivals.network, model.tying))
        contests = find_contests(
            free, truths, model.emissions, frames, FOR_SENTENCES, self.executor
        )
        emissions, self.objectives = trained(model.emissions, frames.values)
        adapted = model.adapted and trained(model.adapted, moved)[0]
        return replace(model, emissions=emissions, adapted=adapted)

    def _on(self, labels: FrameLabels, values: Floats) -> Estimation:
        return Estimation(labels, values, self.executor)

    def _most_states(self, labels: FrameLabels) -> int:
        return round(_STATES_PER_ROOT_FRAME * np.sqrt(len(labels.rows)))

    def _tree(self, known: Estimation, share: float = 1.0) -> Tying:
        ties = self.in_context and len(known.labels.tying.sizes) <= _MOST_UNITS_IN_CONTEXT
        return known.tree(round(share * self._most_states(known.labels)) * ties)

    def _rough(self, known: Estimation, tying: Tying) -> AcousticModel:
        return known.model(
            tying, round(_ROUGH_GAUSSIANS * _GAUSSIANS_PER_STATE * self._most_states(known.labels))
        )

    def _align(self, model: AcousticModel, frames: Ragged) -> FrameLabels:
        def align(graph: StateGraph, own: Floats) -> Path | None:
            path = forced_path(graph, model, own)
            return path if path and matches(path, model.tying) else None

        def align_each(span: slice) -> list[Path | None]:
            graphs = expand_each(self.data.networks[span], model.tying)
            return list(map(align, graphs, frames.part(span)))

        count = len(self.data.networks)
        spans = [MemoryShard(span) for span in even_spans(frames.lengths[:count], 2 * SHARD_FRAMES)]
        paths = [path for part in self.executor.map(align_each, spans) for path in part]
        self.unaligned = [index for index, path in enumerate(paths) if path is None]
        if len(self.unaligned) == len(paths):
            raise InputError(
                "No transcript fits its recording: check that the texts belong to the audio"
                + (", or give fewer states." if self.n_states else ".")
            )
        first_rows = np.delete(frames.offsets[:-1].reshape(-1, count), self.unaligned, axis=1)
        found = [path for path in paths if path] * len(first_rows)
        return FrameLabels.of(model.tying, found, first_rows.ravel())

    def _adapted(
        self, known: Estimation, model: AcousticModel, starts: list[Floats | None]
    ) -> tuple[Estimation, list[Floats | None]]:
        """The frames with each speaker's transform applied, and the transforms."""
        adapter, rows, states = (
            Adapter(model.emissions),
            known.labels.rows,
            known.labels.states(model.tying),
        )
        bounds = self.data.frames.offsets[self.data.speakers]
        values = np.empty_like(known.values)

        def adapt(speaker: int) -> Floats:
            first, stop = bounds[speaker : speaker + 2]
            own = slice(*np.searchsorted(rows, [first, stop]))
            transform = adapter.fit(known.values[rows[own]], states[own], starts[speaker], 1)
            values[first:stop] = transformed(known.values[first:stop], transform)
            return transform

        transforms = self.executor.map(adapt, map(MemoryShard, range(len(starts))))
        return self._on(known.labels, values), list(transforms)
