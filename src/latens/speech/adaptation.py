"""A transform of the features for each speaker (fMLLR), in training and in recognition."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.models.gaussian.aligned import AlignedFrames, AlignedMixtures
from latens.models.gaussian.mixtures import Mixtures
from latens.models.transforms import (
    TransformStatistics,
    resting_statistics,
    speaker_statistics,
    transformed,
)

# In frames, the identity weighs the first figure, plus the second squared over the data's.
_PRIOR_FRAMES = 30
_FEW_FRAMES = 400
MOST_FRAMES = 20_000
# With less speech than this, a new speaker's transform does more harm than good.
_LEAST_FRAMES = 200
_SILENCE_STRIDE, _ROUNDS = 4, 2


@dataclass(frozen=True, eq=False)
class Adapter:
    """Fits transforms under which frames suit some `emissions`."""

    emissions: Mixtures

    @cached_property
    def _resting(self) -> TransformStatistics:
        return resting_statistics(AlignedMixtures(self.emissions))

    def fit_if_enough(self, frames: Floats, states: Ints, n_pauses: int) -> Floats | None:
        """The transform of a new speaker's whole recordings, unless they hold too little speech."""
        used = states >= n_pauses
        if used.sum() < _LEAST_FRAMES:
            return None
        used[::_SILENCE_STRIDE] = True
        return self.fit(frames[used], states[used], None, _ROUNDS)

    def fit(self, frames: Floats, states: Ints, start: Floats | None, rounds: int) -> Floats:
        """The (d, d + 1) transform of a speaker's (time, d) frames, from that of a `start`."""
        transform = np.eye(frames.shape[1], frames.shape[1] + 1) if start is None else start
        if not len(frames):
            return transform
        stride = -(-len(frames) // MOST_FRAMES)
        frames, states = frames[::stride], np.ascontiguousarray(states[::stride], np.int64)
        prior = self._resting.scaled_to(_PRIOR_FRAMES + _FEW_FRAMES**2 / len(frames))
        for _ in range(rounds):
            data = AlignedFrames(transformed(frames, transform), states)
            found = speaker_statistics(AlignedMixtures(self.emissions), data, frames)
            transform = (found + prior).best_transform()
        return transform
