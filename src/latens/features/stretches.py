"""Cut endless audio into the stretches that stand out from its background.

Audio is judged in blocks at fixed places, so how it arrives changes nothing. Each block judges
again all that is undecided: a word that opens a stream stands out only once a pause has followed.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from latens.core.arrays import Floats
from latens.core.errors import InputError
from latens.core.ragged import Ragged
from latens.features.filterbank import filter_outputs
from latens.features.framing import place_frames
from latens.features.settings import FeatureSettings
from latens.features.waveforms import is_silent

# In frames: a block; what a level is averaged over; and what the background is measured on.
_BLOCK, _SMOOTHING, _HISTORY = 10, 5, 500
_BACKGROUND_QUANTILE = 0.2
_BANDS = 16

# A sound rises above the background by these decibels, and lasts while it keeps this share of that.
_LEAST_RISE, _EDGE_SHARE = 7.0, 0.4
# In frames: what is kept on each side, where the weak edges of a word hide in the noise.
_MARGIN = 15
# So many quiet frames stay undecided, since they may yet prove louder than the background.
_DOUBTED = 150
# In frames: a faint click or breath so soon after a sound is its tail; and before so many have been
# heard, what looks like a pause may be the weak end of a word.
_TAIL, _OPENING = 80, 70


class Stretch(NamedTuple):
    """A sound with a little of what surrounds it.

    Attributes
    ----------
    start : int
        The number of samples before it.
    samples : (samples,) float32
    rise : float
        In dB: how far its peak is above the background.
    """

    start: int
    samples: Floats
    rise: float


class Endpointer:
    """Finds sounds that end in a `pause` of so many frames, and cuts any past the `longest`."""

    def __init__(self, front_end: FeatureSettings, rate: int, pause: int, longest: int) -> None:
        self._settings = _for_levels(front_end, rate)
        self._pause, self._longest = pause, longest
        self._chunks: list[Floats] = []
        self._samples = np.empty(0, np.float32)
        self._n_samples = self._n_frames = self._undecided = self._n_dropped = 0
        self._powers = np.empty((0, _BANDS), np.float32)
        self._unsmoothed = self._powers
        self._tail = 0, 0.0  # Until which frame, and under which rise.
        self._open: tuple[int, int, float] | None = None

    def sounding(self) -> Stretch | None:
        """What there is so far of a sound that has not ended, once for each block."""
        opened, self._open = self._open, None
        return opened and self._stretch(*opened)

    def feed(self, samples: Floats) -> Iterator[Stretch]:
        """Take more samples, and yield the sounds that they end."""
        self._chunks.append(samples.copy())  # A sound card writes to its buffer again.
        self._n_samples += len(samples)
        while self._end_of(self._n_frames + _BLOCK) <= self._n_samples:
            self._measure(self._n_frames + _BLOCK)
            yield from self._decide(self._pause if self._n_frames >= _OPENING else _OPENING)

    def finish(self) -> Iterator[Stretch]:
        """Yield what the end of the audio ends."""
        spare = self._n_samples - self._end_of(self._n_frames)
        if (more := spare // self._settings.shift_samples) > 0:
            self._measure(self._n_frames + more)
        if self._undecided or self._n_frames > _DOUBTED:
            yield from self._decide(0)
        elif self._n_frames:  # A trimmed recording has no background to stand out from.
            whole = self._stretch(0, self._n_frames + 1, np.inf)
            yield from [] if is_silent(whole.samples) else [whole]

    def _end_of(self, n_frames: int) -> int:
        return (n_frames - 1) * self._settings.shift_samples + self._settings.frame_samples

    def _between(self, start: int, stop: int) -> Floats:
        if self._chunks:
            stale = self._undecided * self._settings.shift_samples - self._n_dropped
            stale = min(stale, len(self._samples))
            self._samples = np.concatenate([self._samples[stale:], *self._chunks])
            self._chunks, self._n_dropped = [], self._n_dropped + stale
        return self._samples[start - self._n_dropped : stop - self._n_dropped]

    def _measure(self, n_frames: int) -> None:
        settings = self._settings
        samples = self._between(self._n_frames * settings.shift_samples, self._end_of(n_frames))
        framing = place_frames(Ragged(samples, np.array([0, len(samples)])), settings)
        new = filter_outputs(framing, settings, np.empty(len(framing.starts)))
        before = self._unsmoothed if self._n_frames else new[:1].repeat(_SMOOTHING - 1, axis=0)
        both = np.concatenate([before, new])
        # Rounding to 16 bits gives about this much power, so digital silence has a level too.
        smoothed = sum(both[i : i + len(new)] for i in range(_SMOOTHING)) + np.float32(100)
        kept = max(_HISTORY, self._n_frames - self._undecided)
        self._powers = np.concatenate([self._powers[-kept:], smoothed])
        self._unsmoothed, self._n_frames = both[1 - _SMOOTHING :], n_frames

    def _rises(self) -> Floats:
        """In dB for each undecided frame. Every band counts alike, whatever the noise's colour."""
        background = _low_quantile(self._powers[-_HISTORY::_SMOOTHING])
        ratios = self._powers @ (1 / background)
        usual = _low_quantile(ratios[-_HISTORY:])
        rises = 10 * np.log10(ratios[len(ratios) - self._n_frames + self._undecided :] / usual)
        tail = rises[: max(self._tail[0] - self._undecided, 0)]
        tail[tail < self._tail[1]] = 0
        return rises

    def _decide(self, pause: int) -> Iterator[Stretch]:
        self._open = None
        while len(rises := self._rises()) and (peak := float(rises.max())) >= _LEAST_RISE:
            loud = np.flatnonzero(rises >= _EDGE_SHARE * peak)
            gaps = np.flatnonzero(np.diff(loud) > self._pause)
            first, stop = int(loud[0]), int(loud[gaps[0] if len(gaps) else -1]) + 1
            if len(rises) - stop < pause:
                if len(rises) - first < self._longest:
                    self._open = self._undecided + first, self._undecided + stop, peak
                    return
                half = (first + stop) // 2
                stop = half + int(rises[half:stop].argmin()) + 1
                end = stop
            else:
                end = min(stop + _MARGIN, len(rises))
            if (rise := float(rises[first:stop].max())) >= _LEAST_RISE:
                yield self._stretch(self._undecided + first, self._undecided + end, rise)
                self._tail = self._undecided + stop + _TAIL, _EDGE_SHARE * rise
            self._undecided += end
        self._undecided = max(self._undecided, self._n_frames - _DOUBTED)

    def _stretch(self, first: int, stop: int, rise: float) -> Stretch:
        first = max(first - _MARGIN - _SMOOTHING // 2, self._undecided)
        start = first * self._settings.shift_samples
        samples = self._between(start, self._end_of(stop))
        # No recording that a model learned from had digital silence around it.
        sound = np.flatnonzero(samples)
        lead, end = (int(sound[0]), int(sound[-1]) + 1) if len(sound) else (0, len(samples))
        return Stretch(start + lead, samples[lead:end], rise)


def _low_quantile(values: Floats) -> Floats:
    place = int(_BACKGROUND_QUANTILE * len(values))
    return np.partition(values, place, axis=0)[place]


def _for_levels(front_end: FeatureSettings, rate: int) -> FeatureSettings:
    """A few filters over a model's band, at the rate of the audio, which is then not resampled."""
    low, high = front_end.band
    if low >= rate / 2:
        raise InputError(
            f"Audio at {rate} Hz holds nothing of the model's band, {low:g}-{high:g} Hz. "
            f"Record at {front_end.sample_rate} Hz."
        )
    return replace(
        front_end, kind="FBANK", sample_rate=rate, n_filters=_BANDS, power_spectrum=True,
        remove_dc=True, preemphasis=0.0, high_frequency=min(high, rate / 2),
    )  # fmt: skip
