"""Segment models against dense Gaussian conditioning, enumeration and the general filter."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

from latens.core.executor import SerialExecutor
from latens.models.hmm.trellis import Arcs
from latens.models.linear import inference
from latens.models.linear.canonical import blocks_of
from latens.models.linear.records import Records
from latens.models.segments.model import Segments
from latens.models.segments.search import GUIDE_ONLY, Pruning, best_paths
from latens.models.segments.smoothing import smooth
from latens.models.segments.training import Learner, Plan

REGIMES = 3


def random_segments(rng, n, m, n_inputs, carries):
    def covariance(size):
        root = rng.normal(size=(size, size + 2))
        return root @ root.T / size + 0.1 * np.eye(size)

    starts = 1 if carries else REGIMES
    return Segments(
        rng.normal(size=(REGIMES, n + m, n + n_inputs + 1)) / np.sqrt(n + 1),
        np.array([block_diag(covariance(n), covariance(m)) for _ in range(REGIMES)]),
        rng.normal(size=(starts, n)),
        np.array([covariance(n) for _ in range(starts)]),
        carries,
    )


def dense(model, outputs, inputs, regimes):
    """The log likelihood, and the mean and covariance of all the states given all the outputs."""
    n, (length, m) = model.initial_means.shape[1], outputs.shape
    # Every state and output is an affine function of the independent noises.
    noises, means, loads = [], [], []
    for t, regime in enumerate(regimes):
        own = np.eye(length * (n + m))[t * (n + m) : (t + 1) * (n + m)]
        if t == 0 or not (model.carries or regime == regimes[t - 1]):
            start = 0 if model.carries else regime
            mean, load, noise = (
                model.initial_means[start],
                own[:n],
                model.initial_covariances[start],
            )
        else:
            step = model.matrix[regimes[t - 1], :n]
            mean = step @ np.r_[means[-2], inputs[t - 1], 1]
            load, noise = step[:, :n] @ loads[-2] + own[:n], model.noise[regimes[t - 1], :n, :n]
        seen = model.matrix[regime, n:]
        means += [mean, seen @ np.r_[mean, inputs[t], 1]]
        loads += [load, seen[:, :n] @ load + own[n:]]
        noises += [noise, model.noise[regime, n:, n:]]
    mean, load = np.concatenate(means), np.vstack(loads)
    joint, x = load @ block_diag(*noises) @ load.T, np.arange(len(mean)) % (n + m) < n
    gain = np.linalg.solve(joint[~x][:, ~x], joint[~x][:, x]).T
    return (
        multivariate_normal(mean[~x], joint[~x][:, ~x]).logpdf(outputs.ravel()),
        (mean[x] + gain @ (outputs.ravel() - mean[~x])).reshape(length, n),
        (joint[x][:, x] - gain @ joint[~x][:, x]).reshape(length, n, length, n),
    )


@pytest.mark.parametrize("carries", [True, False])
@pytest.mark.parametrize(
    "sizes", [(1, 1, 0), (2, 3, 1), (5, 2, 2), (13, 26, 0), (20, 13, 1), (33, 2, 0)]
)
def test_the_smoother_and_its_statistics_are_those_of_dense_conditioning(sizes, carries):
    rng, (n, m, n_inputs) = np.random.default_rng(sizes), sizes
    model, regimes = random_segments(rng, *sizes, carries), np.array([1, 1, 0, 2, 2, 2, 1, 2, 0, 0])
    y, u = rng.normal(size=(10, m)), rng.normal(size=(10, n_inputs))
    records = Records.of(y, u, regimes=regimes, offsets=np.array([0, 7, 8, 10]))
    found, starts = model.statistics(records), model.starts(records)
    expected = [np.zeros_like(one) for one in (found.of_states, found.of_outputs, found.of_starts)]
    total, all_means = 0, []
    for first, stop in records.bounds:
        score, means, spread = dense(model, *records.rows(first, stop))
        total, all_means = total + score, [*all_means, *means]
        for t, row in enumerate(range(first, stop)):
            source = np.r_[means[t], u[row], 1]
            of_states, of_outputs, of_starts = (one[regimes[row]] for one in expected)
            of_outputs += np.outer(whole := np.r_[y[row], source], whole)
            of_outputs[m : m + n, m : m + n] += spread[t, :, t]
            if starts[row]:
                of_starts += np.outer(whole := np.r_[means[t], 1], whole)
                of_starts[:n, :n] += spread[t, :, t]
            if row + 1 < stop and not starts[row + 1]:
                of_states += np.outer(whole := np.r_[means[t + 1], source], whole)
                of_states[: 2 * n, : 2 * n] += spread[[t + 1, t]][:, :, [t + 1, t]].reshape(
                    2 * n, -1
                )
    assert found.log_likelihood == pytest.approx(total, rel=1e-9)
    assert_allclose(smooth(model.filters, records, starts).means, all_means, atol=1e-8)
    for own, other in zip(
        (found.of_states, found.of_outputs, found.of_starts), expected, strict=True
    ):
        assert_allclose(own, other, atol=1e-8)


def test_a_long_record_agrees_with_the_general_filter():
    rng = np.random.default_rng(0)
    model = random_segments(rng, 6, 3, 1, carries=True)
    regimes = rng.integers(REGIMES, size=2000).repeat(10)
    records = Records.of(
        rng.normal(size=(20_000, 3)), rng.normal(size=(20_000, 1)), regimes=regimes
    )
    expected = inference.log_likelihood(model.system, records)
    assert model.statistics(records).log_likelihood == pytest.approx(expected, rel=1e-10)


@given(st.integers(0, 999), st.booleans())
def test_the_search_equals_enumeration_unpruned_and_is_never_below_its_guide(seed, carries):
    rng, length = np.random.default_rng(seed), 5
    model = random_segments(rng, 2, 2, 1, carries)
    weights = np.where(np.triu(np.tril(np.ones((4, 4)), 2)) > 0, rng.normal(size=(4, 4)), -np.inf)
    targets, sources = np.nonzero(np.isfinite(weights.T))
    ends = np.array([0, -1, -np.inf, -np.inf]), np.array([-np.inf, -np.inf, -1, 0])
    arcs = Arcs(np.array([0, 1, 2, 0]), sources, targets, weights[sources, targets], *ends)
    y, u = rng.normal(size=(length, 2)), rng.normal(size=(length, 1))
    scores = {}
    for path in product(range(4), repeat=length):
        weight = ends[0][path[0]] + weights[path[:-1], path[1:]].sum() + ends[1][path[-1]]
        if weight > -np.inf:
            scores[path] = weight + dense(model, y, u, arcs.columns[[*path]])[0]
    guide = list(scores)[rng.integers(len(scores))]
    twice = Records.of(np.vstack([y, y]), np.vstack([u, u]), offsets=np.array([0, 5, 10]))

    def search(pruning):
        (score, again), nodes = best_paths(model, arcs, twice, np.tile(guide, 2), pruning)
        assert score == again == pytest.approx(scores[tuple(nodes[length:])])
        return score

    assert search(Pruning(np.inf, 999, 999)) == pytest.approx(max(scores.values()))
    assert search(GUIDE_ONLY) == pytest.approx(scores[guide])
    for pruning in (Pruning(), Pruning(0.5, 1, 1), Pruning(3, 2, 3)):
        assert search(pruning) >= scores[guide] - 1e-9


@pytest.mark.parametrize("smoothing", [0, 50])
@pytest.mark.parametrize("order", [1, 3, 7])
@pytest.mark.parametrize(
    ("form", "carries"), [("canonical", True), ("free", True), ("free", False)]
)
def test_em_never_lowers_the_likelihood_of_a_fixed_alignment(form, carries, order, smoothing):
    rng = np.random.default_rng(order)
    regimes = np.tile(np.arange(REGIMES).repeat(8), 12)
    y = (
        rng.normal(size=(12, 24, 3)).cumsum(axis=1).reshape(-1, 3) * [1, 1e4, 1e-4]
        + regimes[:, None]
    )
    records = Records.of(
        y, rng.normal(size=(288, 1)) + 5, regimes=regimes, offsets=24 * np.arange(13)
    )
    plan = Plan(order, 3, form, carries, 0.01, smoothing)
    # One regime more than is ever seen.
    start = Learner.start(records, REGIMES + 1, plan, SerialExecutor())
    learner, fit = start.improved(records, SerialExecutor(), 25)
    assert np.diff(fit.history).min() > -1e-7
    assert fit.history[-1] > fit.history[0] + 5
    final = learner.segments.statistics(records).log_likelihood
    assert fit.history[-1] - 1e-6 < final < fit.history[-1] + 5
    assert carries or learner.segments.system.radius < 1
    if form == "canonical":
        assert blocks_of(learner.standard.system) == tuple(plan.blocks(3))
