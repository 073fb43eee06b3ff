"""The paths of a search as a lattice, to be summed again under other frame scores."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from latens.core.arrays import Bools, Floats, Ints
from latens.core.jit import kernel
from latens.core.ragged import offsets_of
from latens.search.trace import Trace

_NEVER = -1e30


class Lattices(NamedTuple):
    """Those of some recordings, end to end. A cell is one state at one frame.

    Attributes
    ----------
    previous, rivals : (entries,)
        As in a `Trace`, counted from the lattice's first entry.
    cells : (entries,)
        Counted from the lattice's first cell, or -1 for an entry that takes no frame.
    log_weights : (entries,)
        Of transitions and words.
    entry_offsets, cell_offsets : (lattices + 1,)
    times, states : (cells,)
    """

    previous: Ints
    rivals: Ints
    cells: Ints
    log_weights: Floats
    entry_offsets: Ints
    cell_offsets: Ints
    times: Ints
    states: Ints

    @classmethod
    def of(cls, trace: Trace, wanted: Ints) -> tuple[Self, Ints]:
        """One lattice that has cells for some (time,) states too, and which cells those are.

        The trace's columns must be states. The weights leave out the score of each frame's best
        state, as a path's score less its fits does.
        """
        columns, is_first = trace.space.arcs.columns[trace.arcs], trace.previous < 0
        emits = (columns >= 0) & ~is_first
        before = np.where(is_first, 0, trace.scores[trace.previous])
        log_weights = trace.scores - before - np.where(emits, trace.fits, 0)
        times = _count_frames(trace.previous, emits)
        times = np.append(times[emits], np.arange(len(wanted)))
        _drop_repeats(trace.previous, trace.rivals, trace.words, trace.scores.copy(), log_weights)
        keys, owners = np.unique(
            times << 32 | np.append(columns[emits], wanted), return_inverse=True
        )
        cells = np.full(len(emits), -1, np.int32)
        cells[emits] = owners[: -len(wanted)]
        ends = np.array([0, len(cells)]), np.array([0, len(keys)])
        lattice = cls(
            trace.previous, trace.rivals, cells, log_weights, *ends, keys >> 32, keys & 2**32 - 1
        )
        return lattice, owners[-len(wanted) :]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Several single lattices as one value."""
        whole = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return whole._replace(
            entry_offsets=offsets_of([len(one.cells) for one in parts]),
            cell_offsets=offsets_of([len(one.times) for one in parts]),
        )

    def posteriors(self, cell_scores: Floats, scale: float) -> tuple[Floats, Floats]:
        """The (lattices,) log sums over paths, and the (cells,) posteriors.

        A path scores the sum of its `cell_scores`, plus `scale` times its weights.
        """
        totals, shares = np.empty(len(self.cell_offsets) - 1), np.zeros(len(self.times))
        _sum_paths(*self[:6], cell_scores, float(scale), totals, shares)
        return totals, shares


@kernel
def _count_frames(previous: Ints, emits: Bools) -> Ints:
    """The frame that each entry took, or the last one before it."""
    times = np.empty(len(previous), np.int64)
    for entry in range(len(previous)):
        times[entry] = times[previous[entry]] + emits[entry] if previous[entry] >= 0 else -1
    return times


@kernel
def _drop_repeats(
    previous: Ints, rivals: Ints, words: Ints, scores: Floats, log_weights: Floats
) -> None:
    """Of rivals with the same words, keep only the best: a transcript must not oppose itself."""
    digests = np.empty(len(previous), np.int64)
    for entry in range(len(previous)):
        digest = digests[previous[entry]] if previous[entry] >= 0 else 0
        digests[entry] = digest * 1_000_003 + words[entry] + 1 if words[entry] >= 0 else digest
        rival = rivals[entry]
        while rival >= 0:
            if digests[rival] == digests[entry]:
                log_weights[entry if scores[entry] < scores[rival] else rival] = _NEVER
            rival = rivals[rival]


@kernel
def _sum_paths(
    previous: Ints, rivals: Ints, cells: Ints, log_weights: Floats,
    entry_offsets: Ints, cell_offsets: Ints, cell_scores: Floats, scale: float,
    totals: Floats, shares: Floats,
) -> None:  # fmt: skip
    """Overwrite `totals`, and add to `shares`. An entry stands for itself and all its rivals."""
    forward, own_part, mass = np.empty(len(cells)), np.ones(len(cells)), np.zeros(len(cells))
    for lattice in range(len(totals)):
        first, stop, first_cell = (
            entry_offsets[lattice],
            entry_offsets[lattice + 1],
            cell_offsets[lattice],
        )
        for entry in range(first, stop):
            score = scale * log_weights[entry]
            if previous[entry] >= 0:
                score += forward[first + previous[entry]]
            if cells[entry] >= 0:
                score += cell_scores[first_cell + cells[entry]]
            forward[entry] = score
            if rivals[entry] >= 0:
                other = forward[first + rivals[entry]]
                forward[entry] = max(score, other) + np.log1p(np.exp(-abs(score - other)))
                own_part[entry] = np.exp(score - forward[entry])
        totals[lattice], mass[stop - 1] = forward[stop - 1], 1.0
        for entry in range(stop - 1, first - 1, -1):
            own = mass[entry] * own_part[entry]
            if previous[entry] >= 0:
                mass[first + previous[entry]] += own
            if rivals[entry] >= 0:
                mass[first + rivals[entry]] += mass[entry] - own
            if cells[entry] >= 0:
                shares[first_cell + cells[entry]] += own
