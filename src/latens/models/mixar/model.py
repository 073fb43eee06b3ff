"""The MixAR model: its likelihood, and the statistics that improve it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.ragged import Ragged
from latens.models.mixar import passes
from latens.models.mixar.lags import Lagged, aligned, regression_rows

# Beyond this ratio of a prediction's squared terms to its squared error, single precision fails.
_MOST_CANCELLATION = 1e5


@dataclass(frozen=True, eq=False)
class MixARStatistics:
    """Sums over the scored frames, in the model's standard units.

    Attributes
    ----------
    log_likelihood : float
    n_frames : int
    moments : (components, channels, order + 2, order + 2)
        Of a channel's 1, lags and value, weighted by the responsibilities.
    gate_gradient : (components, gate inputs)
    gate_moments : (components + 1, gate inputs, gate inputs)
        Of the gates' inputs: weighted by g (1 - g) for each gate g, and last unweighted.
        These two are left at zero where the gates see no past or have no choice.
    """

    log_likelihood: float
    n_frames: int
    moments: Floats
    gate_gradient: Floats
    gate_moments: Floats

    def __add__(self, other: "MixARStatistics") -> "MixARStatistics":
        return MixARStatistics(
            self.log_likelihood + other.log_likelihood,
            self.n_frames + other.n_frames,
            self.moments + other.moments,
            self.gate_gradient + other.gate_gradient,
            self.gate_moments + other.gate_moments,
        )

    @property
    def occupancy(self) -> Floats:
        """The (components,) frames that each is responsible for."""
        return self.moments[:, 0, 0, 0]


class Block(NamedTuple):
    """Some scored frames, as a model sees them.

    Attributes
    ----------
    span : slice
        Their place among the scored frames.
    rows : (rows, time)
        As `Lagged.rows` gives them.
    shares : (2, components, time)
        The gates' probabilities, and the responsibilities.
    log_densities : (time,)
        In standard units.
    """

    span: slice
    rows: Floats
    shares: Floats
    log_densities: Floats


@dataclass(frozen=True, eq=False)
class MixARModel:
    """Each component predicts every channel from its own past. The gates see that of all channels.

    The parameters describe standard units: the data less `centre`, over `scale`.

    Attributes
    ----------
    centre, scale : (channels,)
    coefficients : (components, channels, 1 + order)
        The intercept, and then the weights of lags 1, 2 and so on.
    variances : (components, channels)
    gates : (components, 1 + gate_order * channels)
        The weights, in each logit, of 1, of every channel at lag 1, at lag 2 and so on.
    regressors : (components, channels, 1 + order, 1 + order)
        The mean outer product of 1 and the lags, over the frames that a component learned from.
    """

    centre: Floats
    scale: Floats
    coefficients: Floats
    variances: Floats
    gates: Floats
    regressors: Floats

    @property
    def n_components(self) -> int:
        """The number of autoregressions."""
        return len(self.gates)

    @property
    def n_channels(self) -> int:
        """The number of channels."""
        return len(self.scale)

    @property
    def order(self) -> int:
        """How many lags the predictions use."""
        return int(self.coefficients.shape[2]) - 1

    @property
    def gate_order(self) -> int:
        """How many lags the gates use."""
        return (int(self.gates.shape[1]) - 1) // self.n_channels

    @property
    def memory(self) -> int:
        """How many frames at the start of a sequence are taken as given, and not scored."""
        return max(self.order, self.gate_order)

    @property
    def has_gates(self) -> bool:
        """Whether the weights of the components depend on the past."""
        return self.gate_order > 0 and self.n_components > 1

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return self.coefficients.size + self.variances.size + self.gates[1:].size

    @property
    def places(self) -> Ints:
        """(channels, order + 2): the rows of a block that each channel's regression uses."""
        return regression_rows(self.n_channels, self.order, self.memory)

    @cached_property
    def magnitudes(self) -> Floats:
        """The (components, channels) sums of the mean squares of a prediction's terms."""
        return np.einsum("kci,kcii->kc", self.coefficients**2, self.regressors)

    @cached_property
    def dtype(self) -> Any:
        """That of the blocks: single precision, unless predictions are too exact for it."""
        is_exact = (self.magnitudes > _MOST_CANCELLATION * self.variances).any()
        return np.float64 if is_exact else np.float32

    def lagged(self, sequences: Ragged) -> Lagged:
        """The frames of (time, channels) sequences that this model scores."""
        return Lagged(sequences, self.memory, self.centre, self.scale)

    def blocks(self, lagged: Lagged) -> Iterator[Block]:
        """Score the frames, a cache's worth at a time."""
        dtype, places, (gates, filters, constants) = self.dtype, self.places, self._terms
        for span in lagged.spans():
            rows = lagged.rows(span, dtype)
            work = aligned((2 * len(gates) + 3, rows.shape[1]), dtype)
            shares, peaks, ratios = work[:-3].reshape(2, len(gates), -1), work[-3:-1], work[-1]
            np.dot(gates, rows[: gates.shape[1]], out=shares[0])
            passes.log_shares(shares, peaks, rows, places, filters, constants)
            passes.normalise(np.exp(shares, out=shares), ratios)
            yield Block(span, rows, shares, np.log(ratios) + (peaks[1] - peaks[0]))

    def log_densities(self, sequences: Ragged) -> Ragged:
        """Of each frame given those before it: (time - memory,) for each sequence, or none."""
        lagged = self.lagged(sequences)
        values = np.empty(len(lagged))
        for block in self.blocks(lagged):
            values[block.span] = block.log_densities
        return Ragged(values - np.log(self.scale).sum(), lagged.offsets)

    def statistics(self, sequences: Ragged, *, curvature: bool = True) -> MixARStatistics:
        """The E-step on (time, channels) sequences, in memory that does not grow with them.

        Without `curvature`, the costly `gate_moments` are left at zero.
        """
        lagged, (n_components, n_inputs) = self.lagged(sequences), self.gates.shape
        pairs, cells = _pairs(self.n_channels, self.order, self.memory)
        gate_pairs, gate_cells = _triangle(n_inputs)
        moments = np.zeros((n_components, len(pairs)))
        gradient = np.zeros((n_components, n_inputs))
        gate_moments = np.zeros((n_components + 1, len(gate_pairs)))
        total = -len(lagged) * np.log(self.scale).sum()
        for _, rows, shares, log_densities in self.blocks(lagged):
            total += np.add.reduce(log_densities, dtype=np.float64)
            work = aligned((2 * n_components + 4, rows.shape[1]), rows.dtype)
            surprises, doubts, products = work[:n_components], work[n_components:-3], work[-3:]
            passes.add_moments(moments, shares[1], rows, pairs, products)
            if self.has_gates:
                passes.gate_weights(shares, surprises, doubts)
                passes.add_moments(gradient, surprises, rows, gate_pairs[:n_inputs], products)
            if self.has_gates and curvature:
                passes.add_moments(gate_moments, doubts, rows, gate_pairs, products)
        return MixARStatistics(
            float(total), len(lagged), moments[:, cells], gradient, gate_moments[:, gate_cells]
        )

    def to_arrays(self) -> dict[str, Floats]:
        """The parameters by name, for a model file."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Self:
        """The reverse. Raises ValueError if they do not fit together: kernels do not check."""
        model = cls(*(np.array(arrays[field.name], np.float64, order="C") for field in fields(cls)))
        k, channels, taps = model.coefficients.shape
        _, n_inputs = model.gates.shape
        shapes = [array.shape for array in model.to_arrays().values()]
        wanted = [(channels,), (channels,), (k, channels, taps), (k, channels), (k, n_inputs)]
        fits = shapes == [*wanted, (k, channels, taps, taps)] and min(k, channels, taps, n_inputs)
        if not fits or (n_inputs - 1) % channels:
            raise ValueError("the parts of a MixAR model do not fit together")
        is_finite = all(np.isfinite(array).all() for array in model.to_arrays().values())
        if not is_finite or min(model.variances.min(), model.scale.min()) <= 0:
            raise ValueError("a MixAR model's parameters are out of range")
        return model

    @cached_property
    def _terms(self) -> list[Floats]:
        """The gates, and the filters and constants of `log_shares`."""
        filters = error_filters(self.coefficients) / np.sqrt(2 * self.variances)[..., None]
        constants = -0.5 * np.log(2 * np.pi * self.variances).sum(axis=1)
        return [one.astype(self.dtype, order="C") for one in (self.gates, filters, constants)]


def error_filters(coefficients: Floats) -> Floats:
    """The (..., order + 2) weights of 1, the lags and the value in the error of a prediction."""
    return np.concatenate([-coefficients, np.ones_like(coefficients[..., :1])], axis=-1)


@cache
def _triangle(size: int) -> tuple[Ints, Ints]:
    """The (pairs, 2) distinct cells of a symmetric matrix by rows, and each cell's pair."""
    upper = np.triu_indices(size)
    cells = np.empty((size, size), dtype=np.int64)
    cells[upper] = cells.T[upper] = np.arange(len(upper[0]))
    return np.column_stack(upper), cells


@cache
def _pairs(n_channels: int, order: int, memory: int) -> tuple[Ints, Ints]:
    """The same for the moments of all channels, as pairs of a block's rows."""
    pairs, cells = _triangle(order + 2)
    rows = regression_rows(n_channels, order, memory)[:, pairs].reshape(-1, 2)
    return np.ascontiguousarray(rows), cells + len(pairs) * np.arange(n_channels)[:, None, None]
