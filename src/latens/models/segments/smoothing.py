"""The E-step for frames whose regimes are known, by Rauch, Tung and Striebel's smoother."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.jit import kernel
from latens.core.lanes import WIDTH, add_scaled, load, multiply, padded, store, zeros
from latens.models.linear.algebra import symmetric
from latens.models.linear.records import Records
from latens.models.linear.recursions import aligned
from latens.models.segments.step import Filters, step

# The sums of smoothed covariances: of all frames, of those that begin and that end a run of the
# state, of the next frame, and of the next frame with this.
_ALL, _FIRST, _LAST, _NEXT, _CROSS = range(5)


@dataclass(frozen=True, eq=False)
class SegmentStatistics:
    """Expected sums of the products of three regressions' (targets, sources), for each regime.

    Attributes
    ----------
    log_likelihood : float
    n_frames : int
    of_states : (regimes, n + source, n + source)
    of_outputs : (regimes, m + source, m + source)
    of_starts : (regimes, n + 1, n + 1)
    """

    log_likelihood: float
    n_frames: int
    of_states: Floats
    of_outputs: Floats
    of_starts: Floats

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


class Smoothed(NamedTuple):
    """The `log_likelihood`, (rows, n) state `means` and (regimes, 5, n, n) covariance `sums`."""

    log_likelihood: float
    means: Floats
    sums: Floats


def smooth(filters: Filters, records: Records, starts: Bools) -> Smoothed:
    """The state starts afresh at the (rows,) `starts`, which include each record's first."""
    (regimes, rows, narrow), n = filters.initial.shape, len(filters.identity)
    bounds = np.append(np.flatnonzero(starts), len(starts))
    steps, scratch, error, sums, means = aligned(
        (np.diff(bounds).max(), 4, rows, narrow), (3, rows, narrow),
        (2, max(narrow, padded(records.outputs.shape[1]))), (regimes, 5, n, narrow),
        (len(starts), narrow),
    )  # fmt: skip
    sums[:] = 0
    deviance = _smooth(
        *filters, records.outputs, records.inputs, records.regimes, bounds,
        steps, scratch, error, sums, means,
    )  # fmt: skip
    return Smoothed(-deviance / 2, means[:, :n], sums[..., :n])


def gather(smoothed: Smoothed, records: Records, starts: Bools) -> SegmentStatistics:
    """Multiply out the smoothed means, and add their covariances."""
    (_, means, sums), n, m = smoothed, smoothed.means.shape[1], records.outputs.shape[1]
    order = np.argsort(records.regimes, kind="stable")
    goes_on = ~np.append(starts[1:], True)[order]
    columns = [means[(order + 1) % len(order)], means[order], records.inputs[order]]
    rows = np.column_stack([*columns, np.ones(len(order)), records.outputs[order]])
    rows[~goes_on, :n] = 0

    def products(values: Floats, regimes: Ints) -> Floats:
        bounds = np.searchsorted(regimes, np.arange(len(sums) + 1))
        total = np.zeros((len(sums), values.shape[1], values.shape[1]))
        for regime in np.flatnonzero(np.diff(bounds)):
            own = values[bounds[regime] : bounds[regime + 1]]
            total[regime] = own.T @ own
        return total

    regimes, state, source = records.regimes[order], slice(n, 2 * n), slice(n, -m)
    whole = products(rows, regimes)
    of_states = whole[:, :-m, :-m].copy()
    of_states[:, n:, n:] -= products(rows[~goes_on, source], regimes[~goes_on])
    of_states[:, :n, :n] += sums[:, _NEXT]
    of_states[:, :n, state] += sums[:, _CROSS]
    of_states[:, state, :n] += sums[:, _CROSS].mT
    of_states[:, state, state] += sums[:, _ALL] - sums[:, _LAST]
    whole[:, state, state] += sums[:, _ALL]
    places = np.r_[rows.shape[1] - m : rows.shape[1], n : rows.shape[1] - m]
    of_starts = products(rows[starts[order]][:, np.r_[state, -m - 1]], regimes[starts[order]])
    of_starts[:, :n, :n] += sums[:, _FIRST]
    parts = of_states, whole[:, places[:, None], places], of_starts
    return SegmentStatistics(smoothed.log_likelihood, len(rows), *map(symmetric, parts))


@kernel
def _smooth(
    whitening: Floats, seen: Floats, information: Floats, transition: Floats, state_noise: Floats,
    initial: Floats, log_determinants: Floats, identity: Floats,
    outputs: Floats, inputs: Floats, regimes: Ints, bounds: Ints,
    steps: Floats, scratch: Floats, error: Floats, sums: Floats, means: Floats,
) -> float:  # fmt: skip
    """Add to `sums`, fill `means`, and give the deviance. The other three arrays are scratch."""
    n, narrow, deviance = len(identity), identity.shape[1], 0.0
    gain, cross, change = scratch[0], scratch[1], scratch[2]
    for run in range(len(bounds) - 1):
        first, length = bounds[run], bounds[run + 1] - bounds[run]
        for t in range(length):
            regime = regimes[first + t]
            deviance += log_determinants[regime] + step(
                whitening, seen, information, transition, state_noise, identity, regime,
                outputs[first + t], inputs[first + t], steps[t - 1, 3] if t else initial[regime],
                error, steps[t, 0], steps[t, 1], steps[t, 2], steps[t, 3],
            )  # fmt: skip

        # Going back, each filtered belief becomes the smoothed one.
        for t in range(length - 1, -1, -1):
            regime, belief = regimes[first + t], steps[t, 1]
            if t < length - 1:
                later, carried = steps[t + 1, 1], steps[t, 2]
                multiply(gain, steps[t + 1, 0], carried, n, n)  # Negated and transposed.
                multiply(cross, later, gain, n, n)
                for j in range(0, narrow, WIDTH):
                    mean = load(belief, (n, j))
                    for i in range(n):
                        lanes = load(cross, (i, j))
                        mean = add_scaled(mean, steps[t, 3, n, i] - later[n, i], load(gain, (i, j)))
                        place = regime, _CROSS, i, j
                        store(sums, place, add_scaled(load(sums, place), -1.0, lanes))
                        place = regime, _NEXT, i, j
                        store(sums, place, add_scaled(load(sums, place), 1.0, load(later, (i, j))))
                        store(cross, (i, j), add_scaled(lanes, 1.0, load(carried, (i, j))))
                    store(belief, (n, j), mean)
                multiply(change, gain.T, cross, n, n)
            for j in range(0, narrow, WIDTH):
                store(means, (first + t, j), load(belief, (n, j)))
                for i in range(n):
                    lanes = load(change, (i, j)) if t < length - 1 else zeros()
                    lanes = add_scaled(lanes, 1.0, load(belief, (i, j)))
                    store(belief, (i, j), lanes)
                    for kind in range(3):
                        if kind == _ALL or t == (0 if kind == _FIRST else length - 1):
                            place = regime, kind, i, j
                            store(sums, place, add_scaled(load(sums, place), 1.0, lanes))
    return deviance
