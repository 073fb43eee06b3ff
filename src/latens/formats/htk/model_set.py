"""A set of HTK's models, and its text."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.formats.htk.strings import quoted

FLOOR_MACRO = "varFloor1"


class State(NamedTuple):
    """A mixture: (gaussians,) `weights`, and (gaussians, features) `means` and `variances`."""

    weights: Floats
    means: Floats
    variances: Floats


class Model(NamedTuple):
    """The places in a `ModelSet` of one model's emitting `states` and of its `matrix`."""

    states: tuple[int, ...]
    matrix: int


@dataclass(eq=False)
class ModelSet:
    """Models by their physical names. What is tied is held once.

    Attributes
    ----------
    kind : str
    width : int
    states : list of State
    matrices : list of (states + 2, states + 2)
        Transition probabilities, with the entry first and the exit last.
    models : dict of Model
    variance_floor : (features,), optional
    """

    kind: str = "USER"
    width: int = 0
    states: list[State] = field(default_factory=list)
    matrices: list[Floats] = field(default_factory=list)
    models: dict[str, Model] = field(default_factory=dict)
    variance_floor: Floats | None = None


def mmf_text(models: ModelSet) -> str:
    """A master macro file, with a macro for each state and matrix that is shared."""
    return "".join(f"{line}\n" for line in _lines(models))


def _lines(models: ModelSet) -> Iterator[str]:
    yield f"~o\n<STREAMINFO> 1 {models.width}"
    yield f"<VECSIZE> {models.width}<NULLD><{models.kind}><DIAGC>"
    if models.variance_floor is not None:
        yield f'~v "{FLOOR_MACRO}"\n{_vector("VARIANCE", models.variance_floor)}'
    matrix_uses = Counter(one.matrix for one in models.models.values())
    state_uses = Counter(state for one in models.models.values() for state in one.states)
    for place in sorted(place for place, count in matrix_uses.items() if count > 1):
        yield f'~t "T{place}"\n{_matrix(models.matrices[place])}'
    for place in sorted(place for place, count in state_uses.items() if count > 1):
        yield f'~s "S{place}"'
        yield from _state(models.states[place])
    for name, (states, matrix) in models.models.items():
        yield f"~h {quoted(name, always=True)}\n<BEGINHMM>\n<NUMSTATES> {len(states) + 2}"
        for number, place in enumerate(states, 2):
            yield f"<STATE> {number}"
            yield from [f'~s "S{place}"'] if state_uses[place] > 1 else _state(models.states[place])
        yield f'~t "T{matrix}"' if matrix_uses[matrix] > 1 else _matrix(models.matrices[matrix])
        yield "<ENDHMM>"


def _state(state: State) -> Iterator[str]:
    yield f"<NUMMIXES> {len(state.weights)}"
    for number, (weight, mean, variance) in enumerate(zip(*state, strict=True), 1):
        yield f"<MIXTURE> {number} {np.float32(weight):.8e}"
        yield _vector("MEAN", mean)
        yield _vector("VARIANCE", variance)
        yield f"<GCONST> {np.log(2 * np.pi * variance).sum():.6e}"


def _vector(keyword: str, values: Floats) -> str:
    return f"<{keyword}> {len(values)}\n{_row(values)}"


def _matrix(matrix: Floats) -> str:
    return "\n".join([f"<TRANSP> {len(matrix)}", *map(_row, matrix)])


def _row(values: Floats) -> str:
    """Nine digits bring a float32 back unchanged."""
    return "".join(f" {value:.8e}" for value in values.astype(np.float32).tolist())
