"""What an HMM will emit: samples and forecasts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel
from latens.models.hmm.model import HiddenMarkovModel

_BISECTIONS = 60


@dataclass(frozen=True, eq=False)
class Forecast:
    """The distribution of each of the next frames.

    Attributes
    ----------
    mean, std : (horizon, channels)
    lower, upper : (horizon, channels)
        Quantiles of the mixture, with the same probability below the one as above the other.
    state_probabilities : (horizon, states)
    """

    mean: Floats
    std: Floats
    lower: Floats
    upper: Floats
    state_probabilities: Floats


def forecast(model: HiddenMarkovModel, current: Floats, horizon: int, level: float) -> Forecast:
    """Look ahead from the (states,) probabilities `current`, with intervals that cover `level`."""
    states = np.empty((horizon, len(current)))
    for step in range(horizon):
        states[step] = current = current @ model.transitions
    emissions = model.emissions
    weights = (states[:, emissions.state_of] * emissions.weights)[:, :, None]
    means = emissions.gaussians.means
    deviations = np.sqrt(np.einsum("gcc->gc", emissions.gaussians.covariances))
    mean = (weights * means).sum(axis=1)
    variance = (weights * (deviations**2 + (means - mean[:, None]) ** 2)).sum(axis=1)
    tail = (1 - level) / 2
    lower = mixture_quantile(weights, means, deviations, tail)
    upper = -mixture_quantile(weights, -means, deviations, tail)
    return Forecast(mean, np.sqrt(variance), lower, upper, states)


def mixture_quantile(
    weights: Floats, means: Floats, deviations: Floats, probability: float
) -> Floats:
    """By bisection: a mixture's quantile lies among those of its components."""
    own = means + ndtri(probability) * deviations
    low, high = own.min(axis=0), own.max(axis=0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        below = (weights * ndtr((middle[..., None, :] - means) / deviations)).sum(axis=1)
        low = np.where(below < probability, middle, low)
        high = np.where(below < probability, high, middle)
    return (low + high) / 2


def sample(model: HiddenMarkovModel, length: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Draw (length, channels) frames and their states, along a path that ends in a final state.

    There must be such a path.
    """
    # Row t is in proportion to the chance of finishing well from each state at time t.
    outlook = np.tile(model.final.astype(np.float64), (length, 1))
    if not model.final.all():
        for t in range(length - 2, -1, -1):
            chances = model.transitions @ outlook[t + 1]
            outlook[t] = chances / chances.max()
    states = np.empty(length, dtype=np.int64)
    _walk(np.vstack([model.transitions, model.initial]), outlook, rng.random(length), states)
    return model.emissions.sample(states, rng)[0], states


@kernel
def _walk(moves: Floats, outlook: Floats, draws: Floats, states: Ints) -> None:
    """Overwrite `states`. The last row of `moves` leads into the first frame."""
    previous = len(moves) - 1
    for t in range(len(states)):
        total = 0.0
        for state in range(moves.shape[1]):
            total += moves[previous, state] * outlook[t, state]
        remaining = draws[t] * total
        for state in range(moves.shape[1]):
            chance = moves[previous, state] * outlook[t, state]
            if chance > 0.0 and remaining >= 0.0:
                states[t] = state
            remaining -= chance
        previous = states[t]
