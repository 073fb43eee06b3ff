"""One step of a Kalman filter whose system changes from frame to frame.

No covariance can be reused, so each step must be cheap. In information form it is two inversions
and two products of the state's size, whatever the number of outputs. Both noises must be positive
definite, and no cell may be missing.

Kernels of other files inline these, so after editing this file delete Numba's cache.
"""

from typing import NamedTuple, Self

import numpy as np

from latens.core.arrays import Floats
from latens.core.jit import inlined
from latens.core.lanes import WIDTH, add_scaled, add_up, load, multiply, padded, store, zeros
from latens.models.linear.recursions import aligned, pad


class Filters(NamedTuple):
    """Systems with n states and m outputs, in rows that are padded to whole vectors.

    A *belief* is (n + 1, padded n): a covariance, with its mean as a last row.

    Attributes
    ----------
    whitening : (regimes, m + source, padded m)
        From the output and the source to an error whose noise is white.
    seen, information : (regimes, m, padded n), (regimes, n, padded n)
        The whitened observation matrix, and its product with itself.
    transition, state_noise : (regimes, source, padded n), (regimes, n, padded n)
        The first is ``[F, B, b]`` transposed.
    initial : (regimes, n + 1, padded n)
        The belief with which each regime starts afresh.
    log_determinants : (regimes,)
        Of 2 pi R.
    identity : (n, padded n)
    """

    whitening: Floats
    seen: Floats
    information: Floats
    transition: Floats
    state_noise: Floats
    initial: Floats
    log_determinants: Floats
    identity: Floats

    @classmethod
    def of(cls, matrix: Floats, noise: Floats, means: Floats, covariances: Floats) -> Self:
        """From the arrays of a `System`, and an initial state for each regime or one for all."""
        n, roots = means.shape[1], np.linalg.cholesky(noise[:, means.shape[1] :, means.shape[1] :])
        whiten = np.linalg.inv(roots)
        design = whiten @ matrix[:, n:]
        initial = np.concatenate([covariances, means[:, None]], axis=1)
        parts = (
            np.concatenate([whiten, -design], axis=2).mT,
            design[:, :, :n],
            design[:, :, :n].mT @ design[:, :, :n],
            matrix[:, :n].mT,
            noise[:, :n, :n],
            np.broadcast_to(initial, (len(matrix), n + 1, n)),
        )
        laid_out = aligned(*((*one.shape[:2], padded(one.shape[2])) for one in parts), zeroed=True)
        for place, part in zip(laid_out, parts, strict=True):
            place[:, :, : part.shape[2]] = part
        log_determinants = np.log(2 * np.pi * roots.diagonal(0, 1, 2) ** 2).sum(axis=1)
        return cls._make([*laid_out, log_determinants, pad(np.eye(n))])


@inlined
def _sweep(matrix: Floats, identity: Floats) -> float:
    """Replace the first n rows by their negated inverse, and give their log determinant.

    Taking a row of the identity from the pivot's makes its column come out right with the others.
    """
    n, logarithm, product = len(identity), 0.0, 1.0
    for p in range(n):
        precision, product = 1 / matrix[p, p], product * matrix[p, p]
        if not 1e-100 < product < 1e100:
            logarithm, product = logarithm + np.log(product), 1.0
        for turn in range(0, matrix.shape[1], WIDTH):
            j = (p - p % WIDTH + WIDTH + turn) % matrix.shape[1]  # The pivot's column comes last.
            unit = load(identity, (p, j))
            pivot = add_scaled(zeros(), precision, add_scaled(load(matrix, (p, j)), -1.0, unit))
            for i in range(n):
                store(matrix, (i, j), add_scaled(load(matrix, (i, j)), -matrix[i, p], pivot))
            store(matrix, (p, j), add_scaled(pivot, -1.0, unit))
    return logarithm + np.log(product)


@inlined
def step(
    whitening: Floats, seen: Floats, information: Floats, transition: Floats, state_noise: Floats,
    identity: Floats, regime: int, output: Floats, inputs: Floats, before: Floats,
    error: Floats, inverse: Floats, filtered: Floats, carried: Floats, after: Floats,
) -> float:  # fmt: skip
    """From the belief `before` a frame to the one `after` it, and the frame's deviance less R's.

    It overwrites the last five arguments. `inverse` becomes minus that of the covariance before,
    `filtered` the belief about this frame's state, and `carried` F times its covariance. `error`
    is (2, padded larger of m and n).
    """
    n, m, n_inputs, narrow = len(identity), len(output), len(inputs), identity.shape[1]
    squares = zeros()
    for j in range(0, whitening.shape[2], WIDTH):
        of_state, of_rest = load(whitening, (regime, m + n + n_inputs, j)), zeros()
        for k in range(n):
            of_state = add_scaled(of_state, before[n, k], load(whitening, (regime, m + k, j)))
        for k in range(j + WIDTH if j + WIDTH < m else m):  # The whitening is triangular.
            of_rest = add_scaled(of_rest, output[k], load(whitening, (regime, k, j)))
        for k in range(n_inputs):
            of_rest = add_scaled(of_rest, inputs[k], load(whitening, (regime, m + n + k, j)))
        white = add_scaled(of_state, 1.0, of_rest)
        squares = add_scaled(squares, white, white)
        store(error, (0, j), white)

    for j in range(0, narrow, WIDTH):
        pull = zeros()
        for k in range(m):
            pull = add_scaled(pull, error[0, k], load(seen, (regime, k, j)))
        store(error, (1, j), pull)
        for i in range(n):
            store(inverse, (i, j), load(before, (i, j)))
    deviance = _sweep(inverse, identity)
    for j in range(0, narrow, WIDTH):
        for i in range(n):
            lanes = add_scaled(load(information, (regime, i, j)), -1.0, load(inverse, (i, j)))
            store(filtered, (i, j), lanes)
    deviance += _sweep(filtered, identity)
    for j in range(0, narrow, WIDTH):
        change = zeros()
        for i in range(n):
            lanes = add_scaled(zeros(), -1.0, load(filtered, (i, j)))
            change = add_scaled(change, error[1, i], lanes)
            store(filtered, (i, j), lanes)
        squares = add_scaled(squares, add_scaled(zeros(), -1.0, change), load(error, (1, j)))
        store(filtered, (n, j), add_scaled(load(before, (n, j)), 1.0, change))

    multiply(carried, transition[regime].T, filtered, n, n)
    multiply(after, carried, transition[regime], n, n)
    for j in range(0, narrow, WIDTH):
        mean = load(transition, (regime, n + n_inputs, j))
        for k in range(n_inputs):
            mean = add_scaled(mean, inputs[k], load(transition, (regime, n + k, j)))
        for i in range(n):
            mean = add_scaled(mean, filtered[n, i], load(transition, (regime, i, j)))
            store(
                after,
                (i, j),
                add_scaled(load(after, (i, j)), 1.0, load(state_noise, (regime, i, j))),
            )
        store(after, (n, j), mean)
    return deviance + add_up(squares)
