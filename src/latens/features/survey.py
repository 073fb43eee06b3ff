"""Measure how long some sounds last and which frequencies they fill."""

from collections.abc import Sequence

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

# A steady sound varies by less than this between its eighths, in the mean over 16 bands.
_STEADY_DECIBELS = 2.5
_STEADY_SHARE = 0.3

# Only the start of a long recording is examined.
_MOST_FRAMES = 4000


def typical_duration(waveforms: Sequence[Floats], rate: int) -> float:
    """For how many seconds a sound stands out from its steady background: the upper quartile."""
    durations = sorted(_sound_samples(waveform, rate) for waveform in waveforms)
    return durations[3 * len(durations) // 4] / rate


def may_be_steady(waveforms: Sequence[Floats]) -> bool:
    """Whether many recordings sound much the same throughout, as rain or a noisy word does."""
    return sum(map(_keeps_its_spectrum, waveforms)) > _STEADY_SHARE * len(waveforms)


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
        return len(waveform)  # The steady sound is all that there is.
    return int((standing_out > _AUDIBLE_SHARE * standing_out.max()).sum()) * step


def _keeps_its_spectrum(waveform: Floats) -> bool:
    power = _spectrogram(waveform, 128)[:, 1:]
    if len(power) < 32:
        return False
    cells = power[: len(power) // 8 * 8].reshape(8, -1, 16, 4).mean(axis=(1, 3))
    decibels = 10 * np.log10(cells + 1e-9 * cells.max() + 1e-30)
    return bool(decibels.std(axis=0).mean() < _STEADY_DECIBELS)


def _spectrogram(waveform: Floats, length: int) -> Floats:
    """The (frames, bins) power of half-overlapping frames."""
    waveform = waveform[: _MOST_FRAMES * length // 2]
    padded = np.zeros(max(len(waveform), length), np.float32)
    padded[: len(waveform)] = waveform - waveform.mean()
    frames = sliding_window_view(padded, length)[:: length // 2]
    window = np.hanning(length).astype(np.float32)
    return np.abs(np.fft.rfft(frames * window, norm="forward")) ** 2
