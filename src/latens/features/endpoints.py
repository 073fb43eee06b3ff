"""A first guess at where the sound lies in a recording, before there is any model.

Salience, the level over the recording's own average spectrum, finds the core of a sound even in
loud or coloured noise. Plain loudness then finds its weaker edges. A guess that took in the
background would stay: a word's outer states learn whatever they are first given.
"""

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel
from latens.core.ragged import Ragged

# A frame counts if it rises this far from the background, a quantile of the frames, to the peak.
_THRESHOLD = 0.45
_SALIENCE_BACKGROUND = 0.5
_LOUDNESS_BACKGROUND = 0.2

# In frames: the dips that a burst of the core, and an edge, go on through, as in a stop consonant.
_BURST_DIP = 4
_EDGE_DIP = 6

# A burst far smaller than the largest is a click, a breath or part of the background.
_SMALLEST_BURST = 0.5


def find_sounds(levels: Ragged) -> list[slice]:
    """The frames of the sound in each sequence of (time, bands) logarithmic levels."""
    totals = np.add.reduceat(levels.values, levels.offsets[:-1], dtype=np.float64)
    relative = levels.values - np.repeat(totals / levels.lengths[:, None], levels.lengths, axis=0)
    salience = levels.with_values(np.log(np.exp(relative).mean(axis=1)))
    loudness = levels.with_values(levels.values.mean(axis=1, dtype=np.float64))
    spans = np.empty((len(levels), 2), dtype=np.int64)
    core, edges = _excess(salience, _SALIENCE_BACKGROUND), _excess(loudness, _LOUDNESS_BACKGROUND)
    _find_spans(core, edges, levels.offsets, spans)
    return [slice(start, stop) for start, stop in spans.tolist()]


def _excess(tracks: Ragged, quantile: float) -> Floats:
    """How far each frame lies above its sequence's threshold. The peak never lies below it."""
    owners = np.repeat(np.arange(len(tracks)), tracks.lengths)
    ordered = tracks.values[np.lexsort([tracks.values, owners])]
    backgrounds = ordered[tracks.offsets[:-1] + (quantile * (tracks.lengths - 1)).astype(int)]
    heights = ordered[tracks.offsets[1:] - 1] - backgrounds
    return tracks.values - backgrounds[owners] - _THRESHOLD * heights[owners]


@kernel
def _find_spans(core: Floats, edges: Floats, offsets: Ints, spans: Ints) -> None:
    """Overwrite `spans` with the start and stop of each sequence's sound."""
    sizes = np.zeros(len(core))  # Each burst's size, at its first frame.
    for sequence in range(len(spans)):
        begin, end = offsets[sequence], offsets[sequence + 1]
        burst, previous, largest = begin, begin - _BURST_DIP - 1, 0.0
        for t in range(begin, end):
            if core[t] >= 0:
                burst = t if t - previous > _BURST_DIP else burst
                previous = t
                sizes[burst] += core[t] + 1e-9
                largest = max(largest, sizes[burst])
        first, last, kept = end, begin, False
        for t in range(begin, end):
            if sizes[t] > 0:
                kept = sizes[t] >= _SMALLEST_BURST * largest
            if kept and core[t] >= 0:
                first, last = min(first, t), t
        for t in range(first - 1, begin - 1, -1):
            if edges[t] >= 0 and first - t <= _EDGE_DIP:
                first = t
        for t in range(last + 1, end):
            if edges[t] >= 0 and t - last <= _EDGE_DIP:
                last = t
        spans[sequence, 0], spans[sequence, 1] = first - begin, last + 1 - begin
