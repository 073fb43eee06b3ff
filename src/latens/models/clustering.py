"""K-means that skips missing cells, for starting points."""

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel

# EM finishes the job, so the clusters need not settle.
_ROUNDS = 8


def k_means(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Label each of (points, channels) with one of `count` clusters, some of which may be empty.

    The seeds are those of greedy k-means++ (Arthur and Vassilvitskii, 2007).
    """
    return _cluster(points, rng.random((count, 2 + int(np.log(count)))), _ROUNDS)


def random_cells(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Label points by the nearest of `count` scattered seeds: rougher and more varied clusters."""
    return _cluster(points, rng.random((count, 1)), rounds=0)


def cluster_moments(points: Floats, labels: Ints, count: int) -> tuple[Floats, Floats, Floats]:
    """The number of cells present, their mean and their variance, each (count, channels).

    Where a cluster has no cell, mean and variance are zero.
    """
    sizes, means, variances = np.zeros((3, count, points.shape[1]))
    _add_moments(np.require(points, np.float64, ["C", "W"]), labels, sizes, means, variances)
    return sizes, means, variances


def _cluster(points: Floats, draws: Floats, rounds: int) -> Ints:
    labels = np.zeros(len(points), dtype=np.int64)
    if len(draws) > 1 and len(points) > 0:
        channels = np.array(points.T, dtype=np.float64, order="C")
        centres = np.zeros((len(draws), len(channels)))
        _seed(channels, draws, centres)
        _settle(channels, centres, rounds, labels)
    return labels


@kernel
def _measure(channels: Floats, centre: Floats, distances: Floats) -> None:
    """Overwrite `distances` with the squared distance of each point from `centre`."""
    for t in range(len(distances)):
        distances[t] = 0.0
    for c in range(len(channels)):
        channel, middle = channels[c], centre[c]
        for t in range(len(distances)):
            square = (channel[t] - middle) ** 2
            distances[t] += square if square > 0.0 else 0.0  # NaN compares false.


@kernel
def _seed(channels: Floats, draws: Floats, centres: Floats) -> None:
    """Overwrite each centre with the best of a row of draws among points far from the others."""
    size = channels.shape[1]
    nearest, distances, candidate = np.empty(size), np.empty(size), np.empty(len(channels))
    for t in range(size):
        nearest[t] = 1e290
    total = 1e290 * size
    for k in range(len(centres)):
        lowest = np.inf
        for draw in draws[k]:
            chosen, remaining = 0, draw * total - nearest[0]
            while remaining > 0.0 and chosen < size - 1:
                chosen += 1
                remaining -= nearest[chosen]
            for c in range(len(channels)):
                candidate[c] = 0.0 if np.isnan(channels[c, chosen]) else channels[c, chosen]
            _measure(channels, candidate, distances)
            cost = 0.0
            for t in range(size):
                cost += min(nearest[t], distances[t])
            if cost < lowest * (1 - 1e-6):  # Rounding must not settle a tie.
                lowest = cost
                for c in range(len(channels)):
                    centres[k, c] = candidate[c]
        _measure(channels, centres[k], distances)
        for t in range(size):
            nearest[t] = min(nearest[t], distances[t])
        total = lowest


@kernel
def _settle(channels: Floats, centres: Floats, rounds: int, labels: Ints) -> None:
    """Move `centres` by Lloyd's algorithm, and overwrite `labels`."""
    size = len(labels)
    nearest, distances = np.empty(size), np.empty(size)
    sums, sizes = np.empty(len(centres)), np.empty(len(centres))
    for done in range(rounds + 1):
        for k in range(len(centres)):
            _measure(channels, centres[k], distances)
            for t in range(size):
                closer = (k == 0) | (distances[t] < nearest[t] * (1 - 1e-9))
                labels[t] = k if closer else labels[t]
                nearest[t] = distances[t] if closer else nearest[t]
        if done == rounds:
            return
        moved = False
        for c in range(len(channels)):
            for k in range(len(centres)):
                sums[k] = sizes[k] = 0.0
            for t in range(size):
                if not np.isnan(channels[c, t]):
                    sums[labels[t]] += channels[c, t]
                    sizes[labels[t]] += 1.0
            for k in range(len(centres)):
                if sizes[k] > 0.0:
                    mean = sums[k] / sizes[k]
                    moved |= mean != centres[k, c]
                    centres[k, c] = mean
        if not moved:
            return


@kernel
def _add_moments(
    points: Floats, labels: Ints, sizes: Floats, means: Floats, variances: Floats
) -> None:
    """Update the last three arguments point by point, which loses nothing to cancellation."""
    for t in range(len(points)):
        k = labels[t]
        for c in range(points.shape[1]):
            if not np.isnan(points[t, c]):
                sizes[k, c] += 1.0
                share, step = 1.0 / sizes[k, c], points[t, c] - means[k, c]
                means[k, c] += share * step
                variances[k, c] = (1.0 - share) * (variances[k, c] + share * step * step)
