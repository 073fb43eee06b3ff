"""Starting points for Baum-Welch.

Each is made from a guess at the state of every frame in a sample. Several guesses are trained
briefly and the best is kept, because no one way of guessing suits all data.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import quadratic_assignment

from latens.core.arrays import Bools, Floats, Ints
from latens.core.executor import SerialExecutor
from latens.core.ragged import Ragged
from latens.core.shards import MemoryShard
from latens.models.clustering import cluster_moments, k_means, random_cells
from latens.models.gaussian.starts import MixtureMaker, sample_size
from latens.models.hmm.model import HiddenMarkovModel
from latens.models.hmm.topology import Topology
from latens.models.subsets import some_excerpts, some_sequences
from latens.models.training import most_promising, train

# Frames over which a regime's level, and its roughness, are judged.
_LEVEL_WINDOW = 5
_ROUGHNESS_WINDOW = 15

# With fewer sequences than this, their timing does not average out to equal segments.
_FEW_SEQUENCES = 8
_ASSIGNMENT_TRIES = 8

# Iterations that place the states before each is given a mixture.
_ALIGNMENTS = 3


def start_hmm(
    sequences: Ragged,
    topology: Topology,
    n_mixtures: int,
    maker: MixtureMaker,
    rng: np.random.Generator,
    *,
    rough: bool,
) -> HiddenMarkovModel:
    """A model to start EM from: the best guess, or a `rough` one for a restart."""
    n_states = len(topology.moves)
    limit = sample_size(n_states * n_mixtures)
    if topology.is_one_way:
        sample, sample_topology = some_sequences(sequences, limit, rng), topology
        labellings = [_segments(sample, n_states, rng if rough else None)]
        if len(sequences) < _FEW_SEQUENCES and n_states > 1 and not rough:
            labellings += _clusters_in_order(sample, n_states, maker, rng)
    else:
        sample = some_excerpts(sequences, limit, rng)
        sample_topology = Topology.of_moves(topology.moves)  # Excerpts start and end anywhere.
        views = _views(sample.values, maker)
        if rough:
            labellings = [random_cells(views[rng.integers(len(views))], n_states, rng)]
        else:
            labellings = [k_means(view, n_states, rng) for view in views]
        labellings = [_renumbered(sample, labels, topology.moves, rng) for labels in labellings]

    def best_of(guesses: list[Ints], size: int) -> HiddenMarkovModel:
        starts = [_from_states(sample, each, sample_topology, size, maker, rng) for each in guesses]
        return most_promising(starts, sample, maker.scales)

    model = best_of(labellings, size=1)
    if n_mixtures > 1:
        fit = train(model, [MemoryShard(sample)], maker.scales, SerialExecutor(), _ALIGNMENTS)
        labellings = [fit.model.best_paths(sample).nodes]
        if not topology.is_one_way and not rough:
            states = _by_company(sample.values, n_states, n_mixtures, maker, rng)
            labellings.append(_renumbered(sample, states, topology.moves, rng))
        model = best_of(labellings, n_mixtures)
    # EM is slow to raise what the sample all but ruled out, and the rest of the data may need it.
    transitions = _normalised(model.transitions + topology.moves / len(sample.values))
    initial = _normalised(topology.initial.astype(np.float64))
    return HiddenMarkovModel(initial, transitions, topology.final, model.emissions)


def _progress(sample: Ragged) -> Floats:
    """How far through its sequence each frame lies, between 0 and 1."""
    times = np.arange(len(sample.values)) - np.repeat(sample.offsets[:-1], sample.lengths)
    return (times + 0.5) / np.repeat(sample.lengths, sample.lengths)


def _segments(sample: Ragged, n_states: int, rng: np.random.Generator | None) -> Ints:
    """Cut every sequence into equal parts or, given `rng`, in random proportions."""
    shares = np.ones(n_states) if rng is None else rng.gamma(2.0, size=n_states)
    return np.searchsorted(np.cumsum(shares)[:-1] / shares.sum(), _progress(sample))


def _clusters_in_order(
    sample: Ragged, n_states: int, maker: MixtureMaker, rng: np.random.Generator
) -> list[Ints]:
    """Clusters numbered by when they occur: by level, and by level and time for return visits."""
    progress, levels = _progress(sample), _local_mean(maker.in_deviations(sample.values))
    labellings: list[Ints] = []
    for view in levels, np.column_stack([levels, 2 * progress]):
        labels = k_means(view, n_states, rng)
        _, mean_progress, _ = cluster_moments(progress[:, None], labels, n_states)
        labellings.append(np.argsort(np.argsort(mean_progress[:, 0]))[labels])
    return labellings


def _views(frames: Floats, maker: MixtureMaker) -> list[Floats]:
    """Features in which regimes form clusters: far apart, overlapping, or unlike in spread."""
    standard = maker.in_deviations(frames)
    steps = np.diff(standard, axis=0, append=standard[-2:][:1])
    roughness = np.log(_local_mean(np.abs(steps), _ROUGHNESS_WINDOW) + 1e-6)
    # So weighted, distances follow the divergence between Gaussians.
    level_and_roughness = [_local_mean(standard, _ROUGHNESS_WINDOW), np.sqrt(2) * roughness]
    views = [maker.in_peak_widths(frames), _local_mean(standard), np.hstack(level_and_roughness)]
    if maker.full_covariance and frames.shape[1] > 1:
        agreements = np.sign(steps * np.roll(steps, 1, axis=1))
        views.append(np.hstack([_local_mean(agreements, _ROUGHNESS_WINDOW), roughness]))
    return views


def _local_mean(values: Floats, window: int = _LEVEL_WINDOW) -> Floats:
    """A moving average of the cells present."""
    present = ~np.isnan(values)
    if present.all():
        return uniform_filter1d(values, window, axis=0)
    sums = uniform_filter1d(np.where(present, values, 0.0), window, axis=0)
    shares = uniform_filter1d(present.astype(np.float64), window, axis=0)
    return sums / np.where(shares > 0.5 / window, shares, np.nan)


def _count_moves(sample: Ragged, labels: Ints, n_states: int) -> Floats:
    pairs = np.delete(labels[:-1] * n_states + labels[1:], sample.offsets[1:-1] - 1)
    return np.bincount(pairs, minlength=n_states**2).reshape(n_states, -1).astype(np.float64)


def _renumbered(sample: Ragged, labels: Ints, moves: Bools, rng: np.random.Generator) -> Ints:
    """Give the clusters the state numbers under which most of their moves are allowed."""
    if moves.all():
        return labels
    counts = _count_moves(sample, labels, len(moves))
    options = {"maximize": True, "P0": "randomized", "rng": rng}
    tries = [
        quadratic_assignment(counts, moves.astype(np.float64), options=options)
        for _ in range(_ASSIGNMENT_TRIES)
    ]
    return max(tries, key=lambda result: result.fun).col_ind[labels]


def _from_states(
    sample: Ragged,
    states: Ints,
    topology: Topology,
    size: int,
    maker: MixtureMaker,
    rng: np.random.Generator,
) -> HiddenMarkovModel:
    """A model in which each state has `size` Gaussians, one for each cluster of its frames."""
    n_states = len(topology.moves)
    labels = states * size
    if size > 1:
        for state in np.unique(states):
            own = states == state
            labels[own] += k_means(maker.in_deviations(sample.values[own]), size, rng)
    return HiddenMarkovModel(
        _normalised(topology.initial.astype(np.float64)),
        _normalised((_count_moves(sample, states, n_states) + 1) * topology.moves),
        topology.final,
        maker.from_labels(sample.values, labels, n_states, size),
    )


def _by_company(
    frames: Floats, n_states: int, size: int, maker: MixtureMaker, rng: np.random.Generator
) -> Ints:
    """States as sets of clusters that occur together, which may lie among those of other states."""
    count = n_states * size
    members = k_means(maker.in_deviations(frames), count, rng)[:, None] == np.arange(count)
    return k_means(_local_mean(members.astype(np.float64)), n_states, rng)


def _normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=-1, keepdims=True)
