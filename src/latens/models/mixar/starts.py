"""Where training starts: linear predictors of short windows, and a floor for the variances."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.core.ragged import Ragged
from latens.models.mixar.lags import BLOCK_FRAMES, Lagged, regression_rows
from latens.models.mixar.model import MixARModel
from latens.models.mixar.update import regress, squared_errors

# A window has so many frames for each parameter, and borrows a few from the whole.
_FRAMES_PER_PARAMETER, _BORROWED_FRAMES = 4, 0.01
_WINDOWS_PER_COMPONENT, _FEWEST_WINDOWS = 3, 15
_SAMPLE_BLOCKS = 8
_OUTLYING = 30

# The lowest floor: over the error of a linear predictor, and over the variance of the data.
_LOWEST_FRACTION, _LOWEST_VARIANCE = 1e-6, 1e-12
_CAUTION = 1e-13


class Start(NamedTuple):
    """A model to train, and the (channels,) floor of its variances in its standard units."""

    model: MixARModel
    floor: Floats


def start_model(
    sequences: Ragged, n_components: int, order: int, gate_order: int, rng: np.random.Generator
) -> Start:
    """Each component is the linear predictor of one window, and the gates are equal.

    The windows come from all over the sequences, and range from the best predicted to the worst.
    Some sequence must be longer than both orders.
    """
    centre, scale = _standard_units(sequences.values)
    lagged = Lagged(sequences, max(order, gate_order), centre, scale)
    spans = lagged.spans()
    whole = _moments(lagged, spans[:: -(-len(spans) // _SAMPLE_BLOCKS)], order).mean(axis=0)
    linear = regress(np.zeros((len(scale), 1 + order)), whole, _CAUTION)

    count = max(_WINDOWS_PER_COMPONENT * n_components, _FEWEST_WINDOWS)
    width = min(_FRAMES_PER_PARAMETER * (order + 2), -(-len(lagged) // 2))
    firsts = (np.arange(count) + rng.random(count)) * (len(lagged) - width + 1) // count
    windows = [slice(first, first + width) for first in firsts.astype(int).tolist()]
    own = _moments(lagged, windows, order)
    moments = own + _BORROWED_FRAMES / width * (whole - own)
    coefficients = regress(linear, moments, _CAUTION)
    variances = squared_errors(coefficients, own) * width / max(width - order - 1, 1)

    overall = squared_errors(linear, whole)
    typical = np.minimum(overall, np.median(variances, axis=0))
    # A component could fit a few frames exactly. With many frames for each, that is no danger.
    fraction = np.clip((width * n_components / len(lagged)) ** 2, _LOWEST_FRACTION, 0.5)
    rounding = (_resolution(sequences.values) / scale) ** 2 / (2 * np.pi)
    floor = np.maximum(np.maximum(fraction * typical, rounding), _LOWEST_VARIANCE)

    variances = np.maximum(variances, floor)
    ranked = np.argsort(np.log(variances).sum(axis=1), kind="stable")
    chosen = ranked[(2 * np.arange(n_components) + 1) * count // (2 * n_components)]
    # Unless one component is wide enough for the outliers, all would widen alike and stay alike.
    widest = variances[chosen[-1]]
    variances[chosen[-1]] = np.where(overall > _OUTLYING * widest, overall, widest)
    gates = np.zeros((n_components, 1 + gate_order * len(scale)))
    regressors = np.ascontiguousarray(moments[chosen, :, :-1, :-1])
    model = MixARModel(centre, scale, coefficients[chosen], variances[chosen], gates, regressors)
    return Start(model, floor)


def with_floor(start: Start, floor: Floats) -> Start:
    """With variances of at least a (channels,) `floor` in the units of the data."""
    raised = np.maximum(start.floor, floor / start.model.scale**2)
    return Start(replace(start.model, variances=np.maximum(start.model.variances, raised)), raised)


def _moments(lagged: Lagged, spans: list[slice], order: int) -> Floats:
    """The (spans, channels, order + 2, order + 2) mean products."""
    places = regression_rows(len(lagged.scale), order, lagged.memory)
    blocks = (lagged.rows(span, np.float64)[places] for span in spans)
    return np.array([block @ block.mT / block.shape[-1] for block in blocks])


def _standard_units(values: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of each channel, with 1 for a constant one."""
    centre = values.mean(axis=0, dtype=np.float64)
    blocks = (values[t : t + BLOCK_FRAMES] - centre for t in range(0, len(values), BLOCK_FRAMES))
    squares = sum(np.einsum("tc,tc->c", block, block) for block in blocks)
    varies = values.max(axis=0) > values.min(axis=0)
    return centre, np.where(varies & (squares > 0), np.sqrt(squares / len(values)), 1.0)


def _resolution(values: Floats) -> Floats:
    """The least step between the values of each channel, if it looks as if they were rounded to it.

    No component may be narrower, or one that only repeats the last value would win without limit.
    """
    steps = np.diff(np.sort(values[:: len(values) // BLOCK_FRAMES + 1], axis=0), axis=0)
    least = np.where(steps > 0, steps, np.inf).min(axis=0, initial=np.inf)
    return np.where(least < np.inf, least, 0.0).astype(np.float64)
