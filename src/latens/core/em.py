"""The EM loop that trains every model family."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

from latens.core.executor import Executor
from latens.core.shards import Shard

# A fall per frame that single-precision scoring can explain.
_ROUNDING = 1e-5


class Statistics(Protocol):
    """Sufficient statistics. Those of two data sets add up to those of their union."""

    @property
    def log_likelihood(self) -> float:
        """The total over the data, under the model that gathered them."""

    @property
    def n_frames(self) -> int:
        """How many frames were seen."""

    def __add__(self, other: Self) -> Self: ...


Stats = TypeVar("Stats", bound=Statistics)
Stats_co = TypeVar("Stats_co", bound=Statistics, covariant=True)
Data = TypeVar("Data")
Data_contra = TypeVar("Data_contra", contravariant=True)


class Trainable(Protocol[Data_contra, Stats_co]):
    """An immutable model that can turn data into statistics."""

    def statistics(self, data: Data_contra, /) -> Stats_co:
        """The E-step on one shard."""


Model = TypeVar("Model")
TrainableModel = TypeVar("TrainableModel", bound=Trainable[Any, Any])


@dataclass(frozen=True)
class Repairs:
    """What an M-step did where the data could not settle a parameter.

    Attributes
    ----------
    floored : int
        Variances that were held at the floor.
    unchanged : int
        Gaussians and rows of transitions that saw no data, and kept their values.
    revived : int
        Starved components that were replaced by half of a heavy one.
    """

    floored: int = 0
    unchanged: int = 0
    revived: int = 0

    def __add__(self, other: "Repairs") -> "Repairs":
        return Repairs(
            self.floored + other.floored,
            self.unchanged + other.unchanged,
            self.revived + other.revived,
        )


@dataclass(frozen=True)
class Update(Generic[Model]):
    """The result of an M-step.

    Attributes
    ----------
    model
        No less likely than the model that it replaces.
    repairs : Repairs
    revival : Update, optional
        The same with its starved components revived. That can lower the likelihood, so the loop
        tries it and keeps it only if it does not.
    """

    model: Model
    repairs: Repairs = Repairs()
    revival: "Update[Model] | None" = None

    def inside(
        self, build: Callable[[Model], TrainableModel], repairs: Repairs
    ) -> "Update[TrainableModel]":
        """The update of a larger model that `build` makes from this part, with more `repairs`."""
        revival = None if self.revival is None else self.revival.inside(build, repairs)
        return Update(build(self.model), self.repairs + repairs, revival)


@dataclass(frozen=True)
class Fit(Generic[Model]):
    """A trained model, and how training went.

    Attributes
    ----------
    model
    history : tuple of float
        The total log likelihood going into each iteration.
    converged : bool
        Whether the gain fell below the tolerance. The iteration cap and a fall do not count.
    repairs : Repairs
        What the last iteration floored or left unchanged, and the revivals of all iterations.
    """

    model: Model
    history: tuple[float, ...]
    converged: bool
    repairs: Repairs


def accumulate(
    model: Trainable[Data, Stats], shards: Iterable[Shard[Data]], executor: Executor
) -> Stats:
    """The statistics of all shards, added in a fixed order so that every run rounds alike."""
    return executor.total(model.statistics, shards)


def run_em(
    model: TrainableModel,
    shards: Sequence[Shard[Any]],
    maximise: Callable[[TrainableModel, Any], Update[TrainableModel]],
    *,
    executor: Executor,
    max_iter: int,
    tol: float = 0.0,
    callback: Callable[[Fit[TrainableModel]], None] | None = None,
) -> Fit[TrainableModel]:
    """Improve `model` by expectation-maximisation.

    Parameters
    ----------
    model
        The starting point.
    shards
        The training data.
    maximise
        The M-step: from a model and its statistics to an `Update`.
    executor
    max_iter : int
    tol : float
        Stop once an iteration gains less than this, in nats per frame. 0 runs every iteration.
    callback : optional
        Receives the fit so far after each iteration, for progress reports and checkpoints.
    """
    fit = Fit(model, (), converged=False, repairs=Repairs())
    update = Update(model)
    revived = 0
    while len(fit.history) < max_iter and not fit.converged:
        taken, statistics = _expect(update, shards, executor, fit.history)
        revived += taken.repairs.revived
        settled = taken is update and _has_settled(fit.history, statistics, tol)
        update = maximise(taken.model, statistics)
        history = (*fit.history, statistics.log_likelihood)
        fit = Fit(update.model, history, settled, update.repairs + Repairs(revived=revived))
        if callback is not None:
            callback(fit)
    return fit


def _expect(
    update: Update[TrainableModel],
    shards: Sequence[Shard[Any]],
    executor: Executor,
    history: tuple[float, ...],
) -> tuple[Update[TrainableModel], Statistics]:
    if update.revival is not None:
        statistics = accumulate(update.revival.model, shards, executor)
        if statistics.log_likelihood >= history[-1]:
            return update.revival, statistics
    return update, accumulate(update.model, shards, executor)


def _has_settled(history: tuple[float, ...], statistics: Statistics, tol: float) -> bool:
    if not history or tol == 0:
        return False
    gain = (statistics.log_likelihood - history[-1]) / statistics.n_frames
    return -_ROUNDING < gain < tol
