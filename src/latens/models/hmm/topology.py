"""Which paths through its states an HMM allows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from latens.core.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Topology:
    """Where paths may start, move and finish.

    Attributes
    ----------
    initial, final : (states,) of bool
    moves : (states, states) of bool
        Rows are the state moved from.
    """

    initial: Bools
    moves: Bools
    final: Bools

    @classmethod
    def of_moves(cls, moves: Bools) -> Self:
        """Paths that start and finish anywhere."""
        anywhere = np.ones(len(moves), dtype=bool)
        return cls(anywhere, moves, anywhere)

    @classmethod
    def left_to_right(cls, n_states: int, skips: int) -> Self:
        """Paths that start in the first state, then stay or advance, over at most `skips`."""
        states = np.arange(n_states)
        advance = states - states[:, None]
        return cls(states == 0, (advance >= 0) & (advance <= 1 + skips), states >= 0)

    @property
    def is_one_way(self) -> bool:
        """Whether no move leads to an earlier state."""
        return not np.tril(self.moves, -1).any()

    def ending_in_last_state(self) -> Self:
        """The same, without the paths that finish elsewhere."""
        return type(self)(
            self.initial, self.moves, np.arange(len(self.final)) == len(self.final) - 1
        )

    def includes(self, other: "Topology") -> bool:
        """Whether every start, move and finish of `other` is allowed here."""
        pairs = (self.initial, other.initial), (self.moves, other.moves), (self.final, other.final)
        return all(own.shape == theirs.shape and (own >= theirs).all() for own, theirs in pairs)

    def fits(self, lengths: Ints) -> Bools:
        """Whether there is a path of each length."""
        # The states within reach repeat sooner or later, and from then on so does the answer.
        first_seen: dict[bytes, int] = {}
        can_finish: list[np.bool_] = []
        reach = self.initial
        while reach.tobytes() not in first_seen and len(can_finish) <= lengths.max():
            first_seen[reach.tobytes()] = len(can_finish)
            can_finish.append((reach & self.final).any())
            reach = reach @ self.moves
        loop = first_seen.get(reach.tobytes(), 0)
        steps = lengths - 1
        steps = np.where(steps < loop, steps, loop + (steps - loop) % (len(can_finish) - loop))
        return np.array(can_finish)[steps]
