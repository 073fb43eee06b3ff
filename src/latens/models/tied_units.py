"""Units whose states and transitions are listed, as HTK has them, and not grown."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.ragged import offsets_of
from latens.models.tying import Contexts, Tying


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
    """

    slot_states: Ints
    matrix_of: Ints
    transitions: Floats
    pauses_between: bool
    variance_floor: Floats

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


def _shortest(allowed: Bools) -> int:
    reached = allowed[0, 1:-1]
    for n_frames in range(1, len(allowed)):
        if allowed[1:-1, -1][reached].any():
            return n_frames
        reached = reached @ allowed[1:-1, 1:-1]
    return 0
