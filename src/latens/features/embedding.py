"""How a frame becomes points in a delay space."""

from typing import NamedTuple

# Longer frames are thinned, since the work grows with the square of the length.
MOST_SAMPLES = 512

# Neighbours are followed for so many delays.
FOLLOWED_DELAYS = 4


class Embedding(NamedTuple):
    """The geometry of a frame of which every `stride`-th sample is kept. The rest counts those.

    Thinning needs no filter: it leaves fewer points of the same trajectory.
    """

    stride: int
    length: int
    dimension: int
    delay: int
    theiler_window: int

    @classmethod
    def of(cls, length: int, dimension: int, delay: float, theiler_window: float) -> "Embedding":
        """The nearest to some sizes in samples of the whole frame."""
        stride = -(-length // MOST_SAMPLES)
        steps = max(1, round(delay / stride)), round(theiler_window / stride)
        return cls(stride, -(-length // stride), int(dimension), *steps)

    @property
    def n_points(self) -> int:
        """The points that can be followed within the frame. Only these are paired."""
        return self.length - (self.dimension - 1 + FOLLOWED_DELAYS) * self.delay

    @property
    def reach(self) -> int:
        """How far smoothing looks to each side, so that its window is as long as a point."""
        return -(-(self.dimension - 1) * self.delay // 2)

    @property
    def fits(self) -> bool:
        """Whether every point has another beyond its Theiler window."""
        return self.n_points >= 2 * self.theiler_window + 2
