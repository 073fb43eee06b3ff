"""Generalised EM for MixAR models, with Newton steps of the gates that are checked first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from latens.core.arrays import Floats
from latens.core.em import Fit, Repairs, Update, run_em
from latens.core.executor import Executor
from latens.core.ragged import Ragged
from latens.core.shards import Shard
from latens.models.mixar.model import MixARModel, MixARStatistics
from latens.models.mixar.update import newton_step, revived, starved_components, update_model

_FIRST_DAMPING, _LEAST_DAMPING = 0.01, 1e-6
# Iterations between two attempts at a revival.
_PAUSE = 8
# Iterations that share one measurement of the gates' curvature.
_CURVATURE_USES = 4


@dataclass(frozen=True, eq=False)
class _Climber:
    """A model, and what the steps that were tried on the way to it have taught."""

    model: MixARModel
    damping: float = _FIRST_DAMPING
    pause: int = 0
    gate_moments: Floats | None = None
    uses: int = 0

    def statistics(self, sequences: Ragged) -> MixARStatistics:
        return self.model.statistics(sequences, curvature=self.uses == 0)

    def updated(self, statistics: MixARStatistics, floor: Floats, tol: float) -> Update["_Climber"]:
        """The safe step, with a bolder one as its revival, which the loop tries first."""
        if self.uses and self.gate_moments is not None:  # The bound's own part never changes.
            statistics = replace(statistics, gate_moments=self.gate_moments)
        safe = update_model(self.model, statistics, floor)
        plain = _Climber(safe.model, self.damping, max(self.pause - 1, 0))
        starved = starved_components(self.model, statistics.occupancy)
        if starved.any() and not self.pause:
            plain = replace(plain, pause=_PAUSE)
            bold = replace(plain, model=revived(safe.model, statistics.occupancy, starved))
            return Update(plain, safe.repairs, Update(bold, Repairs(revived=int(starved.sum()))))
        if self.model.has_gates:
            step = newton_step(self.model, statistics, self.damping)
            # The loop stops only after a safe step, and so not while this one promises a gain.
            if (step * statistics.gate_gradient).sum() / 2 > tol * statistics.n_frames:
                model = replace(safe.model, gates=self.model.gates + step)
                damping = max(self.damping / 3, _LEAST_DAMPING)
                uses = (self.uses + 1) % _CURVATURE_USES
                bold = _Climber(model, damping, plain.pause, statistics.gate_moments, uses)
                warier = replace(plain, damping=min(30 * self.damping, 1.0))
                return Update(warier, safe.repairs, Update(bold))
        return Update(plain, safe.repairs)


def train(
    model: MixARModel,
    shards: Sequence[Shard[Ragged]],
    floor: Floats,
    executor: Executor,
    max_iter: int,
    tol: float = 0.0,
    callback: Callable[[Fit[MixARModel]], None] | None = None,
) -> Fit[MixARModel]:
    """Run EM from `model`, with standard variances of at least the (channels,) `floor`."""

    def of_model(fit: Fit[_Climber]) -> Fit[MixARModel]:
        return Fit(fit.model.model, fit.history, fit.converged, fit.repairs)

    fit = run_em(
        _Climber(model),
        shards,
        lambda climber, statistics: climber.updated(statistics, floor, tol),
        executor=executor,
        max_iter=max_iter,
        tol=tol,
        callback=None if callback is None else lambda fit: callback(of_model(fit)),
    )
    return of_model(fit)
