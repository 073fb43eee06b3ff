"""Better and larger mixtures: the M-step, splitting, and the revival of starved components."""

from dataclasses import replace

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.em import Repairs, Update
from latens.core.ragged import offsets_of
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.mixtures import Mixtures

# In frames. Below the first, moments are rounding noise; below the second a component is idle.
_UNSEEN_OCCUPANCY = 1e-6
_STARVED_OCCUPANCY = 0.5
_DONOR_OCCUPANCY = 8.0

# How far the halves of a split component move apart, in standard deviations each way.
_SPLIT_STEP = 0.2


def update_mixtures(mixtures: Mixtures, moments: Floats, floor: Floats) -> Update[Mixtures]:
    """The most likely mixtures for `moments` whose variances reach the (channels,) `floor`."""
    occupancy = mixtures.gaussians.occupancy(moments)
    starts, state_of = mixtures.offsets[:-1], mixtures.state_of
    seen = occupancy > _UNSEEN_OCCUPANCY
    gaussians, floored = mixtures.gaussians.updated(moments, seen, floor)
    totals = np.add.reduceat(occupancy, starts)[state_of]
    weights = np.divide(
        occupancy, totals, out=mixtures.weights.copy(), where=totals > _UNSEEN_OCCUPANCY
    )
    updated = Mixtures(gaussians, weights, mixtures.offsets)
    repairs = Repairs(floored=floored, unchanged=int((~seen).sum()))

    has_donor = np.maximum.reduceat(occupancy, starts)[state_of] >= _DONOR_OCCUPANCY
    starved = (occupancy < _STARVED_OCCUPANCY) & has_donor
    if not starved.any():
        return Update(updated, repairs)
    revived = _regrow(updated, ~starved, np.diff(mixtures.offsets))
    return Update(updated, repairs, Update(revived, Repairs(revived=int(starved.sum()))))


def extended_update(
    mixtures: Mixtures, wanted: Floats, unwanted: Floats, smoothing: float, caution: float,
    floor: Floats,
) -> Mixtures:  # fmt: skip
    """Extended Baum-Welch: the Gaussians move towards some moments, and away from others.

    A Gaussian's present values weigh twice its unwanted frames plus `smoothing`, or twice what
    keeps its variances positive if that is more. All of that is multiplied by `caution`.
    """
    bank = mixtures.gaussians
    assert isinstance(bank, DiagonalGaussians)
    counts, sums, squares = bank.about_means(wanted - unwanted)
    counts, sums, squares = (
        counts[:, None],
        sums / np.sqrt(bank.variances),
        squares / bank.variances,
    )
    # The larger root of (squares + x) (counts + x) = sums^2, where a new variance would be 0.
    least = np.sqrt((squares - counts) ** 2 / 4 + sums**2) - (squares + counts) / 2
    inertia = caution * np.maximum(2 * bank.occupancy(unwanted) + smoothing, 2 * least.max(axis=1))
    totals = counts + inertia[:, None]
    variances = bank.variances * ((squares + inertia[:, None]) / totals - (sums / totals) ** 2)
    means = bank.means + np.sqrt(bank.variances) * sums / totals
    return replace(mixtures, gaussians=DiagonalGaussians(means, np.maximum(variances, floor)))


def split_mixtures(mixtures: Mixtures, counts: Ints) -> Mixtures:
    """Halve the heaviest components of each state until it has at least its (states,) count."""
    return _regrow(mixtures, np.ones(len(mixtures.weights), dtype=bool), counts)


def _regrow(mixtures: Mixtures, kept: Bools, counts: Ints) -> Mixtures:
    rows: list[int] = []
    steps: list[float] = []
    weights: list[float] = []
    sizes = []
    for state, count in enumerate(counts):
        start, stop = mixtures.offsets[state : state + 2]
        own_rows = start + np.flatnonzero(kept[start:stop])
        own_weights = mixtures.weights[own_rows]
        first = len(rows)
        rows += own_rows.tolist()
        steps += [0.0] * len(own_rows)
        weights += (own_weights / own_weights.sum()).tolist()
        while len(rows) - first < count:
            heaviest = max(range(first, len(rows)), key=weights.__getitem__)
            # A smaller step for a second split keeps grandchildren from landing on each other.
            step = _SPLIT_STEP * weights[heaviest] / mixtures.weights[rows[heaviest]]
            weights[heaviest] /= 2
            rows.append(rows[heaviest])
            weights.append(weights[heaviest])
            steps.append(steps[heaviest] - step)
            steps[heaviest] += step
        sizes.append(len(rows) - first)
    gaussians = mixtures.gaussians.displaced(np.array(rows), np.array(steps))
    return Mixtures(gaussians, np.array(weights), offsets_of(sizes))
