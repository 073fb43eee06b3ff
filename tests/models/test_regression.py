"""MLLR, MAP and extended Baum-Welch, against plain formulas and known transforms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

from latens.models.gaussian.aligned import AlignedFrames, AlignedMixtures
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.update import extended_update
from latens.models.regression import RegressionTree, Residuals, merged, solve_rows

CHANNELS = 6


def random_mixtures(rng, n_states=120, each=2):
    shape = n_states * each, CHANNELS
    means = 3 * rng.normal(size=(n_states, CHANNELS)).repeat(each, axis=0) + rng.normal(size=shape)
    weights = rng.dirichlet(np.full(each, 5), n_states).ravel()
    bank = DiagonalGaussians(means, rng.uniform(0.3, 1.5, shape))
    return Mixtures(bank, weights, each * np.arange(n_states + 1))


def with_bank(mixtures, means, variances):
    return Mixtures(DiagonalGaussians(means, variances), mixtures.weights, mixtures.offsets)


def draw(mixtures, states, rng):
    return AlignedFrames(mixtures.sample(states, rng)[0], states)


def densities(mixtures, data):
    """(time, gaussians) weighted densities, zero outside each frame's state."""
    bank = mixtures.gaussians
    each = norm.pdf(data.frames[:, None], bank.means, np.sqrt(bank.variances)).prod(axis=2)
    return each * mixtures.weights * (mixtures.state_of == data.states[:, None])


def adapt(mixtures, data, n_classes=4, **steps):
    return RegressionTree(mixtures, 1, n_classes, 2).adapted(Residuals.of(mixtures, data), **steps)


def test_residuals_are_weighted_sums_about_the_means():
    rng = np.random.default_rng(0)
    mixtures = random_mixtures(rng, 4)
    data = draw(mixtures, rng.integers(4, size=50), rng)
    shares = (own := densities(mixtures, data)) / own.sum(axis=1, keepdims=True)
    gaps, found = data.frames[:, None] - mixtures.gaussians.means, Residuals.of(mixtures, data)
    assert_allclose(found.counts, shares.sum(axis=0), atol=1e-3)
    assert_allclose(found.sums, np.einsum("tg,tgc->gc", shares, gaps), atol=1e-2)
    assert_allclose(found.squares, np.einsum("tg,tgc->gc", shares, gaps**2), atol=2e-2)
    scores = AlignedMixtures(mixtures).log_likelihoods(data)
    assert_allclose(scores, np.log(own.sum(axis=1)), atol=1e-3)


@pytest.mark.parametrize("width", [0, 1, 2, CHANNELS])
def test_each_form_is_the_least_squares_fit_of_its_own_columns(width):
    rng = np.random.default_rng(width)
    points = np.column_stack([rng.normal(size=(40, CHANNELS)), np.ones(40)])
    targets, weights = rng.normal(size=(40, CHANNELS)), rng.uniform(size=(40, CHANNELS))
    scatters = np.einsum("gi,gj,gk->ijk", weights, points, points)
    found = solve_rows(scatters, (weights * targets).T @ points, width)
    for row in range(CHANNELS):
        used = [c for c in range(CHANNELS) if width and c // width == row // width] + [CHANNELS]
        root, expected = np.sqrt(weights[:, row]), np.zeros(CHANNELS + 1)
        expected[used] = np.linalg.lstsq(root[:, None] * points[:, used], root * targets[:, row])[0]
        assert_allclose(found[row], expected, atol=1e-10)


def test_a_known_transform_is_recovered_for_states_that_were_never_heard():
    rng = np.random.default_rng(1)
    mixtures = random_mixtures(rng, each=1)
    bank, matrix = mixtures.gaussians, np.eye(CHANNELS) + 0.2 * rng.normal(size=(CHANNELS,) * 2)
    truth = with_bank(mixtures, bank.means @ matrix + 1, 2 * bank.variances)
    found, steps = adapt(mixtures, draw(truth, np.arange(11_600) % 116, rng), use_map=False)
    assert steps[0] == "full MLLR"
    assert np.abs(bank.means - truth.gaussians.means)[116:].max() > 2
    assert_allclose(found.gaussians.means[116:], truth.gaussians.means[116:], atol=0.2)
    assert_allclose(found.gaussians.variances[1:], truth.gaussians.variances[1:], rtol=0.12)


def test_classes_part_the_states_and_follow_a_shift_that_no_one_transform_can():
    rng = np.random.default_rng(2)
    mixtures = random_mixtures(rng, each=1)
    classes, bank = RegressionTree(mixtures, 1, 4, 2).classes, mixtures.gaussians
    leaves = [a for a in classes if not any({*b} < {*a} for b in classes)]
    assert len(leaves) == 5
    assert sorted(np.concatenate(leaves)) == list(range(120))
    means = bank.means.copy()
    for leaf in leaves:
        means[leaf] += rng.normal(size=CHANNELS)
    data = draw(with_bank(mixtures, means, bank.variances), np.arange(12_000) % 120, rng)
    one, four = (adapt(mixtures, data, n, use_map=False)[0].gaussians.means for n in (1, 4))
    assert np.abs(four - means).mean() < 0.3 * np.abs(one - means).mean()


def test_the_form_backs_off_as_the_data_thins():
    rng, forms = np.random.default_rng(3), []
    mixtures = random_mixtures(rng)
    for count in (240, 110, 100, 80, 40, 10):
        _, steps = adapt(mixtures, draw(mixtures, np.arange(count) % 120, rng), use_map=False)
        forms.append(steps[0].split()[0] if steps else None)
    assert forms == ["full", "block", "diagonal", "bias", None, None]


def test_map_reaches_the_means_of_ample_data_and_leaves_unheard_states():
    rng = np.random.default_rng(4)
    mixtures = random_mixtures(rng, 40, 1)
    data = AlignedFrames(rng.normal(size=(39 * 2000, CHANNELS)), np.arange(39 * 2000) % 39)
    found = adapt(mixtures, data, use_mllr=False)[0].gaussians
    assert np.abs(found.means[:39]).max() < 0.06 * np.abs(mixtures.gaussians.means).max()
    assert_allclose(found.means[39], mixtures.gaussians.means[39])
    assert_allclose(found.variances, mixtures.gaussians.variances)


@given(st.integers(0, 999), st.integers(1, 600), st.booleans(), st.booleans())
def test_the_likelihood_of_the_data_never_falls(seed, count, use_mllr, use_map):
    rng = np.random.default_rng(seed)
    mixtures = random_mixtures(rng, 12)
    frames, states = draw(mixtures, rng.choice(12, count, p=rng.dirichlet(np.ones(12))), rng)
    data = AlignedFrames(frames * rng.uniform(0.7, 1.3) + 0.5 * rng.normal(size=CHANNELS), states)
    found, _ = adapt(mixtures, data, use_mllr=use_mllr, use_map=use_map)
    before, after = (np.log(densities(one, data).sum(axis=1)).sum() for one in (mixtures, found))
    assert after >= before - 1e-3
    assert_allclose(np.add.reduceat(found.weights, found.offsets[:-1]), 1)


def test_a_merged_state_has_the_moments_of_its_mixture():
    rng = np.random.default_rng(5)
    mixtures = random_mixtures(rng, 2, 3)
    frames, single = draw(mixtures, np.ones(40_000, int), rng).frames, merged(mixtures).gaussians
    assert_allclose(single.means[1], frames.mean(axis=0), atol=0.03)
    assert_allclose(single.variances[1], frames.var(axis=0), rtol=0.04)


@pytest.mark.parametrize("spread", [1, 30])
def test_extended_baum_welch_follows_its_formula_and_keeps_variances_positive(spread):
    rng = np.random.default_rng(6)
    mixtures, states = random_mixtures(rng, 1, 1), np.zeros(20, int)
    (mean,), (variance,) = mixtures.gaussians.means, mixtures.gaussians.variances
    good, bad = (mean + scale * rng.normal(size=(20, CHANNELS)) for scale in (0.5, spread / 2))
    model = AlignedMixtures(mixtures)
    wanted, unwanted = (model.moments(AlignedFrames(x, states), np.ones(20)) for x in (good, bad))
    found = extended_update(mixtures, wanted, unwanted, 100, 1, np.zeros(CHANNELS)).gaussians
    # The two counts cancel, so the step of the mean gives the constant away.
    inertia = ((good - bad).sum(axis=0) / (found.means[0] - mean))[0]
    assert inertia == pytest.approx(140) if spread == 1 else inertia > 140
    squares = (good**2 - bad**2).sum(axis=0) / inertia + variance + mean**2
    assert_allclose(found.variances[0], squares - found.means[0] ** 2, rtol=1e-6)
    assert (found.variances > 0.1 * variance).all()
