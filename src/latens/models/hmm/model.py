"""The hidden Markov model, its statistics and its M-step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latens.core.arrays import Bools, Floats
from latens.core.em import Repairs, Update
from latens.core.ragged import Ragged
from latens.models.gaussian.mixtures import BLOCK_FRAMES, Mixtures
from latens.models.gaussian.update import update_mixtures
from latens.models.hmm.topology import Topology
from latens.models.hmm.trellis import Arcs, BestPaths, forward, forward_backward, viterbi

# A move that training never saw becomes unlikely, not impossible: new data must still fit.
_LOWEST_PROBABILITY = 1e-14
_UNSEEN_COUNT = 1e-6


@dataclass(frozen=True, eq=False)
class MarkovStatistics:
    """Expected counts for a `HiddenMarkovModel`.

    Attributes
    ----------
    log_likelihood : float
    n_frames : int
    initial_counts : (states,)
    arc_counts : (arcs,)
        In the order of the model's `arcs`.
    moments : (gaussians, ...)
    """

    log_likelihood: float
    n_frames: int
    initial_counts: Floats
    arc_counts: Floats
    moments: Floats

    def __add__(self, other: "MarkovStatistics") -> "MarkovStatistics":
        return MarkovStatistics(
            self.log_likelihood + other.log_likelihood,
            self.n_frames + other.n_frames,
            self.initial_counts + other.initial_counts,
            self.arc_counts + other.arc_counts,
            self.moments + other.moments,
        )


@dataclass(frozen=True, eq=False)
class HiddenMarkovModel:
    """A Markov chain whose states emit Gaussian mixtures.

    Attributes
    ----------
    initial : (states,)
    transitions : (states, states)
        Rows are the state moved from. Zeros here and in `initial` stay zero in training.
    final : (states,) of bool
        The states in which a sequence may end.
    emissions : Mixtures
    """

    initial: Floats
    transitions: Floats
    final: Bools
    emissions: Mixtures

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        chain = np.count_nonzero(self.initial) + np.count_nonzero(self.transitions)
        return int(chain) - 1 - len(self.initial) + self.emissions.n_parameters

    @property
    def topology(self) -> Topology:
        """The paths that have any probability."""
        return Topology(self.initial > 0, self.transitions > 0, self.final)

    @cached_property
    def arcs(self) -> Arcs:
        """The chain as a graph for the trellis recursions."""
        targets, sources = np.nonzero(self.transitions.T)
        with np.errstate(divide="ignore"):
            return Arcs(
                columns=np.arange(len(self.initial)),
                sources=sources,
                targets=targets,
                log_weights=np.log(self.transitions[sources, targets]),
                log_initial=np.log(self.initial),
                log_final=np.where(self.final, 0.0, -np.inf),
            )

    def frame_scores(self, sequences: Ragged) -> Ragged:
        """The (time, states) log likelihoods of each sequence, for the trellis recursions."""
        return sequences.with_values(self.emissions.log_likelihoods(sequences.values))

    def log_likelihoods(self, sequences: Ragged) -> Floats:
        """The log likelihood of each sequence: minus infinity if no path fits it."""
        return forward(self.arcs, self.frame_scores(sequences)).log_likelihoods

    def filtered(self, sequences: Ragged) -> Floats:
        """The (time, states) probabilities given the frames up to each time."""
        weights = forward(self.arcs, self.frame_scores(sequences)).filtered
        return weights / weights.sum(axis=1, keepdims=True)

    def smoothed(self, sequences: Ragged) -> Floats:
        """The (time, states) probabilities given whole sequences."""
        return forward_backward(self.arcs, self.frame_scores(sequences)).columns

    def best_paths(self, sequences: Ragged) -> BestPaths:
        """The most likely states of each sequence."""
        return viterbi(self.arcs, self.frame_scores(sequences))

    def statistics(self, sequences: Ragged) -> MarkovStatistics:
        """The E-step on sequences of (time, channels) frames."""
        first, *rest = map(self._block_statistics, sequences.blocks(BLOCK_FRAMES))
        return sum(rest, first)

    def _block_statistics(self, block: Ragged) -> MarkovStatistics:
        scores = self.emissions.score(block.values, self.emissions.all_states)
        posteriors = forward_backward(self.arcs, block.with_values(scores.log_likelihoods))
        return MarkovStatistics(
            float(posteriors.log_likelihoods.sum()),
            len(block.values),
            posteriors.initial_counts,
            posteriors.arc_counts,
            self.emissions.moments(scores, posteriors.columns),
        )

    def updated(self, statistics: MarkovStatistics, floor: Floats) -> Update["HiddenMarkovModel"]:
        """The Baum-Welch M-step, with variances of at least the (channels,) `floor`."""
        counts = np.zeros_like(self.transitions)
        counts[self.arcs.sources, self.arcs.targets] = statistics.arc_counts
        transitions, unchanged = update_probabilities(self.transitions, counts)
        (initial,), _ = update_probabilities(self.initial[None], statistics.initial_counts[None])
        return update_mixtures(self.emissions, statistics.moments, floor).inside(
            lambda emissions: HiddenMarkovModel(initial, transitions, self.final, emissions),
            Repairs(unchanged=unchanged),
        )


def update_probabilities(
    previous: Floats, counts: Floats, lowest: float = _LOWEST_PROBABILITY
) -> tuple[Floats, int]:
    """Rows of probabilities from rows of counts, and how many rows had none and were kept.

    Zeros of `previous` stay zero, and nothing else falls much below `lowest`.
    """
    totals = counts.sum(axis=1, keepdims=True)
    seen = totals > _UNSEEN_COUNT
    estimates = np.divide(counts, totals, out=previous.copy(), where=seen)
    estimates = np.where(previous > 0, np.maximum(estimates, lowest), 0.0)
    return estimates / estimates.sum(axis=1, keepdims=True), int((~seen).sum())
