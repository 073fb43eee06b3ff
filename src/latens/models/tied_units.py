"""Units whose states and transitions are listed, as HTK has them, and not grown."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.ragged import offsets_of
from latens.models.tying import Contexts, Tying


class CrossWord(NamedTuple):
    """Triphones whose contexts cross words. A network then holds phones, and not units.

    Attributes
    ----------
    phones : tuple of str
        Their names. The first is that of silence.
    contexts, dependent : set of str
        The phones that their neighbours depend on, and those that depend on their neighbours.
    units : dict
        The unit for each name, such as ``sil`` or ``a-b+c``.
    """

    phones: tuple[str, ...]
    contexts: set[str]
    dependent: set[str]
    units: dict[str, int]


@dataclass(frozen=True, eq=False, kw_only=True)
class TiedUnits(Tying):
    """Any unit may share states and a matrix with any other. Silence may have no states.

    The matrices take the place of an acoustic model's moves.

    Attributes
    ----------
    slot_states : (slots,)
    matrix_of : (units,)
    transitions : (cells,)
        The matrices end to end, each (size + 2, size + 2) with the entry first and the exit last.
    pauses_between : bool
        Whether silence may come between words. If not, the words end in pauses of their own.
    variance_floor : (features,)
        For re-estimation.
    cross_word : CrossWord, optional
    """

    slot_states: Ints
    matrix_of: Ints
    transitions: Floats
    pauses_between: bool
    variance_floor: Floats
    cross_word: CrossWord | None = None

    @property
    def n_states(self) -> int:
        """The number of distinct states."""
        return int(self.slot_states.max()) + 1

    def states(self, contexts: Contexts) -> Ints:
        """The states of some slots, whatever their neighbours."""
        return self.slot_states[contexts.slots]

    @cached_property
    def orders(self) -> Ints:
        """The (matrices,) numbers of rows."""
        orders = np.zeros(self.matrix_of.max() + 1, np.int64)
        orders[self.matrix_of] = self.sizes + 2
        return orders

    @cached_property
    def cell_offsets(self) -> Ints:
        """(matrices + 1,) where each begins in `transitions`."""
        return offsets_of(self.orders**2)

    def matrices(self, cells: Floats | None = None) -> list[Floats]:
        """Square views of `transitions`, or of other (cells,) values."""
        parts = np.split(self.transitions if cells is None else cells, self.cell_offsets[1:-1])
        return [part.reshape(order, order) for part, order in zip(parts, self.orders, strict=True)]

    @cached_property
    def fewest_frames(self) -> Ints:
        """(units,) the shortest way through each that takes a frame, or 0 if there is none."""
        return np.array([_shortest(matrix > 0) for matrix in self.matrices()])[self.matrix_of]

    @cached_property
    def fewest_by_place(self) -> Ints:
        """The same for what a network holds. For a phone in context it is only a bound."""
        if self.cross_word is None:
            return self.fewest_frames
        return np.ones(len(self.cross_word.phones), np.int64)


def _shortest(allowed: Bools) -> int:
    reached = allowed[0, 1:-1]
    for n_frames in range(1, len(allowed)):
        if allowed[1:-1, -1][reached].any():
            return n_frames
        reached = reached @ allowed[1:-1, 1:-1]
    return 0
