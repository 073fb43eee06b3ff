"""The recursions against the enumeration of every path."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from latens.core.ragged import Ragged
from latens.models.hmm.trellis import Arcs, forward, forward_backward, viterbi


def random_problem(seed, nodes, lengths, density, score_range, weight_range):
    rng = np.random.default_rng(seed)

    def log_weights(*shape):
        return np.where(rng.random(shape) < density, -weight_range * rng.random(shape), -np.inf)

    matrix = log_weights(nodes, nodes)
    targets, sources = np.nonzero(np.isfinite(matrix.T))
    columns = rng.integers(nodes, size=nodes)  # Some are shared and some unused.
    arcs = Arcs(columns, sources, targets, matrix[sources, targets], *log_weights(2, nodes))
    return arcs, Ragged.of([score_range * rng.normal(size=(n, nodes)) for n in lengths])


def problems(nodes, longest):
    return st.builds(
        random_problem,
        seed=st.integers(0, 2**32),
        nodes=nodes,
        lengths=st.lists(st.integers(1, longest), min_size=1, max_size=3),
        density=st.sampled_from([1.0, 0.97, 0.7, 0.4]),
        score_range=st.sampled_from([1.0, 30.0, 300.0, 1e4]),
        weight_range=st.sampled_from([2.0, 800.0]),
    )


graphs = pytest.mark.parametrize(
    "strategy",
    [problems(st.integers(1, 4), longest=5), problems(st.integers(12, 17), longest=3)],
    ids=["small", "dense"],
)


def every_path(arcs, scores):
    """The (paths, time) nodes and the log score of each, before the weight of finishing."""
    nodes = len(arcs.columns)
    matrix = np.full((nodes, nodes), -np.inf)
    matrix[arcs.sources, arcs.targets] = arcs.log_weights
    paths = np.array(list(itertools.product(range(nodes), repeat=len(scores))))
    emitted = scores[np.arange(len(scores)), arcs.columns[paths]].sum(axis=1)
    moved = matrix[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return paths, arcs.log_initial[paths[:, 0]] + emitted + moved


@graphs
@given(data=st.data())
def test_forward_backward(strategy, data):
    arcs, scores = data.draw(strategy)
    nodes = len(arcs.columns)
    moves, initial, final = np.zeros((nodes, nodes)), np.zeros(nodes), np.zeros(nodes)
    columns, totals = scores.with_values(np.zeros_like(scores.values)), []
    for sequence, posteriors in zip(scores, columns, strict=True):
        paths, log_scores = every_path(arcs, sequence)
        log_scores += arcs.log_final[paths[:, -1]]
        totals.append(logsumexp(log_scores))
        if totals[-1] > -np.inf:
            shares = np.exp(log_scores - totals[-1])
            np.add.at(initial, paths[:, 0], shares)
            np.add.at(final, paths[:, -1], shares)
            np.add.at(moves, (paths[:, :-1], paths[:, 1:]), shares[:, None])
            np.add.at(posteriors, (np.arange(len(sequence)), arcs.columns[paths]), shares[:, None])

    result = forward_backward(arcs, scores)
    assert_allclose(result.log_likelihoods, totals, rtol=1e-10, atol=1e-9)
    assert_allclose(result.columns, columns.values, atol=1e-8)
    assert_allclose(result.arc_counts, moves[arcs.sources, arcs.targets], atol=1e-8)
    assert_allclose(result.initial_counts, initial, atol=1e-8)
    assert_allclose(result.final_counts, final, atol=1e-8)


@graphs
@given(data=st.data())
def test_filtering_uses_only_the_frames_so_far(strategy, data):
    arcs, scores = data.draw(strategy)
    filtered = forward(arcs, scores).filtered
    for t in range(scores.lengths[0]):
        paths, log_scores = every_path(arcs, scores.values[: t + 1])
        if log_scores.max() > -np.inf:
            shares = np.exp(log_scores - logsumexp(log_scores))
            expected = np.bincount(paths[:, -1], shares)
            assert_allclose(filtered[t] / filtered[t].sum(), expected, atol=1e-8)


@graphs
@given(data=st.data())
def test_viterbi(strategy, data):
    arcs, scores = data.draw(strategy)
    result = viterbi(arcs, scores)
    for sequence, nodes, final_scores in zip(
        scores, scores.with_values(result.nodes), result.final_scores, strict=True
    ):
        paths, log_scores = every_path(arcs, sequence)
        log_scores += arcs.log_final[paths[:, -1]]
        best = [log_scores[paths[:, -1] == node].max() for node in range(len(arcs.columns))]
        assert_allclose(final_scores, best, rtol=1e-10, atol=1e-9)
        if max(best) == -np.inf:
            assert (nodes == -1).all()
        else:
            assert log_scores[(paths == nodes).all(axis=1)] == pytest.approx([max(best)])


def test_the_only_path_that_can_finish_survives_however_unlikely():
    stay_only = np.arange(2), np.arange(2), np.arange(2), np.zeros(2)
    arcs = Arcs(*stay_only, log_initial=np.zeros(2), log_final=np.array([-np.inf, 0.0]))
    result = forward_backward(arcs, Ragged.of([np.tile([0.0, -1000.0], (50, 1))]))
    assert_allclose(result.log_likelihoods, [-50_000])
    assert_allclose(result.columns[:, 1], 1)
    assert_allclose(result.arc_counts, [0, 49])


def test_a_sequence_that_no_path_fits_leaves_its_neighbours_alone():
    only_first, only_second = np.array([[0.0, -np.inf], [-np.inf, 0.0]])
    arcs = Arcs(np.arange(2), np.array([0]), np.array([1]), np.zeros(1), only_first, only_second)
    result = forward_backward(arcs, Ragged.of([np.full((n, 2), -1.0) for n in (1, 2, 3)]))
    assert_allclose(result.log_likelihoods, [-np.inf, -2, -np.inf])
    assert_allclose(result.columns.sum(axis=1), [0, 1, 1, 0, 0, 0])


def logarithmic_forward_backward(arcs, scores):
    """The total and the (time, nodes) posteriors, with no linear sum anywhere."""
    matrix = np.full((len(arcs.columns),) * 2, -np.inf)
    matrix[arcs.sources, arcs.targets] = arcs.log_weights
    emitted = scores[:, arcs.columns]
    past, future = [arcs.log_initial + emitted[0]], [arcs.log_final]
    for ahead, behind in zip(emitted[1:], emitted[:0:-1], strict=True):
        past.append(np.logaddexp.reduce(past[-1][:, None] + matrix, axis=0) + ahead)
        future.append(np.logaddexp.reduce(matrix + behind + future[-1], axis=1))
    total = np.logaddexp.reduce(past[-1] + arcs.log_final)
    return total, np.exp(np.add(past, future[::-1]) - total)


@pytest.mark.parametrize("nodes", [3, 14], ids=["small", "dense"])
@pytest.mark.parametrize("cause", ["start", "arc", "emission", "drift"])
def test_a_path_that_was_faint_wins_wherever_sums_turn_logarithmic(cause, nodes):
    """The last node falls `gap` behind the others, and then makes it up."""
    rng = np.random.default_rng(0)
    targets, sources = np.indices((nodes, nodes)).reshape(2, -1)
    # From well within the range of a float, past its subnormals, to beyond it.
    for gap in np.arange(560, 780, 1.3):
        matrix, scores = -rng.random((nodes, nodes)), rng.normal(size=(12, nodes))
        initial, final = np.zeros((2, nodes))
        matrix[:-1, -1] -= gap + 1  # A second way in, about as faint as the first.
        matrix[-1, :-1] -= gap
        if cause == "start":
            initial[-1] = -gap
        elif cause == "arc":
            initial[-1] = -np.inf
        else:
            scores[: 1 if cause == "emission" else 5, -1] -= gap / (1 if cause == "emission" else 5)
        scores[7:10, :-1] -= gap / 3
        arcs = Arcs(np.arange(nodes), sources, targets, matrix[sources, targets], initial, final)
        total, posteriors = logarithmic_forward_backward(arcs, scores)
        result = forward_backward(arcs, Ragged.of([scores]))
        assert posteriors[8, -1] > 1e-20
        assert_allclose(result.log_likelihoods, [total], rtol=1e-12)
        assert_allclose(result.columns, posteriors, rtol=1e-8, atol=1e-25)
