"""Mix channels down to one without losing the sound."""

import numpy as np

from latens.formats.audio.stream import Samples

# A channel 30 dB below the loudest does not count towards the divisor.
_SILENT_POWER_RATIO = 1e-3
# Clear of zero, so that chance does not flip one of two unrelated channels.
_INVERTED_CORRELATION = -0.3
_BLOCK_FRAMES = 1 << 16


def mix_to_mono(frames: Samples) -> Samples:
    """Average (frames, channels) into (frames,).

    A channel that opposes the loudest one is negated, so the two do not cancel, and silent
    channels do not lower the level.
    """
    if frames.shape[1] == 1:
        return frames[:, 0]
    scatter = np.zeros((frames.shape[1], frames.shape[1]))
    mean = frames.mean(axis=0, dtype=np.float64)
    for start in range(0, len(frames), _BLOCK_FRAMES):
        centred = frames[start : start + _BLOCK_FRAMES] - mean
        scatter += centred.T @ centred
    power = scatter.diagonal()
    # The first of the loud channels sets the polarity, so near-ties cannot change it.
    reference = np.argmax(power >= power.max() / 2)
    inverted = scatter[reference] < _INVERTED_CORRELATION * np.sqrt(power * power[reference])
    n_sounding = np.count_nonzero(power >= _SILENT_POWER_RATIO * power.max())
    return frames @ (np.where(inverted, -1, 1) / n_sounding).astype(np.float32)
