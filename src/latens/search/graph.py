"""Networks of left-to-right units, expanded into graphs of HMM states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.ragged import offsets_of, rows_of
from latens.models.hmm.trellis import Arcs
from latens.models.tied_units import TiedUnits
from latens.models.tying import N_MARKS, SILENCE, Contexts, Tying
from latens.search.network import Network

# A state's moves: how many states it advances. Advancing from a unit's last state leaves it.
STAY, NEXT, SKIP = MOVES = range(3)


@dataclass(frozen=True, eq=False)
class StateGraph:
    """A network with a node for each state of each unit in context. It holds no acoustic parameter.

    Where many units lead to many, the arcs pass through a junction, which takes no frame.

    Attributes
    ----------
    network : Network
    states, places, positions : (nodes,)
        Each node's state in the acoustic model, its unit's place in the network, and its own in
        that unit.
    sources, targets : (arcs,)
        Sorted by target and then by source. Junctions are numbered after the nodes.
    moves : (arcs,)
        The move of its source's state that each arc makes. It is `NEXT` from a junction too.
    log_weights : (arcs,)
        The network's weight, on the arcs that enter a unit.
    log_initial, log_final : (nodes,)
    """

    network: Network
    states: Ints
    places: Ints
    positions: Ints
    sources: Ints
    targets: Ints
    moves: Ints
    log_weights: Floats
    log_initial: Floats
    log_final: Floats

    @cached_property
    def used_states(self) -> Ints:
        """The distinct states, in the order of the columns that `arcs` expects."""
        return np.unique(self.states)

    @cached_property
    def columns(self) -> Ints:
        """Each node's place in `used_states`."""
        return np.searchsorted(self.used_states, self.states)

    def weights(self, log_moves: Floats) -> Floats:
        """The (arcs,) log weights under a model's (states, moves) log probabilities."""
        moving = log_moves[self.states.take(self.sources, mode="clip"), self.moves]
        return self.log_weights + np.where(self.sources < len(self.states), moving, 0)

    def arcs(self, log_moves: Floats) -> Arcs:
        """The weighted graph for the trellis, which takes no junction."""
        return Arcs(
            self.columns, self.sources, self.targets, self.weights(log_moves),
            self.log_initial, self.log_final,
        )  # fmt: skip

    def count_moves(self, arc_counts: Floats, move_counts: Floats) -> None:
        """Add (arcs,) counts to a model's (states, moves) counts."""
        np.add.at(move_counts, (self.states[self.sources], self.moves), arc_counts)


def expand(network: Network, tying: Tying) -> StateGraph:
    """The graph of a network of any size, with junctions where they save arcs."""
    if isinstance(tying, TiedUnits):
        from latens.search.tied_graph import expand_tied

        return expand_tied(network, tying, junctions=True)
    return _expand(network, np.zeros(1, np.int64), tying, junctions=True)


def expand_each(networks: Sequence[Network], tying: Tying) -> list[StateGraph]:
    """The graphs of small networks, without junctions. Many take little longer than one."""
    if isinstance(tying, TiedUnits):
        from latens.search.tied_graph import expand_tied

        return [expand_tied(one, tying, junctions=False) for one in networks]
    points = offsets_of([len(one.log_final) for one in networks])
    places = offsets_of([len(one.units) for one in networks])
    joined = Network(*map(np.concatenate, zip(*networks, strict=True)))
    for ends in (joined.sources, joined.targets):
        ends += np.repeat(points[:-1], np.diff(places))
    whole = _expand(joined, points[:-1], tying, junctions=False)
    bounds = np.searchsorted(whole.places, places)
    spans = (pairwise(one.tolist()) for one in (bounds, np.searchsorted(whole.targets, bounds)))
    return [
        StateGraph(
            network, whole.states[a:b], whole.places[a:b] - place, whole.positions[a:b],
            whole.sources[c:d] - a, whole.targets[c:d] - a, whole.moves[c:d],
            whole.log_weights[c:d], whole.log_initial[a:b], whole.log_final[a:b],
        )
        for network, place, (a, b), (c, d) in zip(networks, places, *spans, strict=False)
    ]  # fmt: skip


def fewest_frames(n_states: Ints) -> Ints:
    """How few frames can still pass through units, by skipping every other state."""
    return n_states // 2 + 1


def shortest_ways(tying: Tying) -> Ints:
    """The (units,) fewest frames that each takes."""
    if isinstance(tying, TiedUnits):
        return tying.fewest_by_place
    return fewest_frames(tying.sizes) if tying.skips else tying.sizes


def _expand(network: Network, starts: Ints, tying: Tying, *, junctions: bool) -> StateGraph:
    own, edge = tying.as_neighbours(network.units), len(tying.sizes)
    places, lefts, rights = _in_context(network, starts, own, edge)
    chains, chain_of = _chains(network, tying, places, lefts % edge, rights % edge)

    # A place gets a copy for each distinct chain of states. A tree asks about one side at a time,
    # so the contexts of a copy are all pairs of some lefts and some rights, and it may link freely.
    copies, copy_of = np.unique(places * len(chains) + chain_of, return_inverse=True)
    copy_places, copy_chains = np.divmod(copies, len(chains))
    sizes = tying.sizes[network.units[copy_places]]
    offsets = offsets_of(sizes)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    positions = np.arange(offsets[-1]) - offsets[owners]

    log_initial, log_final = np.full((2, offsets[-1]), -np.inf)
    opens, closes = lefts == edge, rights == edge
    log_initial[offsets[copy_of[opens]]] = network.log_weights[places[opens]]
    log_final[offsets[copy_of[closes] + 1] - 1] = network.log_final[network.targets[places[closes]]]

    def meeting(points: Ints, before: Ints, after: Ints) -> Ints:
        return (points * edge + before) * edge + after

    links = link(
        (
            meeting(network.targets[places], own[places], rights)[~closes],
            offsets[copy_of + 1][~closes] - 1,
        ),
        (meeting(network.sources[places], lefts, own[places])[~opens], offsets[copy_of][~opens]),
        int(offsets[-1]),
        junctions,
    )
    inside = [np.flatnonzero((positions >= move) & (move != SKIP or tying.skips)) for move in MOVES]
    sources = np.concatenate([*(inside[move] - move for move in MOVES), links[0]])
    targets = np.concatenate([*inside, links[1]])
    moves = np.repeat([*MOVES, NEXT], [*map(len, inside), len(links[0])])
    entered = copy_places[owners.take(links[1], mode="clip")]
    log_weights = np.zeros(len(moves))
    log_weights[len(moves) - len(entered) :] = np.where(
        links[1] < offsets[-1], network.log_weights[entered], 0
    )
    order = np.argsort(targets * (sources.max() + 1) + sources, kind="stable")
    return StateGraph(
        network, chains[copy_chains[owners], positions], copy_places[owners], positions,
        sources[order], targets[order], moves[order], log_weights[order], log_initial, log_final,
    )  # fmt: skip


def _in_context(network: Network, starts: Ints, own: Ints, edge: int) -> tuple[Ints, Ints, Ints]:
    """Every place with every pair of neighbours that it can have. `edge` stands for none."""

    def neighbours(points: Ints, ends: Ints) -> tuple[Ints, Ints]:
        keys = np.append(points * (edge + 1) + own, ends * (edge + 1) + edge)
        return np.divmod(_distinct(keys), edge + 1)

    reached, lefts = neighbours(network.targets, starts)
    left, rights = neighbours(network.sources, np.flatnonzero(network.log_final > -np.inf))
    places, found = _matches(network.sources, reached)
    pairs, others = _matches(network.targets[places], left)
    places, lefts, rights = places[pairs], lefts[found[pairs]], rights[others]
    kept = (own[places] != SILENCE) | ((lefts != SILENCE) & (rights != SILENCE))
    return places[kept], lefts[kept], rights[kept]


def _chains(
    network: Network, tying: Tying, places: Ints, lefts: Ints, rights: Ints
) -> tuple[Ints, Ints]:
    """The distinct (chains, longest) rows of states, and which row each place in context has."""
    shape = len(tying.sizes), len(tying.sizes), len(tying.sizes), N_MARKS
    keys = np.ravel_multi_index(
        (network.units[places], lefts, rights, network.marks[places]), shape
    )
    keys, context_of = np.unique(keys, return_inverse=True)
    units, *around = np.unravel_index(keys, shape)
    slots, offsets = rows_of(tying.offsets, units)
    owners = np.repeat(np.arange(len(units)), np.diff(offsets))
    chains = np.zeros((len(units), tying.sizes[units].max()), np.int64)
    chains[owners, slots - tying.offsets[units[owners]]] = tying.states(
        Contexts(slots, *(one[owners] for one in around))
    )
    as_bytes = chains.view(f"V{chains.strides[0]}")[:, 0]
    _, firsts, chain_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    return chains[firsts], chain_of[context_of]


def link(
    exits: tuple[Ints, Ints], entries: tuple[Ints, Ints], n_nodes: int, junctions: bool
) -> tuple[Ints, Ints]:
    """The two ends of the arcs between units, from the (meetings, nodes) of each side."""
    names, meetings = np.unique(np.append(exits[0], entries[0]), return_inverse=True)
    (ins, lasts), (outs, firsts) = (
        np.divmod(_distinct(own * n_nodes + nodes), n_nodes)
        for own, nodes in zip(
            np.split(meetings, [len(exits[0])]), (exits[1], entries[1]), strict=True
        )
    )
    n_in, n_out = (np.bincount(side, minlength=len(names)) for side in (ins, outs))
    kept = (n_in * n_out > 2 * (n_in + n_out)) & junctions
    numbers = n_nodes + np.cumsum(kept) - 1
    earlier, later = _matches(ins[~kept[ins]], outs)
    return (
        np.concatenate([lasts[~kept[ins]][earlier], lasts[kept[ins]], numbers[outs[kept[outs]]]]),
        np.concatenate([firsts[later], numbers[ins[kept[ins]]], firsts[kept[outs]]]),
    )


def _distinct(values: Ints) -> Ints:
    """As `np.unique`, which hashes where no inverse is asked for, and is then far slower."""
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) != 0]


def _matches(keys: Ints, sorted_keys: Ints) -> tuple[Ints, Ints]:
    """The two indices of every pair of equal keys."""
    bounds = np.searchsorted(sorted_keys, np.arange(keys.max(initial=0) + 2))
    rows, offsets = rows_of(bounds, keys)
    return np.repeat(np.arange(len(keys)), np.diff(offsets)), rows
