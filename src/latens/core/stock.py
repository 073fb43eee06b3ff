"""A long list whose items lie in shards, wherever an executor keeps those."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Generic, Self, TypeVar

import numpy as np

from latens.core.arrays import Bools, Ints
from latens.core.executor import Executor, collect
from latens.core.ragged import offsets_of
from latens.core.shards import LazyShard, Shard, itself

Item = TypeVar("Item")
Other = TypeVar("Other")


@dataclass(frozen=True, eq=False)
class Stock(Generic[Item]):
    """Some of the items of some `blocks`.

    Attributes
    ----------
    blocks : list of shards
    offsets : (blocks + 1,)
        Where each block begins, if all lay end to end.
    places : (items,)
        Which of those items are meant.
    view : callable
        What is wanted of an item.
    """

    blocks: Sequence[Shard[Sequence[Any]]]
    offsets: Ints
    places: Ints
    view: Callable[[Any], Item]

    @staticmethod
    def of(blocks: Sequence[Shard[Sequence[Other]]], sizes: Sequence[int]) -> "Stock[Other]":
        """All the items of blocks that have these `sizes`."""
        return Stock(blocks, offsets_of(sizes), np.arange(sum(sizes)), itself)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, chosen: slice | Ints | Bools) -> Self:
        return replace(self, places=self.places[chosen])

    def viewed(self, view: Callable[[Item], Other]) -> "Stock[Other]":
        """What a small function makes of each item."""
        return Stock(self.blocks, self.offsets, self.places, partial(_both, self.view, view))

    def shard(self) -> Shard[list[Item]]:
        """The items as one shard."""
        order, parts = self._parts()
        return LazyShard(partial(_arranged, order), parts)

    def fetch(self, executor: Executor) -> list[Item]:
        """The items, here."""
        order, parts = self._parts()
        return _arranged(order, *collect(itself, parts, executor)) if parts else []

    def _parts(self) -> tuple[Ints, list[Shard[list[Item]]]]:
        """The items by block, so that each is loaded once, and their places in that order."""
        order = np.argsort(self.places, kind="stable")
        places = self.places[order]
        owners, firsts = np.unique(np.searchsorted(self.offsets, places, "right") - 1, True)
        return np.argsort(order), [
            LazyShard(partial(_picked, self.view, own - self.offsets[block]), [self.blocks[block]])
            for block, own in zip(owners.tolist(), np.split(places, firsts[1:]), strict=False)
        ]


def _both(first: Callable[[Any], Item], second: Callable[[Item], Other], item: Any) -> Other:
    return second(first(item))


def _picked(view: Callable[[Any], Item], places: Ints, block: Sequence[Any]) -> list[Item]:
    return [view(block[place]) for place in places.tolist()]


def _arranged(order: Ints, *parts: list[Item]) -> list[Item]:
    items = list(chain(*parts))
    return [items[place] for place in order.tolist()]
