"""Check a user's waveform, and change its rate."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import soxr

from latens.core.arrays import Floats
from latens.core.errors import InputError

# Floats this large are integer samples that were never scaled. Their squares would overflow.
_MAX_AMPLITUDE = 1e6


def as_waveform(samples: Any) -> Floats:
    """A (samples,) float32 array in [-1, 1]. 8-, 16- and 32-bit integers are scaled to that."""
    waveform = as_samples(samples)
    check_amplitude(waveform)
    return waveform


def as_samples(samples: Any) -> Floats:
    """`as_waveform` without the pass over the values."""
    try:
        array = np.asarray(samples)
    except ValueError:
        array = np.asarray(None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.dtype.kind not in "fiu" or len(array) == 0:
        raise InputError(
            f"A waveform is a 1-D array of at least one number, not {array.dtype} of shape "
            f"{array.shape}. Give one channel of one recording, as read_audio does."
        )
    if array.dtype.kind == "f" or array.itemsize == 8:
        return array.astype(np.float32, copy=False)
    half_range = np.float32(2 ** (8 * array.itemsize - 1))
    return array.astype(np.float32) / half_range - np.float32(array.dtype.kind == "u")


def check_amplitude(samples: Floats) -> None:
    """Refuse NaN, infinity and values that cannot be audio."""
    if not -_MAX_AMPLITUDE <= samples.min() <= samples.max() <= _MAX_AMPLITUDE:
        raise InputError(
            f"A waveform holds NaN, or values beyond ±{_MAX_AMPLITUDE:g}. Scale it to [-1, 1]."
        )


def is_silent(waveform: Floats) -> bool:
    """Whether every sample is the same."""
    return bool(waveform[0] == waveform[len(waveform) // 2] and waveform.min() == waveform.max())


def resample(samples: Floats, rate: int, target_rate: int) -> Floats:
    """A (samples,) float32 waveform at another rate. At least one sample is left."""
    if rate == target_rate:
        return samples
    resampled = soxr.resample(samples, rate, target_rate)
    # The filter would give digital silence with an offset a click at each end.
    if len(resampled) == 0 or samples.min() == samples.max():
        return np.full(max(len(resampled), 1), samples[0])
    return resampled


def resample_blocks(blocks: Iterable[Floats], rate: int, target_rate: int) -> Iterator[Floats]:
    """The same for the consecutive blocks of a waveform. Some may come out empty."""
    if rate == target_rate:
        yield from blocks
        return
    stream = soxr.ResampleStream(rate, target_rate, 1)
    yield from map(stream.resample_chunk, blocks)
    yield stream.resample_chunk(np.empty(0, np.float32), last=True)
