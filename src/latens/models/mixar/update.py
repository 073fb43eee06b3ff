"""The M-step of a MixAR model, and the revival of its starved components."""

from dataclasses import replace

import numpy as np

from latens.core.arrays import Bools, Floats
from latens.core.em import Repairs, Update
from latens.core.jit import kernel
from latens.models.mixar.model import MixARModel, MixARStatistics, error_filters

# In frames. Below it, moments are rounding noise.
_UNSEEN_OCCUPANCY = 1e-6
# A donor has this many times the frames that it takes to determine a component.
_DONOR_SURPLUS = 4
# How far the halves of a split component move apart, in standard deviations each way.
_SPLIT_STEP = 0.3


def update_model(
    model: MixARModel, statistics: MixARStatistics, floor: Floats
) -> Update[MixARModel]:
    """A model that is no less likely, with standard variances of at least the (channels,) `floor`.

    Gates that see the past climb a quadratic lower bound (Böhning, 1992). Other weights are exact.
    """
    occupancy = statistics.occupancy
    seen = occupancy > _UNSEEN_OCCUPANCY
    moments = statistics.moments / np.where(seen, occupancy, np.inf)[:, None, None, None]
    coefficients = regress(model.coefficients, moments, _rounding(model))
    variances = squared_errors(coefficients, moments)
    # A variance that is lost in rounding falls only part of the way, until the precision is double.
    lowest = np.maximum(floor, np.minimum(_rounding(model) * model.magnitudes, model.variances))
    if model.has_gates:
        gates = model.gates + 2 * _solve(
            statistics.gate_moments[-1], statistics.gate_gradient, _rounding(model)
        )
    else:
        gates = np.zeros_like(model.gates)
        gates[:, 0] = np.log(np.maximum(occupancy / occupancy.sum(), 1e-30))
    updated = replace(
        model,
        coefficients=coefficients,
        variances=np.where(seen[:, None], np.maximum(variances, lowest), model.variances),
        gates=gates,
        regressors=np.where(seen[:, None, None, None], moments[..., :-1, :-1], model.regressors),
    )
    return Update(updated, Repairs(int((variances < floor)[seen].sum()), int((~seen).sum())))


def newton_step(model: MixARModel, statistics: MixARStatistics, damping: float) -> Floats:
    """A change of the gates that is far longer than the bound's, and may overshoot.

    Each gate has its own curvature, doubled because its rivals move too. `damping` adds that share
    of the bound's curvature.
    """
    own, bound = statistics.gate_moments[:-1], statistics.gate_moments[-1] / 2
    return _solve(2 * own + damping * bound, statistics.gate_gradient, _rounding(model))


def regress(start: Floats, moments: Floats, caution: float) -> Floats:
    """The (..., 1 + order) least-squares coefficients. What is left open stays at `start`."""
    gradient = np.einsum("...ij,...j->...i", moments[..., :-1, :], error_filters(start))
    return start + _solve(moments[..., :-1, :-1], gradient, caution)


def squared_errors(coefficients: Floats, moments: Floats) -> Floats:
    """Those of the predictions, summed as the moments are."""
    filters = error_filters(coefficients)
    return np.einsum("...i,...ij,...j->...", filters, moments, filters)


def starved_components(model: MixARModel, occupancy: Floats) -> Bools:
    """Those with too few frames to determine them, if another has frames to spare."""
    needed = model.order + 2
    return (occupancy < needed) & (occupancy.max() >= _DONOR_SURPLUS * needed)


def revived(model: MixARModel, occupancy: Floats, starved: Bools) -> MixARModel:
    """With half of the heaviest component in the place of each `starved` one."""
    occupancy = np.where(starved, 0, occupancy)
    parts = {
        name: getattr(model, name).copy()
        for name in ("coefficients", "variances", "gates", "regressors")
    }
    for idle in np.flatnonzero(starved):
        donor = occupancy.argmax()
        occupancy[[idle, donor]] = occupancy[donor] / 2
        parts["gates"][donor, 0] -= np.log(2)
        for part in parts.values():
            part[idle] = part[donor]
        step = _SPLIT_STEP * np.sqrt(parts["variances"][donor])
        parts["coefficients"][[idle, donor], :, 0] += [step, -step]
    return replace(model, **parts)


def _rounding(model: MixARModel) -> float:
    """The relative error of its statistics, generously."""
    return 3e-7 if model.dtype == np.float32 else 1e-14


def _solve(matrices: Floats, vectors: Floats, caution: float) -> Floats:
    """For one symmetric matrix, or one for each of the (..., size) vectors."""
    size = vectors.shape[-1]
    solutions = np.array(vectors, order="C")
    _eliminate(
        np.array(matrices, order="C").reshape(-1, size, size), solutions.reshape(-1, size), caution
    )
    return solutions


@kernel
def _eliminate(matrices: Floats, vectors: Floats, caution: float) -> None:
    """Overwrite the matrices with their factors and the vectors with the solutions.

    A diagonal is raised by a fraction of itself, and an unknown that the earlier ones explain to
    within that fraction stays at zero. Both only shorten a step, whatever the units.
    """
    size = vectors.shape[1]
    least = np.empty(size)
    for a in matrices:
        for i in range(size):
            least[i] = caution * a[i, i] + 1e-100
            a[i, i] += least[i]
        for i in range(size):
            a[i, i] = 1 / a[i, i] if a[i, i] > least[i] else 0.0
            for j in range(i + 1, size):
                factor = a[i, j] * a[i, i]
                for k in range(j, size):
                    a[j, k] -= factor * a[i, k]
    for n in range(len(vectors)):
        a, x = matrices[n % len(matrices)], vectors[n]
        for i in range(size):
            for j in range(i + 1, size):
                x[j] -= a[i, j] * a[i, i] * x[i]
        for i in range(size - 1, -1, -1):
            for j in range(i + 1, size):
                x[i] -= a[i, j] * x[j]
            x[i] *= a[i, i]
