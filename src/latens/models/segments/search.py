"""The best way through a graph of segments, by dynamic programming.

The state depends on the whole path, so each path that is kept carries a Kalman filter of its own.
Keeping only the best few at each node is what makes the search approximate.
"""

from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel
from latens.models.hmm.trellis import Arcs
from latens.models.linear.records import Records
from latens.models.linear.recursions import aligned
from latens.models.segments.model import Segments
from latens.models.segments.step import step


class Pruning(NamedTuple):
    """Which paths go on from a frame, besides the guide's.

    Attributes
    ----------
    beam : float
        In nats behind the best.
    per_node, in_all : int
    """

    beam: float = 20.0
    per_node: int = 1
    in_all: int = 12


GUIDE_ONLY = Pruning(in_all=0)


def best_paths(
    segments: Segments, arcs: Arcs, records: Records, guides: Ints, pruning: Pruning
) -> tuple[Floats, Ints]:
    """Each record's best log score, and the (rows,) nodes of those paths.

    The columns of `arcs` are regimes. `guides` are the (rows,) nodes of some complete path for each
    record, which is never pruned.
    """
    filters, order = segments.filters, np.argsort(arcs.sources, kind="stable")
    starts = np.searchsorted(arcs.sources[order], np.arange(len(arcs.columns) + 1))
    _, rows, narrow = filters.initial.shape
    tokens, scratch, error = aligned(
        (2, pruning.in_all + 1, rows, narrow), (3, rows, narrow),
        (2, max(narrow, filters.whitening.shape[2])),
    )  # fmt: skip
    scores, nodes = np.empty(len(records)), np.empty(len(guides), np.int64)
    _search(
        *filters, arcs.columns, starts, arcs.targets[order], arcs.log_weights[order],
        arcs.log_initial, arcs.log_final, records.outputs, records.inputs, records.offsets,
        np.ascontiguousarray(guides, np.int64), segments.carries,
        float(pruning.beam), pruning.per_node, tokens, scratch, error, scores, nodes,
    )  # fmt: skip
    return scores, nodes


@kernel
def _search(
    whitening: Floats, seen: Floats, information: Floats, transition: Floats, state_noise: Floats,
    initial: Floats, log_determinants: Floats, identity: Floats,
    regimes: Ints, starts: Ints, targets: Ints, log_weights: Floats,
    log_initial: Floats, log_final: Floats, values: Floats, inputs: Floats, offsets: Ints,
    guides: Ints, carries: bool, beam: float, per_node: int,
    tokens: Floats, scratch: Floats, error: Floats, totals: Floats, path: Ints,
) -> None:  # fmt: skip
    """Overwrite `totals` and `path`. Token 0 is always the guide's."""
    room, longest, widest = tokens.shape[1], 0, 1
    for record in range(len(totals)):
        longest = max(longest, offsets[record + 1] - offsets[record])
    for node in range(len(regimes)):
        widest = max(widest, starts[node + 1] - starts[node])
    history = np.empty((longest, room, 2), np.int32)  # Each token's node, and its parent.
    scores, taken = np.empty(room), np.zeros(len(regimes), np.int64)
    offers = np.empty((max(room * widest, len(regimes)), 2), np.int32)
    offered = np.empty(len(offers))
    inverse, filtered, carried = scratch[0], scratch[1], scratch[2]

    for record in range(len(totals)):
        first, length, n_tokens = offsets[record], offsets[record + 1] - offsets[record], 0
        for t in range(length):
            n_offers, guided, best = 0, 0, -np.inf
            for parent in range(n_tokens if t else 1):
                source = history[t - 1, parent, 0] if t else 0
                for arc in range(
                    starts[source] if t else 0, starts[source + 1] if t else len(regimes)
                ):
                    node = targets[arc] if t else arc
                    score = scores[parent] + log_weights[arc] if t else log_initial[node]
                    if parent == 0 and node == guides[first + t]:
                        guided = n_offers
                    offers[n_offers, 0], offers[n_offers, 1], offered[n_offers] = (
                        node,
                        parent,
                        score,
                    )
                    best, n_offers = max(best, score), n_offers + 1

            # The guide's offer is taken first, and then the others from the best down.
            n_tokens, chosen = 0, guided
            while True:
                node, parent, score = offers[chosen, 0], offers[chosen, 1], offered[chosen]
                offered[chosen] = -np.inf
                if n_tokens == 0 or taken[node] < per_node:
                    history[t, n_tokens, 0], history[t, n_tokens, 1] = node, parent
                    regime, before = regimes[node], tokens[1 - t % 2, parent]
                    if t == 0 or not (carries or regime == regimes[history[t - 1, parent, 0]]):
                        before = initial[regime]
                    # The guide fills its node's place only against worse offers.
                    taken[node] += n_tokens > 0
                    deviance = log_determinants[regime] + step(
                        whitening, seen, information, transition, state_noise, identity, regime,
                        values[first + t], inputs[first + t], before,
                        error, inverse, filtered, carried, tokens[t % 2, n_tokens],
                    )  # fmt: skip
                    scores[n_tokens] = score - deviance / 2
                    if n_tokens == 0:
                        guide_score = score
                    n_tokens += 1
                for offer in range(n_offers):
                    if offered[offer] > offered[chosen]:
                        chosen = offer
                if n_tokens == room or not offered[chosen] > best - beam:
                    break
                if offered[chosen] <= guide_score:
                    taken[guides[first + t]], guide_score = taken[guides[first + t]] + 1, -np.inf
            for token in range(n_tokens):
                taken[history[t, token, 0]] = 0

        winner = 0
        for token in range(n_tokens):
            scores[token] += log_final[history[length - 1, token, 0]]
            if scores[token] > scores[winner]:
                winner = token
        totals[record] = scores[winner]
        for t in range(length - 1, -1, -1):
            path[first + t], winner = history[t, winner, 0], history[t, winner, 1]
