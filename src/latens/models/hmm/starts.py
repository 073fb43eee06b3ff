"""Starting points for Baum-Welch.

Each is made from a guess at the state of every frame in a sample. Several guesses are trained
briefly and the best is kept, because no one way of guessing suits all data.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import quadratic_assignment

from latens.core.arrays import Bools, Floats, Ints
from latens.core.ragged import Ragged
from latens.models.clustering import k_means, random_cells
from latens.models.gaussian.starts import MixtureMaker, sample_size
from latens.models.hmm.model import HiddenMarkovModel
from latens.models.hmm.topology import Topology
from latens.models.subsets import some_excerpts, some_sequences
from latens.models.training import most_promising

# Frames over which a regime's level, and its roughness, are judged.
_LEVEL_WINDOW = 5
_ROUGHNESS_WINDOW = 15

# With fewer sequences than this, their timing does not average out to equal segments.
_FEW_SEQUENCES = 8
_ASSIGNMENT_TRIES = 8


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
            labellings.append(_clusters_in_order(sample, n_states, maker, rng))
    else:
        sample = some_excerpts(sequences, limit, rng)
        sample_topology = Topology.of_moves(topology.moves)  # Excerpts start and end anywhere.
        views = _views(sample.values, maker)
        if rough:
            labellings = [random_cells(views[rng.integers(len(views))], n_states, rng)]
        else:
            labellings = [k_means(view, n_states, rng) for view in views]
        labellings = [_renumbered(sample, labels, topology.moves, rng) for labels in labellings]

    starts = [_from_labels(sample, labels, sample_topology, maker) for labels in labellings]
    model = most_promising(starts, sample, maker.scales)
    if n_mixtures > 1:
        model = _with_mixtures(model, sample, n_mixtures, maker, rng)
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
) -> Ints:
    """Clusters, numbered by when their frames occur."""
    progress = _progress(sample)
    # Time tells apart two visits to the same level.
    view = np.column_stack([_local_mean(maker.in_deviations(sample.values)), 2 * progress])
    labels = k_means(view, n_states, rng)
    sizes = np.maximum(np.bincount(labels, minlength=n_states), 1)
    return np.argsort(np.argsort(np.bincount(labels, progress, n_states) / sizes))[labels]


def _views(frames: Floats, maker: MixtureMaker) -> list[Floats]:
    """Features in which regimes form clusters: far apart, overlapping, or unlike in variance."""
    standard = maker.in_deviations(frames)
    steps = np.abs(np.diff(standard, axis=0, append=np.nan))
    roughness = np.log(_local_mean(steps, _ROUGHNESS_WINDOW) + 1e-6)
    # So weighted, distances follow the divergence between Gaussians.
    level_and_roughness = [_local_mean(standard, _ROUGHNESS_WINDOW), np.sqrt(2) * roughness]
    return [maker.in_peak_widths(frames), _local_mean(standard), np.hstack(level_and_roughness)]


def _local_mean(values: Floats, window: int = _LEVEL_WINDOW) -> Floats:
    """A moving average of the cells present."""
    present = ~np.isnan(values)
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


def _from_labels(
    sample: Ragged, labels: Ints, topology: Topology, maker: MixtureMaker
) -> HiddenMarkovModel:
    n_states = len(topology.moves)
    return HiddenMarkovModel(
        _normalised(topology.initial.astype(np.float64)),
        _normalised((_count_moves(sample, labels, n_states) + 1) * topology.moves),
        topology.final,
        maker.from_labels(sample.values, labels, n_states, 1),
    )


def _with_mixtures(
    model: HiddenMarkovModel,
    sample: Ragged,
    size: int,
    maker: MixtureMaker,
    rng: np.random.Generator,
) -> HiddenMarkovModel:
    """Replace each state's Gaussian by clusters of the frames that it emits."""
    n_states = len(model.initial)
    states = model.best_paths(sample).nodes
    labels = states * size
    for state in np.unique(states):
        own = states == state
        labels[own] += k_means(maker.in_deviations(sample.values[own]), size, rng)
    return replace(model, emissions=maker.from_labels(sample.values, labels, n_states, size))


def _normalised(weights: Floats) -> Floats:
    return weights / weights.sum(axis=-1, keepdims=True)
