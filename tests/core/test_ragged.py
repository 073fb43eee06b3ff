import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from latens.core.ragged import Ragged, even_spans
from latens.core.shards import SHARD_FRAMES, LazyShard, shard_sequences

lengths = st.lists(st.integers(0, 12), min_size=1, max_size=10)


def numbered(sizes):
    return [100.0 * index + np.arange(size) for index, size in enumerate(sizes)]


def as_lists(sequences):
    return [sequence.tolist() for sequence in sequences]


@given(lengths)
def test_sequences_come_back_as_they_went_in(sizes):
    ragged = Ragged.of(numbered(sizes))
    assert as_lists(ragged) == as_lists(numbered(sizes))
    assert ragged.lengths.tolist() == sizes
    assert len(ragged) == len(sizes)


@given(lengths, st.data())
def test_take_and_part_index_like_a_list(sizes, data):
    sequences = numbered(sizes)
    ragged = Ragged.of(sequences)
    chosen = data.draw(st.lists(st.integers(0, len(sizes) - 1), min_size=1))
    assert as_lists(ragged.take(np.array(chosen))) == as_lists(sequences[i] for i in chosen)
    span = slice(min(chosen), max(chosen) + 1)
    assert as_lists(ragged.part(span)) == as_lists(sequences[span])


@given(lengths, st.integers(1, 40))
def test_spans_cover_every_item_once_and_keep_near_the_target(sizes, target):
    spans = even_spans(sizes, target)
    items = list(range(len(sizes)))
    assert [item for span in spans for item in items[span]] == items
    assert all(len(sizes[span]) > 0 and sum(sizes[span][1:]) <= target for span in spans)


def test_no_items_make_no_spans():
    assert even_spans([], 5) == []


def test_shards_are_views_of_whole_sequences():
    ragged = Ragged.of(numbered([SHARD_FRAMES // 2] * 6))
    pieces = [shard.load() for shard in shard_sequences(ragged)]
    assert [len(piece) for piece in pieces] == [2, 2, 2]
    assert all(np.shares_memory(piece.values, ragged.values) for piece in pieces)


def test_a_lazy_shard_loads_on_demand_and_keeps_nothing():
    shard = LazyShard(iter([1, 2]).__next__)
    assert [shard.load(), shard.load()] == [1, 2]
