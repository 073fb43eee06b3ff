"""Discriminative training: raise the odds of each transcript against its rivals (boosted MMI).

The rivals are found once. The update is extended Baum-Welch, as in Povey and others, "Boosted MMI
for model and feature-space discriminative training" (2008).
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.em import accumulate
from latens.core.executor import Executor
from latens.core.ragged import Ragged
from latens.core.shards import Shard
from latens.models.gaussian.aligned import AlignedFrames, AlignedMixtures
from latens.models.gaussian.mixtures import Mixtures
from latens.models.gaussian.update import extended_update
from latens.search.beam import Beams, BeamSearch
from latens.search.lattice import Lattices
from latens.search.space import SearchSpace

_BLOCK_FRAMES = 1020  # A multiple of any stride.
_NEGLIGIBLE_POSTERIOR = 1e-4
_MOST_RETRIES = 4

_LOGGER = logging.getLogger(__name__)


class MmiSettings(NamedTuple):
    """How rivals are found and weighed.

    Attributes
    ----------
    beams : Beams
    stride : int
        The search for rivals scores one frame in so many.
    scale : float
        What scores are multiplied by, so that rivals that lose still count.
    boost : float
        What a rival gains, after scaling, for each frame in a wrong state.
    smoothing : float
        In frames, what a Gaussian's present values weigh.
    iterations : int
    """

    beams: Beams
    stride: int
    scale: float
    boost: float
    smoothing: float
    iterations: int


FOR_WORDS = MmiSettings(Beams(300, 1000, 200), 3, 0.04, 0.25, 25, 6)
FOR_SENTENCES = MmiSettings(Beams(170, 2000, 150), 1, 0.03, 0.15, 25, 4)


class Contests(NamedTuple):
    """Some recordings' rivals, whose times are rows of their frames, and their true paths.

    Attributes
    ----------
    lattices : Lattices
    is_true : (cells,)
    true_weights : (lattices,)
    """

    lattices: Lattices
    is_true: Ints
    true_weights: Floats


def find_contests(
    rivals: SearchSpace,
    truths: Iterable[tuple[SearchSpace, float]],
    emissions: Mixtures,
    frames: Ragged,
    settings: MmiSettings,
) -> Contests | None:
    """Search each recording freely and for its transcript. All spaces' columns are states.

    `truths` has the space of each transcript, and the weight of its words among the `rivals`.
    """

    def contest(own: Floats, row: int, truth: SearchSpace, weight: float) -> Contests | None:
        free = BeamSearch(rivals, settings.beams)
        forced = BeamSearch(truth, settings.beams._replace(rivals=0))
        for first in range(0, len(own), _BLOCK_FRAMES):
            scores = emissions.sampled(own[first : first + _BLOCK_FRAMES], settings.stride)
            free.advance(scores)
            forced.advance(scores)
        if (trace := free.finish()) is None or (said := forced.finish()) is None:
            return None
        path = said.best
        lattice, true_cells = Lattices.of(trace, path.states)
        if len(lattice.times) == len(own):  # It has no rival, and nothing to teach.
            return None
        is_true = np.bincount(true_cells, minlength=len(lattice.times)).astype(np.int8)
        total = np.array([weight + path.score - path.fits.sum()])
        return Contests(lattice._replace(times=lattice.times + row), is_true, total)

    places = zip(frames, frames.offsets[:-1], truths, strict=True)
    if not (found := [one for own, row, truth in places if (one := contest(own, row, *truth))]):
        return None
    lattices, *others = zip(*found, strict=True)
    return Contests(Lattices.joined(lattices), *map(np.concatenate, others))


@dataclass(frozen=True, eq=False)
class MmiStatistics:
    """The moments of frames that a Gaussian should have more of, and of those it should lose.

    `log_likelihood` is the objective: the sum of the transcripts' log posteriors.
    """

    log_likelihood: float
    n_frames: int
    wanted: Floats
    unwanted: Floats

    def __add__(self, other: "MmiStatistics") -> "MmiStatistics":
        return MmiStatistics(
            self.log_likelihood + other.log_likelihood,
            self.n_frames + other.n_frames,
            self.wanted + other.wanted,
            self.unwanted + other.unwanted,
        )


@dataclass(frozen=True, eq=False)
class Discrimination:
    """Mixtures to train on shards that each hold some frames and their contests, if any."""

    emissions: Mixtures
    settings: MmiSettings

    def statistics(self, shard: tuple[Ragged, Contests | None]) -> MmiStatistics:
        """The E-step."""
        frames, contests = shard
        if contests is None:
            nothing = np.zeros((len(self.emissions.weights), 2 * frames.values.shape[1] + 1))
            return MmiStatistics(0.0, 0, nothing, nothing)
        model, scale = AlignedMixtures(self.emissions), self.settings.scale
        lattices, is_true, true_weights = contests
        cells = AlignedFrames(frames.values[lattices.times], lattices.states)
        scores = scale * model.log_likelihoods(cells) - self.settings.boost * is_true
        totals, shares = lattices.posteriors(scores, scale)
        starts = lattices.cell_offsets[:-1]
        log_posteriors = np.add.reduceat(scores * is_true, starts) + scale * true_weights - totals
        # A true path that the beam lost is no part of the sum, and counts until it matches it.
        counts = (is_true - shares) * (log_posteriors < 0).repeat(np.diff(lattices.cell_offsets))

        def moments(weights: Floats) -> Floats:
            used = weights > _NEGLIGIBLE_POSTERIOR
            return model.moments(
                AlignedFrames(cells.frames[used], cells.states[used]), weights[used]
            )

        objective = float(log_posteriors.clip(max=0).sum())
        return MmiStatistics(objective, int(is_true.sum()), moments(counts), moments(-counts))

    def trained(
        self, shards: Sequence[Shard[tuple[Ragged, Contests | None]]], executor: Executor
    ) -> tuple[Mixtures, list[float]]:
        """Better mixtures, and the objective at the start and after each step.

        A step that would lower it is taken again at half the size.
        """
        floor = AlignedMixtures(self.emissions).gaussians.variances.min(axis=0)
        best, found, caution = self, accumulate(self, shards, executor), 1.0
        if not found.n_frames:
            return self.emissions, []
        history = [found.log_likelihood]
        while len(history) <= self.settings.iterations and caution <= 2**_MOST_RETRIES:
            emissions = extended_update(
                best.emissions,
                found.wanted,
                found.unwanted,
                self.settings.smoothing,
                caution,
                floor,
            )
            trial = replace(self, emissions=emissions)
            if (then := accumulate(trial, shards, executor)).log_likelihood > history[-1]:
                best, found = trial, then
                history.append(found.log_likelihood)
            else:
                caution *= 2
        _LOGGER.debug("The MMI objective went %s", history)
        return best.emissions, history if len(history) > 1 else []
