"""Better and larger mixtures: the M-step, splitting, and the revival of starved components."""

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.em import Repairs, Update
from latens.core.ragged import offsets_of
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
