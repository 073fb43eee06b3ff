"""Networks of `TiedUnits`, expanded into graphs that hold their own transition probabilities."""

from dataclasses import dataclass

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.ragged import offsets_of, rows_of
from latens.models.tied_units import TiedUnits
from latens.models.tying import SILENCE
from latens.search.graph import NEXT, STAY, StateGraph, link
from latens.search.network import Network


@dataclass(frozen=True, eq=False)
class TiedGraph(StateGraph):
    """A unit may be entered anywhere, so every position is 0, and every arc inside one a `STAY`.

    Attributes
    ----------
    cells, exit_cells : (arcs,), (nodes,)
        Where in the units' transitions each arc leaves its source, and each node its unit.
    """

    cells: Ints
    exit_cells: Ints

    def weights(self, log_moves: Floats) -> Floats:
        """The (arcs,) log weights, which no moves change."""
        return self.log_weights


def expand_tied(network: Network, tying: TiedUnits, *, junctions: bool) -> TiedGraph:
    """The graph. Skipping a whole unit is left to the network, which lists words without it."""
    places, may_open, may_follow, may_lead = _copies(network, tying)
    units = network.units[places]
    sizes, is_pause = tying.sizes[units], units == SILENCE
    slots, offsets = rows_of(tying.offsets, units)
    owners = np.repeat(np.arange(len(places)), sizes)
    n_nodes, orders = len(slots), sizes[owners] + 2
    rows = np.arange(n_nodes) - offsets[owners] + 1
    corners = tying.cell_offsets[tying.matrix_of[units]][owners]
    exit_cells = corners + (rows + 1) * orders - 1
    with np.errstate(divide="ignore"):
        logs = np.log(tying.transitions)
    free = is_pause & (not tying.pauses_between)
    entries = logs[corners + rows] + np.where(free, 0, network.log_weights[places])[owners]
    exits = logs[exit_cells]

    # The arcs inside units are the cells that are not zero in each node's row.
    possible = np.flatnonzero(tying.transitions)
    first, stop = np.searchsorted(possible, [exit_cells - orders + 2, exit_cells])
    inside = np.repeat(np.arange(n_nodes), stop - first)
    cells = possible[np.arange(len(inside)) + (first - offsets_of(stop - first)[:-1])[inside]]
    reached = offsets[owners + 1][inside] - (exit_cells[inside] - cells)

    # Words meet whatever follows at 2 * point, and pauses meet only words, at 2 * point + 1.
    starts, ends = network.sources[places][owners], network.targets[places][owners]
    lasts = np.flatnonzero((exits > -np.inf) & may_lead[owners])
    firsts = np.flatnonzero((entries > -np.inf) & may_follow[owners])
    spoken = firsts[~is_pause[owners[firsts]]]
    before, after = link(
        (2 * ends[lasts] + is_pause[owners[lasts]], lasts),
        (np.append(2 * starts[firsts], 2 * starts[spoken] + 1), np.append(firsts, spoken)),
        n_nodes,
        junctions,
    )
    # A junction is numbered after the nodes, and costs nothing.
    leaving, entering = before.clip(max=n_nodes), after.clip(max=n_nodes)
    crossings = np.append(exits, 0)[leaving] + np.append(entries, 0)[entering]

    sources, targets = np.append(inside, before), np.append(reached, after)
    order = np.lexsort([sources, targets])
    return TiedGraph(
        network, tying.slot_states[slots], places[owners], np.zeros(n_nodes, np.int64),
        sources[order], targets[order], np.repeat([STAY, NEXT], [len(inside), len(before)])[order],
        np.append(logs[cells], crossings)[order],
        np.where((starts == 0) & may_open[owners], entries, -np.inf),
        exits + network.log_final[ends],
        np.append(cells, np.append(exit_cells, -1)[leaving])[order], exit_cells,
    )  # fmt: skip


def _copies(network: Network, tying: TiedUnits) -> tuple[Ints, Bools, Bools, Bools]:
    """The places to expand, and whether each may open a path, follow another and lead to another.

    Where silence may not come between words, one copy of it opens, and others close.
    """
    is_kept = (network.units != SILENCE) | tying.pauses_between
    groups = (
        np.flatnonzero(is_kept),
        np.flatnonzero(~is_kept & (network.sources == 0)),
        np.flatnonzero(~is_kept & (network.log_final[network.targets] > -np.inf)),
    )
    roles = np.repeat(np.arange(3), [*map(len, groups)])
    return np.concatenate(groups), roles != 2, roles != 1, roles != 2
