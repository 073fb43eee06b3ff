"""MAP adaptation of a background model's predictions, and scoring under many adapted models."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from latens.core.arrays import Floats
from latens.core.ragged import Ragged
from latens.models.mixar.model import Block, MixARModel, MixARStatistics, error_filters
from latens.models.mixar.update import regress

_CAUTION = 1e-7


def adapt(background: MixARModel, statistics: MixARStatistics, relevance: float) -> MixARModel:
    """The background with its coefficients moved towards `statistics` that it gathered.

    Each component counts its own as `relevance` frames. The gates and variances stay.
    """
    moments, prior = statistics.moments.copy(), relevance * background.regressors
    moments[..., :-1, :-1] += prior
    moments[..., :-1, -1] += np.einsum("kcij,kcj->kci", prior, background.coefficients)
    return replace(background, coefficients=regress(background.coefficients, moments, _CAUTION))


@dataclass(frozen=True, eq=False)
class AdaptedModels:
    """Models that differ from a `background` only in their coefficients.

    Attributes
    ----------
    background : MixARModel
    coefficients : (models, components, channels, 1 + order)
    """

    background: MixARModel
    coefficients: Floats

    def log_ratios(self, sequences: Ragged, top: int = 4) -> Ragged:
        """The (time - memory, models) log densities of each sequence, less the background's.

        A frame is scored by the `top` components that are most responsible in the background.
        """
        lagged = self.background.lagged(sequences)
        ratios = np.empty((len(lagged), len(self.coefficients)), self.background.dtype)
        for block in self.background.blocks(lagged):
            ratios[block.span] = self._of_block(block, min(top, self.background.n_components))
        return Ragged(ratios, lagged.offsets)

    def _of_block(self, block: Block, top: int) -> Floats:
        places, (left, right) = self.background.places, np.triu_indices(self.background.order + 2)
        products = (block.rows[places[:, left].ravel()] * block.rows[places[:, right].ravel()]).T
        products, shares = np.ascontiguousarray(products), np.ascontiguousarray(block.shares[1].T)
        best = np.argpartition(shares, -top, axis=1)[:, -top:].T
        kept = np.take_along_axis(shares.T, best, axis=0)
        gains = np.empty((*best.shape, len(self.coefficients)), products.dtype)
        for component in np.unique(best):
            ranks, times = np.nonzero(best == component)
            gains[ranks, times] = products[times] @ self._gains[component]
        with np.errstate(divide="ignore"):
            gains += np.log(kept / kept.sum(axis=0))[..., None]
        peaks = gains.max(axis=0)
        return np.log(np.exp(np.maximum(gains - peaks, -40)).sum(axis=0)) + peaks

    @cached_property
    def _gains(self) -> Floats:
        """(components, products, models): what each product adds to the log of a density ratio."""
        background = self.background
        left, right = np.triu_indices(background.order + 2)
        old, new = error_filters(background.coefficients), error_filters(self.coefficients)
        change = old[..., left] * old[..., right] - new[..., left] * new[..., right]
        gains = change * np.where(left == right, 0.5, 1.0) / background.variances[..., None]
        by_model = gains.reshape(len(gains), background.n_components, -1)
        return by_model.transpose(1, 2, 0).astype(background.dtype, order="C")
