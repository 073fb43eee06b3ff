import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from latens.core.ragged import Ragged
from latens.models.gaussian.density import MixtureDensity
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.full import FarApartGaussians, FullGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.update import split_mixtures, update_mixtures

FLOOR = np.full(3, 1e-9)


@pytest.fixture(params=[DiagonalGaussians, FarApartGaussians, FullGaussians])
def mixtures(request):
    """Two states, with one component and with three."""
    rng = np.random.default_rng(0)
    means, roots = rng.normal(size=(4, 3)), rng.normal(size=(4, 3, 6))
    spread = roots @ roots.mT / 6
    if request.param is FarApartGaussians:
        spread *= np.eye(3)
    elif request.param is DiagonalGaussians:
        spread = np.einsum("gcc->gc", spread)
    return Mixtures(request.param(means, spread), np.array([1, 0.2, 0.5, 0.3]), np.array([0, 1, 4]))


@pytest.fixture
def frames():
    rng = np.random.default_rng(1)
    return np.where(rng.random((60, 3)) < 0.35, np.nan, rng.normal(size=(60, 3)))


def marginal_densities(gaussians, frames):
    densities = np.ones((len(frames), len(gaussians.means)))
    for t, g in np.ndindex(densities.shape):
        seen = ~np.isnan(frames[t])
        if seen.any():
            marginal = gaussians.means[g, seen], gaussians.covariances[g][np.ix_(seen, seen)]
            densities[t, g] = multivariate_normal(*marginal).pdf(frames[t, seen])
    return densities


def one_step(mixtures, frames, floor=FLOOR):
    scores = mixtures.score(frames, mixtures.all_states)
    moments = mixtures.moments(scores, np.ones((len(frames), mixtures.n_states)))
    return update_mixtures(mixtures, moments, floor)


def test_missing_cells_are_marginalised(mixtures, frames):
    assert np.isnan(frames).all(axis=1).any()
    weighted = marginal_densities(mixtures.gaussians, frames) * mixtures.weights
    expected = np.add.reduceat(weighted, [0, 1], axis=1)
    assert_allclose(mixtures.log_likelihoods(frames), np.log(expected), atol=1e-10)
    assert_allclose(
        mixtures.responsibilities(frames), weighted / expected[:, [0, 1, 1, 1]], atol=1e-10
    )


def test_the_update_fills_missing_cells_with_their_conditional_moments(mixtures, frames):
    updated = one_step(mixtures, frames).model.gaussians
    for g, shares in enumerate(mixtures.responsibilities(frames).T):
        mean, covariance = mixtures.gaussians.means[g], mixtures.gaussians.covariances[g]
        filled, doubts = [], []
        for frame in frames:
            seen = ~np.isnan(frame)
            gain = covariance[:, seen] @ np.linalg.inv(covariance[np.ix_(seen, seen)])
            filled.append(mean + gain @ (frame - mean)[seen])
            doubts.append(covariance - gain @ covariance[seen])
        expected = np.cov(np.transpose(filled), aweights=shares, ddof=0)
        expected += np.average(doubts, axis=0, weights=shares)
        if type(updated) is not FullGaussians:
            expected *= np.eye(3)
        assert_allclose(updated.means[g], np.average(filled, axis=0, weights=shares), atol=1e-10)
        assert_allclose(updated.covariances[g], expected, atol=1e-10)


def test_a_selection_matches_those_states_of_the_whole(mixtures, frames):
    posteriors = np.random.default_rng(2).random((len(frames), 2))
    whole = mixtures.score(frames, mixtures.all_states)
    part = mixtures.score(frames, mixtures.select(np.array([1])))
    assert_allclose(part.log_likelihoods, whole.log_likelihoods[:, 1:], atol=1e-12)
    expected = mixtures.moments(whole, posteriors)[1:]
    assert_allclose(mixtures.moments(part, posteriors[:, 1:].copy()), expected, atol=1e-10)


def test_statistics_of_parts_add_up_to_those_of_the_whole(mixtures):
    model = MixtureDensity(Mixtures(mixtures.gaussians, np.full(4, 0.25), np.array([0, 4])))
    data = np.random.default_rng(3).normal(size=(5000, 3))
    whole = model.statistics(Ragged.of([data]))
    parts = model.statistics(Ragged.of([data[:7]])) + model.statistics(Ragged.of([data[7:]]))
    assert parts.log_likelihood == pytest.approx(whole.log_likelihood)
    assert_allclose(parts.moments, whole.moments, atol=1e-8)


def test_single_precision_is_close_to_double(mixtures, frames):
    single = mixtures.log_likelihoods(frames.astype(np.float32))
    assert_allclose(single, mixtures.log_likelihoods(frames), atol=1e-4)


def test_collapsed_variances_stop_at_the_floor_and_are_counted(mixtures):
    floor = np.array([0.01, 0.02, 0.03])
    update = one_step(mixtures, np.zeros((1, 3)), floor)
    assert_allclose(update.model.gaussians.covariances, [np.diag(floor)] * 4, atol=1e-12)
    assert update.repairs.floored == 12


def test_splitting_keeps_each_state_much_as_it_was(mixtures):
    split = split_mixtures(mixtures, np.array([4, 5]))
    assert split.offsets.tolist() == [0, 4, 9]
    assert len(np.unique(split.gaussians.means, axis=0)) == 9

    def state_means(bank):
        return np.add.reduceat(bank.weights[:, None] * bank.gaussians.means, bank.offsets[:-1])

    assert_allclose(state_means(split), state_means(mixtures))


def test_a_starved_component_is_offered_half_of_a_heavy_one(mixtures):
    far = mixtures.gaussians.displaced(np.arange(4), np.array([0, 0, 0, 100.0]))
    data = np.random.default_rng(4).normal(size=(200, 3))
    update = one_step(Mixtures(far, mixtures.weights, mixtures.offsets), data)
    assert update.repairs.unchanged == 1
    assert_allclose(update.model.gaussians.means[3], far.means[3])
    assert update.revival.repairs.revived == 1
    assert np.abs(update.revival.model.gaussians.means).max() < 3
    assert update.revival.model.weights.min() > 0.05


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("channels", [1, 7, 8, 39])  # Rows of powers with and without padding.
@pytest.mark.parametrize("sparse_share", [0, 2], ids=["dense", "sparse"])
def test_sparse_and_dense_moments_give_weighted_means_and_variances(
    sparse_share, channels, dtype, monkeypatch
):
    monkeypatch.setattr("latens.models.gaussian.diagonal._SPARSE_SHARE", sparse_share)
    rng = np.random.default_rng(5)
    offsets = np.array([0, 1, 4, 6, 7, 9, 10])
    means, variances = 0.2 * rng.normal(size=(10, channels)), np.ones((10, channels))
    weights = np.repeat(1 / np.diff(offsets), np.diff(offsets))
    bank = Mixtures(DiagonalGaussians(means, variances), weights, offsets)
    data = rng.normal(size=(9000, channels)).astype(dtype)  # More than one block.
    posteriors = np.zeros((len(data), bank.n_states))
    for state, count in enumerate([0, 3, 4, 13, 702, 9000]):
        posteriors[rng.choice(len(data), count, replace=False), state] = rng.uniform(0.1, 1, count)

    densities = np.exp(-0.5 * ((data[:, None] - means) ** 2).sum(axis=2))
    totals = np.add.reduceat(densities, offsets[:-1], axis=1)
    shares = densities * (posteriors / totals)[:, bank.state_of]
    moments = bank.moments(bank.score(data, bank.all_states), posteriors)
    tolerance = {"rtol": 1e-4, "atol": 1e-4} if dtype is np.float32 else {"atol": 1e-10}
    assert_allclose(bank.gaussians.occupancy(moments), shares.sum(axis=0), **tolerance)
    updated, _ = bank.gaussians.updated(moments, np.arange(10) > 0, np.zeros(channels))
    for g in range(1, 10):
        mean = np.average(data, axis=0, weights=shares[:, g])
        variance = np.average((data - mean) ** 2, axis=0, weights=shares[:, g])
        assert_allclose([updated.means[g], updated.variances[g]], [mean, variance], **tolerance)
