"""The correlation dimension, Lyapunov exponent and correlation entropy of each frame.

They are taken of the raw frame. A window would wind every orbit into a spiral, and pre-emphasis
would raise the noise that blurs it.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from latens.core.arrays import Floats
from latens.features.embedding import Embedding
from latens.features.framing import Framing
from latens.features.kind import INVARIANTS
from latens.features.pairs import Samples, measure_pairs
from latens.features.settings import FeatureSettings

RADII = np.array([0.5, 0.75, 1.0, 1.5])
"""In standard deviations. A frame of noise has next to no pairs within smaller ones."""

# Samples are rounded to so many levels in a standard deviation.
_LEVELS = 256

_BLOCK_FRAMES = 128


def frame_invariants(framing: Framing, settings: FeatureSettings) -> Floats:
    """The (frames, invariants) float32 values that the settings' kind names."""
    embedding = settings.embedding
    values = np.empty((len(framing.starts), len(INVARIANTS)), np.float32)
    for first in range(0, len(values), _BLOCK_FRAMES):
        span = slice(first, first + _BLOCK_FRAMES)
        frames = _centred_frames(framing, span, embedding)
        if settings.svd_components:
            frames = _smoothed(frames, embedding, settings.svd_components)
        values[span] = _invariants(_rounded(frames), embedding)
    return values[:, [INVARIANTS.index(name) for name in settings.parsed_kind.invariants_at(0)]]


def _centred_frames(framing: Framing, span: slice, embedding: Embedding) -> Floats:
    """(frames, samples) with a mean of 0. A short frame repeats its last sample."""
    places = framing.starts[span, None] + embedding.stride * np.arange(embedding.length)
    frames = framing.samples[np.minimum(places, framing.stops[span, None] - 1)].astype(np.float64)
    return frames - frames.mean(axis=1, keepdims=True)


def _smoothed(frames: Floats, embedding: Embedding, n_components: int) -> Floats:
    """The middle sample of each short window, rebuilt from the frame's leading components.

    The entropy needs delay coordinates, so the components cannot themselves be the points.
    """
    reach = embedding.reach
    padded = np.pad(frames, [(0, 0), (reach, reach)], mode="reflect", reflect_type="odd")
    windows = np.ascontiguousarray(sliding_window_view(padded, 2 * reach + 1, axis=1))
    leading = np.linalg.eigh(windows.swapaxes(1, 2) @ windows)[1][:, :, -n_components:]
    smooth = (windows @ (leading @ leading[:, reach, :, None]))[:, :, 0]
    return smooth - smooth.mean(axis=1, keepdims=True)


def _rounded(frames: Floats) -> Samples:
    spreads = np.sqrt(np.square(frames).mean(axis=1, keepdims=True))
    return np.rint(frames * (_LEVELS / np.where(spreads > 0, spreads, 1))).astype(np.int16)


def _invariants(frames: Samples, embedding: Embedding) -> Floats:
    """(frames, 3) in the order of `INVARIANTS`. The exponent and entropy are in nats a delay."""
    counts, divergence = measure_pairs(frames, embedding, (_LEVELS * RADII).astype(np.int64))
    logs = np.log1p(counts)
    dimension = _slopes(np.log(RADII), logs[:, 0])
    exponent = _slopes(np.arange(divergence.shape[1], dtype=float), divergence)
    return np.column_stack([dimension, exponent, (logs[:, 0] - logs[:, 1]).mean(axis=1)])


def _slopes(x: Floats, rows: Floats) -> Floats:
    centred = x - x.mean()
    return ((rows - rows[:, :1]) * centred).sum(axis=1) / (centred @ centred)
