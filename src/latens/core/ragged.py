"""Sequences of unequal length, held as one array."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from latens.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Ragged:
    """Sequences that lie end to end.

    Attributes
    ----------
    values : (total time, ...)
    offsets : (sequences + 1,)
        Sequence `i` is ``values[offsets[i]:offsets[i + 1]]``.
    """

    values: Floats
    offsets: Ints

    @classmethod
    def of(cls, sequences: Sequence[Floats]) -> Self:
        """Join one or more arrays along their first axis."""
        values = np.ascontiguousarray(np.concatenate(sequences))
        return cls(values, offsets_of([len(sequence) for sequence in sequences]))

    @property
    def lengths(self) -> Ints:
        """The length of each sequence."""
        return self.offsets[1:] - self.offsets[:-1]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Floats]:
        return (self.values[start:end] for start, end in pairwise(self.offsets.tolist()))

    def with_values(self, values: Floats) -> Self:
        """Other values, cut at the same places."""
        return type(self)(values, self.offsets)

    def part(self, span: slice) -> Self:
        """A view of consecutive sequences."""
        offsets = self.offsets[span.start : span.stop + 1]
        return type(self)(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, indices: Ints) -> Self:
        """A copy of the chosen sequences, in the order given."""
        rows, offsets = rows_of(self.offsets, indices)
        return type(self)(self.values[rows], offsets)

    def blocks(self, max_length: int) -> list[Self]:
        """Views that hold about `max_length` rows each. No sequence is cut."""
        return [self.part(span) for span in even_spans(self.lengths, max_length)]


def offsets_of(lengths: Iterable[int] | Ints) -> Ints:
    """Where each item starts when laid end to end, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(np.asarray(lengths, dtype=np.int64))])


def rows_of(offsets: Ints, indices: Ints) -> tuple[Ints, Ints]:
    """The rows of the chosen items, in the order given, and their offsets once laid end to end."""
    starts = offsets[:-1][indices]
    lengths = offsets[1:][indices] - starts
    chosen = offsets_of(lengths)
    return np.arange(chosen[-1]) + np.repeat(starts - chosen[:-1], lengths), chosen


def even_spans(sizes: Sequence[int] | Ints, target: int) -> list[slice]:
    """Cut items into runs of nearly equal total size, about `target` or less each."""
    ends = np.cumsum(sizes)
    if len(ends) == 0:
        return []
    count = max(1, -(-int(ends[-1]) // target))
    cuts = np.searchsorted(ends, np.arange(1, count) * ends[-1] / count, side="right")
    return [slice(start, stop) for start, stop in pairwise(sorted({0, *cuts.tolist(), len(ends)}))]
