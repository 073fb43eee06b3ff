"""What an alignment says of each training frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from latens.core.arrays import Bools, Ints
from latens.core.ragged import offsets_of
from latens.models.tying import N_MARKS, SILENCE, Contexts, Tying
from latens.search.graph import MOVES, NEXT, STAY
from latens.search.trace import Path

# Silence would swamp the transforms and take half the time, so one frame in so many is used.
_SILENCE_STRIDE = 3

# A unit gets a state for so many frames of its quick, and at most of its usual, examples.
_QUICK_SHARE, _QUICK_FRAMES, _USUAL_FRAMES = 0.1, 1.3, 2.0
_FEWEST_STATES, _MOST_STATES = 3, 30


_BY_FRAME = "rows", "segments", "ages", "positions", "moves"


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts of labelled frames. Those of consecutive pieces add up.

    Attributes
    ----------
    keys : (contexts,)
    counts : (contexts, moves)
    lengths : (recordings,)
    """

    keys: Ints
    counts: Ints
    lengths: Ints

    def __add__(self, other: "Tally") -> "Tally":
        keys = np.union1d(self.keys, other.keys)
        counts = np.zeros((len(keys), len(MOVES)), np.int64)
        for part in (self, other):
            counts[np.searchsorted(keys, part.keys)] += part.counts
        return Tally(keys, counts, np.append(self.lengths, other.lengths))


@dataclass(frozen=True, eq=False)
class FrameLabels:
    """The units that were said in some recordings, and the frames of each that training uses.

    Attributes
    ----------
    tying : Tying
        Only its sizes matter.
    offsets : (recordings + 1,)
        The row at which each begins.
    units, lefts, rights, marks, lengths : (segments,)
    rows, segments, ages, positions, moves : (frames,)
        A frame's row, its segment, the frames of that before it, its position in the unit,
        and the move that follows it.
    """

    tying: Tying
    offsets: Ints
    units: Ints
    lefts: Ints
    rights: Ints
    marks: Ints
    lengths: Ints
    rows: Ints
    segments: Ints
    ages: Ints
    positions: Ints
    moves: Ints

    @classmethod
    def of(cls, tying: Tying, found: Sequence[Path | None], offsets: Ints) -> Self:
        """From the path, if any, of each recording."""
        if not (paths := [path for path in found if path]):
            return cls(tying, offsets, *[np.zeros(0, np.int64)] * 10)
        first_rows = offsets[:-1][[path is not None for path in found]]
        units, marks = map(np.concatenate, zip(*(path.sounds for path in paths), strict=True))
        frames, counts = (
            offsets_of(one) for one in np.array([(len(p.nodes), len(p.starts)) for p in paths]).T
        )
        starts = np.concatenate([path.starts for path in paths]) + np.repeat(
            frames[:-1], np.diff(counts)
        )
        lengths = np.diff(starts, append=frames[-1])
        lefts, rights = np.roll(units, 1), np.roll(units, -1)
        lefts[counts[:-1]] = rights[counts[1:] - 1] = SILENCE
        positions = np.concatenate([path.graph.positions[path.nodes] for path in paths])
        moves = np.diff(positions, append=0)
        moves[starts + lengths - 1] = NEXT

        segments, steps = np.repeat(np.arange(len(units)), lengths), np.arange(frames[-1])
        rows = steps + np.repeat(first_rows - frames[:-1], np.diff(frames))
        by_frame = rows, segments, steps - starts[segments], positions, moves
        return cls(tying, offsets, units, lefts, rights, marks, lengths, *by_frame)

    def only(self, used: Bools) -> Self:
        """With some of the (frames,)."""
        return replace(self, **{name: getattr(self, name)[used] for name in _BY_FRAME})

    def thinned(self, n_before: int) -> Self:
        """With less silence. Earlier pieces have so many frames."""
        steps = n_before + np.arange(len(self.rows))
        return self.only((self.units[self.segments] != SILENCE) | (steps % _SILENCE_STRIDE == 0))

    @cached_property
    def keys(self) -> tuple[Ints, Ints]:
        """A number for each distinct context, and which of those each of the (frames,) has."""
        shape = _key_shape(self.tying)
        keys = np.ravel_multi_index(
            (self.tying.offsets[self.units], self.lefts, self.rights, self.marks), shape
        )
        keys = keys[self.segments] + self.positions * np.prod(shape[1:])
        return np.unique(keys, return_inverse=True)

    def by_recording(self) -> Ints:
        """How many frames each recording has."""
        return np.diff(np.searchsorted(self.rows, self.offsets))

    def tally(self) -> Tally:
        """The frames in each context and in each recording."""
        keys, owners = self.keys
        counts = np.bincount(owners * len(MOVES) + self.moves, minlength=len(keys) * len(MOVES))
        return Tally(keys, counts.reshape(-1, len(MOVES)), self.by_recording())

    def durations(self) -> Ints:
        """The (3, pairs) units and lengths that occur together, and how often."""
        return np.vstack(np.unique([self.units, self.lengths], axis=1, return_counts=True))

    def resized(self, tying: Tying) -> Self:
        """With each unit cut evenly into the states of another tying."""
        own, lengths = tying.sizes[self.units[self.segments]], self.lengths[self.segments]
        positions, following = (own * (self.ages + step) // lengths for step in (0, 1))
        moves = np.where(following > positions, NEXT, STAY)
        return replace(self, tying=tying, positions=positions, moves=moves)


def contexts_of(keys: Ints, tying: Tying) -> Contexts:
    """What some keys stand for."""
    return Contexts(*np.unravel_index(keys, _key_shape(tying)))


def suited_sizes(sizes: Ints, durations: Ints, size: int | None) -> Ints:
    """`size` states for each unit that was spoken, or as many as suit its durations.

    Without skips, a long unit with few states would be found in any brief likeness.
    """
    sizes, (units, lengths, counts) = sizes.copy(), durations
    for unit in np.unique(units[units != SILENCE]):
        own = np.repeat(lengths[units == unit], counts[units == unit])
        quick, usual = np.quantile(own, [_QUICK_SHARE, 0.5])
        suited = round(min(quick / _QUICK_FRAMES, usual / _USUAL_FRAMES))
        sizes[unit] = size or np.clip(suited, _FEWEST_STATES, _MOST_STATES)
    return sizes


def _key_shape(tying: Tying) -> tuple[int, ...]:
    return int(tying.offsets[-1]), len(tying.sizes), len(tying.sizes), N_MARKS
