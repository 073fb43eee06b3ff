"""Kept shards, in memory and on disk."""

import gc
import operator
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from latens.core import scratch
from latens.core.executor import SerialExecutor, add_in_runs, collect, open_executor
from latens.core.shards import MemoryShard, itself
from latens.core.stock import Stock


def noise(seed):
    return np.random.default_rng(seed).normal(size=1000 * (1 + seed % 40))


@pytest.mark.parametrize("budget", [0, 10**6, 10**9])
def test_a_kept_shard_is_computed_once_and_only_when_wanted(budget, monkeypatch):
    monkeypatch.setattr(scratch, "MEMORY_BUDGET", budget)
    made = []
    with open_executor(2) as executor:
        kept = executor.keep(lambda n: made.append(n) or noise(n), map(MemoryShard, range(50)))
        assert not made
        for seed, found in enumerate(executor.map(itself, kept * 3)):
            np.testing.assert_array_equal(found, noise(seed % 50))
    assert sorted(made) == list(range(50))


def test_the_room_of_dropped_shards_is_used_again(monkeypatch):
    monkeypatch.setattr(scratch, "MEMORY_BUDGET", 0)
    room = scratch.Scratch()
    lasting = room.hold(noise(39))
    for seed in range(100):
        np.testing.assert_array_equal(room.hold(noise(seed))(), noise(seed))
    gc.collect()
    np.testing.assert_array_equal(lasting(), noise(39))
    assert room._file.seek(0, 2) < 3 * noise(39).nbytes
    room.close()


@pytest.mark.parametrize("count", [1, 32, 33, 1024, 1025, 2100])
def test_a_total_has_every_part_once_and_in_order(count):
    assert collect(itself, map(MemoryShard, range(count)), SerialExecutor()) == list(range(count))
    assert add_in_runs(iter(range(count)), lambda run: reduce(operator.add, run)) == sum(
        range(count)
    )


@given(st.lists(st.integers(0, 5), min_size=1).filter(sum), st.data())
def test_a_stock_is_indexed_like_a_list(sizes, data):
    items = np.arange(sum(sizes)) * 7
    blocks = [MemoryShard(part.tolist()) for part in np.split(items, np.cumsum(sizes)[:-1])]
    chosen = np.array(data.draw(st.lists(st.integers(0, len(items) - 1))), int)
    some = Stock.of(blocks, sizes)[chosen].viewed(operator.neg)
    assert some.fetch(SerialExecutor()) == some.shard().load() == (-items[chosen]).tolist()
