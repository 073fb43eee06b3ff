"""The front end for telling speakers apart: finer than that for words, and keeping the colour."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from latens.core.arrays import Bools, Floats, Ints
from latens.core.ragged import Ragged
from latens.features.deltas import with_derivatives
from latens.features.filterbank import cosine_basis, filter_outputs
from latens.features.framing import place_frames
from latens.features.settings import FeatureSettings

LOWEST_RATE, HIGHEST_RATE = 6000, 16000
FRAME_SHIFT = 0.01
# In seconds: of a recording, and of the speech that rises above its background.
SHORTEST_RECORDING, SHORTEST_SPEECH = 0.15, 0.1

_N_DELTAS = 16
# In dB: below the mean filter output all is masked, and below the loudest frame none is loud.
_MASKING, _RANGE = 40, 30
_REACH = 20  # frames
# The share of each cepstrum's mean that is removed: the level, the tilt, and then the rest.
# The mean holds the voice as well as the microphone, which the channel subspace tells apart.
_MEAN_REMOVAL = (1.0, 0.3, 0.3), 0.2
_TINY = 1e-3

_LEAST_RISE, _FAINTEST = 4.0, 35  # dB over the background, and under the mean
_PITCH_RANGE = 55, 450
_VOICED_CORRELATION, _VOICED_FRAMES, _FRAMES_TRIED = 0.55, 3, 16
# A sound that stands so many dB clear of its background may be as rough as a creaky voice.
_CLEAR_RISE, _CREAKY_CORRELATION = 15.0, 0.4
_TONE_FILTERS, _TONE_SHARE = 3, 0.995


@cache
def voice_settings(rate: int) -> FeatureSettings:
    """The filter bank, for a rate from `LOWEST_RATE` to `HIGHEST_RATE`."""
    return FeatureSettings(
        "FBANK", rate, frame_shift=FRAME_SHIFT, low_frequency=20, high_frequency=0.475 * rate,
        mel_corner=500, n_filters=24 + rate * 3 // 2000, preemphasis=0, power_spectrum=True,
        remove_dc=True,
    )  # fmt: skip


def filter_powers(waveforms: Ragged, rate: int) -> Ragged:
    """The (time, filters) powers of each waveform, at a common level."""
    settings = voice_settings(rate)
    framing = place_frames(waveforms, settings)
    powers = Ragged(
        filter_outputs(framing, settings, np.empty(len(framing.starts))), framing.offsets
    )
    for own in powers:
        own *= 1e6 / (own.mean() + 1e-20)
    return powers


def heard_frames(powers: Floats) -> Bools:
    """Which (time,) frames are loud, or near enough to a loud one to hold a weak consonant."""
    levels = powers.sum(axis=1)
    quiet, peak = np.partition(levels, len(levels) // 10)[len(levels) // 10], levels.max()
    is_loud = levels >= max(peak * 10 ** (-_RANGE / 10), min(2 * quiet, np.sqrt(quiet * peak)))
    counts = np.append(0, is_loud.cumsum())
    times = np.arange(len(levels))
    return (
        counts[np.minimum(times + _REACH + 1, len(levels))] > counts[np.maximum(times - _REACH, 0)]
    )


def voice_frames(powers: Floats) -> Floats:
    """The (heard frames, cepstra + deltas) features of (time, filters) powers."""
    heard, basis = heard_frames(powers), _basis(powers.shape[1])
    share = (heard / heard.sum()).astype(np.float32)
    floor = (share @ powers).mean() * 10 ** (-_MASKING / 10) + _TINY
    cepstra = np.log(powers + floor) @ basis
    means = share @ cepstra
    first, rest = _MEAN_REMOVAL
    means[: len(first)] *= first
    means[len(first) :] *= rest
    leading = Ragged(cepstra[:, :_N_DELTAS], np.array([0, len(cepstra)]))
    deltas = with_derivatives(leading, [3]).values[heard, _N_DELTAS:]
    return np.hstack([cepstra[heard] - means, deltas])


def statics_of(frames: Floats) -> Floats:
    """The cepstra among `voice_frames`."""
    return frames[:, :-_N_DELTAS]


def levelled_samples(waveform: Floats, powers: Floats, rate: int) -> Floats:
    """The (samples, 1) louder half of a waveform, with its swings of level taken out."""
    levels, shift = np.sqrt(powers.sum(axis=1)) + _TINY, voice_settings(rate).shift_samples
    centres = shift * np.arange(len(levels)) + voice_settings(rate).frame_samples / 2
    envelope = np.interp(np.arange(len(waveform)), centres, levels)
    samples = ((waveform - waveform.mean()) / envelope)[envelope >= np.median(envelope)]
    return (samples / (samples.std() + 1e-30)).astype(np.float32)[:, None]


def speech_in(waveform: Floats, powers: Floats, rate: int) -> tuple[float, str | None]:
    """The seconds of speech in a waveform, and why there are none, if so."""
    if len(waveform) < SHORTEST_RECORDING * rate:
        return 0.0, "it is too short"
    if waveform.min() == waveform.max():
        return 0.0, "it is digital silence"
    # Steady noise swings widely in a narrow filter, but little in the mean of many logarithms.
    floor = powers.mean() * 10 ** (-_FAINTEST / 10) + _TINY
    logs = 10 * np.log10(powers + floor)
    bands = logs @ _bands(logs.shape[1])
    bands = (bands[:-2] + bands[1:-1] + bands[2:]) / 3
    sounding = bands[powers[1:-1].any(axis=1)]  # Digital silence is no background.
    if not len(sounding):
        return 0.0, "it is digital silence"
    rises = (bands - np.partition(sounding, len(sounding) // 10, 0)[len(sounding) // 10]).max(1)
    count = int(np.count_nonzero(rises > _LEAST_RISE))
    if rises.max() < 1.5 * _LEAST_RISE:
        return 0.0, "it is silence or a steady noise"
    spectrum = powers.sum(axis=0)
    if np.sort(spectrum)[-_TONE_FILTERS:].sum() > _TONE_SHARE * spectrum.sum():
        return 0.0, "it is a tone, not a voice"
    loudest = (
        1
        + np.argsort(-powers[1:-1].sum(axis=1) * (rises > _LEAST_RISE))[: min(count, _FRAMES_TRIED)]
    )
    least = _CREAKY_CORRELATION if rises.max() > _CLEAR_RISE else _VOICED_CORRELATION
    if np.count_nonzero(_periodicity(waveform, loudest, rate) > least) < _VOICED_FRAMES:
        return 0.0, "nothing in it is voiced"
    return count * FRAME_SHIFT, None


def _periodicity(waveform: Floats, frames: Ints, rate: int) -> Floats:
    """The highest autocorrelation at the lag of any pitch, after it has once fallen below 0."""
    length, shift = rate // 25, voice_settings(rate).shift_samples
    starts = np.clip(frames * shift - length // 5, 0, len(waveform) - length)
    windows = sliding_window_view(waveform, length)[starts]
    windows -= windows.mean(axis=1, keepdims=True)
    windows /= np.abs(windows).max() + np.float32(1e-30)
    spectra, hertz = np.fft.rfft(windows, 1024, norm="forward"), np.fft.rfftfreq(1024, 1 / rate)
    # A rumble is narrow enough to look periodic, so the lowest frequencies count for little.
    weights = ((hertz < 2000) * hertz**2 / (hertz**2 + 300**2)).astype(np.float32)
    products = np.fft.irfft((spectra.real**2 + spectra.imag**2) * weights)
    lags = np.arange(rate // _PITCH_RANGE[0])
    correlations = products[:, lags] / (products[:, :1] + 1e-30) / (1 - lags / length)
    allowed = np.logical_or.accumulate(correlations < 0, axis=1) & (lags > rate / _PITCH_RANGE[1])
    return (correlations * allowed).max(axis=1)


@cache
def _basis(n_filters: int) -> Floats:
    return cosine_basis(n_filters, np.arange(min(32, n_filters * 3 // 4) + 1)).astype(np.float32)


@cache
def _bands(n_filters: int) -> Floats:
    """(filters, 3) weights that average each third of the filters."""
    members = (np.arange(n_filters)[:, None] * 3 // n_filters == np.arange(3)).astype(np.float32)
    return members / members.sum(axis=0)
