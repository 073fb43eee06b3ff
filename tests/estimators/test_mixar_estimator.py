import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from statsmodels.tsa.ar_model import AutoReg

import latens
from latens import MixAR


def threshold_series(length, seed=0, sign=1):
    x = np.random.default_rng(seed).normal(0, 0.5, length)
    for t in range(1, length):
        x[t] += 0.8 * x[t - 1] - 1 if x[t - 1] > 0 else 1 - 0.5 * x[t - 1]
    return sign * x


X = threshold_series(3000)


@pytest.fixture(scope="module")
def model():
    return MixAR(2, 1, 1).fit(X)


def test_a_threshold_autoregression_is_recovered(model):
    slopes = model.gate_coefficients_.ravel()
    order = np.argsort(slopes)
    assert model.converged_
    assert model.intercepts_.ravel()[order] == pytest.approx([1, -1], abs=0.06)
    assert model.coefficients_.ravel()[order] == pytest.approx([-0.5, 0.8], abs=0.06)
    assert model.variances_.ravel() == pytest.approx(0.25, abs=0.03)
    assert np.diff(model.gate_intercepts_) / np.diff(slopes) == pytest.approx(0, abs=0.03)


def test_one_component_is_the_linear_autoregression_of_statsmodels():
    ours, peer = MixAR(1, 3, 0).fit(X + 7), AutoReg(X + 7, 3).fit()
    assert np.append(ours.intercepts_, ours.coefficients_) == pytest.approx(peer.params, abs=1e-4)
    assert ours.log_likelihood(X + 7) == pytest.approx(peer.llf, abs=0.01)
    assert ours.bic(X + 7) == pytest.approx(peer.bic, abs=0.02)
    ahead, wanted = ours.forecast(X + 7, 5, n_paths=20_000), peer.get_prediction(3000, 3004)
    assert ahead.mean[:, 0] == pytest.approx(wanted.predicted_mean, abs=0.02)
    assert ahead.std[:, 0] == pytest.approx(wanted.se_mean, abs=0.02)
    assert np.hstack([ahead.lower, ahead.upper]) == pytest.approx(wanted.conf_int(), abs=0.07)
    assert ahead.lower[0, 0] == pytest.approx(wanted.conf_int()[0, 0], abs=1e-4)


@pytest.mark.parametrize(("factor", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e7)])
def test_other_units_give_the_same_model(model, factor, offset):
    other = MixAR(2, 1, 1).fit(factor * X + offset)
    assert other.coefficients_ == pytest.approx(model.coefficients_, abs=1e-3)
    assert other.variances_ / factor**2 == pytest.approx(model.variances_, rel=1e-3)
    assert other.score(factor * X + offset) + np.log(factor) == pytest.approx(
        model.score(X), abs=1e-3
    )


def test_the_noise_of_a_nearly_pure_tone_is_measured():
    tone = np.sin(0.3 * np.arange(5000)) + 1e-5 * np.random.default_rng(0).normal(size=5000)
    wanted = AutoReg(tone, 4).fit().sigma2
    assert MixAR(1, 4, 0).fit(tone).variances_.item() == pytest.approx(wanted, rel=1e-3)


@pytest.mark.parametrize("spike", [1e3, 1e6])
def test_one_wild_value_does_not_spoil_the_fit(spike):
    spoilt = np.where(np.arange(len(X)) == 900, spike, X)
    assert MixAR(4, 1, 1).fit(spoilt).score(X) > MixAR(1, 1, 0).fit(X).score(X)


def test_predictive_densities_are_those_that_score_and_bound_the_next_value():
    frames = np.column_stack([X, np.roll(X, 1) + threshold_series(3000, 1)])[:800]
    model = MixAR(3, 1, 2).fit(frames)
    scores = model.score_samples(frames)
    assert np.isnan(scores[:2]).all()
    densities = model.predictive(frames[:-1]).density(frames[2:])
    assert np.log(densities) == pytest.approx(scores[2:], abs=1e-3)
    last, ahead = model.predictive(frames), model.forecast(frames, level=0.8)
    below = last.weights[-1] @ norm.cdf(ahead.upper, last.means[-1], last.deviations)
    assert below == pytest.approx(0.9)
    assert ahead.mean[0] == pytest.approx(last.mean[-1])
    drawn, _ = model.sample(20_000, random_state=0)
    assert model.score(drawn) == pytest.approx(model.score(frames), abs=0.1)


def test_intervals_cover_what_they_promise(model):
    pieces = threshold_series(6000, 5).reshape(300, 20)
    forecasts = model.forecast(list(pieces[:, :17]), 3, level=0.8, n_paths=500)
    inside = [
        (one.lower[:, 0] < x) & (x < one.upper[:, 0])
        for one, x in zip(forecasts, pieces[:, 17:], strict=True)
    ]
    assert np.mean(inside, axis=0) == pytest.approx(0.8, abs=0.07)


def test_bic_finds_the_sizes_on_the_same_frames():
    chosen = MixAR("auto", "auto", "auto").fit(X[:1000])
    assert (chosen.n_components_, chosen.order_, chosen.gate_order_) == (2, 1, 1)
    assert chosen.bics_[1, 2, 0] == pytest.approx(AutoReg(X[:1000], 2, hold_back=12).fit().bic)
    noise = MixAR([1, 2], [0, 1, 2], [0, 1]).fit(np.random.default_rng(0).normal(size=500))
    assert next(iter(noise.bics_)) == (1, 0, 0)


def test_mar_beats_every_linear_model_of_the_ibm_prices(shared):
    x = pd.read_csv(shared / "data/series/ibm_series_b.csv")["close"].to_numpy(float)
    linear = [AutoReg(x, p, t, hold_back=8).fit().bic for p in range(1, 9) for t in "nc"]
    assert MixAR(2, 1, 0).fit(x[7:]).bic(x[7:]) < min(linear) - 10


def test_threads_and_the_order_of_sequences_change_nothing():
    sequences = [np.tile(X, 14), X[:500], np.tile(X[::-1], 12)]
    one = MixAR(3, 2, 2, max_iter=4, tol=0, n_jobs=1).fit(sequences)
    two = clone(one).set_params(n_jobs=2).fit(sequences[::-1])
    assert np.array_equal(one.history_, two.history_)
    assert one.score_sequences(sequences) == pytest.approx([*map(one.log_likelihood, sequences)])


def test_a_warm_start_goes_on_from_the_last_fit():
    model = MixAR(2, 1, 1, max_iter=3, tol=0, warm_start=True).fit(X)
    reached = model.log_likelihood(X)
    assert model.fit(X).history_[0] == pytest.approx(reached)
    with pytest.raises(latens.InputError, match="agree"):
        model.set_params(order=2).fit(X)


def test_it_works_in_scikit_learn(model):
    assert pickle.loads(pickle.dumps(model)).score(X) == model.score(X)
    search = GridSearchCV(MixAR(2, 1), {"gate_order": [0, 1]}, cv=2).fit(X[:, None])
    assert search.best_params_ == {"gate_order": 1}
    signs = [1, -1] * 20
    sequences = [threshold_series(80, seed, sign) for seed, sign in enumerate(signs)]
    classifier = latens.SequenceClassifier(MixAR(2, 1, 1)).fit(sequences[:20], signs[:20])
    assert classifier.score(sequences[20:], signs[20:]) == 1


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, np.where(np.arange(3000) == 7, np.nan, X), "NaN in frame 7"),
        ({}, np.full(500, 0.1), "constant"),
        ({}, X[:50], "needs 96"),
        ({"order": "auto"}, X[:5], "0 frames"),
        ({"order": -1}, X, "order is -1"),
        ({"gate_order": []}, X, "gate_order"),
        ({"n_components": "many"}, X, "n_components"),
    ],
)
def test_bad_input_is_explained(settings, data, message):
    with pytest.raises(latens.InputError, match=message):
        MixAR(**settings).fit(data)


def test_a_sequence_with_nothing_to_score_is_refused(model):
    with pytest.raises(latens.InputError, match="Sequence 1 has 1 frames"):
        model.score_sequences([X, X[:1]])
