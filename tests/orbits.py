"""Textbook chaotic systems, integrated by SciPy, and series that are not chaotic."""

from functools import cache

import numpy as np
from scipy.integrate import odeint
from scipy.signal import lfilter

_FLOWS = {
    "lorenz": lambda x, y, z: (10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z),
    "rossler": lambda x, y, z: (-y - z, x + 0.2 * y, 0.2 + z * (x - 5.7)),
}
_MAPS = {
    "logistic": lambda x, _: (4 * x * (1 - x), x),
    "henon": lambda x, y: (1 - 1.4 * x * x + 0.3 * y, x),
}
STEPS = {"logistic": None, "henon": None, "lorenz": 0.01, "rossler": 0.1}


@cache
def orbit(name, length=20_000, dt=None):
    if name in _FLOWS:
        times = (dt or STEPS[name]) * np.arange(length + 2000)
        x = odeint(lambda state, _: _FLOWS[name](*state), [1.0, 1.0, 1.0], times)[2000:, 0]
    else:
        state, values = (0.123, 0.1), []
        for _ in range(length + 100):
            state = _MAPS[name](*state)
            values.append(state[0])
        x = np.array(values[100:])
    x.flags.writeable = False
    return x


def noise(kind, length=3000, seed=0):
    white = np.random.default_rng(seed).standard_normal(length)
    smooth = np.convolve(white, np.hanning(30), "same")
    return {
        "white": white,
        "red": lfilter([1], [1, -0.95], white),
        "resonant": lfilter([1], [1, -1.8, 0.95], white),
        "smooth": smooth,
        "bent": np.exp(smooth / smooth.std()),
    }[kind]


def observed(x, share, seed=0):
    return x + share * x.std() * np.random.default_rng(seed).standard_normal(len(x))
