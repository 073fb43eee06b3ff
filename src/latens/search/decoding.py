"""The search for the word that best explains a recording."""

from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.core.ragged import Ragged
from latens.models.hmm.trellis import viterbi
from latens.search.graph import NO_WORD, StateGraph

# Frames are far from independent, so score differences overstate the odds by about this much.
_SCORE_INFLATION = 30.0


class Hypothesis(NamedTuple):
    """The best path through a graph.

    Attributes
    ----------
    word : int
    first, last : int
        The frames that the word itself begins and ends on.
    word_scores : (words,)
        The log score of the best path that ends in each word.
    """

    word: int
    first: int
    last: int
    word_scores: Floats

    def probability_of(self, word: int) -> float:
        """A word's share of all the scores."""
        odds = np.exp((self.word_scores - self.word_scores.max()) / _SCORE_INFLATION)
        return float(odds[word] / odds.sum())


def decode(graph: StateGraph, log_moves: Floats, scores: Ragged) -> list[Hypothesis]:
    """Search `graph` with (time, used states) log likelihoods. Some path must fit each sequence."""
    paths = viterbi(graph.arcs(log_moves), scores)
    in_word = graph.words != NO_WORD
    word_scores = np.full((graph.words.max() + 1, len(scores)), -np.inf)
    np.maximum.at(word_scores, graph.words[in_word], paths.final_scores.T[in_word])
    hypotheses = []
    for index, column in enumerate(word_scores.T):
        nodes = paths.nodes[scores.offsets[index] : scores.offsets[index + 1]]
        first, last = np.flatnonzero(graph.spoken[nodes])[[0, -1]].tolist()
        hypotheses.append(Hypothesis(int(graph.words[nodes[-1]]), first, last, column))
    return hypotheses
