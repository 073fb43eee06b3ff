"""Networks of `TiedUnits`, expanded into graphs that hold their own transition probabilities."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.errors import InputError
from latens.core.ragged import offsets_of, rows_of
from latens.models.tied_units import CrossWord, TiedUnits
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


class _Copies(NamedTuple):
    """A network's places as they are expanded, and whether each may open, follow and lead."""

    places: Ints
    units: Ints
    sources: Ints
    targets: Ints
    may_open: Bools
    may_follow: Bools
    may_lead: Bools
    log_final: Floats


def expand_tied(network: Network, tying: TiedUnits, *, junctions: bool) -> TiedGraph:
    """The graph. Skipping a whole unit is left to the network, which lists words without it."""
    copies = _copies(network, tying)
    places, units = copies.places, copies.units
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
    starts, ends = copies.sources[owners], copies.targets[owners]
    lasts = np.flatnonzero((exits > -np.inf) & copies.may_lead[owners])
    firsts = np.flatnonzero((entries > -np.inf) & copies.may_follow[owners])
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
        np.where(copies.may_open[owners], entries, -np.inf),
        exits + copies.log_final[owners],
        np.append(cells, np.append(exit_cells, -1)[leaving])[order], exit_cells,
    )  # fmt: skip


def _copies(network: Network, tying: TiedUnits) -> _Copies:
    """Where silence may not come between words, one copy of it opens a path, and others close."""
    is_kept = (network.units != SILENCE) | tying.pauses_between
    groups = (
        np.flatnonzero(is_kept),
        np.flatnonzero(~is_kept & (network.sources == 0)),
        np.flatnonzero(~is_kept & (network.log_final[network.targets] > -np.inf)),
    )
    places, roles = np.concatenate(groups), np.repeat(np.arange(3), [*map(len, groups)])
    sources, targets = network.sources[places], network.targets[places]
    copies = _Copies(
        places, network.units[places], sources, targets,
        (sources == 0) & (roles != 2), roles != 1, roles != 2, network.log_final[targets],
    )  # fmt: skip
    return copies if tying.cross_word is None else _in_context(copies, tying.cross_word)


def _in_context(copies: _Copies, models: CrossWord) -> _Copies:
    """A copy for each pair of neighbours. A point splits by the phones on its two sides."""
    silence, phones = models.phones[SILENCE], [models.phones[one] for one in copies.units.tolist()]
    arcs = list(zip(phones, copies.sources.tolist(), copies.targets.tolist(), strict=True))
    lefts, rights = defaultdict(set, {0: {silence}}), defaultdict(set)
    for point in copies.targets[copies.log_final > -np.inf].tolist():
        rights[point].add(silence)
    for phone, source, target in arcs:
        if phone in models.contexts:
            lefts[target].add(phone)
            rights[source].add(phone)
    # Contexts pass through a short pause, however many stand in a row.
    clear = [(source, target) for phone, source, target in arcs if phone not in models.contexts]
    while any(not (lefts[a] <= lefts[b] and rights[b] <= rights[a]) for a, b in clear):
        for source, target in clear:
            lefts[target] |= lefts[source]
            rights[source] |= rights[target]

    points: dict[tuple[int, str, str], int] = {}
    rows = []
    for copy, (phone, source, target) in enumerate(arcs):
        for left, right in product(sorted(lefts[source]), sorted(rights[target])):
            name = f"{left}-{phone}+{right}" if phone in models.dependent else phone
            if name not in models.units:
                raise InputError(
                    f"The words need the model {name}, which is not listed. Make it with HHEd, "
                    "and import again with the full list."
                )
            after, before = (phone, phone) if phone in models.contexts else (right, left)
            start = points.setdefault((source, left, after), len(points))
            end = points.setdefault((target, before, right), len(points))
            rows.append((copy, models.units[name], start, end, left == silence, right == silence))
    origins, units, sources, targets, may_open, may_close = np.array(rows).T
    own = _Copies._make(field[origins] for field in copies)
    return own._replace(
        units=np.where(own.units == SILENCE, SILENCE, units),
        sources=sources,
        targets=targets,
        may_open=own.may_open & (may_open > 0),
        log_final=np.where(may_close, own.log_final, -np.inf),
    )
