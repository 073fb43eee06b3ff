"""Forward, backward and Viterbi recursions over plain arc arrays.

They see the emissions only as log likelihoods, so one set serves every HMM and state graph.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel
from latens.core.ragged import Ragged

# Sums over arcs are linear, which is fast. A fainter probability than e^-650 counts as zero in
# them but keeps its logarithm, and a sum so small that this could matter is redone with
# logarithms. So no path is ever lost.
_LOWEST_LOG_TERM = -650.0
_LOWEST_TERM = np.exp(_LOWEST_LOG_TERM)
_LOWEST_LINEAR_SUM = 1e-260

_NEGLIGIBLE_POSTERIOR = 1e-30

# A node with this many consecutive sources is worth a vectorised loop.
_DENSE_RUN = 12


class _Incoming(NamedTuple):
    """Arcs by target. Unsigned indices spare the kernels a check that blocks vectorising."""

    columns: Ints
    starts: Ints
    sources: Ints
    dense: Ints


@dataclass(frozen=True, eq=False)
class Arcs:
    """A weighted graph in which each node emits one frame.

    Attributes
    ----------
    columns : (nodes,)
        The column of the log likelihoods that each node emits by.
    sources, targets : (arcs,)
        Distinct pairs, sorted by target and then by source.
    log_weights : (arcs,)
    log_initial, log_final : (nodes,)
        The weight of starting and of finishing in each node.
    """

    columns: Ints
    sources: Ints
    targets: Ints
    log_weights: Floats
    log_initial: Floats
    log_final: Floats

    @cached_property
    def _incoming(self) -> _Incoming:
        starts = np.searchsorted(self.targets, np.arange(len(self.columns) + 1))
        counts = starts[1:] - starts[:-1]
        dense = counts >= _DENSE_RUN
        spans = self.sources[starts[1:][dense] - 1] - self.sources[starts[:-1][dense]] + 1
        dense[dense] = spans == counts[dense]
        parts = self.columns, starts, self.sources, dense
        return _Incoming(*(part.astype(np.uint64) for part in parts))

    @cached_property
    def _weights(self) -> Floats:
        return np.where(self.log_weights > _LOWEST_LOG_TERM, np.exp(self.log_weights), 0.0)


@dataclass(frozen=True, eq=False)
class Forward:
    """What is known of each node from the frames up to each time.

    Attributes
    ----------
    log_likelihoods : (sequences,)
        Minus infinity where no path fits the sequence.
    filtered : (time, nodes)
        Scaled so that each row's best is 1.
    faint : (time, nodes)
        The logarithm of each cell that `filtered` holds as zero. Other cells are undefined.
    predicted : (time, nodes)
        The row before, carried over the arcs.
    """

    log_likelihoods: Floats
    filtered: Floats
    faint: Floats
    predicted: Floats


@dataclass(frozen=True, eq=False)
class Posteriors:
    """What is known given whole sequences. One that no path fits adds nothing.

    Attributes
    ----------
    log_likelihoods : (sequences,)
    columns : (time, columns)
        The probability that each column emitted each frame.
    arc_counts : (arcs,)
    initial_counts, final_counts : (nodes,)
    """

    log_likelihoods: Floats
    columns: Floats
    arc_counts: Floats
    initial_counts: Floats
    final_counts: Floats


@dataclass(frozen=True, eq=False)
class BestPaths:
    """The most likely path for each sequence.

    Attributes
    ----------
    nodes : (time,)
        -1 throughout a sequence that no path fits.
    final_scores : (sequences, nodes)
        The log score of the best path that finishes in each node.
    """

    nodes: Ints
    final_scores: Floats


def forward(arcs: Arcs, scores: Ragged) -> Forward:
    """Filter sequences of (time, columns) float64 log likelihoods. None may be empty."""
    filtered = np.zeros((len(scores.values), len(arcs.columns)))
    faint, predicted = np.empty_like(filtered), np.empty_like(filtered)
    totals = np.empty(len(scores))
    best_scores, likelihoods = np.empty(len(scores.values)), np.empty_like(scores.values)
    _subtract_best(scores.values, best_scores, likelihoods)
    np.exp(likelihoods, out=likelihoods)
    _forward(
        scores.values, best_scores, likelihoods, scores.offsets, *arcs._incoming, arcs._weights,
        arcs.log_weights, arcs.log_initial, arcs.log_final,
        filtered, faint, predicted, totals,
    )  # fmt: skip
    return Forward(totals, filtered, faint, predicted)


def forward_backward(arcs: Arcs, scores: Ragged) -> Posteriors:
    """Smooth sequences of (time, columns) float64 log likelihoods. None may be empty."""
    past = forward(arcs, scores)
    columns = np.zeros(scores.values.shape)
    arc_counts = np.zeros(len(arcs.sources))
    initial_counts, final_counts = np.zeros((2, len(arcs.columns)))
    _backward(
        scores.offsets, *arcs._incoming, arcs._weights,
        arcs.log_weights, arcs.log_final,
        past.filtered, past.faint, past.predicted, past.log_likelihoods,
        columns, arc_counts, initial_counts, final_counts,
    )  # fmt: skip
    return Posteriors(past.log_likelihoods, columns, arc_counts, initial_counts, final_counts)


def viterbi(arcs: Arcs, scores: Ragged) -> BestPaths:
    """Decode sequences of (time, columns) float64 log likelihoods. None may be empty."""
    best = np.empty((scores.lengths.max(), len(arcs.columns)))
    nodes = np.empty(len(scores.values), dtype=np.int64)
    final_scores = np.empty((len(scores), len(arcs.columns)))
    _viterbi(
        scores.values, scores.offsets, *arcs._incoming,
        arcs.log_weights, arcs.log_initial, arcs.log_final, best, nodes, final_scores,
    )  # fmt: skip
    return BestPaths(nodes, final_scores)


@kernel
def _log_filtered(filtered: Floats, faint: Floats, t: int, node: int) -> float:
    return np.log(filtered[t, node]) if filtered[t, node] > 0.0 else faint[t, node]


@kernel
def _log_add(first: float, second: float) -> float:
    high, low = max(first, second), min(first, second)
    return high + np.log(1.0 + np.exp(low - high)) if low > high - 37.0 else high


@kernel
def _subtract_best(scores: Floats, best_scores: Floats, relative: Floats) -> None:
    """Overwrite the last two arguments. No relative score is low enough to slow down `exp`."""
    for t in range(len(scores)):
        best = -np.inf
        for column in range(scores.shape[1]):
            best = max(best, scores[t, column])
        best_scores[t] = best
        for column in range(scores.shape[1]):
            relative[t, column] = max(scores[t, column] - best, _LOWEST_LOG_TERM - 10)


@kernel
def _forward(
    scores: Floats, best_scores: Floats, likelihoods: Floats, offsets: Ints,
    columns: Ints, starts: Ints, sources: Ints, dense: Ints,
    weights: Floats, log_weights: Floats, log_initial: Floats, log_final: Floats,
    filtered: Floats, faint: Floats, predicted: Floats, totals: Floats,
) -> None:  # fmt: skip
    """Fill in the last four arguments, of which `filtered` must be all zeros."""
    nodes = len(columns)
    for sequence in range(len(totals)):
        first, last = offsets[sequence], offsets[sequence + 1] - 1
        total = 0.0
        for t in range(first, last + 1):
            peak, faint_peak = 0.0, -np.inf
            for node in range(nodes):
                a, b = starts[node], starts[node + 1]
                reach = 0.0
                if t > first and dense[node]:
                    source = sources[a]
                    for k in range(b - a):
                        reach += weights[a + k] * filtered[t - 1, source + k]
                elif t > first:
                    for arc in range(a, b):
                        reach += weights[arc] * filtered[t - 1, sources[arc]]
                predicted[t, node] = reach
                likelihood = likelihoods[t, columns[node]]
                value = reach * likelihood
                if reach > _LOWEST_LINEAR_SUM and min(value, likelihood) > _LOWEST_TERM:
                    filtered[t, node] = value
                    peak = max(peak, value)
                    continue
                if reach > _LOWEST_LINEAR_SUM:
                    log_reach = np.log(reach)
                elif t == first:
                    log_reach = log_initial[node]
                else:
                    log_reach = -np.inf
                    for arc in range(a, b):
                        term = _log_filtered(filtered, faint, t - 1, sources[arc])
                        log_reach = _log_add(log_reach, term + log_weights[arc])
                faint[t, node] = log_reach + scores[t, columns[node]] - best_scores[t]
                faint_peak = max(faint_peak, faint[t, node])

            log_peak = np.log(peak)
            scale = 1.0 / peak
            if faint_peak > log_peak:
                log_peak, scale = faint_peak, np.exp(-faint_peak)
            total += log_peak + best_scores[t]
            if not total > -np.inf:
                break
            for node in range(nodes):
                if filtered[t, node] > 0.0:
                    filtered[t, node] *= scale
                else:
                    faint[t, node] -= log_peak
                    if faint[t, node] > _LOWEST_LOG_TERM:
                        filtered[t, node] = np.exp(faint[t, node])
        ending = -np.inf
        if total > -np.inf:
            for node in range(nodes):
                term = _log_filtered(filtered, faint, last, node)
                ending = _log_add(ending, term + log_final[node])
        totals[sequence] = total + ending if total > -np.inf else -np.inf


@kernel
def _backward(
    offsets: Ints, columns: Ints, starts: Ints, sources: Ints, dense: Ints,
    weights: Floats, log_weights: Floats, log_final: Floats,
    filtered: Floats, faint: Floats, predicted: Floats, totals: Floats,
    by_column: Floats, arc_counts: Floats, initial_counts: Floats, final_counts: Floats,
) -> None:  # fmt: skip
    """Add to the last four arguments.

    Each node's posterior flows back over its arcs in proportion to what they brought it in the
    forward pass. That needs neither the emissions nor any rescaling.
    """
    nodes = len(columns)
    posterior, earlier = np.empty(nodes), np.empty(nodes)
    for sequence in range(len(totals)):
        if totals[sequence] == -np.inf:
            continue
        first, last = offsets[sequence], offsets[sequence + 1] - 1
        ending = -np.inf
        for node in range(nodes):
            earlier[node] = _log_filtered(filtered, faint, last, node) + log_final[node]
            ending = _log_add(ending, earlier[node])
        for node in range(nodes):
            earlier[node] = np.exp(earlier[node] - ending)
            final_counts[node] += earlier[node]
        for t in range(last, first - 1, -1):
            for node in range(nodes):
                posterior[node] = earlier[node]
                earlier[node] = 0.0
            for node in range(nodes):
                mass, reach = posterior[node], predicted[t, node]
                if mass < _NEGLIGIBLE_POSTERIOR:
                    continue
                by_column[t, columns[node]] += mass
                a, b = starts[node], starts[node + 1]
                if t == first:
                    initial_counts[node] += mass
                elif reach <= _LOWEST_LINEAR_SUM:
                    log_reach = -np.inf
                    for arc in range(a, b):
                        term = _log_filtered(filtered, faint, t - 1, sources[arc])
                        log_reach = _log_add(log_reach, term + log_weights[arc])
                    for arc in range(a, b):
                        term = _log_filtered(filtered, faint, t - 1, sources[arc])
                        flow = mass * np.exp(term + log_weights[arc] - log_reach)
                        arc_counts[arc] += flow
                        earlier[sources[arc]] += flow
                elif dense[node]:
                    source, rate = sources[a], mass / reach
                    for k in range(b - a):
                        flow = rate * weights[a + k] * filtered[t - 1, source + k]
                        arc_counts[a + k] += flow
                        earlier[source + k] += flow
                else:
                    rate = mass / reach
                    for arc in range(a, b):
                        flow = rate * weights[arc] * filtered[t - 1, sources[arc]]
                        arc_counts[arc] += flow
                        earlier[sources[arc]] += flow


@kernel
def _viterbi(
    scores: Floats, offsets: Ints, columns: Ints, starts: Ints, sources: Ints, dense: Ints,
    log_weights: Floats, log_initial: Floats, log_final: Floats,
    best: Floats, path: Ints, final_scores: Floats,
) -> None:  # fmt: skip
    """Overwrite the last three arguments.

    There are no back-pointers: the trace finds the best arc again, for one node in each frame.
    """
    nodes = len(columns)
    for sequence in range(len(final_scores)):
        first = offsets[sequence]
        length = offsets[sequence + 1] - first
        for node in range(nodes):
            best[0, node] = log_initial[node] + scores[first, columns[node]]
        for t in range(1, length):
            for node in range(nodes):
                a, b = starts[node], starts[node + 1]
                peak = -np.inf
                if dense[node]:
                    source = sources[a]
                    for k in range(b - a):
                        peak = max(peak, best[t - 1, source + k] + log_weights[a + k])
                else:
                    for arc in range(a, b):
                        peak = max(peak, best[t - 1, sources[arc]] + log_weights[arc])
                best[t, node] = peak + scores[first + t, columns[node]]
        winner, peak = np.int64(-1), -np.inf
        for node in range(nodes):
            value = best[length - 1, node] + log_final[node]
            final_scores[sequence, node] = value
            if value > peak:
                winner, peak = np.int64(node), value
        for t in range(length - 1, -1, -1):
            path[first + t] = winner
            if t > 0 and winner >= 0:
                a, b = starts[winner], starts[winner + 1]
                peak = -np.inf
                for arc in range(a, b):
                    value = best[t - 1, sources[arc]] + log_weights[arc]
                    if value > peak:
                        winner, peak = np.int64(sources[arc]), value
