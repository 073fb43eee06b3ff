"""Fits from several starts, and the choice of a model's sizes by BIC."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from latens.core.em import Fit
from latens.core.executor import Executor
from latens.core.ragged import Ragged
from latens.core.shards import Shard
from latens.models.mixar.lags import without_first
from latens.models.mixar.model import MixARModel


class Sizes(NamedTuple):
    """Those of a MixAR model."""

    n_components: int
    order: int
    gate_order: int

    @property
    def memory(self) -> int:
        """The larger order."""
        return max(self.order, self.gate_order)

    def n_parameters(self, n_channels: int) -> int:
        """The free parameters for so many channels."""
        gates = (self.n_components - 1) * (1 + self.gate_order * n_channels)
        return self.n_components * n_channels * (self.order + 2) + gates


def log_likelihood(model: MixARModel, shards: Sequence[Shard[Ragged]], executor: Executor) -> float:
    """The total over the scored frames."""
    return float(sum(part.values.sum() for part in executor.map(model.log_densities, shards)))


def candidates(options: Sequence[Sequence[int]]) -> list[Sizes]:
    """Every combination of the options for each size. A lone component needs no gates."""
    every = map(Sizes._make, product(*options))
    return [one for one in every if one.n_components > 1 or one.gate_order == min(options[2])]


def compare_sizes(
    sequences: Ragged,
    allowed: Sequence[Sizes],
    fit: Callable[[Ragged, Sizes], tuple[Fit[MixARModel], float]],
) -> dict[Sizes, float]:
    """The BIC of the sizes that a search tried, all on the frames that the longest memory scores.

    From the smallest, one size at a time takes its best value, until none changes. It begins again
    from the smallest mixture, since a mixture may need other orders than a single autoregression.
    `fit` gives a fit and its log likelihood.
    """
    memory = max(sizes.memory for sizes in allowed)
    penalty = np.log(np.maximum(sequences.lengths - memory, 0).sum())
    scores: dict[Sizes, float] = {}

    def bic(sizes: Sizes) -> float:
        if sizes not in scores:
            result, total = fit(without_first(sequences, memory - sizes.memory), sizes)
            scores[sizes] = float(penalty * result.model.n_parameters - 2 * total)
        return scores[sizes]

    mixtures = [one for one in allowed if one.n_components > 1 and one.gate_order > 0]
    for best in {min(allowed): None, min(mixtures or allowed): None}:
        previous = None
        while best != previous:
            previous = best
            for axis in (1, 0, 2):
                others = [place for place in range(3) if place != axis]
                best = min((s for s in allowed if all(s[i] == best[i] for i in others)), key=bic)
    return dict(sorted(scores.items(), key=lambda item: item[1]))
