"""Pieces of a data set, loaded by whichever worker needs them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from latens.core.ragged import Ragged

Data = TypeVar("Data")
Data_co = TypeVar("Data_co", covariant=True)

# Enough work to hide the cost of handing it to a thread.
SHARD_FRAMES = 8192


class Shard(Protocol[Data_co]):
    """A piece of a data set. How data is cut never depends on the number of workers."""

    def load(self) -> Data_co:
        """Fetch or compute the piece."""


@dataclass(frozen=True)
class LazyShard(Generic[Data_co]):
    """A piece that takes no memory until it is loaded, and none afterwards.

    The `loader` is given what its `parts` hold. It travels with every task, so it should be small.
    """

    loader: Callable[..., Data_co]
    parts: Sequence[Shard[Any]] = ()

    def load(self) -> Data_co:
        """Call the loader."""
        return self.loader(*(part.load() for part in self.parts))


@dataclass(frozen=True)
class MemoryShard(Generic[Data_co]):
    """A piece that is already in memory."""

    data: Data_co

    def load(self) -> Data_co:
        """Hand over the piece."""
        return self.data


def zipped(*columns: Sequence[Shard[Any]]) -> list[Shard[Any]]:
    """Shards that each hold a tuple, of one piece from every column."""
    return [LazyShard(_as_tuple, parts) for parts in zip(*columns, strict=True)]


def itself(data: Data) -> Data:
    """For an executor that is only to load a shard."""
    return data


def _as_tuple(*parts: Any) -> tuple[Any, ...]:
    return parts


def shard_sequences(sequences: Ragged) -> list[Shard[Ragged]]:
    """Cut sequences that are in memory into shards, without copying them."""
    return [MemoryShard(block) for block in sequences.blocks(SHARD_FRAMES)]
