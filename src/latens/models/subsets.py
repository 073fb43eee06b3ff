"""Orders and subsets of training data that do not depend on how the sequences were listed."""

import numpy as np

from latens.core.arrays import Floats
from latens.core.ragged import Ragged

# Long enough to show how long states last, and short enough to spread over the data.
_EXCERPT_FRAMES = 64


def in_standard_order(sequences: Ragged) -> Ragged:
    """The sequences sorted by their content, in a way that the channels' units do not affect."""
    if len(sequences) == 1:
        return sequences
    starts, lengths = sequences.offsets[:-1], sequences.lengths
    probes = sequences.values[starts[:, None] + lengths[:, None] * np.arange(4) // 4]
    keys = np.nan_to_num(np.column_stack([lengths, probes.reshape(len(starts), -1)]))
    order = np.lexsort(keys.T[::-1])
    if (keys[order[1:]] == keys[order[:-1]]).all(axis=1).any():  # Only discrete data ties.
        contents = [np.nan_to_num(sequence).ravel().tolist() for sequence in sequences]
        order = np.array(sorted(range(len(starts)), key=contents.__getitem__))
    return sequences.take(order)


def some_frames(frames: Floats, limit: int, rng: np.random.Generator) -> Floats:
    """At most `limit` frames, drawn at random."""
    if len(frames) <= limit:
        return frames
    return frames[np.sort(rng.choice(len(frames), limit, replace=False))]


def some_sequences(sequences: Ragged, limit: int, rng: np.random.Generator) -> Ragged:
    """Whole sequences of about `limit` frames in all, one from each stretch of the list."""
    count = -(-limit * len(sequences) // len(sequences.values))
    if count >= len(sequences):
        return sequences
    bounds = np.arange(count + 1) * len(sequences) // count
    return sequences.take(rng.integers(bounds[:-1], bounds[1:]))


def some_excerpts(sequences: Ragged, limit: int, rng: np.random.Generator) -> Ragged:
    """Short runs of about `limit` frames in all, from all over the sequences."""
    if len(sequences.values) <= limit:
        return sequences
    cuts = np.union1d(sequences.offsets, np.arange(0, len(sequences.values), _EXCERPT_FRAMES))
    return some_sequences(Ragged(sequences.values, cuts), limit, rng)
