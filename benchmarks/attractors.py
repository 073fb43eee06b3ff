"""Dynamical systems, with the invariants that their equations give.

Each system is a step on a state vector, whose first entry is the one observed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from latens.core.arrays import Floats

Law = Callable[[Floats], Floats]


@dataclass(frozen=True)
class System:
    """A map, or the right-hand side of a flow with a time step that suits it."""

    law: Law
    start: tuple[float, ...]
    dt: float | None = None

    def run(self, length: int, seed: int = 0, dt: float | None = None) -> tuple[Floats, float]:
        """The states (length, entries) and the largest exponent along that very path."""
        start = np.array(self.start) + 1e-3 * np.random.default_rng(seed).random(len(self.start))
        if self.dt is None:
            return _follow(_compiled(self.law), start, length, 0.0, 1)
        dt = dt or self.dt
        substeps = int(np.ceil(4 * dt / self.dt))
        states, growth = _follow(_compiled(self.law), start, length, dt / substeps, substeps)
        return states, growth / dt

    def correlation_dimension(self) -> float:
        """From 100,000 well-separated whole states, counted by SciPy at radii that hold few."""
        states, _ = self.run(100_000, dt=self.dt and 13.7 * self.dt)
        tree = KDTree(states / states.std(axis=0))
        distances = tree.query(tree.data, k=2)[0][:, 1]
        radii = np.median(distances) * np.array([0.5, 1, 2, 4])
        pairs = tree.count_neighbors(tree, radii) - len(states)
        return np.polyfit(np.log(radii), np.log(pairs), 1)[0]


@cache
def _compiled(law: Law) -> Law:
    return njit("float64[::1](float64[::1])")(law)


@njit("float64[::1](FunctionType(float64[::1](float64[::1])), float64[::1], float64)", cache=True)
def _step(law: Law, state: Floats, h: float) -> Floats:
    if h == 0:
        return law(state)
    a = law(state)
    b = law(state + h / 2 * a)
    c = law(state + h / 2 * b)
    return state + h / 6 * (a + 2 * b + 2 * c + law(state + h * c))


@njit(
    "Tuple((float64[:, ::1], float64))"
    "(FunctionType(float64[::1](float64[::1])), float64[::1], int64, float64, int64)",
    cache=True,
)
def _follow(law: Law, state: Floats, length: int, h: float, substeps: int) -> tuple[Floats, float]:
    states, twin, growth = np.empty((length, len(state))), state + 1e-9, 0.0
    for sample in range(-5000, length):
        for _ in range(substeps):
            state, twin = _step(law, state, h), _step(law, twin, h)
        gap = np.sqrt(np.sum((twin - state) ** 2))
        twin = state + (twin - state) * 1e-9 / gap
        if sample >= 0:
            states[sample] = state
            growth += np.log(gap / 1e-9)
    return states, growth / length


def _ikeda(s: Floats) -> Floats:
    turn = 0.4 - 6 / (1 + s[0] ** 2 + s[1] ** 2)
    cos, sin = np.cos(turn), np.sin(turn)
    return np.array([1 + 0.9 * (s[0] * cos - s[1] * sin), 0.9 * (s[0] * sin + s[1] * cos)])


def _tinkerbell(s: Floats) -> Floats:
    x, y = s
    return np.array([x * x - y * y + 0.9 * x - 0.6013 * y, 2 * x * y + 2 * x + 0.5 * y])


def _mackey_glass(s: Floats) -> Floats:
    """A delay of 17 in steps of 1."""
    after = np.empty_like(s)
    drive = 0.1 * (s[16] / (1 + s[16] ** 10) + s[17] / (1 + s[17] ** 10))
    after[0], after[1:] = (0.95 * s[0] + drive) / 1.05, s[:-1]
    return after


def _lorenz(s: Floats) -> Floats:
    x, y, z = s
    return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


def _lorenz_height(s: Floats) -> Floats:
    z, x, y = s
    return np.array([x * y - 4 * z, 16 * (y - x), x * (45.92 - z) - y])


def _rossler(s: Floats) -> Floats:
    x, y, z = s
    return np.array([-y - z, x + 0.2 * y, 0.2 + z * (x - 5.7)])


def _chen(s: Floats) -> Floats:
    x, y, z = s
    return np.array([35 * (y - x), -7 * x - x * z + 28 * y, x * y - 3 * z])


def _chua(s: Floats) -> Floats:
    x, y, z = s
    diode = -5 / 7 * x - 3 / 14 * (abs(x + 1) - abs(x - 1))
    return np.array([9 * (y - x - diode), x - y + z, -100 / 7 * y])


def _halvorsen(s: Floats) -> Floats:
    x, y, z = s
    damping = 1.4 * s
    return -damping - np.array([4 * (y + z) + y * y, 4 * (z + x) + z * z, 4 * (x + y) + x * x])


def _rucklidge(s: Floats) -> Floats:
    x, y, z = s
    return np.array([-2 * x + 6.7 * y - y * z, x, y * y - z])


def _jerk(s: Floats) -> Floats:
    return np.array([s[1], s[2], -0.6 * s[2] - s[1] + abs(s[0]) - 1])


def _duffing(s: Floats) -> Floats:
    """The last two entries circle at the rate of the drive."""
    x, v, cos, sin = s
    pull = 1 - cos * cos - sin * sin
    return np.array([v, x - x**3 - 0.25 * v + 0.4 * sin, pull * cos - sin, pull * sin + cos])


def _van_der_pol(s: Floats) -> Floats:
    return np.array([s[1], 2 * (1 - s[0] ** 2) * s[1] - s[0]])


TEXTBOOK = {
    "logistic": System(lambda s: 4 * s * (1 - s), (0.3,)),
    "Hénon": System(lambda s: np.array([1 - 1.4 * s[0] ** 2 + 0.3 * s[1], s[0]]), (0.1, 0.1)),
    "Lorenz": System(_lorenz, (1.0, 1.0, 20.0), 0.01),
    "Rössler": System(_rossler, (1.0, 1.0, 0.0), 0.1),
}
# The defaults were chosen on these, and not on the four above.
OTHERS = {
    "skew tent": System(lambda s: np.minimum(s / 0.3, (1 - s) / 0.7), (0.2,)),
    "Ricker": System(lambda s: 20 * s * np.exp(-s), (0.5,)),
    "cubic": System(lambda s: 2.9 * s - s**3, (0.3,)),
    "sine, banded": System(lambda s: 0.88 * np.sin(np.pi * s), (0.3,)),
    "Lozi": System(lambda s: np.array([1 - 1.7 * abs(s[0]) + 0.5 * s[1], s[0]]), (0.1, 0.1)),
    "Ikeda": System(_ikeda, (0.1, 0.1)),
    "Tinkerbell": System(_tinkerbell, (-0.72, -0.64)),
    "folded, 3-D": System(
        lambda s: np.array([1.76 - s[1] ** 2 - 0.1 * s[2], s[0], s[1]]), (0.1, 0.2, 0.3)
    ),
    "Mackey-Glass": System(_mackey_glass, (0.9,) * 18),
    "Chen": System(_chen, (-10.0, 0.0, 37.0), 0.01),
    "Chua": System(_chua, (0.1, 0.0, 0.0), 0.05),
    "Halvorsen": System(_halvorsen, (-5.0, 0.0, 0.0), 0.02),
    "Rucklidge": System(_rucklidge, (1.0, 0.0, 4.5), 0.05),
    "jerk": System(_jerk, (0.0, 0.0, 0.0), 0.2),
    "Duffing": System(_duffing, (0.2, 0.0, 1.0, 0.0), 0.15),
    "convection, z": System(_lorenz_height, (30.0, 1.0, 1.0), 0.01),
}
PERIODIC = {
    "van der Pol": System(_van_der_pol, (1.0, 0.0), 0.1),
    "period 3": System(lambda s: 3.835 * s * (1 - s), (0.5,)),
}
