"""A single Gaussian mixture as a model of independent frames."""

from dataclasses import dataclass

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.em import Repairs, Update
from latens.core.jit import kernel
from latens.core.ragged import Ragged
from latens.models.clustering import k_means, random_cells
from latens.models.gaussian.mixtures import BLOCK_FRAMES, Mixtures
from latens.models.gaussian.starts import MixtureMaker, sample_size
from latens.models.gaussian.update import update_mixtures
from latens.models.subsets import some_frames
from latens.models.training import most_promising


@dataclass(frozen=True, eq=False)
class DensityStatistics:
    """Expected counts for a `MixtureDensity`.

    Attributes
    ----------
    log_likelihood : float
    n_frames : int
    moments : (components, ...)
    """

    log_likelihood: float
    n_frames: int
    moments: Floats

    def __add__(self, other: "DensityStatistics") -> "DensityStatistics":
        return DensityStatistics(
            self.log_likelihood + other.log_likelihood,
            self.n_frames + other.n_frames,
            self.moments + other.moments,
        )


@dataclass(frozen=True, eq=False)
class MixtureDensity:
    """A Gaussian mixture from which every frame is drawn afresh.

    Attributes
    ----------
    emissions : Mixtures
        Of one state.
    """

    emissions: Mixtures

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return self.emissions.n_parameters

    def log_densities(self, frames: Floats) -> Floats:
        """The (time,) log densities of (time, channels) frames."""
        return self.emissions.log_likelihoods(frames)[:, 0]

    def best_components(self, frames: Floats) -> Ints:
        """The (time,) most probable component of each of (time, channels) frames."""
        gaussians, rows = self.emissions.gaussians, self.emissions.all_states.rows
        best = []
        for block in in_blocks(frames):
            densities = gaussians.log_densities(gaussians.prepare(block), rows)
            best.append(_best_rows(densities, self.emissions.weights))
        return np.concatenate(best)

    def statistics(self, sequences: Ragged) -> DensityStatistics:
        """The E-step on sequences of (time, channels) frames."""
        first, *rest = map(self._block_statistics, in_blocks(sequences.values))
        return sum(rest, first)

    def _block_statistics(self, frames: Floats) -> DensityStatistics:
        scores = self.emissions.score(frames, self.emissions.all_states)
        total = float(scores.log_likelihoods.sum())
        moments = self.emissions.moments(scores, np.ones((len(frames), 1)))
        return DensityStatistics(total, len(frames), moments)

    def updated(self, statistics: DensityStatistics, floor: Floats) -> Update["MixtureDensity"]:
        """The M-step, with variances of at least the (channels,) `floor`."""
        update = update_mixtures(self.emissions, statistics.moments, floor)
        return update.inside(MixtureDensity, Repairs())


def in_blocks(frames: Floats) -> Ragged:
    """Independent frames, cut into pieces that suit the processor's cache."""
    count = -(-len(frames) // BLOCK_FRAMES)
    return Ragged(frames, np.arange(count + 1) * len(frames) // count)


def start_density(
    frames: Floats, size: int, maker: MixtureMaker, rng: np.random.Generator, *, rough: bool
) -> MixtureDensity:
    """A mixture of `size` components to start EM from: the best guess, or a `rough` one."""
    frames = some_frames(frames, sample_size(size), rng)
    standard = maker.in_deviations(frames)
    if rough:
        labellings = [random_cells(standard, size, rng)]
    else:
        # Components may share a centre and differ in spread alone.
        distances = np.sqrt(np.nansum(standard**2, axis=1, keepdims=True))
        views = [maker.in_peak_widths(frames), standard, distances]
        labellings = [k_means(view, size, rng) for view in views]
    starts = [MixtureDensity(maker.from_labels(frames, labels, 1, size)) for labels in labellings]
    return most_promising(starts, in_blocks(frames), maker.scales)


@kernel
def _best_rows(log_densities: Floats, weights: Floats) -> Ints:
    """For each column, the row that is highest once weighted."""
    best = np.zeros(log_densities.shape[1], dtype=np.int64)
    peaks = np.full(len(best), -np.inf)
    for row in range(len(weights)):
        density, log_weight = log_densities[row], np.log(weights[row])
        for t in range(len(best)):
            value = density[t] + log_weight
            best[t] = row if value > peaks[t] else best[t]
            peaks[t] = value if value > peaks[t] else peaks[t]
    return best
