"""Networks of left-to-right units, expanded into graphs of HMM states."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.models.hmm.trellis import Arcs

# A state's moves: how many states it advances. Advancing from a unit's last state leaves it.
STAY, NEXT, SKIP = MOVES = range(3)

NO_WORD = -1


class Unit(NamedTuple):
    """One use of a chain of states: a word, or a silence.

    Attributes
    ----------
    states : range
        The states of the acoustic model, in order.
    word : int
        The word that a path through this unit stands for, or `NO_WORD`.
    spoken : bool
        False for silence.
    """

    states: range
    word: int
    spoken: bool


class Network(NamedTuple):
    """Which units may follow which. Units are referred to by their place in `units`."""

    units: list[Unit]
    links: list[tuple[int, int]]
    starts: list[int]
    ends: list[int]


@dataclass(frozen=True, eq=False)
class StateGraph:
    """A network with one node for each state of each unit. It holds no trained parameter.

    Attributes
    ----------
    states, words, spoken : (nodes,)
        Each node's state in the acoustic model, and its unit's `word` and `spoken`.
    sources, targets : (arcs,)
        Sorted by target and then by source.
    moves : (arcs,)
        The move of its source's state that each arc makes.
    log_initial, log_final : (nodes,)
    """

    states: Ints
    words: Ints
    spoken: Ints
    sources: Ints
    targets: Ints
    moves: Ints
    log_initial: Floats
    log_final: Floats

    @cached_property
    def used_states(self) -> Ints:
        """The distinct states, in the order of the columns that `arcs` expects."""
        return np.unique(self.states)

    @cached_property
    def _columns(self) -> Ints:
        return np.searchsorted(self.used_states, self.states)

    def arcs(self, log_moves: Floats) -> Arcs:
        """The graph weighted by a model's (states, moves) log probabilities."""
        log_weights = log_moves[self.states[self.sources], self.moves]
        return Arcs(
            self._columns, self.sources, self.targets, log_weights, self.log_initial, self.log_final
        )

    def count_moves(self, arc_counts: Floats, move_counts: Floats) -> None:
        """Add (arcs,) counts to a model's (states, moves) counts."""
        np.add.at(move_counts, (self.states[self.sources], self.moves), arc_counts)


def one_word_network(words: dict[int, range], silence: range) -> Network:
    """Any one of `words`, given by their states, with optional silence on each side.

    Each word has a closing silence of its own, so a search finds a best path for every word.
    """
    network = Network([Unit(silence, NO_WORD, spoken=False)], [], [0], [])
    for word, states in words.items():
        place = len(network.units)
        network.units.extend([Unit(states, word, spoken=True), Unit(silence, word, spoken=False)])
        network.links.extend([(0, place), (place, place + 1)])
        network.starts.append(place)
        network.ends.extend([place, place + 1])
    return network


def expand(network: Network) -> StateGraph:
    """Replace each unit by its states."""
    sizes = [len(unit.states) for unit in network.units]
    firsts = np.cumsum([0, *sizes]).tolist()
    arcs = [
        (first + position + move, first + position, move)
        for first, size in zip(firsts, sizes, strict=False)
        for move in MOVES
        for position in range(size - move)
    ]
    arcs += [(firsts[later], firsts[earlier + 1] - 1, NEXT) for earlier, later in network.links]
    targets, sources, moves = np.array(sorted(arcs)).T.copy()

    log_initial, log_final = np.full((2, firsts[-1]), -np.inf)
    log_initial[[firsts[place] for place in network.starts]] = 0
    log_final[[firsts[place + 1] - 1 for place in network.ends]] = 0
    return StateGraph(
        states=np.concatenate([unit.states for unit in network.units]),
        words=np.repeat([unit.word for unit in network.units], sizes),
        spoken=np.repeat([unit.spoken for unit in network.units], sizes),
        sources=sources,
        targets=targets,
        moves=moves,
        log_initial=log_initial,
        log_final=log_final,
    )


def fewest_frames(n_states: int) -> int:
    """How few frames can still pass through a unit, by skipping every other state."""
    return n_states // 2 + 1
