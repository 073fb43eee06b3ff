"""Time derivatives of features, by linear regression over neighbouring frames."""

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel
from latens.core.ragged import Ragged


def with_derivatives(statics: Ragged, windows: list[int]) -> Ragged:
    """Append a derivative for each of `windows`, each taken of the one before. Gives float32."""
    parts = [np.ascontiguousarray(statics.values, dtype=np.float32)]
    for window in windows:
        parts.append(np.zeros_like(parts[0]))
        _add_slopes(parts[-2], statics.offsets, int(window), parts[-1])
    return statics.with_values(np.hstack(parts) if windows else parts[0])


@kernel
def _add_slopes(values: Floats, offsets: Ints, window: int, slopes: Floats) -> None:
    """Add to `slopes`. Each sequence's first and last frames are repeated beyond its ends."""
    norm = window * (window + 1) * (2 * window + 1) / 3
    for sequence in range(len(offsets) - 1):
        first, last = offsets[sequence], offsets[sequence + 1] - 1
        for t in range(first, last + 1):
            for lag in range(1, window + 1):
                later, earlier = min(t + lag, last), max(t - lag, first)
                weight = np.float32(lag / norm)
                for c in range(values.shape[1]):
                    slopes[t, c] += weight * (values[later, c] - values[earlier, c])
