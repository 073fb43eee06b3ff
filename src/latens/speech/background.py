"""Whether a sound is the whole word that it was taken for, or something outside the vocabulary.

The background is made from the models' own Gaussians, so it needs no training and no place in the
model file, and it follows adaptation. It has two parts: one broad Gaussian for any sound, and all
the other states, each free to claim any frame.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.search.one_word import SCORE_INFLATION, Standing
from latens.speech.confidence import logistic

# A logistic regression on the `evidence`, from `benchmarks/rejection.py --fit`.
WEIGHTS = np.array([0.66, 0.23, -2.04, 2.57, -2.6, 1.6])

# The weights were fitted on models of about this size.
_FEATURES, _STATES = 39, 220
# In nats: the most that a lead counts for, and what it is taken to be where there is no rival.
_LONGEST_LEAD, _UNOPPOSED = 500.0, 100.0
# A word is doubted once it lasts this many times as long as its model expects.
_SLOWEST = 1.5
_BLOCK_FRAMES = 1024


@dataclass(frozen=True, eq=False)
class Background:
    """Of the `emissions` of whole-word models, with (states, moves) `log_moves`."""

    emissions: Mixtures
    log_moves: Floats

    @cached_property
    def _stays(self) -> Floats:
        """The frames that each state expects."""
        return -1 / np.expm1(self.log_moves[:, 0])

    def standing(self, frames: Floats, states: Ints) -> Standing:
        """That of a path's (time,) `states`, where the search has not kept it."""
        blocks = (slice(t, t + _BLOCK_FRAMES) for t in range(0, len(frames), _BLOCK_FRAMES))
        parts = [Standing.of(self.emissions.log_likelihoods(frames[b]), states[b]) for b in blocks]
        return Standing(*map(np.concatenate, zip(*parts, strict=True)))

    def evidence(self, frames: Floats, states: Ints, standing: Standing, lead: float) -> Floats:
        """What speaks for one word, given its own frames and its `lead` in nats over the next.

        In order: the lead; the gain over the broad Gaussian; how many states fit better; the log
        probability of the path's pace; how far the word is too long; and 1.
        """
        mean, variances = _broad_gaussian(self.emissions)
        broad = (
            ((frames - mean) ** 2).mean(axis=0) / variances + np.log(2 * np.pi * variances)
        ) / 2
        gain = (standing.log_likelihoods.mean() + broad.sum()) * _FEATURES / len(mean)
        lowest, steps = states.min(), np.append(np.diff(states), 1).clip(0, 2)
        counts = np.bincount(states - lowest)
        # Every state has the same say, so a long vowel cannot hide a missing consonant.
        shares = 1 / (counts[states - lowest] * np.count_nonzero(counts))
        outranked = np.log1p(standing.ranks * min(1, _STATES / self.emissions.n_states)) @ shares
        expected = self._stays[lowest : lowest + len(counts)].sum()
        # A steady sound has one state, and may go on for any time.
        excess = np.log(max(len(states) / (_SLOWEST * expected), 1)) * (len(counts) > 1)
        lead = min(max(lead, 0), _LONGEST_LEAD) if lead < np.inf else _UNOPPOSED
        pace = self.log_moves[states, steps].mean()
        return np.array([np.log1p(lead / SCORE_INFLATION), gain, outranked, pace, excess, 1])

    def belief(self, frames: Floats, states: Ints, standing: Standing, lead: float) -> float:
        """The probability that the word is right, from its `evidence`."""
        belief = logistic(self.evidence(frames, states, standing, lead) @ WEIGHTS)
        return round(float(belief), 4)  # Later digits depend on which recordings shared a batch.


@lru_cache(maxsize=1)  # A stream asks for every sound.
def _broad_gaussian(emissions: Mixtures) -> tuple[Floats, Floats]:
    """The (features,) mean and variances of all the states together."""
    gaussians, shares = emissions.gaussians, emissions.weights / emissions.n_states
    assert isinstance(gaussians, DiagonalGaussians)
    mean = shares @ gaussians.means
    return mean, shares @ gaussians.variances + shares @ (gaussians.means - mean) ** 2
