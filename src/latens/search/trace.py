"""What a beam search leaves behind: the best path, and the rivals that lost to it on the way."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel
from latens.models.tying import FIRST, SILENCE
from latens.search.graph import StateGraph
from latens.search.space import FINISH, SearchSpace


class Path(NamedTuple):
    """One way through a graph.

    Attributes
    ----------
    graph : StateGraph
    score : float
    nodes : (time,)
    fits : (time,)
        How far each frame's log likelihood is behind that of the best state.
    starts : (units,)
        The frame at which each unit begins.
    words : (words,)
    """

    graph: StateGraph
    score: float
    nodes: Ints
    fits: Floats
    starts: Ints
    words: Ints

    @property
    def states(self) -> Ints:
        """The (time,) states of the acoustic model."""
        return self.graph.states[self.nodes]

    @property
    def sounds(self) -> tuple[Ints, Ints]:
        """The (units,) units and their marks."""
        places = self.graph.places[self.nodes[self.starts]]
        return self.graph.network.units[places], self.graph.network.marks[places]

    @property
    def word_spans(self) -> Ints:
        """(words, 2): each word's first unit, and the one after its last."""
        units, marks = self.sounds
        bounds = np.append(np.flatnonzero(marks & FIRST), len(units))
        return np.column_stack([bounds[:-1], bounds[1:]])[units[bounds[:-1]] != SILENCE]

    @property
    def word_frames(self) -> Ints:
        """(words, 2): each word's first frame, and the one after its last."""
        return np.append(self.starts, len(self.nodes))[self.word_spans]


@dataclass(frozen=True, eq=False)
class Trace:
    """Entries, each a token as it stood after some frame. The last one ends the best path.

    Attributes
    ----------
    space : SearchSpace
    arcs, previous : (entries,)
        The arc that a token came by, and the entry that it came from, or -1.
    rivals : (entries,)
        An entry with other words that lost at the same node, or -1. Its own rival is the next.
    scores, fits : (entries,)
    """

    space: SearchSpace
    arcs: Ints
    previous: Ints
    rivals: Ints
    scores: Floats
    fits: Floats

    @cached_property
    def _best_entries(self) -> Ints:
        return _follow(self.previous, len(self.previous) - 1)

    @cached_property
    def best(self) -> Path:
        """The path with the highest score."""
        entries, arcs = self._best_entries[1:], self.space.arcs
        entries = entries[arcs.columns[self.arcs[entries]] >= 0]
        taken = self.arcs[entries]
        return Path(
            self.space.graph,
            float(self.scores[-1]),
            arcs.targets[taken],
            self.fits[entries],
            np.flatnonzero(self.space.enters[taken]),
            (words := arcs.words[taken])[words >= 0],
        )

    @cached_property
    def words(self) -> Ints:
        """The (entries,) word that each one begins, or -1."""
        arcs = self.space.arcs
        return np.where(arcs.columns[self.arcs] == FINISH, -1, arcs.words[self.arcs])

    def sentences(self) -> Iterator[tuple[tuple[int, ...], float]]:
        """The words and the score of distinct sentences, from the best down."""
        seen, turn = set(), count()
        # A path is an entry's own past, and then the words of the path that it lost to.
        waiting: list[tuple[float, int, int, tuple[int, ...]]] = [(0, -1, len(self.arcs) - 1, ())]
        while waiting:
            loss, _, last, later = heapq.heappop(waiting)
            entries = _follow(self.previous, last)
            words = self.words[entries]
            sentence = (*words[words >= 0].tolist(), *later)
            if sentence in seen:
                continue
            seen.add(sentence)
            yield sentence, float(self.scores[-1] - loss)
            # A loser's `rivals` are the other losers, which are waiting already.
            contested = np.flatnonzero(self.rivals[entries[: -1 if len(seen) > 1 else None]] >= 0)
            for winner, n_said in zip(
                entries[contested], np.cumsum(words >= 0)[contested], strict=True
            ):
                rival, rest = self.rivals[winner], sentence[n_said:]
                while rival >= 0:
                    behind = loss + self.scores[winner] - self.scores[rival]
                    heapq.heappush(waiting, (behind, next(turn), rival, rest))
                    rival = self.rivals[rival]

    def margins(self) -> tuple[Floats, float]:
        """How far the best path beats any rival without each of its (words,), and any at all."""
        margins = np.full(len(self.best.words) + 1, np.inf)
        _lower_margins(
            self._best_entries, self.previous, self.rivals, self.scores, self.words, margins
        )
        return margins[:-1], float(margins[-1])


@kernel
def _follow(previous: Ints, last: int) -> Ints:
    """The entries of the path that ends in `last`, in order."""
    length, entry = 0, np.int64(last)
    while entry >= 0:
        length, entry = length + 1, previous[entry]
    entries, entry = np.empty(length, np.int64), np.int64(last)
    for step in range(length - 1, -1, -1):
        entries[step], entry = entry, previous[entry]
    return entries


@kernel
def _lower_margins(
    best: Ints, previous: Ints, rivals: Ints, scores: Floats, words: Ints, margins: Floats
) -> None:
    """Overwrite `margins`: one for each word of the `best` entries, and one for them all."""
    said, n_said = np.empty(len(margins), np.int64), 0
    said_by = np.full(len(previous), -1)
    for entry in best:
        if words[entry] >= 0:
            said[n_said] = words[entry]
            n_said += 1
        said_by[entry] = n_said
    heard = np.empty(len(previous), np.int64)
    for winner in best:
        rival = rivals[winner]
        while rival >= 0:
            fork, n_heard = rival, 0
            while said_by[fork] < 0:
                heard[n_heard] = words[fork]
                n_heard += words[fork] >= 0
                fork = previous[fork]
            loss, differs = (
                scores[winner] - scores[rival],
                n_heard != said_by[winner] - said_by[fork],
            )
            for place in range(said_by[fork], said_by[winner]):
                is_shared = False
                for other in range(n_heard):
                    if heard[other] == said[place] and not is_shared:
                        heard[other], is_shared = -1, True
                if not is_shared:
                    margins[place], differs = min(margins[place], loss), True
            if differs:
                margins[-1] = min(margins[-1], loss)
            rival = rivals[rival]
