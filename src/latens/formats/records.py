"""Nested results as JSON and arrays, which a model file can hold. Reading them runs no code."""

import sys
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def flattened(value: Any, arrays: Arrays) -> Any:
    """A description for JSON, whose arrays are added to `arrays`. Raises `TypeError` if none."""
    if isinstance(value, np.ndarray | np.generic):
        # The layout is kept, because it decides how a matrix product rounds.
        is_turned = not value.flags.c_contiguous and value.flags.f_contiguous
        arrays[name := str(len(arrays))] = np.asarray(value.T if is_turned else value)
        return [
            "scalar" if isinstance(value, np.generic) else "turned" if is_turned else "array",
            name,
        ]
    if value is None or type(value) in (bool, int, float, str):
        return value
    kind = type(value)
    if kind in (list, tuple):
        name, parts = kind.__name__, value
    elif kind is slice:
        name, parts = "slice", (value.start, value.stop, value.step)
    elif _is_record(kind):
        name = f"{kind.__module__}:{kind.__name__}"
        parts = (
            value if isinstance(value, tuple) else [getattr(value, f.name) for f in fields(value)]
        )
    else:
        raise TypeError(f"a {kind.__name__} cannot be recorded")
    return [name, *(flattened(part, arrays) for part in parts)]


def rebuilt(description: Any, arrays: Arrays) -> Any:
    """What was `flattened`. Raises `LookupError` or `TypeError` if it was not."""
    if not isinstance(description, list):
        return description
    name, *rest = description
    if name in ("array", "turned", "scalar"):
        array = arrays[rest[0]].copy()
        return array[()] if name == "scalar" else array.T if name == "turned" else array
    parts = [rebuilt(part, arrays) for part in rest]
    if name in ("list", "tuple"):
        return parts if name == "list" else tuple(parts)
    if name == "slice":
        return slice(*parts)
    module, _, name = str(name).partition(":")
    if not _is_record(kind := vars(sys.modules[module])[name]):
        raise TypeError(f"{name} is not a record")
    return kind(*parts)


def _is_record(kind: Any) -> bool:
    """Whether it is a named tuple or a type of statistics, and one of ours. They only hold data."""
    if not (isinstance(kind, type) and kind.__module__.startswith("latens.")):
        return False
    return hasattr(kind, "_fields") or (is_dataclass(kind) and hasattr(kind, "__add__"))
