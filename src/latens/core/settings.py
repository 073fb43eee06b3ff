"""Checks of the settings and parameters that users supply."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import InputError


def check_count(name: str, value: Any, lowest: int = 1, highest: float = np.inf) -> None:
    """Refuse anything but a whole number from `lowest` to `highest`."""
    if not isinstance(value, Integral) or int(value) < lowest:
        raise InputError(f"{name} is {value!r}. Give a whole number of {lowest} or more.")
    if int(value) > highest:
        raise InputError(f"{name} is {value}, over the limit of {highest:,}. Give less.")


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    """Refuse anything but one of the `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r}. Give one of {', '.join(map(repr, choices))}.")


def check_number(name: str, value: Any, above: float, below: float = np.inf) -> None:
    """Refuse anything but a number strictly between two bounds."""
    if not isinstance(value, Real) or not above < float(value) < below:
        upper = f" and below {below}" if below < np.inf else ""
        raise InputError(f"{name} is {value!r}. Give a number above {above}{upper}.")


def check_amount(name: str, value: Any) -> None:
    """Refuse anything but a finite number that is not negative."""
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"{name} is {value!r}. Give a number of 0 or more.")


def make_rng(random_state: Any) -> np.random.Generator:
    """A generator from a seed or from either kind of NumPy generator. None seeds it afresh."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    elif random_state is not None and not isinstance(random_state, np.random.Generator):
        check_count("random_state", random_state, lowest=0)
    return np.random.default_rng(random_state)


def read_array(name: str, values: Any) -> Floats:
    """A float64 copy of finite numbers."""
    try:
        array = np.array(values, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from None
    if array.size == 0 or not np.isfinite(array).all():
        raise InputError(f"{name} is empty or not finite. Give a finite number for every entry.")
    return array
