"""Whole-word HMMs that share a silence model: their statistics, M-step and search."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.em import Repairs, Update
from latens.core.ragged import Ragged, offsets_of
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.update import update_mixtures
from latens.models.hmm.model import update_probabilities
from latens.models.hmm.trellis import forward_backward
from latens.search.decoding import Hypothesis, decode
from latens.search.graph import StateGraph, expand, fewest_frames, one_word_network

SILENCE = range(1)

# A few examples do not show every pace at which a word can be said.
_LOWEST_MOVE_PROBABILITY = 0.005

# Frames that are aligned at once. Their scores must stay in the cache until they are used.
_ALIGNED_FRAMES = 2048

# Frames times states that are searched at once, to bound the memory for a large vocabulary.
_DECODED_CELLS = 2**19


class Examples(NamedTuple):
    """Recordings of one word, as (time, features) frames. A shard is a list of these."""

    word: int
    frames: Ragged


@dataclass(frozen=True, eq=False)
class WordLayout:
    """Which states belong to which word. Silence comes first.

    Attributes
    ----------
    sizes : (words,)
        The number of states in each word.
    """

    sizes: Ints

    @cached_property
    def states(self) -> list[range]:
        """The states of each word."""
        firsts = (offsets_of(self.sizes) + len(SILENCE)).tolist()
        return [range(firsts[word], firsts[word + 1]) for word in range(len(self.sizes))]

    @property
    def n_states(self) -> int:
        """The number of states, silence included."""
        return self.states[-1].stop

    @cached_property
    def word_graphs(self) -> list[StateGraph]:
        """For each word, the graph that its recordings are aligned to."""
        return [expand(one_word_network({0: states}, SILENCE)) for states in self.states]

    @cached_property
    def vocabulary_graph(self) -> StateGraph:
        """The graph of any one word."""
        return expand(one_word_network(dict(enumerate(self.states)), SILENCE))

    def stretch(self, frames: Ragged) -> Ragged:
        """Repeat the frames of any sequence that is too short to pass through every word."""
        least = fewest_frames(int(self.sizes.max()))
        if frames.lengths.min() >= least:
            return frames
        return Ragged.of([np.repeat(one, -(-least // len(one)), axis=0) for one in frames])


@dataclass(frozen=True, eq=False)
class WordStatistics:
    """Expected counts for `WordModels`.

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

    def __add__(self, other: "WordStatistics") -> "WordStatistics":
        return WordStatistics(
            self.log_likelihood + other.log_likelihood,
            self.n_frames + other.n_frames,
            self.move_counts + other.move_counts,
            self.moments + other.moments,
        )


@dataclass(frozen=True, eq=False)
class WordModels:
    """A left-to-right HMM for each word.

    Attributes
    ----------
    layout : WordLayout
    moves : (states, moves)
        The probabilities of staying, advancing and skipping a state.
    emissions : Mixtures
        Of diagonal Gaussians.
    """

    layout: WordLayout
    moves: Floats
    emissions: Mixtures

    @cached_property
    def _log_moves(self) -> Floats:
        return np.log(self.moves)

    def statistics(self, shard: list[Examples]) -> WordStatistics:
        """The E-step. Each recording is scored only by its own word and by silence."""
        log_likelihood = 0.0
        move_counts = np.zeros_like(self.moves)
        moments = np.zeros((len(self.emissions.weights), 2 * shard[0].frames.values.shape[1] + 1))
        for word, frames in shard:
            graph = self.layout.word_graphs[word]
            arcs = graph.arcs(self._log_moves)
            selection = self.emissions.select(graph.used_states)
            for block in frames.blocks(_ALIGNED_FRAMES):
                scores = self.emissions.score(block.values, selection)
                posteriors = forward_backward(arcs, block.with_values(scores.log_likelihoods))
                log_likelihood += posteriors.log_likelihoods.sum()
                graph.count_moves(posteriors.arc_counts, move_counts)
                moments[selection.rows] += self.emissions.moments(scores, posteriors.columns)
        n_frames = sum(len(frames.values) for _, frames in shard)
        return WordStatistics(float(log_likelihood), n_frames, move_counts, moments)

    def decode(self, frames: Ragged) -> list[Hypothesis]:
        """The best word for each sequence of (time, features) frames."""
        hypotheses = []
        for block in frames.blocks(_DECODED_CELLS // self.layout.n_states + 1):
            stretched = self.layout.stretch(block)
            scores = stretched.with_values(self.emissions.log_likelihoods(stretched.values))
            found = decode(self.layout.vocabulary_graph, self._log_moves, scores)
            for one, repeats in zip(
                found, (stretched.lengths // block.lengths).tolist(), strict=True
            ):
                hypotheses.append(
                    one._replace(first=one.first // repeats, last=one.last // repeats)
                )
        return hypotheses


def update_words(
    models: WordModels, statistics: WordStatistics, floor: Floats
) -> Update[WordModels]:
    """The Baum-Welch M-step, with variances of at least the (features,) `floor`."""
    moves, unchanged = update_probabilities(
        models.moves, statistics.move_counts, _LOWEST_MOVE_PROBABILITY
    )
    return update_mixtures(models.emissions, statistics.moments, floor).inside(
        lambda emissions: WordModels(models.layout, moves, emissions), Repairs(unchanged=unchanged)
    )
