import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import latens

BOTH = pytest.mark.parametrize("kind", [latens.LDMClassifier, latens.SegmentClassifier])


def rhythms(count, seed=0):
    """Two classes with the same mean and variance, which differ only in their dynamics."""
    rng, labels = np.random.default_rng(seed), np.resize(["slow", "quick"], count)
    poles = np.where(labels == "slow", 0.8, -0.8)
    return [
        lfilter([1], [1, -p], rng.normal(size=(rng.integers(30, 50), 2)), 0) for p in poles
    ], labels


@BOTH
def test_dynamics_tell_classes_apart_in_any_units_and_on_any_threads(kind):
    (x, y), (tests, truth) = rhythms(40), rhythms(60, 1)
    model = kind(n_jobs=1).fit(x, y)
    assert model.score(tests, truth) == 1
    scaled = kind(n_jobs=2).fit([1e6 * one + 3e6 for one in x], y)
    assert_allclose(
        scaled.predict_log_proba([1e6 * one + 3e6 for one in tests]),
        pickle.loads(pickle.dumps(model)).predict_log_proba(tests),
        rtol=1e-3,
        atol=1e-3,
    )


def test_only_sequences_with_stages_get_several_segments():
    x, y = rhythms(20)
    ramps = [one + np.linspace(0, 5, len(one))[:, None] for one in x]
    sizes = [latens.SegmentClassifier(max_iter=1).fit(own, y).n_segments_ for own in (x, ramps)]
    assert sizes[0] == 1 < 7 < sizes[1]


def test_an_ldm_recovers_each_class_and_scores_as_a_kalman_filter():
    truths = [
        latens.LinearGaussian(f, h, 0.06, 0.07, initial_mean=mean, initial_covariance=0.2)
        for f, h, mean in ((0.3, 0.7, 5), (0.7, 0.3, 7))
    ]
    rng = np.random.default_rng(0)
    x = [one.sample(30, random_state=rng)[0] for one in truths for _ in range(100)]
    model = latens.LDMClassifier(1, smoothing=0, max_iter=200, tol=0).fit(x, np.arange(200) // 100)
    assert_allclose(model.model_.matrix[:, 0, 0], [0.3, 0.7], atol=0.03)
    assert np.diff(model.history_).min() > -1e-6
    gaps = model.score_classes(x[:100])[:, 0].sum() - truths[0].log_likelihood(x[:100])
    assert 0 < gaps < 15


def test_the_search_finds_a_change_of_dynamics_that_an_hmm_cannot_see():
    rng, x, cuts = np.random.default_rng(0), [], []
    for take in range(80):
        cuts.append(cut := rng.integers(15, 45))
        poles = np.where(np.arange(60) < cut, 0.9, -0.9) * (-1) ** take
        x.append(y := rng.normal(size=(60, 3)) / 0.44)
        for t in range(1, 60):
            y[t] = poles[t - 1] * y[t - 1] + 0.44 * y[t]

    def miss(segmentation):
        model = latens.SegmentClassifier(2, segmentation=segmentation).fit(x, np.arange(80) % 2)
        return np.median(np.abs([(one == 0).sum() for one in model.segment(x)] - np.array(cuts)))

    whole = latens.SegmentClassifier(2, max_iter=4, tol=0).fit(x, np.arange(80) % 2)
    parts = latens.SegmentClassifier(2, max_iter=2, tol=0, warm_start=True)
    assert_allclose(
        parts.fit(x, np.arange(80) % 2).fit(x, np.arange(80) % 2).history_, whole.history_[2:]
    )
    assert miss("search") <= 2 < miss("hmm") / 2


@BOTH
def test_inputs_are_used_routed_and_required(kind):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    inputs = [rng.normal(size=(20, 1)) for _ in y]
    x = [
        lfilter([0, (-1) ** k], [1, -0.5], u, 0) + rng.normal(size=u.shape) / 9
        for k, u in zip(y, inputs, strict=True)
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(kind(), {"order": [1, 2]}, cv=2, error_score="raise")
        assert search.fit(x, y, inputs=inputs).best_score_ == 1
    with pytest.raises(latens.InputError, match="has 1 inputs, not 0"):
        search.best_estimator_.predict(x)


@BOTH
def test_one_example_one_frame_and_a_constant_channel_give_no_nan(kind):
    x, y = rhythms(20)
    x = [np.column_stack([one, np.ones(len(one))]) for one in [*x, x[0][:1], x[1][:3]]]
    model = kind(order=5).fit(x, [*y, "lone", "slow"])
    assert np.isfinite(model.predict_log_proba(x)).all()
    assert_array_equal(model.predict(x[:20]), y)


def test_a_warm_start_goes_on_and_random_starts_differ():
    x, y = rhythms(20)
    settings = {"segmentation": "hmm", "tol": 0}
    whole = latens.SegmentClassifier(max_iter=4, **settings).fit(x, y)
    parts = latens.SegmentClassifier(max_iter=2, warm_start=True, **settings).fit(x, y).fit(x, y)
    assert_allclose(parts.history_, whole.history_[2:])
    one, other = (
        latens.SegmentClassifier(init="random", random_state=seed, max_iter=1).fit(x, y).history_[0]
        for seed in (1, 2)
    )
    assert one != other
    assert max(one, other) < whole.history_[0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"order": 0}, "order is 0"),
        ({"smoothing": -1}, "0 or more"),
        ({"order": 12, "form": "canonical"}, "Use the free form"),
        ({"form": "round"}, "form is 'round'"),
        ({"n_segments": 0}, "n_segments is 0"),
        ({"segmentation": "none"}, "segmentation is"),
    ],
)
def test_settings_that_cannot_be_used(settings, cause):
    with pytest.raises(latens.InputError, match=cause):
        latens.SegmentClassifier(**settings).fit(*rhythms(4))


def test_a_fit_that_fails_leaves_no_half_of_a_model():
    x, y = rhythms(4)
    model = latens.SegmentClassifier(2).fit(x, y)
    with pytest.raises(latens.InputError, match="limit of 128"):
        model.set_params(n_segments=9).fit([np.tile(one, 70) for one in x], y)
    with pytest.raises(NotFittedError):
        model.predict(x)


def test_gaps_are_refused_by_name():
    x, y = rhythms(4)
    x[2][3, 0] = np.nan
    with pytest.raises(latens.InputError, match="takes no NaN"):
        latens.LDMClassifier().fit(x, y)
