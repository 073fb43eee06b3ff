import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.base import clone

from latens.core.errors import InputError
from latens.estimators.hmm import HMM


def sticky(means, covariances, stay=0.97):
    count = len(means)
    return HMM.from_parameters(
        start_probabilities=np.full(count, 1 / count),
        transitions=stay * np.eye(count) + (1 - stay) / count,
        means=means,
        covariances=covariances,
    )


def rising_sequences(count=30):
    rng = np.random.default_rng(0)
    levels = [np.repeat([0, 4, 8, 2], rng.integers(3, 12, 4)) for _ in range(count)]
    return [level + 0.5 * rng.normal(size=len(level)) for level in levels]


@pytest.mark.parametrize("missing", [0, 0.3])
def test_known_parameters_are_recovered(known, draw, missing):
    rng = np.random.default_rng(1)
    data = [np.where(rng.random(frames.shape) < missing, np.nan, frames) for frames in draw(400)]
    model = HMM(3).fit(data)
    order = model.means_[:, 0].argsort()
    assert_allclose(model.means_[order], known.means_, atol=0.07)
    assert_allclose(model.covariances_[order], known.covariances_, rtol=0.1)
    assert_allclose(model.transitions_[np.ix_(order, order)], known.transitions_, atol=0.02)
    assert_allclose(model.start_probabilities_[order], known.start_probabilities_, atol=0.08)


REGIMES = {
    "overlapping": ([0, 1, 2], [1, 1, 1]),
    "variance only": ([0, 0, 0], [1, 5, 25]),
    "correlation only": (np.zeros((2, 2)), [[[1, 0.8], [0.8, 1]], [[1, -0.8], [-0.8, 1]]]),
    "one useful channel": (np.outer([0, 5, 10], [1, 0, 0, 0, 0]), np.ones((3, 5))),
}


@pytest.mark.usefixtures("one_openmp_thread")
@pytest.mark.parametrize("name", REGIMES)
def test_the_default_start_reaches_the_truth_and_matches_hmmlearn(name):
    truth = sticky(*REGIMES[name])
    data, _ = truth.sample(3000, random_state=0)
    ours = HMM(truth.n_states, covariance=truth.covariance).fit(data).log_likelihood(data)
    hmmlearn = pytest.importorskip("hmmlearn.hmm")
    peer = hmmlearn.GaussianHMM(truth.n_states, truth.covariance, n_iter=50, random_state=0)
    peer.fit(data)
    assert ours > truth.log_likelihood(data)
    assert ours > peer.score(data) - 0.5


def test_mixtures_within_states_are_recovered():
    truth = HMM.from_parameters(
        start_probabilities=[1, 0],
        transitions=[[0.97, 0.03], [0.03, 0.97]],
        weights=[[0.3, 0.7], [0.5, 0.5]],
        means=[[-6, 2], [-2, 6]],
        covariances=np.full((2, 2), 0.5),
    )
    data, _ = truth.sample(4000, random_state=0)
    means = HMM(2, n_mixtures=2).fit(data).means_[:, :, 0]
    assert truth.model_.n_parameters == 0 + 2 + 2 + 4 + 4  # start, moves, weights, means, variances
    assert_allclose(sorted(np.sort(means).tolist()), [[-6, 2], [-2, 6]], atol=0.1)


def test_restarts_find_what_one_start_misses():
    data = np.random.default_rng(0).normal(size=(400, 2))
    assert HMM(4, n_init=8).fit(data).score(data) > HMM(4).fit(data).score(data)


@pytest.mark.parametrize("skips", [0, 1])
def test_left_to_right_keeps_forbidden_moves_at_zero(skips):
    model = HMM(4, topology="left-to-right", skips=skips).fit(rising_sequences())
    assert_array_equal(model.transitions_ > 0, np.triu(np.tri(4, k=1 + skips)))
    assert_array_equal(model.start_probabilities_, [1, 0, 0, 0])
    assert_allclose(model.means_[:, 0], [0, 4, 8, 2], atol=0.15)


def test_left_to_right_finds_uneven_change_points_in_one_sequence():
    states = np.repeat([0, 1, 2], [900, 50, 50])
    data = 8.0 * states + np.random.default_rng(0).normal(size=1000)
    assert_array_equal(HMM(3, topology="left-to-right").fit(data).predict(data), states)


def test_paths_can_be_made_to_end_in_the_last_state():
    free = HMM(4, topology="left-to-right")
    bound = clone(free).set_params(end_in_last_state=True).fit(rising_sequences())
    unfinished = np.zeros(6)
    assert free.fit(rising_sequences()).predict(unfinished).tolist() == [0] * 6
    assert bound.predict(unfinished).tolist() == [0, 0, 0, 1, 2, 3]
    assert_allclose(bound.predict_proba(unfinished)[-1], [0, 0, 0, 1])
    assert bound.sample(4)[1].tolist() == [0, 1, 2, 3]

    too_short = [unfinished, np.zeros(3)]
    assert np.isfinite(bound.score_sequences(too_short)).tolist() == [True, False]
    for method in bound.predict, bound.predict_proba, bound.fit:
        with pytest.raises(InputError, match="Sequence 1 has 3 frames"):
            method(too_short)


@pytest.mark.parametrize("seed", range(3))
def test_a_cyclic_mask_is_kept_and_its_states_are_put_in_order(seed):
    mask = np.eye(5, dtype=bool) | np.roll(np.eye(5, dtype=bool), 1, axis=1)
    rng = np.random.default_rng(seed)
    data = np.tile(np.repeat(6.0 * rng.permutation(5), 8), 20) + rng.normal(size=800)
    model = HMM(5, topology=mask, random_state=seed).fit(data)
    assert_array_equal(model.transitions_ > 0, mask)
    assert model.covariances_.max() < 1.5


def test_a_state_seen_only_in_the_last_frame_keeps_its_row_and_says_so():
    model = HMM(2).fit(np.append(np.random.default_rng(0).normal(size=100), 100))
    assert_allclose(model.transitions_.sum(axis=1), 1)
    assert (model.repairs_.unchanged, model.repairs_.floored) == (1, 1)


def test_filtering_ignores_later_frames(known, draw):
    (data,) = draw(1)
    last_of_each_prefix = [known.predict_proba(data[: t + 1])[-1] for t in range(len(data))]
    assert_allclose(known.filter(data), last_of_each_prefix, atol=1e-12)
    assert np.abs(known.filter(data) - known.predict_proba(data)).max() > 0.01


def test_a_forecast_is_the_mixture_over_future_states(known, draw):
    (data,) = draw(1)
    forecast = known.forecast(data, horizon=5, level=0.8)
    states = known.predict_proba(np.vstack([data, np.full((5, 2), np.nan)]))[-5:]
    assert_allclose(forecast.state_probabilities, states, atol=1e-12)
    assert_allclose(forecast.mean, states @ known.means_)
    squares = states @ (known.covariances_ + known.means_**2)
    assert_allclose(forecast.std**2, squares - forecast.mean**2)
    for bound, probability in (forecast.lower, 0.1), (forecast.upper, 0.9):
        below = norm.cdf(bound[:, None], known.means_, np.sqrt(known.covariances_))
        assert_allclose(np.einsum("hs,hsc->hc", states, below), probability)
    assert_allclose(known.forecast([data[:3], data], horizon=5)[1].mean, forecast.mean)


def test_samples_follow_the_model():
    covariances = [[[2, 1], [1, 1]], [[1, -0.5], [-0.5, 3]]]
    model = sticky([[0, 1], [5, -2]], covariances, stay=0.6)
    frames, states = model.sample(40_000, random_state=0)
    assert np.mean(states[1:] == states[:-1]) == pytest.approx(0.8, abs=0.01)
    for state in 0, 1:
        assert_allclose(frames[states == state].mean(axis=0), model.means_[state], atol=0.05)
        assert_allclose(np.cov(frames[states == state].T), covariances[state], atol=0.1)


def test_samples_repeat_only_with_a_seed(known):
    assert (known.sample(5)[0] != known.sample(5)[0]).all()
    known.set_params(random_state=3)
    assert_array_equal(known.sample(5)[0], known.sample(5)[0])


def test_a_clone_of_a_known_model_starts_from_it(known, draw):
    assert clone(known).fit(draw(5)).history_[0] == pytest.approx(known.log_likelihood(draw(5)))
    assert HMM(init=known.model_).fit(draw(5)).means_.shape == (3, 2)
    with pytest.raises(InputError, match="paths that topology"):
        HMM(init=known.model_, topology="left-to-right").fit(draw(5))


def test_fitted_attributes_cannot_be_changed_by_mistake(known):
    with pytest.raises(AttributeError):
        known.means_ = np.zeros((3, 2))
    with pytest.raises(ValueError, match="read-only"):
        known.transitions_[0, 0] = 1


@pytest.mark.parametrize(
    "mistake",
    [
        {"start_probabilities": [1]},
        {"transitions": [[0.5, 0.4], [0, 1]]},
        {"transitions": [[1.5, -0.5], [0, 1]]},
        {"means": [[0, 0]] * 3},
        {"means": [[0, np.nan]] * 2},
        {"covariances": [[1, 0]] * 2},
        {"covariances": [1, 1]},
        {"covariances": [[[1, 2], [2, 1]]] * 2},
        {"covariances": [[[1, 0.5], [0, 1]]] * 2},
        {"weights": [0.5, 0.5]},
    ],
    ids=str,
)
def test_bad_parameters_are_named(mistake):
    sound = {"start_probabilities": [1, 0], "transitions": np.eye(2), "means": np.eye(2)}
    with pytest.raises(InputError, match=next(iter(mistake))):
        HMM.from_parameters(**{**sound, "covariances": np.ones((2, 2)), **mistake})
