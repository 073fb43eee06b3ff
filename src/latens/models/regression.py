"""Move Gaussians towards new data: regression of means and variances (MLLR), and MAP.

The regression is that of Leggetter and Woodland (1995). Each class of the tree corrects what its
parent has done, under a prior of no correction, so a class with little data follows its parent.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.models.gaussian.aligned import AlignedFrames, AlignedMixtures
from latens.models.gaussian.diagonal import DiagonalGaussians
from latens.models.gaussian.mixtures import Mixtures
from latens.models.transforms import weighted_scatters

# No transform explains all of a state's shift, so past some frames a state tells nothing new.
# They are the first figure, or the state's share of the second.
_TELLING_FRAMES, _TELLING_FRAMES_IN_ALL = 20, 3000
_LONGEST_STAY = 4
# Such frames that a form needs for each coefficient in a row, and that its prior weighs.
_FRAMES_NEEDED, _ROOT_PRIOR, _CLASS_PRIOR = 15, 0.75, 7.5
_BIAS_PRIOR, _RIDGE = 10, 2

# In frames, what the model weighs against the data: for a state's shift, a Gaussian's own, the
# weights in a state, and the scale of the variances.
_STATE_PRIOR, _GAUSSIAN_PRIOR, _WEIGHT_PRIOR, _VARIANCE_PRIOR = 20, 2, 30, 200
# A state counts as heard, by half, with so many frames.
_HEARD_FRAMES = 0.5
# With less of the model heard, as by one word of ten, nothing is changed.
_LEAST_HEARD = 0.15


@dataclass(frozen=True, eq=False)
class Residuals:
    """How far some frames lie from the means of their Gaussians.

    Attributes
    ----------
    counts : (gaussians,)
    sums, squares : (gaussians, channels)
    """

    counts: Floats
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, emissions: Mixtures, data: AlignedFrames) -> Self:
        """The E-step. Frames count for less if states last long: each stay is one piece of news."""
        model, changes = AlignedMixtures(emissions), np.flatnonzero(np.diff(data.states))
        stay = np.median(np.diff(changes, prepend=-1, append=len(data.states) - 1))
        weights = np.full(len(data.states), min(1, _LONGEST_STAY / stay))
        return cls(*model.gaussians.about_means(model.moments(data, weights)))

    def __add__(self, other: "Residuals") -> "Residuals":
        return Residuals(
            self.counts + other.counts, self.sums + other.sums, self.squares + other.squares
        )


@dataclass(frozen=True, eq=False)
class RegressionTree:
    """Classes of the states of some `emissions`.

    Attributes
    ----------
    n_pauses : int
        The first states, which are silence. They make a class apart.
    n_classes : int
        The leaves that the other states are parted into.
    block : int
        The channels that a block transform mixes, such as the static features.
    """

    emissions: Mixtures
    n_pauses: int
    n_classes: int
    block: int

    @cached_property
    def classes(self) -> list[Ints]:
        """The states of each class, parents first."""
        single = AlignedMixtures(merged(self.emissions)).gaussians
        points = single.means / np.sqrt(single.variances.mean(axis=0))
        states = np.arange(len(points))
        classes: list[Ints] = [states, states[: self.n_pauses]]
        leaves = [states[self.n_pauses :]]
        while len(leaves) < self.n_classes:
            spreads = [len(leaf) * points[leaf].var(axis=0).sum() for leaf in leaves]
            if max(spreads) < 1e-9:
                break
            parent = leaves.pop(int(np.argmax(spreads)))
            side = _halve(points[parent])
            leaves += [parent[side], parent[~side]]
            classes += leaves[-2:]
        return classes

    def adapted(
        self, residuals: Residuals, *, use_mllr: bool = True, use_map: bool = True
    ) -> tuple[Mixtures, list[str]]:
        """Mixtures under which the frames are no less likely, and the steps that were taken.

        The steps are each class's form of transform, if it has one, and then "MAP".
        """
        emissions, steps = self.emissions, []
        frames = np.add.reduceat(residuals.counts, emissions.offsets[:-1])
        heard = float(np.mean(1 - 0.5 ** (frames[self.n_pauses :] / _HEARD_FRAMES)))
        if heard < _LEAST_HEARD:
            return emissions, []
        # Words that have moved towards a voice would draw in those that have not.
        trust, weights = heard**2, emissions.weights
        shifts, variances = np.zeros_like(residuals.sums), self._bank.variances
        if use_mllr:
            forms = (self._regress(own, residuals, frames, trust, shifts) for own in self.classes)
            steps += [f"{form} MLLR" for form in forms if form]
        if use_map:
            shifts += trust * self._own_shifts(residuals, shifts)
            totals = frames[emissions.state_of]
            weights = weights + trust * (residuals.counts - totals * weights) / (
                totals + _WEIGHT_PRIOR
            )
            steps.append("MAP")
        if use_mllr:
            variances = variances * self._variance_scales(residuals, shifts, trust)
        gaussians = DiagonalGaussians(self._bank.means + shifts, variances)
        return Mixtures(gaussians, weights, emissions.offsets), steps

    @property
    def _bank(self) -> DiagonalGaussians:
        return AlignedMixtures(self.emissions).gaussians

    @cached_property
    def _points(self) -> Floats:
        """The (gaussians, channels + 1) standardised means, extended by a 1."""
        means, variances = self._bank.means, self._bank.variances
        scale = np.sqrt(means.var(axis=0) + variances.mean(axis=0))
        return np.column_stack([(means - means.mean(axis=0)) / scale, np.ones(len(means))])

    def _regress(
        self, states: Ints, residuals: Residuals, frames: Floats, trust: float, shifts: Floats
    ) -> str | None:
        """Add a class's correction to the (gaussians, channels) `shifts`, and give its form."""
        rows, n_channels = self.emissions.select(states).rows, shifts.shape[1]
        most = max(_TELLING_FRAMES, _TELLING_FRAMES_IN_ALL / len(frames))
        discounts = (most / (most + frames))[self.emissions.state_of[rows]]
        counts, precisions = residuals.counts[rows], 1 / self._bank.variances[rows]
        form, width = self._form(trust * float(discounts @ counts), len(states))
        if form:
            per_coefficient = _ROOT_PRIOR if len(states) == len(frames) else _CLASS_PRIOR
            prior = (_BIAS_PRIOR + per_coefficient * width) / trust
            weights = discounts * counts + prior * self.emissions.weights[rows] / len(states)
            pulls = precisions * (residuals.sums[rows] - counts[:, None] * shifts[rows])
            points = self._points[rows]
            scatters = weighted_scatters(points[:, :-1], weights[:, None] * precisions)
            diagonal = np.arange(n_channels)
            scatters[:, diagonal, diagonal] += _RIDGE * precisions.mean(axis=0)[:, None]
            step = points @ solve_rows(scatters, (discounts[:, None] * pulls).T @ points, width).T
            # The discounts could leave a channel less likely than it was.
            gains = (step * (2 * pulls - counts[:, None] * precisions * step)).sum(axis=0)
            shifts[rows] += step * (gains > 0)
        return form

    def _form(self, frames: float, n_states: int) -> tuple[str | None, int]:
        """The richest that the data can settle, and how many channels a row of it mixes."""
        n_channels = self._bank.means.shape[1]
        forms = {"full": n_channels, "block": self.block, "diagonal": 1, "bias": 0}
        for form, width in forms.items():
            fits = width <= n_channels and (n_states > self.n_pauses or not width)
            if fits and frames >= _FRAMES_NEEDED * (width + 1):
                return form, width
        return None, 0

    def _own_shifts(self, residuals: Residuals, shifts: Floats) -> Floats:
        """The MAP step from some `shifts`: first a state's Gaussians together, then each alone."""
        starts, state_of = self.emissions.offsets[:-1], self.emissions.state_of
        counts, precisions = residuals.counts[:, None], 1 / self._bank.variances
        left = residuals.sums - counts * shifts
        weights = counts + _STATE_PRIOR * self.emissions.weights[:, None]
        together = np.add.reduceat(precisions * left, starts) / np.add.reduceat(
            precisions * weights, starts
        )
        return together[state_of] + (left - counts * together[state_of]) / (
            counts + _GAUSSIAN_PRIOR
        )

    def _variance_scales(self, residuals: Residuals, shifts: Floats, trust: float) -> Floats:
        """A diagonal transform of the variances for silence, and one for the rest."""
        counts, scales = residuals.counts, np.ones_like(shifts)
        squares = residuals.squares - shifts * (2 * residuals.sums - counts[:, None] * shifts)
        first = self.emissions.offsets[self.n_pauses]
        for rows in (slice(first), slice(first, None)):
            excess = (squares[rows] / self._bank.variances[rows]).sum(axis=0) - counts[rows].sum()
            scales[rows] += trust * excess / (counts[rows].sum() + _VARIANCE_PRIOR)
        return scales


def solve_rows(scatters: Floats, crosses: Floats, width: int) -> Floats:
    """The (d, d + 1) least-squares transform whose blocks have `width` channels, or a bias if 0.

    `scatters` are (d, d + 1, d + 1) and `crosses` (d, d + 1), one of each for every row.
    """
    rows = np.arange(len(crosses))[:, None]
    # Where the blocks do not come out even, the last one reaches back into the one before.
    mixed = np.minimum(rows // max(width, 1) * width, len(rows) - width) + np.arange(width)
    columns = np.column_stack([mixed, np.full(len(rows), -1)])
    if width < len(rows):
        scatters = scatters[rows[:, :, None], columns[:, :, None], columns[:, None, :]]
    transform = np.zeros_like(crosses)
    transform[rows, columns] = np.linalg.solve(scatters, crosses[rows, columns, None])[..., 0]
    return transform


def merged(emissions: Mixtures) -> Mixtures:
    """One Gaussian for each state, with the mean and the variances of its mixture."""
    bank, weights = AlignedMixtures(emissions).gaussians, emissions.weights[:, None]
    means = np.add.reduceat(weights * bank.means, emissions.offsets[:-1])
    spreads = bank.variances + (bank.means - means[emissions.state_of]) ** 2
    variances = np.add.reduceat(weights * spreads, emissions.offsets[:-1])
    return Mixtures(
        DiagonalGaussians(means, variances), np.ones(len(means)), np.arange(len(means) + 1)
    )


def _halve(points: Floats) -> Bools:
    """Which (count, channels) points lie on one side: of their main axis, and then by 2-means."""
    points = points - points.mean(axis=0)
    side = points @ np.linalg.eigh(points.T @ points)[1][:, -1] > 0
    for _ in range(5):
        one, other = points[side].mean(axis=0), points[~side].mean(axis=0)
        side = (points - (one + other) / 2) @ (one - other) > 0
    return side
