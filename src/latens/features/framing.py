"""Cut waveforms into pre-emphasised, windowed frames, as HTK does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel
from latens.core.ragged import Ragged, offsets_of
from latens.features.settings import FeatureSettings

# HTK's floors assume 16-bit sample values.
SAMPLE_SCALE = 32768.0

_BLOCK_SAMPLES = 2**16


class Framing(NamedTuple):
    """Where the frames of some waveforms lie.

    Attributes
    ----------
    samples : (samples,) float32
    starts, stops : (frames,)
        Positions in `samples`. A frame is short only if its whole waveform is.
    offsets : (waveforms + 1,)
        Where each waveform's frames begin.
    """

    samples: Floats
    starts: Ints
    stops: Ints
    offsets: Ints


def place_frames(waveforms: Ragged, settings: FeatureSettings) -> Framing:
    """Frames start at sample 0 and drop what is left over. A very short waveform gets one."""
    length, shift = settings.frame_samples, settings.shift_samples
    counts = np.maximum((waveforms.lengths - length) // shift + 1, 1)
    offsets = offsets_of(counts)
    starts = np.repeat(waveforms.offsets[:-1] - offsets[:-1] * shift, counts)
    starts += np.arange(offsets[-1]) * shift
    stops = starts + np.repeat(np.minimum(waveforms.lengths, length), counts)
    return Framing(np.require(waveforms.values, np.float32, ["C", "W"]), starts, stops, offsets)


def windowed_blocks(
    framing: Framing, settings: FeatureSettings, energies: Floats
) -> Iterator[tuple[slice, Floats]]:
    """Yield frame numbers and (frames, FFT size) float32 frames, and fill in their `energies`.

    Every block is a view of one small buffer, which the next block overwrites.
    """
    window = (np.hamming(settings.frame_samples) * SAMPLE_SCALE).astype(np.float32)
    n_frames = len(framing.starts)
    step = max(16, _BLOCK_SAMPLES // settings.fft_size)
    buffer = np.zeros((min(step, n_frames), settings.fft_size), np.float32)
    for first in range(0, n_frames, step):
        span = slice(first, min(first + step, n_frames))
        frames = buffer[: span.stop - first]
        _fill_frames(
            framing.samples, framing.starts[span], framing.stops[span], window,
            np.float32(settings.preemphasis), bool(settings.remove_dc), bool(settings.raw_energy),
            frames, energies[span],
        )  # fmt: skip
        yield span, frames


@kernel
def _fill_frames(
    samples: Floats, starts: Ints, stops: Ints, window: Floats,
    preemphasis: np.float32, remove_dc: bool, raw_energy: bool, frames: Floats, energies: Floats,
) -> None:  # fmt: skip
    """Overwrite `energies`, and `frames` as far as the window reaches."""
    zero, one = np.float32(0), np.float32(1)
    for index in range(len(starts)):
        source, frame = samples[starts[index] : stops[index]], frames[index]
        length = len(source)
        mean = zero
        if remove_dc:
            for n in range(length):
                mean += source[n]
            mean /= np.float32(length)
        frame[0] = (one - preemphasis) * (source[0] - mean) * window[0]
        raw, windowed = (source[0] - mean) ** 2, frame[0] ** 2
        for n in range(length - 1):
            sample = source[n + 1] - mean
            value = (sample - preemphasis * (source[n] - mean)) * window[n + 1]
            frame[n + 1] = value
            raw += sample * sample
            windowed += value * value
        for n in range(length, len(window)):
            frame[n] = zero
        energies[index] = raw * SAMPLE_SCALE**2 if raw_energy else windowed
