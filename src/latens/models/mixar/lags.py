"""Frames beside their past, a block at a time. No lag reaches into another sequence.

A model with a `memory` of m frames takes the first m of each sequence as given and scores the rest.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from math import prod
from typing import Any, cast

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel
from latens.core.ragged import Ragged, offsets_of
from latens.core.shards import MemoryShard, Shard

# Not a power of two, or the rows of a block would compete for the same lines of the cache.
BLOCK_FRAMES = 4160
_SHARD_FRAMES = 8 * BLOCK_FRAMES
_LINE_BYTES = 64

# In standard deviations. Single precision could not hold the squared errors of larger values.
_LARGEST_SINGLE = 1e10


@dataclass(frozen=True, eq=False)
class Lagged:
    """The scored frames of some sequences, less the (channels,) `centre` and over the `scale`."""

    sequences: Ragged
    memory: int
    centre: Floats
    scale: Floats

    @cached_property
    def offsets(self) -> Ints:
        """Where each sequence begins among the scored frames."""
        return scored_offsets(self.sequences, self.memory)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def spans(self) -> list[slice]:
        """The scored frames, cut into blocks."""
        starts = range(0, len(self), BLOCK_FRAMES)
        return [slice(start, min(start + BLOCK_FRAMES, len(self))) for start in starts]

    def rows(self, span: slice, dtype: Any) -> Floats:
        """(rows, time): ones, every channel at lag 1, at lag 2 and so on, and last at lag 0."""
        rows = aligned((1 + len(self.scale) * (self.memory + 1), span.stop - span.start), dtype)
        limit = _LARGEST_SINGLE if dtype == np.float32 else np.inf
        sequence = int(self.offsets.searchsorted(span.start, "right")) - 1
        _fill(rows, *self._arrays, sequence, span.start, limit)
        return rows

    @cached_property
    def _arrays(self) -> tuple[Floats, Ints, Ints, Floats, Floats]:
        values = np.require(self.sequences.values, requirements=["C", "W"])
        return values, self.sequences.offsets, self.offsets, self.centre, self.scale


def aligned(shape: tuple[int, ...], dtype: Any) -> Floats:
    """An empty array that starts a line of the cache, so that no vector lies across two."""
    return cast(Floats, _aligned(np.empty(prod(shape) + _LINE_BYTES, dtype)).reshape(shape))


def scored_offsets(sequences: Ragged, memory: int) -> Ints:
    """The offsets of the sequences without their first `memory` frames."""
    return offsets_of(np.maximum(sequences.lengths - memory, 0))


@cache
def regression_rows(n_channels: int, order: int, memory: int) -> Ints:
    """(channels, order + 2): which rows hold each channel's 1, its lags, and its value."""
    lags = 1 + np.arange(n_channels)[:, None] + n_channels * np.append(np.arange(order), memory)
    return np.column_stack([np.zeros(n_channels, dtype=np.int64), lags])


def shard_series(sequences: Ragged, memory: int) -> list[Shard[Ragged]]:
    """Views that score each frame once, in order. Those of a long sequence overlap by `memory`."""
    offsets, scored = sequences.offsets, scored_offsets(sequences, memory)
    shards: list[Shard[Ragged]] = []
    for start in range(0, scored[-1], _SHARD_FRAMES):
        ends = np.array([start, min(start + _SHARD_FRAMES, scored[-1]) - 1])
        owners = scored.searchsorted(ends, "right") - 1
        first, stop = offsets[owners] + ends - scored[owners] + (0, memory + 1)
        cuts = offsets[owners[0] : owners[1] + 2].clip(first, stop) - first
        shards.append(MemoryShard(Ragged(sequences.values[first:stop], cuts)))
    return shards


def without_first(sequences: Ragged, count: int) -> Ragged:
    """The sequences less `count` frames each, so that a shorter memory scores the same frames."""
    if count == 0:
        return sequences
    return Ragged.of([sequence[count:] for sequence in sequences])


@kernel
def _aligned(spare: Floats) -> Floats:
    first = -np.int64(spare.ctypes.data) % _LINE_BYTES // spare.itemsize
    return spare[first : first + len(spare) - _LINE_BYTES]


@kernel
def _fill(
    rows: Floats, values: Floats, offsets: Ints, scored: Ints, centre: Floats, scale: Floats,
    sequence: int, start: int, limit: float,
) -> None:  # fmt: skip
    """Overwrite `rows`, from the scored frame `start`, which lies in `sequence`."""
    n_channels, width = len(scale), rows.shape[1]
    memory = (len(rows) - 1) // n_channels - 1
    line = np.empty(width + memory, rows.dtype)
    for t in range(width):
        rows[0, t] = 1
    done = 0
    while done < width:
        count = min(scored[sequence + 1] - start, width) - done
        source = values[offsets[sequence] + start + done - scored[sequence] :]
        for channel in range(n_channels if count else 0):
            middle, factor = centre[channel], 1 / scale[channel]
            for t in range(count + memory):
                line[t] = min(max((source[t, channel] - middle) * factor, -limit), limit)
            for lag in range(memory + 1):
                row = 1 + channel + n_channels * (lag - 1 if lag else memory)
                target, delayed = rows[row, done:], line[memory - lag :]
                for t in range(count):
                    target[t] = delayed[t]
        done += count
        sequence += 1
