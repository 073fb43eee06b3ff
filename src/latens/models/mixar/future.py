"""What a MixAR model expects next, and paths drawn from it. All in the units of the data."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel
from latens.models.mixar.model import MixARModel


@dataclass(frozen=True, eq=False)
class Predictive:
    """Mixtures of Gaussians, one for each of some frames.

    Attributes
    ----------
    weights : (time, components)
    means : (time, components, channels)
    deviations : (components, channels)
    """

    weights: Floats
    means: Floats
    deviations: Floats

    @property
    def mean(self) -> Floats:
        """The (time, channels) expected frames."""
        return np.einsum("tk,tkc->tc", self.weights, self.means)

    def density(self, frame: Floats | float) -> Floats:
        """The (time,) densities of one (channels,) frame, or of (time, channels) frames."""
        errors = (np.atleast_1d(frame)[..., None, :] - self.means) / self.deviations
        logs = (-(errors**2) / 2 - np.log(np.sqrt(2 * np.pi) * self.deviations)).sum(axis=2)
        return (self.weights * np.exp(logs)).sum(axis=1)


def predictive(model: MixARModel, pasts: Floats) -> Predictive:
    """Of the frames that follow (count, memory, channels) `pasts`, each with its oldest first."""
    lags = (pasts[:, ::-1] - model.centre) / model.scale
    inputs = lags[:, : model.gate_order].reshape(len(lags), -1)
    logits = model.gates[:, 0] + inputs @ model.gates[:, 1:].T
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    means = model.coefficients[..., 0] + np.einsum(
        "tlc,kcl->tkc", lags[:, : model.order], model.coefficients[..., 1:]
    )
    return Predictive(
        odds / odds.sum(axis=1, keepdims=True),
        model.centre + model.scale * means,
        model.scale * np.sqrt(model.variances),
    )


def pasts_of(frames: Floats, memory: int) -> Floats:
    """The (time - memory + 1, memory, channels) pasts of the scored frames and of the next one."""
    return sliding_window_view(frames, memory, axis=0).mT


def simulate(
    model: MixARModel, past: Floats, length: int, n_paths: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """(paths, memory + length, channels) frames that begin with the (memory, channels) `past`.

    Also the (paths, length) components that they came from.
    """
    paths = rng.standard_normal((n_paths, model.memory + length, model.n_channels))
    paths[:, : model.memory] = (past - model.centre) / model.scale
    components = np.empty((n_paths, length), dtype=np.int64)
    draws, deviations = rng.random(components.shape), np.sqrt(model.variances)
    _walk(paths, components, draws, model.gates, model.coefficients, deviations)
    with np.errstate(over="ignore"):
        return model.centre + model.scale * paths, components


@kernel
def _walk(
    paths: Floats, components: Ints, draws: Floats, gates: Floats, coefficients: Floats,
    deviations: Floats,
) -> None:  # fmt: skip
    """Turn the noise that follows the past in `paths` into frames, and overwrite `components`."""
    n_components, n_channels, n_taps = coefficients.shape
    memory, odds = paths.shape[1] - draws.shape[1], np.empty(n_components)
    for n in range(len(paths)):
        for t in range(memory, paths.shape[1]):
            peak, total = -np.inf, 0.0
            for k in range(n_components):
                odds[k] = gates[k, 0]
                for i in range(gates.shape[1] - 1):
                    odds[k] += gates[k, 1 + i] * paths[n, t - 1 - i // n_channels, i % n_channels]
                peak = max(peak, odds[k])
            for k in range(n_components):
                total += np.exp(odds[k] - peak)
                odds[k] = total
            k = 0
            while k < n_components - 1 and odds[k] <= draws[n, t - memory] * total:
                k += 1
            components[n, t - memory] = k
            for c in range(n_channels):
                value = coefficients[k, c, 0] + deviations[k, c] * paths[n, t, c]
                for lag in range(1, n_taps):
                    value += coefficients[k, c, lag] * paths[n, t - lag, c]
                paths[n, t, c] = value
