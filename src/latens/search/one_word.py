"""The word that best explains a recording. So small a graph is searched in full."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.ragged import Ragged
from latens.models.hmm.trellis import viterbi
from latens.search.graph import StateGraph
from latens.search.network import NO_WORD

# Frames are far from independent, so score differences overstate the odds by about this much.
SCORE_INFLATION = 30.0


class Standing(NamedTuple):
    """For each frame of a path: its state's log likelihood, and how many states have a higher."""

    log_likelihoods: Floats
    ranks: Ints

    @classmethod
    def of(cls, scores: Floats, columns: Ints) -> "Standing":
        """From (time, states) log likelihoods, and the (time,) columns that the path takes."""
        own = scores[np.arange(len(scores)), columns]
        return cls(own, (scores > own[:, None]).sum(axis=1))

    def part(self, frames: slice) -> "Standing":
        """That of some of the frames."""
        return Standing(self.log_likelihoods[frames], self.ranks[frames])


class Hypothesis(NamedTuple):
    """The best path through a graph.

    Attributes
    ----------
    word : int
    states : (time,)
    word_scores : (words,)
        The log score of the best path that ends in each word.
    standing : Standing, optional
    """

    word: int
    states: Ints
    word_scores: Floats
    standing: Standing | None = None

    @property
    def lead(self) -> float:
        """In nats, over the next word. Infinite if there is none."""
        second, best = np.sort(np.append(self.word_scores, -np.inf))[-2:]
        return float(best - second)

    @property
    def probabilities(self) -> Floats:
        """Each word's share of all the scores."""
        return shares_of(self.word_scores)


def shares_of(scores: Floats, inflation: float = SCORE_INFLATION) -> Floats:
    """Each log score's share of the odds along the last axis, once they are deflated."""
    odds = np.exp((scores - scores.max(axis=-1, keepdims=True, initial=-np.inf)) / inflation)
    return odds / odds.sum(axis=-1, keepdims=True)


def decode(graph: StateGraph, log_moves: Floats, scores: Ragged) -> list[Hypothesis]:
    """Search `graph` with (time, used states) log likelihoods. Some path must fit each sequence."""
    paths = viterbi(graph.arcs(log_moves), scores)
    words = graph.network.words[graph.places]
    in_word = words != NO_WORD
    word_scores = np.full((words.max() + 1, len(scores)), -np.inf)
    np.maximum.at(word_scores, words[in_word], paths.final_scores.T[in_word])
    states = np.split(graph.states[paths.nodes], scores.offsets[1:-1])
    best = words[paths.nodes[scores.offsets[1:] - 1]].tolist()
    whole = Standing.of(scores.values, graph.columns[paths.nodes])
    standings = (whole.part(slice(*span)) for span in pairwise(scores.offsets.tolist()))
    return list(map(Hypothesis, best, states, word_scores.T, standings))
