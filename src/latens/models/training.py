"""Training and comparing models that emit Gaussian mixtures."""

from collections.abc import Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from latens.core.arrays import Floats
from latens.core.em import Fit, Update, accumulate, run_em
from latens.core.executor import Executor
from latens.core.ragged import Ragged
from latens.core.shards import Shard
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.scales import Scales, relative_variances

_TRIAL_ITERATIONS = 5

# A start stays in the race if repeating its last gain would put it this far ahead.
_WORTHWHILE_LEAD = 2e-3

# In nats per frame. Rounding must not choose between two fits that are the same but for order.
_CLEAR_LEAD = 1e-5


class GaussianModel(Protocol):
    """A model of sequences whose frames come from Gaussian mixtures."""

    @property
    def emissions(self) -> Mixtures:
        """The mixtures."""

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""

    def statistics(self, sequences: Ragged, /) -> Any:
        """The E-step. The result includes the `moments` of the emissions."""

    def updated(self, statistics: Any, floor: Floats) -> Update[Self]:
        """The M-step, with variances of at least the (channels,) `floor`."""


Model = TypeVar("Model", bound=GaussianModel)


def train(
    model: Model,
    shards: Sequence[Shard[Ragged]],
    scales: Scales,
    executor: Executor,
    max_iter: int,
    tol: float = 0.0,
) -> Fit[Model]:
    """Run EM from `model`."""

    def maximise(current: Model, statistics: Any) -> Update[Model]:
        return current.updated(statistics, scales.floor)

    return run_em(model, shards, maximise, executor=executor, max_iter=max_iter, tol=tol)


def tolerance_for_density(parameters_per_frame: float) -> float:
    """A gain per frame far below the half nat that each parameter gains from noise alone."""
    return float(np.clip(2e-3 * parameters_per_frame, 1e-5, 1e-2))


def tolerance_for_classes(means_per_frame: float) -> float:
    """A looser one for models that compete, whose last gains change no decision."""
    return float(np.clip(0.05 * means_per_frame, 1e-4, 1e-2))


def most_promising(starts: Sequence[Model], sample: Ragged, scales: Scales) -> Model:
    """Race the starts on `sample` for a few iterations, dropping those that cannot catch up."""
    models = list(starts)
    previous = np.full(len(models), -np.inf)
    for rounds_left in reversed(range(_TRIAL_ITERATIONS)):
        if len(models) == 1:
            break
        trials = [(model, model.statistics(sample)) for model in models]
        merits = np.array([_merit(*trial, scales) for trial in trials])
        hopeful = 2 * merits - previous > merits.max() + _WORTHWHILE_LEAD
        kept = sorted({_leader(merits), *np.flatnonzero(hopeful & (rounds_left > 0)).tolist()})
        models = [models[i].updated(trials[i][1], scales.floor).model for i in kept]
        previous = merits[kept]
    return models[0]


def index_of_best(
    models: Sequence[GaussianModel],
    shards: Sequence[Shard[Ragged]],
    scales: Scales,
    executor: Executor,
) -> int:
    """Which model is most likely, not counting what Gaussians gain by collapsing to the floor."""
    if len(models) == 1:
        return 0
    merits = [_merit(model, accumulate(model, shards, executor), scales) for model in models]
    return _leader(np.array(merits))


def _leader(merits: Floats) -> int:
    return int(np.argmax(merits >= merits.max() - _CLEAR_LEAD))


def _merit(model: GaussianModel, statistics: Any, scales: Scales) -> float:
    """In nats per frame."""
    gaussians = model.emissions.gaussians
    collapsed_axes = (relative_variances(gaussians, scales.floor) < 1.01).sum(axis=1)
    # What a frame gains on one such axis over a frame of a typical Gaussian.
    windfall = max(0.0, 0.5 + 0.5 * np.log(scales.typical / scales.floor).max())
    unearned = windfall * (gaussians.occupancy(statistics.moments) @ collapsed_axes)
    return float(statistics.log_likelihood - unearned) / statistics.n_frames
