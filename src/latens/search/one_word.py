"""The word that best explains a recording. So small a graph is searched in full."""

from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.ragged import Ragged
from latens.models.hmm.trellis import viterbi
from latens.search.graph import StateGraph
from latens.search.network import NO_WORD

# Frames are far from independent, so score differences overstate the odds by about this much.
SCORE_INFLATION = 30.0


class Hypothesis(NamedTuple):
    """The best path through a graph.

    Attributes
    ----------
    word : int
    states : (time,)
    word_scores : (words,)
        The log score of the best path that ends in each word.
    """

    word: int
    states: Ints
    word_scores: Floats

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
    return list(map(Hypothesis, best, states, word_scores.T))
