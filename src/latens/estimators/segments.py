"""Classifying whole sequences with linear dynamic models."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from latens.core.arrays import Floats, Ints
from latens.core.errors import InputError
from latens.core.executor import open_executor
from latens.core.ragged import Ragged, even_spans
from latens.core.sequences import Sequences, read_sequences
from latens.core.settings import check_amount, check_choice, check_count, make_rng
from latens.core.shards import SHARD_FRAMES, MemoryShard
from latens.estimators.classifier import SequenceClassifier, accuracy, labels_of
from latens.estimators.hmm import HMM
from latens.models.hmm.model import HiddenMarkovModel
from latens.models.hmm.trellis import Arcs, viterbi
from latens.models.linear.records import Records
from latens.models.segments.model import Segments
from latens.models.segments.schedule import Guided, joined, resegmented, train
from latens.models.segments.search import GUIDE_ONLY, Pruning, best_paths
from latens.models.segments.training import LARGEST_BLOCK, Form, Learner, Plan

_FRAMES_PER_SEGMENT, _MOST_SEGMENTS, _USUAL_ORDER = 4, 16, 16
# In nats. Any sequence may end early, as a short one must, at this cost for each segment missed.
_MISSED_SEGMENT = 30.0
_GUIDE_ITERATIONS = 10
_FRAMES_PER_SLOPE = 7
# The variance of a channel's mean along the sequences, over what chance would give.
_CLEAR_STAGES = 2.5
_LEAST_ORDER = 3  # An oscillation and a level.


class _DynamicClassifier(ClassifierMixin, BaseEstimator, ABC):
    """All classes are trained together, so that they share a start, a floor and a prior."""

    __metadata_request__fit: ClassVar = {"inputs": True}
    __metadata_request__predict: ClassVar = {"inputs": True}
    __metadata_request__predict_proba: ClassVar = {"inputs": True}
    __metadata_request__predict_log_proba: ClassVar = {"inputs": True}
    __metadata_request__score: ClassVar = {"inputs": True, "sample_weight": None}

    order: int | None
    form: Form | None
    init: str
    variance_floor: float
    smoothing: float | None
    max_iter: int
    tol: float
    warm_start: bool
    n_jobs: int | None
    random_state: Any

    model_: Segments
    _carries: ClassVar[bool]

    @property
    @abstractmethod
    def _searches(self) -> bool:
        """Whether the model finds its own paths."""

    @abstractmethod
    def _fit_guides(self, frames: Ragged, class_of: Ints) -> int:
        """Prepare `_guide`, and give the number of regimes."""

    @abstractmethod
    def _guide(self, index: int, frames: Ragged) -> tuple[Arcs, Ints]:
        """A class's graph, whose columns are regimes, and the (rows,) nodes of a path for each."""

    def fit(self, X: Any, y: Any, *, inputs: Any = None) -> Self:
        """Fit to a list of (time, channels) sequences, a label for each, and any (time, inputs)."""
        check_choice("init", self.init, ("data", "random"))
        check_count("max_iter", self.max_iter)
        check_amount("tol", self.tol)
        goes_on = self.warm_start and hasattr(self, "model_")
        sequences, controls = self._read(X, inputs, is_fitted=goes_on)
        frames, m = sequences.frames, sequences.n_channels
        classes, class_of = labels_of(y, len(frames))
        order = min(max(m, _LEAST_ORDER), _USUAL_ORDER) if self.order is None else self.order
        check_count("order", order)
        smoothing = _FRAMES_PER_SLOPE * (order + 1) if self.smoothing is None else self.smoothing
        form = self.form or ("canonical" if m <= order <= LARGEST_BLOCK * m else "free")
        plan = Plan(order, m, form, self._carries, self.variance_floor, smoothing)
        if goes_on and not np.array_equal(classes, self.classes_):
            raise InputError("A warm start needs the same classes as the last fit.")

        if goes_on and order != self.model_.system.order:
            raise InputError("A warm start needs the same order as the last fit.")
        # A fit that fails must not leave its guides beside an earlier model.
        if not goes_on and hasattr(self, "model_"):
            del self.model_

        n_regimes = 0 if goes_on else self._fit_guides(frames, class_of)
        examples = [
            self._example(index, frames.take(own[span]), controls.take(own[span]))
            for index, own in enumerate(np.flatnonzero(class_of == i) for i in range(len(classes)))
            for span in even_spans(frames.lengths[own], SHARD_FRAMES)
        ]
        with open_executor(self.n_jobs) as executor:
            if not goes_on:
                rng = make_rng(self.random_state or 0) if self.init == "random" else None
                self._learner = Learner.start(joined(examples), n_regimes, plan, executor, rng)
            elif self._searches:
                examples = resegmented(self.model_, examples, executor)
            self._learner, fit = train(
                self._learner, examples, executor, self.max_iter, self.tol, resegment=self._searches
            )
        sequences.remember_channels(self)
        self.classes_: NDArray[Any] = classes
        self.class_prior_ = np.bincount(class_of) / len(class_of)
        self.model_ = self._learner.segments
        self.history_, self.n_iter_ = np.array(fit.history), len(fit.history)
        self.converged_ = fit.converged
        return self

    def score_classes(self, X: Any, *, inputs: Any = None) -> Floats:
        """The (sequences, classes) log likelihoods, each along the class's best path."""
        return np.column_stack([scores for scores, _ in self._decode(X, inputs)[1]])

    def predict(self, X: Any, *, inputs: Any = None) -> NDArray[Any]:
        """The most probable label of each sequence."""
        best = self.predict_log_proba(X, inputs=inputs).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any, *, inputs: Any = None) -> Floats:
        """The (sequences, classes) probabilities. For long sequences they are overconfident."""
        return np.exp(self.predict_log_proba(X, inputs=inputs))

    def predict_log_proba(self, X: Any, *, inputs: Any = None) -> Floats:
        """The logarithms of `predict_proba`."""
        return log_softmax(self.score_classes(X, inputs=inputs) + np.log(self.class_prior_), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, inputs: Any = None) -> float:
        """The fraction of sequences that are given their label in `y`."""
        return accuracy(self.predict(X, inputs=inputs), y, sample_weight)

    def _decode(self, X: Any, inputs: Any) -> tuple[Ragged, list[tuple[Floats, Ints]]]:
        """The frames, and for each class the (sequences,) scores and the (rows,) nodes."""
        check_is_fitted(self, "model_")
        sequences, controls = self._read(X, inputs, is_fitted=True)
        pruning = Pruning() if self._searches else GUIDE_ONLY

        def decode(index: int) -> tuple[Floats, Ints]:
            return best_paths(
                self.model_, *self._example(index, sequences.frames, controls), pruning
            )

        with open_executor(self.n_jobs) as executor:
            found = list(executor.map(decode, map(MemoryShard, range(len(self.classes_)))))
        return sequences.frames, found

    def _example(self, index: int, frames: Ragged, controls: Ragged) -> Guided:
        arcs, nodes = self._guide(index, frames)
        return Guided(
            arcs, Records.of(frames.values, controls.values, offsets=frames.offsets), nodes
        )

    def _read(self, X: Any, inputs: Any, *, is_fitted: bool) -> tuple[Sequences, Ragged]:
        sequences = read_sequences(X, lists_are_sequences=True)
        controls = frames = sequences.frames
        if inputs is None:
            controls = frames.with_values(frames.values[:, :0])
        else:
            controls = read_sequences(inputs, lists_are_sequences=True).frames
        if not np.array_equal(controls.offsets, frames.offsets):
            raise InputError("The inputs must be as many and as long as the sequences of X.")
        if np.isnan(frames.values).any() or np.isnan(controls.values).any():
            raise InputError(f"{type(self).__name__} takes no NaN. Fill the gaps, or use an HMM.")
        if is_fitted:
            sequences.check_channels(self.n_features_in_, getattr(self, "feature_names_in_", None))
            if (given := controls.values.shape[1]) != (wanted := self.model_.system.n_inputs):
                raise InputError(
                    f"The model has {wanted} inputs, not {given}. Pass inputs= as in fit. Inside "
                    "scikit-learn's tools that needs enable_metadata_routing=True in set_config."
                )
        return sequences, controls

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class LDMClassifier(_DynamicClassifier):
    """One stable linear system for each class, with noise means and a learned initial state.

    Parameters
    ----------
    order : int, optional
        The size of the state. By default the number of channels, from 3 to 16.
    form : "free" or "canonical"
    init : "data" or "random"
        The start is deterministic, unless its noise covariances are to be drawn at random.
    variance_floor : float
        The least output noise, as a share of the variance within classes.
    smoothing : float, optional
        In frames, how far each class is drawn to one system fitted to them all. By default 7 for
        each state and 7 more, and 0 is plain EM.
    max_iter : int
    tol : float
        Stop when an iteration gains less than this, in nats per frame. 0 runs every iteration.
    warm_start : bool
        Go on from the last fit.
    n_jobs : int, optional
    random_state : int or NumPy generator, optional
        For a random `init`.

    Attributes
    ----------
    classes_, class_prior_ : (classes,)
    model_ : Segments
        With a regime for each class.
    history_ : (n_iter_,)
        The total log likelihood going into each iteration.
    n_iter_ : int
    converged_ : bool
    """

    _carries = False

    def __init__(
        self,
        order: int | None = None,
        *,
        form: Form | None = "free",
        init: str = "data",
        variance_floor: float = 0.01,
        smoothing: float | None = None,
        max_iter: int = 50,
        tol: float = 1e-3,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.order = order
        self.form = form
        self.init = init
        self.variance_floor = variance_floor
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def _searches(self) -> bool:
        return False

    def _fit_guides(self, frames: Ragged, class_of: Ints) -> int:
        return int(class_of.max()) + 1

    def _guide(self, index: int, frames: Ragged) -> tuple[Arcs, Ints]:
        node, weight = np.zeros(1, np.int64), np.zeros(1)
        loop = Arcs(node + index, node, node, weight, weight, weight)
        return loop, np.zeros(len(frames.values), np.int64)


class SegmentClassifier(_DynamicClassifier):
    """A chain of linear systems for each class, with the state carried from one to the next.

    Parameters
    ----------
    n_segments : int, optional
        In each chain. By default one for every four frames of the typical sequence, up to 16, or
        one in all if no channel's mean changes along the sequences.
    segmentation : "search" or "hmm"
        Frames first get their segments from an HMM. The search improves on that by dynamic
        programming: after every two iterations of training, and in every prediction.
    form : "canonical" or "free", optional
        By default canonical, unless some channel would then head no state, or more than four.
    order, init, variance_floor, smoothing, max_iter, tol, warm_start, n_jobs, random_state
        As for `LDMClassifier`, with segments in place of classes.

    Attributes
    ----------
    n_segments_ : int
    guides_ : list of HiddenMarkovModel
    model_ : Segments
        With the regimes of each class in turn.
    classes_, class_prior_, history_, n_iter_, converged_
        As for `LDMClassifier`.
    """

    _carries = True

    def __init__(
        self,
        n_segments: int | None = None,
        order: int | None = None,
        *,
        form: Form | None = None,
        segmentation: str = "search",
        init: str = "data",
        variance_floor: float = 0.1,
        smoothing: float | None = None,
        max_iter: int = 20,
        tol: float = 1e-2,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_segments = n_segments
        self.order = order
        self.form = form
        self.segmentation = segmentation
        self.init = init
        self.variance_floor = variance_floor
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state

    def segment(self, X: Any, *, inputs: Any = None) -> list[Ints]:
        """Each sequence's (time,) segments, in the chain of its likeliest class."""
        frames, found = self._decode(X, inputs)
        best = np.argmax(
            [scores for scores, _ in found] + np.log(self.class_prior_)[:, None], axis=0
        )
        spans = zip(best, frames.offsets, frames.offsets[1:], strict=False)
        return [found[index][1][first:stop] for index, first, stop in spans]

    @property
    def _searches(self) -> bool:
        return self.segmentation == "search"

    def _fit_guides(self, frames: Ragged, class_of: Ints) -> int:
        check_choice("segmentation", self.segmentation, ("search", "hmm"))
        size = _count_segments(frames, class_of) if self.n_segments is None else self.n_segments
        check_count("n_segments", size)
        # Repeated frames let even the shortest sequence show every state to the HMM.
        stretched = [one.repeat(-(-size // len(one)), axis=0) for one in frames]
        hmm = HMM(
            size, topology="left-to-right", end_in_last_state=True,
            max_iter=_GUIDE_ITERATIONS, tol=0, n_jobs=self.n_jobs,
        )  # fmt: skip
        fitted = SequenceClassifier(hmm).fit(stretched, class_of).estimators_
        self.guides_: list[HiddenMarkovModel] = [one.model_ for one in fitted]
        self.n_segments_ = size
        return size * len(fitted)

    def _guide(self, index: int, frames: Ragged) -> tuple[Arcs, Ints]:
        hmm, nodes = self.guides_[index], np.arange(self.n_segments_)
        arcs = replace(hmm.arcs, log_final=-_MISSED_SEGMENT * nodes[::-1])
        path = viterbi(arcs, frames.with_values(hmm.emissions.log_likelihoods(frames.values))).nodes
        # Free moves, or a class that runs to its last segment at once would pay less than others.
        free = np.zeros_like(arcs.log_weights)
        return replace(arcs, columns=nodes + index * len(nodes), log_weights=free), path


def _count_segments(frames: Ragged, class_of: Ints) -> int:
    """As the lengths suggest, or one if the sequences of a class share no stages."""
    size = int(np.clip(np.median(frames.lengths) // _FRAMES_PER_SEGMENT, 1, _MOST_SEGMENTS))
    places = (frames.lengths[:, None] * (np.arange(size) + 0.5) / size).astype(int)
    samples, ratios = frames.values[frames.offsets[:-1, None] + places].astype(float), []
    for own in (samples[class_of == index] for index in np.flatnonzero(np.bincount(class_of) > 1)):
        between, within = (
            len(own) * own.mean(axis=0).var(axis=0),
            own.var(axis=0, ddof=1).mean(axis=0),
        )
        ratios.append(between / np.where(within > 0, within, np.inf))
    return size if not ratios or np.mean(ratios, axis=0).max() > _CLEAR_STAGES else 1
