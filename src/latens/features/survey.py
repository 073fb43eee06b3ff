"""Measure how long some sounds last and which frequencies they fill."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from latens.core.arrays import Floats

# The duration is measured in this many steps across a recording, but none longer than 10 ms.
_STEPS = 400
_LONGEST_STEP = 0.010
_SHORTEST_STEP_SAMPLES = 16

# Steady noise has its 20th percentile at a fifth of its mean, and does not reach 20 times the mean.
_BACKGROUND_QUANTILE = 0.2
_BACKGROUND_MARGIN = 100.0

_AUDIBLE_SHARE = 1e-3
_STEADY_SHARE = 0.15

# Only the start of a long recording is examined.
_MOST_FRAMES = 4000


class Timing(NamedTuple):
    """How some sounds unfold.

    Attributes
    ----------
    duration : float
        For how many seconds a sound stands out from its background: the upper quartile.
    steady : bool
        Whether in a fair share of them nothing does, as with a hum or with rain.
    """

    duration: float
    steady: bool


def measure_timing(waveforms: Sequence[Floats], rate: int) -> Timing:
    """Survey (samples,) waveforms at `rate` Hz."""
    found = [_sound_samples(waveform, rate) for waveform in waveforms]
    durations = sorted(n or len(waveform) for n, waveform in zip(found, waveforms, strict=True))
    steady = found.count(0) > _STEADY_SHARE * len(found)
    return Timing(durations[3 * len(durations) // 4] / rate, steady)


def occupied_band(
    waveforms: Sequence[Floats], rate: int, frame_samples: int, dynamic_range: float
) -> tuple[float, float]:
    """The band, in Hz, outside which no recording comes within `dynamic_range` dB of its peak."""
    reached = np.zeros(frame_samples // 2 + 1, dtype=bool)
    for waveform in waveforms:
        peaks = _spectrogram(waveform, frame_samples).max(axis=0)
        reached |= peaks >= peaks.max() * 10 ** (-dynamic_range / 10)
    bins = np.flatnonzero(reached)
    step = rate / frame_samples
    return float(max(bins[0] - 2, 0) * step), float(min((bins[-1] + 2) * step, rate / 2))


def _sound_samples(waveform: Floats, rate: int) -> int:
    step = max(_SHORTEST_STEP_SAMPLES, min(len(waveform) // _STEPS, int(_LONGEST_STEP * rate)))
    step = 1 << (step.bit_length() - 1)
    power = _spectrogram(waveform, 2 * step)[:, 1:-1]
    rank = int(_BACKGROUND_QUANTILE * len(power))
    background = np.partition(power, rank, axis=0)[rank]
    standing_out = (power * (power > _BACKGROUND_MARGIN * background)).sum(axis=1)
    if standing_out.max() <= _AUDIBLE_SHARE * power.sum(axis=1).max():
        return 0
    return int((standing_out > _AUDIBLE_SHARE * standing_out.max()).sum()) * step


def _spectrogram(waveform: Floats, length: int) -> Floats:
    """The (frames, bins) power of half-overlapping frames."""
    waveform = waveform[: _MOST_FRAMES * length // 2]
    padded = np.zeros(max(len(waveform), length), np.float32)
    padded[: len(waveform)] = waveform - waveform.mean()
    frames = sliding_window_view(padded, length)[:: length // 2]
    window = np.hanning(length).astype(np.float32)
    return np.abs(np.fft.rfft(frames * window, norm="forward")) ** 2
