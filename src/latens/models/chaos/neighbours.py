"""Nearest neighbours in space that are not neighbours in time.

A library's tree cannot leave out a Theiler window, and asking it for enough neighbours to drop
those afterwards costs many times more.
"""

from dataclasses import dataclass

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel

_LEAF = 48


@dataclass(frozen=True)
class Tree:
    """A balanced k-d tree over some rows of an array of points.

    Attributes
    ----------
    times : (points,)
        Each point's row, in the order of the leaves.
    coordinates : (dimensions, points)
        In the same order, along the principal axes, where boxes fit an attractor most tightly.
    boxes : (nodes, 2, dimensions)
        The least and greatest coordinates. Node n has the children 2n and 2n + 1.
    """

    times: Ints
    coordinates: Floats
    boxes: Floats
    axes: Floats

    @classmethod
    def of(cls, points: Floats, times: Ints) -> "Tree":
        """The tree of `points[times]`."""
        chosen = points[times]
        axes = np.linalg.eigh(np.atleast_2d(np.cov(chosen[:: 1 + len(chosen) // 2000].T)))[1]
        rotated = chosen @ axes
        leaves = 1 << max(len(times) // _LEAF, 1).bit_length()
        order, boxes = np.arange(len(times)), np.empty((2 * leaves, 2, points.shape[1]))
        _split(rotated, order, boxes)
        return cls(times[order], np.ascontiguousarray(rotated[order].T), boxes, axes)

    def nearest(self, points: Floats, times: Ints, count: int, theiler: int) -> Ints:
        """For each of `times`, the rows of the nearest points more than `theiler` rows from it.

        Returns
        -------
        (times, count)
            Nearest first, by Euclidean distance. -1 where there are too few.
        """
        found = np.full((len(times), count), -1)
        queries = points[times] @ self.axes
        _search(self.coordinates, self.times, self.boxes, queries, times, theiler, found)
        return found


@kernel
def _split(points: Floats, order: Ints, boxes: Floats) -> None:
    """Fill `boxes`, and permute `order` so that each node's points lie together."""
    n_points, width = len(order), 1
    for node in range(1, len(boxes)):
        if node == 2 * width:
            width = node
        first, last = (node - width) * n_points // width, (node - width + 1) * n_points // width
        widest, extent = 0, -1.0
        for axis in range(points.shape[1]):
            low, high = np.inf, -np.inf
            for place in range(first, last):
                low = min(low, points[order[place], axis])
                high = max(high, points[order[place], axis])
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
            if high - low > extent:
                widest, extent = axis, high - low
        if 2 * node < len(boxes):
            middle = (2 * (node - width) + 1) * n_points // (2 * width)
            _select(points, widest, order, first, last - 1, middle)


@kernel
def _select(points: Floats, axis: int, order: Ints, first: int, last: int, middle: int) -> None:
    """Hoare's selection: put no greater point before `middle`, and no lesser one after it."""
    while first < last:
        pivot, left, right = points[order[middle], axis], first, last
        while left <= right:
            while points[order[left], axis] < pivot:
                left += 1
            while points[order[right], axis] > pivot:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        if right < middle:
            first = left
        if middle < left:
            last = right


@kernel
def _search(
    coordinates: Floats,
    times: Ints,
    boxes: Floats,
    queries: Floats,
    query_times: Ints,
    theiler: int,
    found: Ints,
) -> None:
    """Overwrite `found`, visiting the nearer child first."""
    n_axes, n_points = coordinates.shape
    leaves, last = len(boxes) // 2, found.shape[1] - 1
    best, squares = np.empty(last + 1), np.empty(_LEAF + 1)
    pending, gaps = np.empty(128, np.int64), np.empty(128)
    for query in range(len(queries)):
        for rank in range(last + 1):
            best[rank] = np.inf
        pending[0], gaps[0], depth = 1, 0.0, 1
        while depth > 0:
            depth -= 1
            node = pending[depth]
            if gaps[depth] >= best[last]:
                continue
            if node < leaves:
                for side in range(2):
                    child, gap = 2 * node + side, 0.0
                    for axis in range(n_axes):
                        value = queries[query, axis]
                        gap += (
                            max(boxes[child, 0, axis] - value, value - boxes[child, 1, axis], 0.0)
                            ** 2
                        )
                    pending[depth + side], gaps[depth + side] = child, gap
                if gaps[depth] < gaps[depth + 1]:
                    pending[depth], pending[depth + 1] = pending[depth + 1], pending[depth]
                    gaps[depth], gaps[depth + 1] = gaps[depth + 1], gaps[depth]
                depth += 2
                continue
            first = (node - leaves) * n_points // leaves
            size = (node - leaves + 1) * n_points // leaves - first
            for place in range(size):
                squares[place] = 0.0
            for axis in range(n_axes):
                row, value = coordinates[axis, first:], queries[query, axis]
                for place in range(size):
                    squares[place] += (row[place] - value) ** 2
            for place in range(size):
                square, time = squares[place], times[first + place]
                if square < best[last] and abs(time - query_times[query]) > theiler:
                    rank = last
                    while rank > 0 and best[rank - 1] > square:
                        best[rank], found[query, rank] = best[rank - 1], found[query, rank - 1]
                        rank -= 1
                    best[rank], found[query, rank] = square, time
