"""One Gaussian mixture for each state of a model: scoring and accumulation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel
from latens.core.ragged import rows_of
from latens.models.gaussian.base import Gaussians, Support

# Work is done in blocks that stay in the processor's cache: of these frames at most, and for
# scoring, of about these frames times Gaussians.
BLOCK_FRAMES = 8192
_BLOCK_CELLS = 2**19

# Subnormal floats slow a matrix product badly. The product of these two stays clear of them.
_LOWEST_LOG_SHARE = -40.0
_LOWEST_POSTERIOR = {np.float32: 1e-8, np.float64: 1e-14}

# A share that was raised to the lowest must weigh nothing: its frame may be very far away.
_CLAMPED_SHARE = 2 * np.exp(_LOWEST_LOG_SHARE)


class Selection(NamedTuple):
    """Some of the states: the rows of their Gaussians, and where each state's rows begin."""

    rows: Ints
    offsets: Ints


class _ScoredBlock(NamedTuple):
    times: slice
    prepared: Any
    dtype: np.dtype[Any]
    mixing: tuple[Floats, Floats] | None

    def shares_and_totals(self, n_states: int) -> tuple[Floats, Floats]:
        """Each component's density over the best in its state, and each state's sum of those.

        They are (rows, time) and (states, time), and are not kept where they would all be 1.
        """
        shape = n_states, self.times.stop - self.times.start
        return self.mixing or (np.ones(shape, self.dtype), np.ones(shape, self.dtype))


@dataclass(frozen=True, eq=False)
class Scores:
    """Frames scored by some states.

    Attributes
    ----------
    log_likelihoods : (time, states)
    """

    log_likelihoods: Floats
    selection: Selection
    blocks: list[_ScoredBlock]


@dataclass(frozen=True, eq=False)
class Mixtures:
    """A Gaussian mixture for each state. States may differ in their number of components.

    Attributes
    ----------
    gaussians : Gaussians
        The components of all states, state by state.
    weights : (gaussians,)
        They sum to one within each state.
    offsets : (states + 1,)
        Where each state's components begin.
    """

    gaussians: Gaussians
    weights: Floats
    offsets: Ints

    @property
    def n_states(self) -> int:
        """The number of mixtures."""
        return len(self.offsets) - 1

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return self.gaussians.n_parameters + len(self.weights) - self.n_states

    @cached_property
    def state_of(self) -> Ints:
        """The state that each Gaussian belongs to."""
        return np.repeat(np.arange(self.n_states), np.diff(self.offsets))

    @cached_property
    def all_states(self) -> Selection:
        """The selection of every state."""
        return Selection(np.arange(len(self.weights)), self.offsets)

    @cached_property
    def log_weights(self) -> Floats:
        """The logarithms of `weights`."""
        with np.errstate(divide="ignore"):
            return np.log(self.weights)

    def select(self, states: Ints) -> Selection:
        """The selection of some distinct states, in the order given."""
        return Selection(*rows_of(self.offsets, states))

    def log_likelihoods(self, frames: Floats, selection: Selection | None = None) -> Floats:
        """The (time, states) log densities of (time, channels) frames, by all states or some."""
        selection = selection or self.all_states
        result = np.empty((len(frames), len(selection.offsets) - 1))
        for times in _block_times(len(frames), selection):
            self._score_block(frames, times, selection, result)
        return result

    def sampled(self, frames: Floats, stride: int, selection: Selection | None = None) -> Floats:
        """`log_likelihoods` of one frame in so many, which stands for its neighbours too."""
        if stride == 1:
            return self.log_likelihoods(frames, selection)
        some = np.arange(stride // 2, len(frames) + stride // 2, stride).clip(max=len(frames) - 1)
        return self.log_likelihoods(frames[some], selection).repeat(stride, axis=0)[: len(frames)]

    def score(self, frames: Floats, selection: Selection) -> Scores:
        """Score (time, channels) frames, and keep what `moments` will need."""
        result = np.empty((len(frames), len(selection.offsets) - 1))
        blocks = [
            self._score_block(frames, times, selection, result)
            for times in _block_times(len(frames), selection)
        ]
        return Scores(result, selection, blocks)

    def _score_block(
        self, frames: Floats, times: slice, selection: Selection, result: Floats
    ) -> _ScoredBlock:
        prepared = self.gaussians.prepare(frames[times])
        shares = self.gaussians.log_densities(prepared, selection.rows)
        if len(shares) == result.shape[1]:  # A lone component has the whole of its state.
            result[times] = shares.T
            return _ScoredBlock(times, prepared, shares.dtype, None)
        peaks, totals = np.empty((2, result.shape[1], shares.shape[1]), shares.dtype)
        log_weights = self.log_weights[selection.rows].astype(shares.dtype)
        _subtract_peaks(shares, log_weights, selection.offsets, peaks)
        np.exp(shares, out=shares)
        _sum_by_state(shares, selection.offsets, totals)
        peaks += np.log(totals)
        result[times] = peaks.T
        return _ScoredBlock(times, prepared, shares.dtype, (shares, totals))

    def moments(self, scores: Scores, posteriors: Floats) -> Floats:
        """The moments of the selected Gaussians, given (time, states) posteriors.

        This uses `scores` up: its buffers are overwritten.
        """
        rows, offsets = scores.selection
        total: Any = 0
        for block in scores.blocks:
            shares, totals = block.shares_and_totals(len(offsets) - 1)
            support = Support(
                offsets, np.empty(totals.shape, np.uint32), np.empty(len(totals), int)
            )
            lowest = _LOWEST_POSTERIOR[shares.dtype.type]
            _weigh_shares(shares, totals, posteriors[block.times], lowest, *support)
            total = total + self.gaussians.moments(block.prepared, rows, shares, support)
        return total

    def responsibilities(self, frames: Floats) -> Floats:
        """The (time, gaussians) probability of each component, given its state and the frame."""
        blocks = self.score(frames, self.all_states).blocks
        parts = (block.shares_and_totals(self.n_states) for block in blocks)
        return np.vstack([(shares / totals[self.state_of]).T for shares, totals in parts])

    def sample(self, states: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Draw (time, channels) frames from `states`, and give the Gaussians they came from."""
        # Each state's weights sum to one, so state s owns [s, s + 1) of the running total.
        rows = np.searchsorted(np.cumsum(self.weights), states + rng.random(len(states)), "right")
        rows = np.clip(rows, self.offsets[states], self.offsets[states + 1] - 1)
        frames = rng.standard_normal((len(states), self.gaussians.means.shape[1]))
        for row, root in enumerate(np.linalg.cholesky(self.gaussians.covariances)):
            chosen = rows == row
            frames[chosen] = self.gaussians.means[row] + frames[chosen] @ root.T
        return frames, rows


def _block_times(length: int, selection: Selection) -> list[slice]:
    frames = min(max(_BLOCK_CELLS // len(selection.rows), 256), BLOCK_FRAMES)
    count = max(1, round(length / frames))
    return [slice(i * length // count, (i + 1) * length // count) for i in range(count)]


@kernel
def _subtract_peaks(densities: Floats, log_weights: Floats, offsets: Ints, peaks: Floats) -> None:
    """Weigh the log densities and take each state's best out of them, into `peaks`."""
    lowest = densities.dtype.type(_LOWEST_LOG_SHARE)
    for state in range(len(peaks)):
        peak = peaks[state]
        for t in range(len(peak)):
            peak[t] = -np.inf
        for row in range(offsets[state], offsets[state + 1]):
            density, log_weight = densities[row], log_weights[row]
            for t in range(len(peak)):
                value = density[t] + log_weight
                density[t] = value
                peak[t] = value if value > peak[t] else peak[t]
        for row in range(offsets[state], offsets[state + 1]):
            density = densities[row]
            for t in range(len(peak)):
                value = density[t] - peak[t]
                density[t] = value if value > lowest else lowest


@kernel
def _sum_by_state(shares: Floats, offsets: Ints, totals: Floats) -> None:
    """Overwrite `totals` with the sum of each state's rows."""
    for state in range(len(totals)):
        total = totals[state]
        for t in range(len(total)):
            total[t] = 0
        for row in range(offsets[state], offsets[state + 1]):
            share = shares[row]
            for t in range(len(total)):
                total[t] += share[t]


@kernel
def _weigh_shares(
    shares: Floats, totals: Floats, posteriors: Floats, lowest: float,
    offsets: Ints, times: Ints, counts: Ints,
) -> None:  # fmt: skip
    """Turn `shares` into component posteriors and fill in their support. `totals` is spoilt."""
    clamped, zero = shares.dtype.type(_CLAMPED_SHARE), shares.dtype.type(0)
    for state in range(len(totals)):
        factor = totals[state]
        count = 0
        for t in range(len(factor)):
            counted = posteriors[t, state] > lowest
            factor[t] = (posteriors[t, state] if counted else 0.0) / factor[t]
            times[state, np.uint64(count)] = t
            count += counted
        counts[state] = count
        for row in range(offsets[state], offsets[state + 1]):
            share = shares[row]
            for t in range(len(factor)):
                share[t] = share[t] * factor[t] if share[t] > clamped else zero
