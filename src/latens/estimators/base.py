"""What `HMM` and `GaussianMixture` share: fitting with restarts, and scoring."""

import inspect
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from latens.core.arrays import Floats
from latens.core.em import Fit
from latens.core.errors import InputError
from latens.core.executor import Executor, SerialExecutor, open_executor
from latens.core.ragged import Ragged
from latens.core.sequences import Sequences, read_sequences
from latens.core.settings import check_count, check_number, make_rng
from latens.core.shards import MemoryShard, shard_sequences
from latens.estimators.settings import read_variances
from latens.models.gaussian.full import FullGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.scales import (
    Scales,
    fraction_for_classes,
    fraction_for_density,
    measure_scales,
)
from latens.models.gaussian.starts import MixtureMaker
from latens.models.subsets import in_standard_order
from latens.models.training import (
    Model,
    index_of_best,
    tolerance_for_classes,
    tolerance_for_density,
    train,
)

Result = TypeVar("Result")


class GaussianEstimator(DensityMixin, BaseEstimator, ABC, Generic[Model]):
    """An estimator whose model emits Gaussian mixtures and is trained by EM."""

    covariance: str
    init: Model | None
    n_init: int
    variance_floor: float | None
    min_variance: Any
    max_iter: int
    tol: float | None
    warm_start: bool
    n_jobs: int | None
    random_state: Any

    model_: Model
    _model_type: type

    @abstractmethod
    def _sizes(self) -> dict[str, int]:
        """The settings that count Gaussians, the one that counts clusters first."""

    @abstractmethod
    def _sizes_of(self, model: Model) -> dict[str, int]:
        """Those settings as they are in `model`."""

    @abstractmethod
    def _training_data(self, sequences: Ragged, start: Model | None) -> Ragged:
        """Check what is particular to the family, and arrange the sequences for EM."""

    @abstractmethod
    def _start(
        self, data: Ragged, maker: MixtureMaker, rng: np.random.Generator, *, rough: bool
    ) -> Model:
        """A model to start EM from."""

    @abstractmethod
    def _log_likelihoods(self, sequences: Ragged) -> Floats:
        """The log likelihood of each sequence under the fitted model."""

    def fit(self, X: Any, y: Any = None, *, lengths: Any = None) -> Self:
        """Estimate the parameters by expectation-maximisation.

        Parameters
        ----------
        X : array, table, or a list of them
            Sequences of shape (time, channels) or (time,). NaN marks a missing cell.
        y : optional
            Labels, one for each item of `X`, are ignored. Anything else is taken as `lengths`.
        lengths : (sequences,), optional
            Cuts a single array into the sequences that lie end to end in it.
        """
        self._check_settings()
        sequences = cut_sequences(read_sequences(X), y, lengths)
        start = self._given_start(sequences)
        sizes = self._sizes() if start is None else self._sizes_of(start)
        _check_enough_data(sequences, *next(iter(sizes.items())))
        data = self._training_data(sequences.frames, start)
        scales = self._scales(data.values, list(sizes.values()), start)
        with open_executor(self.n_jobs) as executor:
            fit = self._best_fit(data, start, scales, executor)

        sequences.remember_channels(self)
        self.model_ = fit.model
        self.history_ = np.array(fit.history)
        self.n_iter_ = len(fit.history)
        self.converged_ = fit.converged
        self.repairs_ = fit.repairs
        if self.tol != 0 and not fit.converged:
            warnings.warn(
                f"{type(self).__name__} had not converged after max_iter={self.max_iter} "
                "iterations. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _scales(self, frames: Floats, sizes: Sequence[int], start: Model | None) -> Scales:
        scales = measure_scales(frames, sizes[0])
        if self.min_variance is None:
            fraction = self.variance_floor or fraction_for_density(len(frames) / prod(sizes))
            scales = scales.raised_to(scales.fraction_of_typical(fraction))
        else:
            scales = scales.raised_to(read_variances(self.min_variance, frames.shape[1]))
        return scales if start is None else scales.admitting(start.emissions.gaussians)

    def _best_fit(
        self, data: Ragged, start: Model | None, scales: Scales, executor: Executor
    ) -> Fit[Model]:
        shards = shard_sequences(data)
        maker = MixtureMaker(scales, full_covariance=self.covariance == "full")
        rng = make_rng(0 if self.random_state is None else self.random_state)
        seeds = rng.integers(2**63, size=self.n_init if start is None else 1)
        # The threads go to the restarts or to the shards, whichever are more.
        serial = SerialExecutor()
        across_fits = executor if len(seeds) > len(shards) else serial
        within_fit = executor if across_fits is serial and len(shards) > 1 else serial

        def restart(index: int) -> Fit[Model]:
            model = start or self._start(data, maker, make_rng(seeds[index]), rough=index > 0)
            automatic = tolerance_for_density(model.n_parameters / len(data.values))
            tol = automatic if self.tol is None else self.tol
            return train(model, shards, scales, within_fit, self.max_iter, tol)

        fits = list(across_fits.map(restart, map(MemoryShard, range(len(seeds)))))
        return fits[index_of_best([fit.model for fit in fits], shards, scales, within_fit)]

    def _rivals(self, sequences: Ragged, frame_counts: Sequence[int]) -> list[Self]:
        """Clones for classes with so many of the frames each, floored on the scale of them all.

        Otherwise the class whose few examples happened to vary most would claim every sequence.
        """
        self._check_settings()
        sizes = list((self._sizes() if self.init is None else self._sizes_of(self.init)).values())
        scales = measure_scales(in_standard_order(sequences).values, sizes[0])
        rivals = [clone(self) for _ in frame_counts]
        for rival, count in zip(rivals, frame_counts, strict=True):
            load = prod(sizes) * len(scales.floor) / count
            if self.min_variance is None:
                fraction = self.variance_floor or fraction_for_classes(load)
                rival.variance_floor = None
                rival.min_variance = scales.fraction_of_typical(fraction)
            if self.tol is None:
                rival.tol = tolerance_for_classes(load)
        return rivals

    def _check_settings(self) -> None:
        for name, value in {**self._sizes(), "n_init": self.n_init}.items():
            check_count(name, value)
        check_count("max_iter", self.max_iter)
        if self.tol not in (0, None):
            check_number("tol", self.tol, above=0)
        if self.variance_floor is not None:
            check_number("variance_floor", self.variance_floor, above=0)
            if self.min_variance is not None:
                raise InputError("variance_floor and min_variance both set the floor. Give one.")
        if self.covariance not in ("diag", "full"):
            raise InputError(f"covariance is {self.covariance!r}. Give 'diag' or 'full'.")
        if self.init is not None and not isinstance(self.init, self._model_type):
            raise InputError(
                f"init is a {type(self.init).__name__}. "
                f"Give the `model_` of a fitted {type(self).__name__}."
            )
        if self.init is not None and self.n_init > 1:
            raise InputError("With init, every restart would be the same. Leave out n_init.")

    def _given_start(self, sequences: Sequences) -> Model | None:
        """The model that `warm_start` or `init` says to go on from, which settings may not defy."""
        resuming = self.warm_start and self.__sklearn_is_fitted__()
        start = self.model_ if resuming else self.init
        if start is None:
            return None
        names = getattr(self, "feature_names_in_", None) if resuming else None
        sequences.check_channels(start.emissions.gaussians.means.shape[1], names)
        defaults = inspect.signature(type(self)).parameters
        for name, actual in self._settings_of(start).items():
            left_to_init = self.init is not None and getattr(self, name) == defaults[name].default
            if getattr(self, name) != actual and not left_to_init:
                raise InputError(
                    f"{name} is {getattr(self, name)!r}, but the model to start from has "
                    f"{actual!r}. Make them agree, or fit without init and warm_start."
                )
        return start

    def _settings_of(self, model: Model) -> dict[str, Any]:
        covariance = "full" if _is_full(model.emissions) else "diag"
        return {**self._sizes_of(model), "covariance": covariance}

    @classmethod
    def _of_model(cls, model: Model) -> Self:
        """An estimator that is ready for use, and that `fit` would start from `model`."""
        estimator = cls().set_params(init=model)
        estimator.set_params(**estimator._settings_of(model))
        estimator.model_ = model
        estimator.n_features_in_ = model.emissions.gaussians.means.shape[1]
        return estimator

    def score_sequences(self, X: Any, lengths: Any = None) -> Floats:
        """The (sequences,) log likelihoods: minus infinity for one that the model rules out."""
        return self._log_likelihoods(self._read(X, lengths).frames)

    def log_likelihood(self, X: Any, lengths: Any = None) -> float:
        """The total log likelihood."""
        return float(self.score_sequences(X, lengths).sum())

    def score(self, X: Any, y: Any = None, *, lengths: Any = None) -> float:
        """The mean log likelihood per frame. `y` and `lengths` are as in `fit`."""
        frames = cut_sequences(self._read(X), y, lengths).frames
        return float(self._log_likelihoods(frames).sum()) / len(frames.values)

    def bic(self, X: Any, lengths: Any = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        frames = self._read(X, lengths).frames
        observed = max(1, int((~np.isnan(frames.values).all(axis=1)).sum()))
        penalty = self.model_.n_parameters * np.log(observed)
        return float(penalty - 2 * self._log_likelihoods(frames).sum())

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return -2 * self.log_likelihood(X, lengths) + 2 * self.model_.n_parameters

    def _read(self, X: Any, lengths: Any = None) -> Sequences:
        check_is_fitted(self)
        sequences = cut_sequences(read_sequences(X), None, lengths)
        sequences.check_channels(self.n_features_in_, getattr(self, "feature_names_in_", None))
        return sequences

    def _map(self, function: Callable[[Ragged], Result], sequences: Ragged) -> list[Result]:
        """Apply `function` to each shard of the sequences."""
        shards = shard_sequences(sequences)
        with open_executor(self.n_jobs if len(shards) > 1 else 1) as executor:
            return list(executor.map(function, shards))

    def _sampling_rng(self, n_samples: int, random_state: Any) -> np.random.Generator:
        check_is_fitted(self)
        check_count("n_samples", n_samples)
        return make_rng(self.random_state if random_state is None else random_state)

    @property
    def _emissions(self) -> Mixtures:
        check_is_fitted(self)
        return self.model_.emissions

    def _arranged(self, values: Floats) -> Floats:
        """A read-only view of (gaussians, ...) values, with the leading axes that users see."""
        first, *others = self._sizes_of(self.model_).values()
        return read_only(values.reshape(first, *(n for n in others if n > 1), *values.shape[1:]))

    @property
    def means_(self) -> Floats:
        """The mean of each Gaussian."""
        return self._arranged(self._emissions.gaussians.means)

    @property
    def covariances_(self) -> Floats:
        """The variances of each Gaussian or, with full covariance, its matrix."""
        matrices = self._emissions.gaussians.covariances
        is_full = _is_full(self._emissions)
        return self._arranged(matrices if is_full else np.einsum("gcc->gc", matrices).copy())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = True
        return tags


def read_only(values: Floats) -> Floats:
    """A view that cannot be changed, since a model keeps results derived from its arrays."""
    view = values.view()
    view.flags.writeable = False
    return view


def _is_full(mixtures: Mixtures) -> bool:
    return type(mixtures.gaussians) is FullGaussians


def cut_sequences(sequences: Sequences, y: Any, lengths: Any) -> Sequences:
    """Apply `lengths`, which hmmlearn's users pass where scikit-learn passes labels."""
    if lengths is None and y is not None and not sequences.is_batch:
        are_labels = np.shape(y)[:1] == (len(sequences.frames.values),)
        lengths = None if are_labels else y
    return sequences if lengths is None else sequences.cut(lengths)


def _check_enough_data(sequences: Sequences, setting: str, needed: int) -> None:
    values = sequences.frames.values
    if len(values) < needed:
        raise InputError(
            f"X has {len(values)} frames, too few for {setting}={needed}. Give more data or lower "
            f"{setting}. Time runs along the first axis."
        )
    for channel in np.flatnonzero(np.isnan(values[0])):
        if np.isnan(values[:, channel]).all():
            name = repr(sequences.names[channel]) if sequences.names else channel
            raise InputError(f"Channel {name} is missing in every frame. Remove it from X.")
