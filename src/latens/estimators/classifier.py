"""Classifying whole sequences with one generative model for each class."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from latens.core.arrays import Floats, Ints
from latens.core.errors import InputError
from latens.core.executor import open_executor
from latens.core.sequences import read_sequences
from latens.core.shards import MemoryShard
from latens.estimators.base import GaussianEstimator
from latens.estimators.settings import read_probabilities


class SequenceClassifier(ClassifierMixin, BaseEstimator):
    """Fits a model to the sequences of each class, and classifies by Bayes' rule.

    Parameters
    ----------
    estimator
        Anything with `fit` and `score_sequences` for lists of arrays, such as `HMM` or
        `GaussianMixture`. It is cloned for each class. Those two then take their variance floor
        from the data of all classes, and by default set it higher and stop sooner than alone.
    priors : (classes,) or "uniform", optional
        In the order of `classes_`. By default, the classes' shares of the training sequences.
    n_jobs : int, optional
        How many classes to work on at once; by default the estimator's own `n_jobs`.

    Attributes
    ----------
    classes_ : (classes,)
    estimators_ : list
        The fitted model of each class.
    class_prior_ : (classes,)
    """

    def __init__(self, estimator: Any, *, priors: Any = None, n_jobs: int | None = None) -> None:
        self.estimator = estimator
        self.priors = priors
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to a list of sequences and a label for each."""
        if not hasattr(self.estimator, "score_sequences"):
            raise InputError(
                f"{type(self.estimator).__name__} has no score_sequences method. "
                "Give an estimator that has, such as latens.HMM or latens.GaussianMixture."
            )
        sequences = read_sequences(X, lists_are_sequences=True)
        classes, class_of = labels_of(y, len(sequences.frames))
        priors = self._priors(np.bincount(class_of))
        arrays = list(sequences.frames)
        if isinstance(self.estimator, GaussianEstimator):
            frame_counts = np.bincount(class_of, sequences.frames.lengths).tolist()
            estimators = self.estimator._rivals(sequences.frames, frame_counts)
        else:
            estimators = [clone(self.estimator) for _ in classes]

        def fit_class(index: int) -> Any:
            estimator = estimators[index]
            if "n_jobs" in estimator.get_params(deep=False):
                estimator.set_params(n_jobs=1)  # The threads are busy with the other classes.
            try:
                return estimator.fit([arrays[i] for i in np.flatnonzero(class_of == index)])
            except InputError as error:
                raise InputError(f"In class {classes.tolist()[index]!r}: {error}") from None

        with open_executor(self._n_jobs) as executor:
            self.estimators_ = list(executor.map(fit_class, map(MemoryShard, range(len(classes)))))
        self.classes_, self.class_prior_ = classes, priors
        sequences.remember_channels(self)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label of each sequence."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Floats:
        """The (sequences, classes) probabilities. For long sequences they are overconfident."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`."""
        check_is_fitted(self)
        sequences = read_sequences(X, lists_are_sequences=True)
        sequences.check_channels(self.n_features_in_, getattr(self, "feature_names_in_", None))
        arrays = list(sequences.frames)
        with open_executor(self._n_jobs) as executor:
            models = map(MemoryShard, self.estimators_)
            scores = list(executor.map(lambda model: model.score_sequences(arrays), models))
        with np.errstate(divide="ignore"):
            joint = np.column_stack(scores) + np.log(self.class_prior_)
        misfits = np.flatnonzero(joint.max(axis=1) == -np.inf)
        if len(misfits):
            raise InputError(
                f"Sequence {misfits[0]}, of {len(arrays[misfits[0]])} frames, fits the model of no "
                "class. Use fewer states, allow skips, or turn off end_in_last_state."
            )
        return log_softmax(joint, axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The fraction of sequences that are given their label in `y`."""
        return accuracy(self.predict(X), y, sample_weight)

    @property
    def _n_jobs(self) -> int | None:
        return getattr(self.estimator, "n_jobs", None) if self.n_jobs is None else self.n_jobs

    def _priors(self, counts: Ints) -> Floats:
        if self.priors is None:
            return counts / counts.sum()
        if isinstance(self.priors, str) and self.priors == "uniform":
            return np.full(len(counts), 1 / len(counts))
        return read_probabilities("priors", self.priors, counts.shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags


def labels_of(y: Any, n_sequences: int) -> tuple[NDArray[Any], Ints]:
    """The classes, and each sequence's place among them."""
    classes, class_of = _read_labels(y)
    if len(class_of) != n_sequences:
        raise InputError(
            f"X holds {n_sequences} sequence(s), but y has {len(class_of)} labels. "
            "Give a list of arrays and one label for each. If every row of an array is a "
            "sequence, pass list(X)."
        )
    return classes, class_of


def accuracy(predicted: NDArray[Any], y: Any, sample_weight: Any) -> float:
    """The fraction of the `predicted` labels that are those in `y`."""
    classes, class_of = labels_of(y, len(predicted))
    pairs = zip(predicted.tolist(), classes[class_of].tolist(), strict=True)
    return float(np.average([guess == label for guess, label in pairs], weights=sample_weight))


def _read_labels(y: Any) -> tuple[NDArray[Any], Ints]:
    """The distinct labels, sorted if they can be, and the place of each label among them."""
    if not np.iterable(y) or isinstance(y, str):
        raise InputError(f"y is {y!r}. Give a list with one label for each sequence.")
    if hasattr(y, "ndim"):
        y = np.asarray(y).reshape(-1)
    labels = np.fromiter(y, dtype=object)
    for index, label in enumerate(labels):
        if label is None or type(label).__name__ == "NAType" or label != label:
            raise InputError(f"Label {index} is missing. Label that sequence or remove it.")
    distinct = list(dict.fromkeys(labels))
    try:
        distinct = sorted(distinct)
    except TypeError:
        distinct = sorted(distinct, key=repr)
    places = {label: place for place, label in enumerate(distinct)}
    # NumPy would turn a mix of numbers and text into text, and tuples into rows.
    plain = np.array(distinct) if all(map(np.isscalar, distinct)) else None
    keeps_labels = plain is not None and plain.tolist() == distinct
    classes = np.array(distinct) if keeps_labels else np.fromiter(distinct, dtype=object)
    return classes, np.array([places[label] for label in labels], dtype=np.int64)
