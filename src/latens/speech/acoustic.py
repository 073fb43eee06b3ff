"""The acoustic model: an HMM for each unit, be it a word, a phone or a letter."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.em import Repairs, Update
from latens.core.ragged import Ragged
from latens.models.gaussian.aligned import AlignedFrames
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.update import update_mixtures
from latens.models.hmm.model import update_probabilities
from latens.models.hmm.trellis import forward_backward, viterbi
from latens.models.projection import Projection
from latens.models.tying import SILENCE, Tying
from latens.search.graph import StateGraph

if TYPE_CHECKING:
    from latens.speech.mixar_states import MixARStates
    from latens.speech.rescoring import Rescorer

# A few examples do not show every pace at which a unit can be said.
_LOWEST_MOVE_PROBABILITY = 0.005
_FIRST_MOVES = (0.68, 0.3, 0.02)

# Frames that are scored at once. Their scores must stay in the cache until they are used.
_BLOCK_FRAMES = 2048


class Examples(NamedTuple):
    """Recordings of one transcript, as (time, features) frames. A shard is a list of these."""

    graph: StateGraph
    frames: Ragged


@dataclass(frozen=True, eq=False)
class AcousticStatistics:
    """Expected counts for an `AcousticModel`.

    Attributes
    ----------
    log_likelihood : float
    n_frames : int
    move_counts : (states, moves)
    moments : (gaussians, ...)
    """

    log_likelihood: float
    n_frames: int
    move_counts: Floats
    moments: Floats

    def __add__(self, other: "AcousticStatistics") -> "AcousticStatistics":
        return AcousticStatistics(
            self.log_likelihood + other.log_likelihood,
            self.n_frames + other.n_frames,
            self.move_counts + other.move_counts,
            self.moments + other.moments,
        )


@dataclass(frozen=True, eq=False)
class AcousticModel:
    """Left-to-right HMMs whose states emit mixtures of diagonal Gaussians.

    Attributes
    ----------
    tying : Tying
    moves : (states, moves)
        The probabilities of staying, advancing and skipping a state.
    emissions : Mixtures
    projection : Projection, optional
        From the front end's frames to those that the mixtures describe.
    adapted : Mixtures, optional
        For frames that a speaker's transform has been applied to.
    rescorer : Rescorer, optional
        Segment models, which score the HMMs' hypotheses again.
    mixar : MixARStates, optional
        They score single words in the place of the mixtures, which then only align.
    """

    tying: Tying
    moves: Floats
    emissions: Mixtures
    projection: Projection | None = None
    adapted: Mixtures | None = None
    rescorer: "Rescorer | None" = None
    mixar: "MixARStates | None" = None

    @classmethod
    def of_gaussians(cls, tying: Tying, means: Floats, variances: Floats) -> "AcousticModel":
        """A model to start from, with (states, features) means and (features,) variances."""
        gaussians = DiagonalGaussians(means, np.tile(variances, (len(means), 1)))
        emissions = Mixtures(gaussians, np.ones(len(means)), np.arange(len(means) + 1))
        return cls(tying, np.tile(_FIRST_MOVES, (len(means), 1)), emissions)

    @cached_property
    def log_moves(self) -> Floats:
        """The logarithms of `moves`."""
        return np.log(self.moves)

    @property
    def n_parameters(self) -> int:
        """The free parameters of the unadapted mixtures, the moves, and any other parts."""
        learned = 0 if self.projection is None else self.projection.weights.size
        learned += 0 if self.rescorer is None else self.rescorer.segments.n_parameters
        learned += 0 if self.mixar is None else self.mixar.n_parameters
        return self.emissions.n_parameters + len(self.moves) * (1 + self.tying.skips) + learned

    @property
    def n_pauses(self) -> int:
        """The states of silence, which come first."""
        return int(self.tying.sizes[SILENCE])

    def project(self, frames: Ragged) -> Ragged:
        """The front end's frames as the mixtures take them."""
        return frames if self.projection is None else self.projection(frames)

    def statistics(self, shard: list[Examples]) -> AcousticStatistics:
        """The E-step of embedded training. A recording is scored only by its graph's states."""
        log_likelihood = 0.0
        move_counts = np.zeros_like(self.moves)
        moments = np.zeros((len(self.emissions.weights), 2 * shard[0].frames.values.shape[1] + 1))
        for graph, frames in shard:
            arcs = graph.arcs(self.log_moves)
            selection = self.emissions.select(graph.used_states)
            for block in frames.blocks(_BLOCK_FRAMES):
                scores = self.emissions.score(block.values, selection)
                posteriors = forward_backward(arcs, block.with_values(scores.log_likelihoods))
                log_likelihood += posteriors.log_likelihoods.sum()
                graph.count_moves(posteriors.arc_counts, move_counts)
                moments[selection.rows] += self.emissions.moments(scores, posteriors.columns)
        n_frames = sum(len(frames.values) for _, frames in shard)
        return AcousticStatistics(float(log_likelihood), n_frames, move_counts, moments)

    def best_nodes(self, graph: StateGraph, frames: Ragged) -> Ints:
        """The (time,) nodes of each recording's best path. Some path must fit each."""
        arcs, selection = graph.arcs(self.log_moves), self.emissions.select(graph.used_states)
        scores = (
            block.with_values(self.emissions.log_likelihoods(block.values, selection))
            for block in frames.blocks(_BLOCK_FRAMES)
        )
        return np.concatenate([viterbi(arcs, block).nodes for block in scores])

    def aligned(self, shard: list[Examples]) -> AlignedFrames:
        """The frames, with the states of their best paths."""
        states = [graph.states[self.best_nodes(graph, frames)] for graph, frames in shard]
        values = np.concatenate([frames.values for _, frames in shard])
        return AlignedFrames(values, np.concatenate(states))

    def updated(self, statistics: AcousticStatistics, floor: Floats) -> Update["AcousticModel"]:
        """The Baum-Welch M-step, with variances of at least the (features,) `floor`."""
        moved, unchanged = self.with_moves(statistics.move_counts)
        return update_mixtures(self.emissions, statistics.moments, floor).inside(
            lambda emissions: replace(moved, emissions=emissions), Repairs(unchanged=unchanged)
        )

    def with_moves(self, counts: Floats) -> tuple["AcousticModel", int]:
        """The model with moves from (states, moves) counts, and how many states had none."""
        moves, unchanged = update_probabilities(self.moves, counts, _LOWEST_MOVE_PROBABILITY)
        return replace(self, moves=moves), unchanged
