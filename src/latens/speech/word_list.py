"""Whole-word models as a list to choose from: their graphs, and the search for one word."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from latens.core.arrays import Ints
from latens.core.ragged import Ragged
from latens.models.tying import SILENCE, Tying
from latens.search.graph import StateGraph, expand_each, shortest_ways
from latens.search.network import NO_WORD, one_word_network
from latens.search.one_word import Hypothesis, decode
from latens.speech.acoustic import AcousticModel

if TYPE_CHECKING:
    from latens.search.space import SearchSpace

# Frames times states that are searched at once, to bound the memory for a large vocabulary.
_DECODED_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class WordList:
    """The words of a `tying` in which each unit after silence is one."""

    tying: Tying

    @cached_property
    def word_graphs(self) -> list[StateGraph]:
        """For each word, the graph that its recordings are aligned to."""
        words = range(len(self.tying.sizes) - 1)
        return expand_each([one_word_network([word]) for word in words], self.tying)

    @cached_property
    def graph(self) -> StateGraph:
        """Any one of the words."""
        return expand_each([one_word_network(range(len(self.tying.sizes) - 1))], self.tying)[0]

    def spaces(self, models: AcousticModel) -> "list[SearchSpace]":
        """For the beam search: that of any word, and then that of each. A path names one word."""
        from latens.search.space import SearchSpace

        network = self.graph.network
        words = np.where(network.units == SILENCE, NO_WORD, network.words)
        graphs = replace(self.graph, network=network._replace(words=words)), *self.word_graphs
        return [SearchSpace.of(graph, models.log_moves, graph.states) for graph in graphs]

    def stretch(self, frames: Ragged) -> Ragged:
        """Repeat the frames of any sequence that is too short to pass through every word."""
        least = int(shortest_ways(self.tying).max())
        if frames.lengths.min() >= least:
            return frames
        return Ragged.of([np.repeat(one, -(-least // len(one)), axis=0) for one in frames])

    def decode(self, models: AcousticModel, frames: Ragged, stride: int = 1) -> list[Hypothesis]:
        """The best word for each sequence of (time, features) frames.

        With a `stride`, one frame in so many is scored, and stands for its neighbours.
        """
        return self._search(self.graph, models, frames, stride)

    def align(self, models: AcousticModel, frames: Ragged, said: Ints) -> list[Ints]:
        """The (time,) states of each sequence, given the (sequences,) words that were `said`."""
        states: dict[int, Ints] = {}
        for word in np.unique(said):
            own = np.flatnonzero(said == word)
            found = self._search(self.word_graphs[word], models, frames.take(own))
            states.update(zip(own.tolist(), (one.states for one in found), strict=True))
        return [states[place] for place in range(len(frames))]

    def _search(
        self, graph: StateGraph, models: AcousticModel, frames: Ragged, stride: int = 1
    ) -> list[Hypothesis]:
        hypotheses, selection = [], models.emissions.select(graph.used_states)
        for block in frames.blocks(_DECODED_CELLS // len(graph.used_states) + 1):
            stretched = self.stretch(block)
            scores = models.emissions.sampled(stretched.values, stride, selection)
            found = decode(graph, models.log_moves, stretched.with_values(scores))
            for one, repeats in zip(
                found, (stretched.lengths // block.lengths).tolist(), strict=True
            ):
                hypotheses.append(one._replace(states=one.states[::repeats]))
        return hypotheses
