"""What holds for the fit of both `HMM` and `GaussianMixture`."""

import pickle
import threading
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from latens.core.errors import InputError
from latens.estimators.hmm import HMM
from latens.estimators.mixture import GaussianMixture

FAMILIES = {
    "hmm": HMM,
    "full hmm": partial(HMM, covariance="full"),
    "mixture": GaussianMixture,
    "full mixture": partial(GaussianMixture, covariance="full"),
}
VARIANTS = {
    **FAMILIES,
    "hmm of mixtures": partial(HMM, n_mixtures=2),
    "left-to-right": partial(HMM, n_mixtures=2, topology="left-to-right", covariance="full"),
}
families = pytest.mark.parametrize("make", FAMILIES.values(), ids=FAMILIES)
variants = pytest.mark.parametrize("make", VARIANTS.values(), ids=VARIANTS)


def variances(estimator):
    return np.einsum("gcc->gc", estimator.model_.emissions.gaussians.covariances)


def awkward_data():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(200, 3))
    return {
        "piecewise constant": np.repeat([[0.0, 1], [5, 1], [2, 7]], 50, axis=0),
        "constant": np.full((30, 2), 0.1),
        "zeros": np.zeros(30),
        "constant channel": noise * [1, 0, 1] + 1e9,
        "copied channel": noise[:, [0, 0, 1]],
        "new state in the last frame": np.append(noise[:, 0], 100),
        "more channels than frames": rng.normal(size=(6, 10)),
        "one frame for each state": noise[:3],
        "frames alone": list(noise[:30, None]),
        "outlier in every channel": np.vstack([noise, [1e9, -1e9, 1e9], noise]),
        "outliers of every size": np.vstack([noise, np.outer(10.0 ** np.arange(2, 12), [1, 2, 3])]),
        "unlike units": noise[:10, [0, 1, 1, 2]] * [10, 1e-2, 1e-9, 1e11],
        "fill value": np.vstack([noise, [9.97e36, 0, 0]]).astype(np.float32),
        "counts": rng.poisson(1, (200, 2)),
        "mostly missing": np.where(rng.random((200, 3)) < 0.8, np.nan, noise),
        "a channel seen once": np.column_stack([noise, [2] + [np.nan] * 199]),
        "a sequence of gaps": [noise, np.full((9, 3), np.nan)],
        "tiny": noise * 1e-200,
    }


@variants
@pytest.mark.parametrize("name", awkward_data())
def test_awkward_data_gives_a_valid_model_and_a_rising_history(make, name):
    data = awkward_data()[name]
    model = make(3, max_iter=15, tol=0, n_init=2).fit(data)
    assert np.isfinite(model.means_).all()
    assert (variances(model) > 0).all()
    assert_allclose(model.weights_.sum(axis=-1), 1)
    assert_allclose(np.vstack(model.predict_proba(data)).sum(axis=1), 1, rtol=1e-6)
    history = np.append(model.history_, model.log_likelihood(data))
    assert np.isfinite(history).all()
    assert np.diff(history).min() > -1e-3


@families
def test_piecewise_constant_data_is_floored_in_its_own_units_and_reported(make):
    model = make(3).fit(np.repeat([0, 3e-9, 7e-9], 40))
    assert_allclose(np.sort(model.means_[:, 0]), [0, 3e-9, 7e-9], atol=1e-15)
    assert variances(model).max() < 1e-20
    assert model.repairs_.floored == 3


@families
@pytest.mark.parametrize("distance", [1e4, 1e9])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_narrow_regimes_far_apart_are_not_blurred(make, distance, dtype):
    noise = np.random.default_rng(0).normal(size=1000)
    data = (np.repeat([0, distance] * 2, 250) + noise).astype(dtype)
    model = make(2).fit(data)
    assert variances(model)[model.means_.argmin()] == pytest.approx(1, abs=0.15)


@families
@pytest.mark.parametrize("outlier", [1e3, 1e6, 1e10])
def test_a_wild_outlier_blurs_no_regime(make, outlier):
    data = np.repeat([0, 8, 0, 8], 250) + np.random.default_rng(0).normal(size=1000)
    data[100] = outlier
    model = make(3).fit(data)
    order = model.means_[:, 0].argsort()
    assert_allclose(model.means_[order, 0], [0, 8, outlier], atol=0.2)
    assert_allclose(variances(model)[order[:2]], 1, atol=0.2)


@families
def test_a_quiet_regime_keeps_its_small_variance(make):
    deviations = np.repeat([1, 1e-3, 1, 1], 250)
    model = make(2).fit(deviations * np.random.default_rng(0).normal(size=1000))
    assert_allclose(np.sort(variances(model)[:, 0]), [1e-6, 1], rtol=0.25)


def test_restarts_do_not_prefer_a_spike():
    rng = np.random.default_rng(0)
    data = np.concatenate([rng.normal(-2, 1, 200), rng.normal(2, 1, 200), np.full(8, 6.0)])
    model = GaussianMixture(2, n_init=30, variance_floor=1e-9).fit(data)
    spike = GaussianMixture.from_parameters(
        weights=[0.98, 0.02], means=[0, 6], covariances=[5, 1e-9]
    )
    assert spike.score(data) > model.score(data)
    assert variances(model).min() > 0.5


@families
def test_a_floor_in_the_units_of_the_data(make, draw):
    assert_allclose(variances(make(3, min_variance=[50, 70]).fit(draw(3))), [[50, 70]] * 3)


@variants
def test_the_same_seed_gives_the_same_model_whatever_the_global_state(make, draw):
    def means(global_seed, **options):
        np.random.seed(global_seed)  # noqa: NPY002
        return make(6, n_init=2, max_iter=3, tol=0, **options).fit(draw(4)).means_

    assert_array_equal(means(1), means(2))
    assert_array_equal(means(1, random_state=7), means(2, random_state=7))
    assert_array_equal(*(means(n, random_state=np.random.RandomState(7)) for n in (1, 2)))


@variants
def test_order_and_units_make_no_difference(make, draw):
    data, units = draw(120), np.array([1e-6, 3e6])
    model = make(3, max_iter=10, tol=0).fit(data)
    other = clone(model).fit([(sequence + 50) * units for sequence in data[::-1]])
    assert_allclose(other.means_ / units - 50, model.means_, atol=1e-7)
    assert_allclose(variances(other) / units**2, variances(model), atol=1e-7)


@families
@pytest.mark.parametrize("n_init", [1, 4])
def test_threads_give_the_result_of_one_job(make, n_init, draw):
    data = draw(2000, longest=12)
    one, two = (make(3, n_jobs=n, n_init=n_init, max_iter=3, tol=0).fit(data) for n in (1, 2))
    assert_array_equal(one.history_, two.history_)
    assert_array_equal(one.covariances_, two.covariances_)
    assert_array_equal(one.score_sequences(data), two.score_sequences(data))


@pytest.mark.parametrize(("n_jobs", "threads_started"), [(1, False), (2, True)])
def test_only_several_jobs_start_workers(n_jobs, threads_started, draw, monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: started.append(start(self)))
    HMM(3, n_jobs=n_jobs, max_iter=1, tol=0).fit(draw(300))
    assert bool(started) == threads_started


def test_memory_does_not_climb_with_iterations(draw):
    data = draw(200)

    def peak(max_iter):
        tracemalloc.start()
        HMM(3, max_iter=max_iter, tol=0, n_jobs=1).fit(data)
        result = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result

    peak(1)
    assert peak(40) < 1.1 * peak(2)


@families
def test_every_sequence_counts(make, draw):
    data = draw(300)
    model = make(3, max_iter=1, tol=0, warm_start=True).fit(data)
    total = sum(model.log_likelihood(sequence) for sequence in data)
    assert model.fit(data).history_[0] == pytest.approx(total)


@families
def test_the_cap_is_not_convergence(make, draw):
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert not make(5, max_iter=2, tol=1e-9).fit(draw(5)).converged_
    with warnings.catch_warnings(action="error"):
        assert make(3).fit(draw(5)).converged_
        model = make(3, max_iter=60, tol=0).fit(draw(5))
    assert model.n_iter_ == len(model.history_) == 60
    assert not model.converged_


@families
def test_a_warm_start_goes_on_where_the_last_fit_stopped(make, draw):
    data = draw(5)
    resumed = make(4, max_iter=3, tol=0, warm_start=True).fit(data).fit(data)
    assert_allclose(resumed.history_, make(4, max_iter=6, tol=0).fit(data).history_[3:])
    with pytest.raises(InputError, match="start from has 4"):
        make(5, init=resumed.model_).fit(data)


def test_a_start_below_the_floor_does_not_make_the_history_fall():
    start = GaussianMixture.from_parameters(
        weights=[0.5, 0.5], means=[0, 1], covariances=[1e-30, 1]
    )
    data = np.append(np.zeros(50), np.random.default_rng(0).normal(size=50))
    assert np.diff(start.set_params(max_iter=5, tol=0).fit(data).history_).min() > -1e-6


def test_a_starved_component_is_revived():
    data = np.repeat([-4, 4], 200) + np.random.default_rng(0).normal(size=400)
    start = GaussianMixture.from_parameters(weights=[0.5, 0.5], means=[0, 900], covariances=[1, 1])
    model = start.set_params(max_iter=2000, tol=1e-9).fit(data)
    assert model.repairs_.revived == 1
    assert_allclose(np.sort(model.means_[:, 0]), [-4, 4], atol=0.2)
    assert np.diff(model.history_).min() > -1e-9


@variants
def test_single_precision_gives_nearly_the_same_fit(make, draw):
    data = draw(20)
    single = make(3, max_iter=10, tol=0).fit([sequence.astype(np.float32) for sequence in data])
    assert_allclose(single.means_, clone(single).fit(data).means_, atol=1e-3)


@families
def test_it_fits_in_with_scikit_learn(make, draw):
    data = draw(12)
    size = next(name for name in ("n_states", "n_components") if name in make().get_params())
    search = GridSearchCV(make(), {size: [1, 3]}, cv=3, error_score="raise").fit(data)
    assert search.best_params_ == {size: 3}
    assert pickle.loads(pickle.dumps(search)).score(data) == search.score(data)
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_).predict(data)
    frames = np.vstack(data)
    labelled = make_pipeline(StandardScaler(), make(3)).fit(frames, np.arange(len(frames)) % 2)
    assert_array_equal(labelled.predict(frames), clone(labelled).fit(frames).predict(frames))


@families
def test_bic_finds_the_number_of_regimes(make, draw):
    data = draw(30)
    assert min(range(1, 6), key=lambda size: make(size).fit(data).bic(data)) == 3


@pytest.mark.parametrize(
    "setting",
    [
        {"n_states": 0},
        {"n_states": 2.5},
        {"n_mixtures": "2"},
        {"covariance": "tied"},
        {"topology": "bakis"},
        {"topology": np.ones((3, 3))},
        {"topology": [[1, 1], [0, 0]]},
        {"topology": [[0.9, 0.1], [0, 1]]},
        {"skips": 1},
        {"init": HMM()},
        {"n_init": 0},
        {"variance_floor": 0},
        {"min_variance": [1, 2, 3]},
        {"min_variance": 1, "variance_floor": 0.1},
        {"max_iter": 0},
        {"tol": -1},
        {"random_state": "seed"},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(setting, draw):
    with pytest.raises(InputError, match=next(iter(setting))):
        HMM(**setting).fit(draw(1))
