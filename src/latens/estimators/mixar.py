"""The mixture of autoregressions as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from latens.core.arrays import Floats, Ints
from latens.core.em import Fit
from latens.core.errors import InputError
from latens.core.executor import Executor, open_executor
from latens.core.ragged import Ragged
from latens.core.sequences import Sequences, read_sequences
from latens.core.settings import check_count, check_number, make_rng
from latens.estimators.base import cut_sequences
from latens.models.hmm.future import Forecast, mixture_quantile
from latens.models.mixar import future
from latens.models.mixar.lags import scored_offsets, shard_series
from latens.models.mixar.model import MixARModel
from latens.models.mixar.selection import Sizes, candidates, compare_sizes, log_likelihood
from latens.models.mixar.starts import Start, start_model
from latens.models.mixar.training import train
from latens.models.subsets import in_standard_order
from latens.models.training import tolerance_for_density

Size = int | str | Sequence[int]

# What "auto" chooses from, and the frames that it wants for each parameter.
_AUTOMATIC = {
    "n_components": (1, 2, 3, 4, 6, 8),
    "order": (0, 1, 2, 3, 4, 5, 6, 8, 10, 12),
    "gate_order": (0, 1, 2, 3, 4, 6),
}
_FRAMES_PER_PARAMETER = 5
_MOST_COMPONENTS, _HIGHEST_ORDER = 4096, 512
_MOST_MOMENTS = 10**8
_WARM_UP = 500


class MixAR(DensityMixin, BaseEstimator):
    """A mixture of autoregressions, weighted by softmax gates that look at the past.

    The first ``max(order, gate_order)`` frames of each sequence are taken as given, not scored.

    Parameters
    ----------
    n_components, order, gate_order : int, list of int, or "auto"
        The number of autoregressions, their lags, and the lags that the gates see. With a
        `gate_order` of 0 the weights are constant: the MAR model. BIC chooses from a list.
    n_init : int
        The likeliest of so many fits is kept.
    max_iter : int
    tol : float, optional
        Stop once an iteration gains less, in nats per frame. 0 runs every iteration. By default
        it follows the parameters per frame.
    warm_start : bool
        Go on from the last fit.
    n_jobs : int, optional
        Threads; by default one for each core. The model does not depend on it.
    random_state : int or generator, optional
        Seeds the starts, and sampling. Fits without one are repeatable too.

    Attributes
    ----------
    n_components_, order_, gate_order_ : int
    intercepts_, variances_ : (components, channels)
    coefficients_ : (components, channels, order)
    gate_intercepts_ : (components,)
    gate_coefficients_ : (components, channels, gate_order)
        Lag 1 comes first, and all are in the units of the data.
    bics_ : dict
        From each (n_components, order, gate_order) that a choice tried to its BIC, the best first.
    model_, history_, n_iter_, converged_, repairs_
    """

    model_: MixARModel
    _floor: Floats

    def __init__(
        self,
        n_components: Size = 8,
        order: Size = 10,
        gate_order: Size = 10,
        *,
        n_init: int = 1,
        max_iter: int = 500,
        tol: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.order = order
        self.gate_order = gate_order
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, lengths: Any = None) -> Self:
        """Estimate the parameters by generalised EM.

        Parameters
        ----------
        X : array, table, or a list of them
            Sequences of shape (time, channels) or (time,), without gaps.
        y, lengths : optional
            As for `HMM.fit`.
        """
        allowed = self._check_settings()
        sequences = _complete(cut_sequences(read_sequences(X), y, lengths))
        data, bics = in_standard_order(sequences.frames), {}
        resuming = self.warm_start and self.__sklearn_is_fitted__()
        if resuming:
            allowed = [self._sizes_to_resume(sequences, allowed)]
        allowed = _affordable(allowed, data)
        _refuse_constants(sequences)
        seeds = make_rng(self.random_state or 0).integers(2**63, size=self.n_init).tolist()
        with open_executor(self.n_jobs, tasks=len(shard_series(data, 0))) as executor:
            if len(allowed) > 1:
                bics = compare_sizes(
                    data, allowed, partial(self._best_fit, seeds=seeds, executor=executor)
                )
            sizes = next(iter(bics or allowed))
            if resuming:
                start = Start(self.model_, self._floor)
            else:
                start = start_model(data, *sizes, make_rng(seeds[0]))
            if resuming or self.n_init == 1:
                fit = self._train(start, data, executor)
            else:
                fit, _ = self._best_fit(data, sizes, seeds, executor)
                # Another start's floor may be the lower, and a warm start must not raise it.
                start = Start(fit.model, np.minimum(start.floor, fit.model.variances.min(axis=0)))

        sequences.remember_channels(self)
        self.model_, self.bics_, self._floor = fit.model, bics, start.floor
        self.n_components_, self.order_, self.gate_order_ = sizes
        self.history_, self.n_iter_ = np.array(fit.history), len(fit.history)
        self.converged_, self.repairs_ = fit.converged, fit.repairs
        if self.tol != 0 and not fit.converged:
            warnings.warn(
                f"MixAR had not converged after max_iter={self.max_iter} iterations. "
                "Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def score_samples(self, X: Any) -> Any:
        """The (time,) log density of each frame given those before it. NaN for those not scored."""
        sequences = self._read(X)
        frames, densities = sequences.frames, self._log_densities(sequences.frames)
        times = np.arange(len(frames.values)) - np.repeat(frames.offsets[:-1], frames.lengths)
        values = np.full(len(times), np.nan)
        values[times >= self.model_.memory] = densities.values
        return sequences.like_input(values)

    def score_sequences(self, X: Any, lengths: Any = None) -> Floats:
        """The (sequences,) log likelihoods."""
        densities = self._log_densities(self._read(X, None, lengths).frames)
        return np.add.reduceat(densities.values, densities.offsets[:-1])

    def log_likelihood(self, X: Any, lengths: Any = None) -> float:
        """The total log likelihood."""
        return float(self.score_sequences(X, lengths).sum())

    def score(self, X: Any, y: Any = None, *, lengths: Any = None) -> float:
        """The mean log likelihood per scored frame. `y` and `lengths` are as in `fit`."""
        return float(self._log_densities(self._read(X, y, lengths).frames).values.mean())

    def bic(self, X: Any, lengths: Any = None) -> float:
        """The Bayesian information criterion: lower is better, if the same frames are scored."""
        densities = self._log_densities(self._read(X, None, lengths).frames).values
        return float(self.model_.n_parameters * np.log(len(densities)) - 2 * densities.sum())

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Akaike's information criterion, likewise."""
        return -2 * self.log_likelihood(X, lengths) + 2 * self.model_.n_parameters

    def predictive(self, X: Any) -> Any:
        """The distribution of each scored frame given those before it, and last of the next one.

        Returns
        -------
        Predictive, or a list of them for a list of sequences
            The `weights`, `means` and `deviations` of the components, the `mean`, and `density`.
        """
        sequences, model = self._read(X, scored=0), self.model_
        pasts = (future.pasts_of(frames, model.memory) for frames in sequences.frames)
        results = [future.predictive(model, past) for past in pasts]
        return results if sequences.is_batch else results[0]

    def forecast(
        self, X: Any, horizon: int = 1, *, level: float = 0.95, n_paths: int = 4000
    ) -> Any:
        """The distribution of the `horizon` frames that follow a sequence.

        The first step is exact. Later ones come from `n_paths` simulated futures.

        Returns
        -------
        Forecast, or a list of them for a list of sequences
            `mean`, `std`, `lower` and `upper` are (horizon, channels), and the interval covers
            `level`. `state_probabilities` is (horizon, components).
        """
        check_count("horizon", horizon)
        check_count("n_paths", n_paths, lowest=2)
        check_count("horizon times n_paths", horizon * n_paths, highest=10**8)
        check_number("level", level, above=0, below=1)
        sequences = self._read(X, scored=0)
        results = [self._forecast(frames, horizon, level, n_paths) for frames in sequences.frames]
        return results if sequences.is_batch else results[0]

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Floats, Ints]:
        """Draw one sequence, after a warm-up: (n_samples, channels) frames and their components."""
        check_is_fitted(self)
        check_count("n_samples", n_samples)
        rng = make_rng(self.random_state if random_state is None else random_state)
        frames, components = self._simulate(self.model_.centre, _WARM_UP + n_samples, 1, rng)
        return frames[0, -n_samples:], components[0, -n_samples:]

    @property
    def coefficients_(self) -> Floats:
        """The weights of each channel's own lags."""
        return self._model.coefficients[..., 1:].copy()

    @property
    def intercepts_(self) -> Floats:
        """What each component predicts after zeros."""
        model = self._model
        pull = 1 - self.coefficients_.sum(axis=2)
        return model.scale * model.coefficients[..., 0] + model.centre * pull

    @property
    def variances_(self) -> Floats:
        """Those of the errors of the predictions."""
        return self._model.variances * self._model.scale**2

    @property
    def gate_coefficients_(self) -> Floats:
        """The weights of the lags in each component's logit."""
        model = self._model
        shape = model.n_components, model.gate_order, model.n_channels
        return (model.gates[:, 1:].reshape(shape) / model.scale).mT

    @property
    def gate_intercepts_(self) -> Floats:
        """The logits after zeros. Without gates, the logarithms of the weights."""
        return self._model.gates[:, 0] - self.gate_coefficients_.sum(axis=2) @ self._model.centre

    @property
    def _model(self) -> MixARModel:
        check_is_fitted(self)
        return self.model_

    def _check_settings(self) -> list[Sizes]:
        check_count("n_init", self.n_init)
        check_count("max_iter", self.max_iter)
        if self.tol not in (0, None):
            check_number("tol", self.tol, above=0)
        return candidates([_options(name, getattr(self, name)) for name in Sizes._fields])

    def _sizes_to_resume(self, sequences: Sequences, allowed: list[Sizes]) -> Sizes:
        sequences.check_channels(self.n_features_in_, getattr(self, "feature_names_in_", None))
        sizes = Sizes(self.n_components_, self.order_, self.gate_order_)
        if sizes not in allowed:
            raise InputError(
                f"The model to start from has {sizes}, unlike the settings. "
                "Make them agree, or fit without warm_start."
            )
        return sizes

    def _train(self, start: Start, data: Ragged, executor: Executor) -> Fit[MixARModel]:
        model, floor = start
        automatic = tolerance_for_density(model.n_parameters / len(data.values))
        tol = automatic if self.tol is None else self.tol
        return train(model, shard_series(data, model.memory), floor, executor, self.max_iter, tol)

    def _best_fit(
        self, data: Ragged, sizes: Sizes, seeds: list[int], executor: Executor
    ) -> tuple[Fit[MixARModel], float]:
        shards = shard_series(data, sizes.memory)
        fits = (self._train(start_model(data, *sizes, make_rng(s)), data, executor) for s in seeds)
        scored = ((fit, log_likelihood(fit.model, shards, executor)) for fit in fits)
        return max(scored, key=lambda pair: pair[1])

    def _read(self, X: Any, y: Any = None, lengths: Any = None, scored: int = 1) -> Sequences:
        needed = self._model.memory + scored
        sequences = _complete(cut_sequences(read_sequences(X), y, lengths))
        sequences.check_channels(self.n_features_in_, getattr(self, "feature_names_in_", None))
        if (lengths := sequences.frames.lengths).min() < needed:
            raise InputError(
                f"Sequence {lengths.argmin()} has {lengths.min()} frames, and this model needs "
                f"{needed}. Give a longer one, or fit lower orders."
            )
        return sequences

    def _log_densities(self, frames: Ragged) -> Ragged:
        shards = shard_series(frames, self.model_.memory)
        with open_executor(self.n_jobs, tasks=len(shards)) as executor:
            parts = [part.values for part in executor.map(self.model_.log_densities, shards)]
        return Ragged(np.concatenate(parts), scored_offsets(frames, self.model_.memory))

    def _simulate(
        self, past: Floats, length: int, n_paths: int, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        paths, components = future.simulate(self.model_, past, length, n_paths, rng)
        if not (np.abs(paths) < 1e150).all():
            raise InputError("The model is unstable, and its paths overflow. Take fewer steps.")
        return paths, components

    def _forecast(self, frames: Floats, horizon: int, level: float, n_paths: int) -> Forecast:
        model, tail = self.model_, (1 - level) / 2
        past = frames[len(frames) - model.memory :]
        paths, _ = self._simulate(past, horizon, n_paths, make_rng(self.random_state or 0))
        ahead = paths[:, model.memory :]
        lower, upper = np.quantile(ahead, [tail, 1 - tail], axis=0)
        first = future.predictive(model, past[None])
        weights = first.weights[..., None]
        lower[0] = mixture_quantile(weights, first.means[0], first.deviations, tail)[0]
        upper[0] = -mixture_quantile(weights, -first.means[0], first.deviations, tail)[0]
        # The moments of each path's next mixture are steadier than those of its draws.
        mean, std = np.empty_like(lower), np.empty_like(lower)
        shares = np.empty((horizon, model.n_components))
        for step in range(horizon):
            own = future.predictive(model, paths[:, step : step + model.memory])
            mean[step], shares[step] = own.mean.mean(axis=0), own.weights.mean(axis=0)
            squares = own.deviations**2 + (own.means - mean[step]) ** 2
            std[step] = np.sqrt(np.einsum("pk,pkc->c", own.weights, squares) / n_paths)
        return Forecast(mean, std, lower, upper, shares)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.three_d_array = True
        return tags


def _options(name: str, value: Any) -> list[int]:
    if isinstance(value, str) and value == "auto":
        return list(_AUTOMATIC[name])
    values = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    limits = (1, _MOST_COMPONENTS) if name == "n_components" else (0, _HIGHEST_ORDER)
    for one in values or [value]:
        check_count(name, one, *limits)
    return sorted(set(map(int, values)))


def _affordable(allowed: list[Sizes], data: Ragged) -> list[Sizes]:
    """Those that the data can support, or else the smallest if it can be fitted at all."""
    n_channels = data.values.shape[1]

    def n_scored(sizes: Sizes) -> int:
        return int(scored_offsets(data, sizes.memory)[-1])

    least = min(allowed)
    if n_scored(least) < (needed := least.n_components * (least.order + 2)):
        raise InputError(
            f"X has {n_scored(least)} frames after the first {least.memory} of each sequence, and "
            f"n_components={least.n_components} with order={least.order} needs {needed}. Give more "
            "data, or lower those and gate_order. Time runs along the first axis."
        )
    if least.n_components * (1 + least.gate_order * n_channels) ** 2 > _MOST_MOMENTS:
        raise InputError(
            f"Gates that see {least.gate_order} lags of {n_channels} channels are too large to "
            "fit. Lower gate_order. Time runs along the first axis."
        )
    return [
        sizes
        for sizes in allowed
        if n_scored(sizes) * n_channels >= _FRAMES_PER_PARAMETER * sizes.n_parameters(n_channels)
    ] or [least]


def _complete(sequences: Sequences) -> Sequences:
    frames = sequences.frames
    if np.isnan(frames.values).any():
        row = np.isnan(frames.values).any(axis=1).argmax()
        index = frames.offsets.searchsorted(row, "right") - 1
        raise InputError(
            f"{f'Sequence {index}' if sequences.is_batch else 'X'} has NaN in frame "
            f"{row - frames.offsets[index]}, and MixAR cannot predict across a gap. "
            "Pass the stretches between the gaps as a list."
        )
    return sequences


def _refuse_constants(sequences: Sequences) -> None:
    for channel in np.flatnonzero(np.ptp(sequences.frames.values, axis=0) == 0):
        name = repr(sequences.names[channel]) if sequences.names else channel
        raise InputError(f"Channel {name} is constant, with nothing to predict. Remove it from X.")
