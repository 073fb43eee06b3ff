"""Training and comparing models that emit Gaussian mixtures."""

from collections.abc import Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from latens.core.arrays import Floats
from latens.core.em import Fit, Update, accumulate, run_em
from latens.core.executor import Executor, SerialExecutor
from latens.core.ragged import Ragged
from latens.core.shards import MemoryShard, Shard
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.scales import Scales, relative_variances

_TRIAL_ITERATIONS = 4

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


def most_promising(starts: Sequence[Model], sample: Ragged, scales: Scales) -> Model:
    """Train each start briefly on `sample`, and return the best of the results."""
    shards, executor = [MemoryShard(sample)], SerialExecutor()
    models = [train(start, shards, scales, executor, _TRIAL_ITERATIONS).model for start in starts]
    return models[index_of_best(models, shards, scales, executor)]


def index_of_best(
    models: Sequence[GaussianModel],
    shards: Sequence[Shard[Ragged]],
    scales: Scales,
    executor: Executor,
) -> int:
    """Which model is most likely, not counting what Gaussians gain by collapsing to the floor."""
    if len(models) == 1:
        return 0
    merits = np.array([_merit(model, shards, scales, executor) for model in models])
    return int(np.argmax(merits >= merits.max() - _CLEAR_LEAD))


def _merit(
    model: GaussianModel, shards: Sequence[Shard[Ragged]], scales: Scales, executor: Executor
) -> float:
    statistics = accumulate(model, shards, executor)
    gaussians = model.emissions.gaussians
    collapsed_axes = (relative_variances(gaussians, scales.floor) < 1.01).sum(axis=1)
    # What a frame gains on one such axis over a frame of a typical Gaussian.
    windfall = max(0.0, 0.5 * (1 - np.log(scales.fraction)))
    unearned = windfall * (gaussians.occupancy(statistics.moments) @ collapsed_axes)
    return float(statistics.log_likelihood - unearned) / statistics.n_frames
