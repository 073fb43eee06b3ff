"""What a study may vary, and the grid of settings that it then tries."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any, TypeAlias, get_args

from latens.core.errors import InputError
from latens.features.kind import FeatureKind
from latens.speech.noise import snr_range
from latens.speech.recipe import Family

MAX_SETTINGS = 1000

Value: TypeAlias = int | float | str | bool
Setting: TypeAlias = dict[str, Value]

# Those that need a model of their own, with the argument of `Recognizer.train` that each sets.
TRAINING_ARGUMENTS = {
    "features": "kind",
    "family": "family",
    "states": "n_states",
    "mixtures": "n_mixtures",
    "perturb": "perturb",
    "mmi": "mmi",
    "rescore": "rescore",
    "order": "order",
    "form": "form",
}
OF_TRAINING = *TRAINING_ARGUMENTS, "size", "noisy"


def _count(lowest: int, *names: str) -> Callable[[str], Value]:
    def read(text: str) -> Value:
        if text in names:
            return text
        if not (text.isdecimal() and len(text) < 10 and int(text) >= lowest):
            raise ValueError(" or ".join([f"a whole number from {lowest}", *names]))
        return int(text)

    return read


def _switch(text: str) -> Value:
    if text not in ("yes", "true", "on", "1", "no", "false", "off", "0"):
        raise ValueError("yes or no")
    return text in ("yes", "true", "on", "1")


def _family(text: str) -> Value:
    if text not in get_args(Family):
        raise ValueError(" or ".join(get_args(Family)))
    return text


def _snr(text: str) -> Value:
    if text in ("clean", "inf"):
        return "clean"
    try:
        ratio, _ = snr_range(float(text.removesuffix("db")))
    except ValueError:
        raise ValueError("decibels from -100 to 100, or clean") from None
    return int(ratio) if ratio.is_integer() else ratio


_READERS: dict[str, Callable[[str], Value]] = {
    "features": lambda text: str(FeatureKind.parse(text.upper())),
    "family": _family,
    "states": _count(1, "auto"),
    "mixtures": _count(1, "auto"),
    "perturb": _switch,
    "mmi": _switch,
    "rescore": _switch,
    "form": str,
    "order": _count(1, "auto"),
    "noisy": _switch,
    "size": _count(2, "all"),
    "snr": _snr,
    "adaptation": _count(0),
    "adapt": _switch,
}


def read_axes(vary: Mapping[str, Iterable[Any]]) -> dict[str, list[Value]]:
    """The distinct values of each name, checked. They may be given as text."""
    axes: dict[str, list[Value]] = {}
    for given, values in vary.items():
        if (name := str(given).strip().lower()) not in _READERS:
            raise InputError(f"{given!r} cannot be varied. Give one of {', '.join(_READERS)}.")
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        texts = map(str, values) if is_list else str(values).split(",")
        own = [_read(name, text.strip()) for text in texts if text.strip()]
        if not own:
            raise InputError(f"No value is given for {name}. Give some, as in {name}=A,B.")
        axes[name] = list(dict.fromkeys(axes.get(name, []) + own))
    if (count := math.prod(map(len, axes.values()))) > MAX_SETTINGS:
        raise InputError(
            f"That makes {count:,} settings, and the limit is {MAX_SETTINGS:,}. Vary fewer at once."
        )
    return axes


def _read(name: str, text: str) -> Value:
    try:
        return _READERS[name](text.lower())
    except InputError:
        raise
    except ValueError as wanted:
        raise InputError(f"A value of {name} is {text!r}. Give {wanted}.") from None


def grid(axes: dict[str, list[Value]]) -> list[Setting]:
    """Every combination, the last name changing fastest."""
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def training_arguments(setting: Setting, common: dict[str, Any]) -> dict[str, Any]:
    """Those of `Recognizer.train` for one setting, which overrides the `common` ones."""
    arguments = common | {
        argument: None if setting[name] == "auto" else setting[name]
        for name, argument in TRAINING_ARGUMENTS.items()
        if name in setting
    }
    # In a comparison of families, each takes only the settings that it has.
    is_dynamic = arguments.get("rescore") or arguments.get("family") in ("ldm", "segment")
    if not is_dynamic and setting.keys() & {"family", "rescore"}:
        arguments |= {"form": None} | (
            {} if arguments.get("family") == "mixar" else {"order": None}
        )
    return arguments | ({"n_states": None} if arguments.get("family") == "gmm" else {})


def amount(value: Value) -> float:
    """A size as a number to sort by."""
    return math.inf if isinstance(value, str) else value


def shown(value: Value) -> str:
    """A value as it would be typed."""
    return ("no", "yes")[value] if isinstance(value, bool) else str(value)


def described(setting: Setting) -> str:
    """Such as "states=3, mixtures=8"."""
    return ", ".join(f"{name}={shown(value)}" for name, value in setting.items()) or "the defaults"
