"""Word models to start training from, cut evenly out of the takes."""

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.ragged import Ragged
from latens.models.tying import Tying
from latens.speech.acoustic import AcousticModel
from latens.speech.takes import Take

# A word with few takes gets longer states, by the second figure over the number of takes.
_FRAMES_PER_STATE = 1.3
_FRAMES_FOR_FEW_TAKES = 3.0
_FEWEST_STATES, _MOST_STATES = 3, 22

# Each take gives every state this many frames, so that short sounds reach all the states.
_FRAMES_SAMPLED = 3

# A word with one short take shows no variance within its states.
_LOWEST_SHARE_OF_VARIANCE = 1e-2
_LOWEST_RELATIVE_VARIANCE = 1e-6


def count_states(lengths: Ints) -> int:
    """How many states suit a word, going by the frames that it lasts in each take."""
    length = np.median(lengths)
    frames_per_state = _FRAMES_PER_STATE + _FRAMES_FOR_FEW_TAKES / len(lengths)
    return int(np.clip(round(length / frames_per_state), _FEWEST_STATES, _MOST_STATES))


def first_models(takes: list[list[Take]], tying: Tying) -> tuple[AcousticModel, Floats]:
    """Single Gaussians from each word's takes, and the (features,) variance that they share."""
    background = [
        part
        for own in takes
        for take in own
        for part in (take.frames[: max(take.sound.start, 1)], take.frames[take.sound.stop :])
    ]
    means, variances = [np.concatenate(background).mean(axis=0, dtype=np.float64)], []
    for own, size in zip(takes, tying.sizes[1:], strict=True):
        sounds = Ragged.of([take.frames[take.sound] for take in own])
        positions = (np.arange(_FRAMES_SAMPLED * size) + 0.5) / (_FRAMES_SAMPLED * size)
        rows = sounds.offsets[:-1, None] + (sounds.lengths[:, None] * positions).astype(int)
        by_state = sounds.values[rows].reshape(len(own), size, _FRAMES_SAMPLED, -1)
        means.extend(by_state.mean(axis=(0, 2), dtype=np.float64))
        variances.extend(by_state.var(axis=(0, 2), dtype=np.float64))
    spread = np.mean(variances, axis=0) + _LOWEST_SHARE_OF_VARIANCE * np.var(means, axis=0)
    # A feature that hardly varies, such as the delta of a steady tone, must not decide everything.
    spread = np.maximum(spread, _LOWEST_RELATIVE_VARIANCE * spread.max() or 1.0)
    return AcousticModel.of_gaussians(tying, np.array(means), spread), spread
