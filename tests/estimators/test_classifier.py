import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from latens.core.errors import InputError
from latens.estimators.classifier import SequenceClassifier
from latens.estimators.hmm import HMM
from latens.estimators.mixture import GaussianMixture

SHAPES = {"fall": [2, 0, -2], "peak": [-2, 2, 0], "rise": [-2, 0, 2]}


def gestures(counts, channels=2, noise=0.7, seed=0):
    """Classes that visit the same levels, and differ only in the order."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(list(SHAPES), counts).tolist()
    levels = [np.repeat(SHAPES[label], rng.integers(5, 12, 3))[:, None] for label in labels]
    return [level + noise * rng.normal(size=(len(level), channels)) for level in levels], labels


def classifier(**options):
    return SequenceClassifier(HMM(3, topology="left-to-right", **options))


def test_pipelines_and_searches_take_ragged_lists():
    data, labels = gestures(9)
    assert cross_val_score(classifier(), data, labels, cv=3).min() == 1
    halve = FunctionTransformer(lambda sequences: [sequence / 2 for sequence in sequences])
    grid = {"sequenceclassifier__estimator__n_states": [1, 3]}
    search = GridSearchCV(make_pipeline(halve, classifier()), grid, cv=3).fit(data, labels)
    assert list(search.best_params_.values()) == [3]
    fitted = pickle.loads(pickle.dumps(classifier().fit(data, labels)))
    assert fitted.predict(data).tolist() == labels


@pytest.mark.parametrize(
    ("priors", "expected"),
    [(None, [0.2, 0.3, 0.5]), ("uniform", [1 / 3] * 3), ([0.9, 0.1, 0], [0.9, 0.1, 0])],
)
def test_probabilities_follow_bayes_rule(priors, expected):
    data, labels = gestures([2, 3, 5])
    model = SequenceClassifier(GaussianMixture(2), priors=priors).fit(data, labels)
    scores = [[own.log_likelihood(frames) for own in model.estimators_] for frames in data]
    joint = softmax(scores, axis=1) * expected
    assert_allclose(model.predict_proba(data), joint / joint.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("counts", [1, [1, 30, 30]], ids=["one each", "one among many"])
def test_a_large_model_generalises_from_one_example(counts):
    model = SequenceClassifier(HMM(6, n_mixtures=4, topology="left-to-right"))
    model.fit(*gestures(counts, channels=8))
    assert model.score(*gestures(20, channels=8, seed=1)) > 0.95


def test_classes_that_differ_only_in_a_small_variance_stay_apart():
    rng = np.random.default_rng(0)
    labels = np.repeat(["0.01", "0.02", "1", "2"], 6)
    data = [float(label) * rng.normal(size=100) for label in labels]
    assert cross_val_score(SequenceClassifier(HMM(2)), data, labels, cv=2).min() == 1


@pytest.mark.parametrize(
    "names", [(3, 1, 2), (0.5, 1.5, 2.5), ("صفر", "", "1"), (1, "1", 2.5), ((0, 1), (1,), (0, 2))]
)
@pytest.mark.parametrize("container", [list, pd.Series])
def test_labels_come_back_as_they_were_given(names, container):
    data, _ = gestures(2)
    labels = [name for name in names for _ in range(2)]
    model = classifier().fit(data, container(labels))
    assert model.predict(data).tolist() == labels
    assert model.score(data, container(labels[:5] + labels[:1])) == 5 / 6


def test_threads_give_the_result_of_one_job():
    data, labels = gestures(5)
    one, two = (classifier().set_params(n_jobs=n).fit(data, labels) for n in (1, 2))
    assert_array_equal(one.predict_log_proba(data), two.predict_log_proba(data))


class TypicalLength(BaseEstimator):
    def fit(self, X):
        self.length_ = np.mean([len(sequence) for sequence in X])
        return self

    def score_sequences(self, X):
        return [-abs(len(sequence) - self.length_) for sequence in X]


def test_any_estimator_that_scores_sequences_will_do():
    model = SequenceClassifier(TypicalLength()).fit([[0, 0], [0] * 9], ["short", "long"])
    assert model.predict([[1] * 8, [1] * 8]).tolist() == ["long", "long"]
    with pytest.raises(InputError, match="Ridge has no score_sequences"):
        SequenceClassifier(Ridge()).fit(*gestures(1))


def test_mistakes_are_explained():
    data, labels = gestures(1)
    with pytest.raises(InputError, match="y has 2 labels"):
        classifier().fit(data, labels[:2])
    with pytest.raises(InputError, match=r"pass list\(X\)"):
        classifier().fit(np.zeros((3, 20)), labels)
    with pytest.raises(InputError, match="Label 1 is missing"):
        classifier().fit(data, ["a", np.nan, "b"])
    with pytest.raises(InputError, match="In class 'rise': X has 2 frames"):
        classifier().fit([*data[:2], data[2][:2]], labels)
    with pytest.raises(InputError, match="Sequence 1, of 2 frames, fits the model of no class"):
        classifier(end_in_last_state=True).fit(data, labels).predict([data[0], data[0][:2]])
