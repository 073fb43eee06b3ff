"""The passes over a block of `Lagged.rows`. Time runs along the rows, so every loop vectorises."""

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import inlined, kernel

# Smaller shares count as none: their products would be subnormal, and slow.
_LOWEST_LOG_SHARE, _LOWEST_SHARE = np.float32(-40), np.float32(1e-16)


@kernel
def log_shares(
    scores: Floats, peaks: Floats, rows: Floats, places: Ints, filters: Floats, constants: Floats
) -> None:
    """From the gate logits in `scores[0]`, put the log joint densities in `scores[1]`.

    Each of the two (components, time) arrays then has its (time,) `peaks` taken off. A component's
    log density is its constant less the squares of its (channels, order + 2) `filters` applied to
    the rows at `places`.
    """
    n_components, n_channels, n_taps = filters.shape
    width = rows.shape[1]
    errors = peaks[0]  # Free until the end.
    for k in range(n_components):
        constant = constants[k]
        for t in range(width):
            scores[1, k, t] = scores[0, k, t] + constant
        for channel in range(n_channels):
            # An even number of taps follows the first one or two, so that they go in pairs.
            first = 2 - n_taps % 2
            offset, a = filters[k, channel, 0], filters[k, channel, 1]
            a, i = a if first == 2 else a - a, places[channel, 1]
            for t in range(width):
                errors[t] = offset + a * rows[i, t]
            for tap in range(first, n_taps, 2):
                a, b = filters[k, channel, tap], filters[k, channel, tap + 1]
                i, j = places[channel, tap], places[channel, tap + 1]
                for t in range(width):
                    errors[t] += a * rows[i, t] + b * rows[j, t]
            for t in range(width):
                scores[1, k, t] -= errors[t] * errors[t]
    for part in range(2):
        for t in range(width):
            peaks[part, t] = scores[part, 0, t]
        for k in range(1, n_components):
            for t in range(width):
                peaks[part, t] = max(peaks[part, t], scores[part, k, t])
        for k in range(n_components):
            for t in range(width):
                scores[part, k, t] = max(scores[part, k, t] - peaks[part, t], _LOWEST_LOG_SHARE)


@kernel
def normalise(shares: Floats, ratios: Floats) -> None:
    """Make both parts of `shares` add up to 1. `ratios` gets the second total over the first."""
    _, n_components, width = shares.shape
    factors = np.zeros((2, width), shares.dtype)
    for part in range(2):
        for k in range(n_components):
            for t in range(width):
                factors[part, t] += shares[part, k, t]
        for t in range(width):
            factors[part, t] = np.float32(1) / factors[part, t]
        for k in range(n_components):
            for t in range(width):
                share = shares[part, k, t]
                shares[part, k, t] = share * factors[part, t] * np.float32(share > _LOWEST_SHARE)
    for t in range(width):
        ratios[t] = factors[0, t] / factors[1, t]


@kernel
def add_moments(
    totals: Floats, weights: Floats, rows: Floats, pairs: Ints, products: Floats
) -> None:
    """Add to (weights, pairs) `totals` the weighted sums of products of two rows each.

    `products` is (3, time) working memory.
    """
    width, last, last_pair = rows.shape[1], len(weights) - 1, len(pairs) - 1
    zero = np.zeros(1, rows.dtype)[0]
    # Three rows of products meet four of weights, which keeps twelve sums in the registers.
    for pair in range(0, len(pairs), 3):
        for n in range(3):
            i, j = pairs[min(pair + n, last_pair), 0], pairs[min(pair + n, last_pair), 1]
            for t in range(width):
                products[n, t] = rows[i, t] * rows[j, t]
        for k in range(0, len(weights), 4):
            second, third, fourth = min(k + 1, last), min(k + 2, last), min(k + 3, last)
            a = b = c = (zero, zero, zero, zero)
            for t in range(width):
                four = weights[k, t], weights[second, t], weights[third, t], weights[fourth, t]
                a = _add_scaled(a, products[0, t], four)
                b = _add_scaled(b, products[1, t], four)
                c = _add_scaled(c, products[2, t], four)
            tile = a, b, c
            for n in range(min(3, len(pairs) - pair)):
                for m in range(min(4, len(weights) - k)):
                    totals[k + m, pair + n] += tile[n][m]


@kernel
def gate_weights(shares: Floats, surprises: Floats, doubts: Floats) -> None:
    """Overwrite the weights of the gates' gradient and curvature. The last `doubts` are ones."""
    _, n_components, width = shares.shape
    for k in range(n_components):
        for t in range(width):
            gate = shares[0, k, t]
            surprises[k, t] = shares[1, k, t] - gate
            doubts[k, t] = gate * (np.float32(1) - gate)
    for t in range(width):
        doubts[n_components, t] = 1


_Four = tuple[float, float, float, float]


@inlined
def _add_scaled(totals: _Four, weight: float, terms: _Four) -> _Four:
    return (
        totals[0] + weight * terms[0],
        totals[1] + weight * terms[1],
        totals[2] + weight * terms[2],
        totals[3] + weight * terms[3],
    )
