"""Speech as another room, microphone and noise would have left it.

This works on filter powers, at a tenth of the cost of `perturb`, and never changes the voice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latens.core.arrays import Floats
from latens.core.jit import kernel
from latens.core.ragged import Ragged
from latens.features.voices import FRAME_SHIFT, filter_powers

# Degraded sounds may be no longer than this many frames.
NOISE_FRAMES = 1200
_TALKERS = 6

_CHANCE_OF_ROOM, _CHANCE_OF_MICROPHONE, _CHANCE_OF_NOISE, _SHARE_OF_BABBLE = 0.7, 0.5, 0.9, 0.6
_DECAY_SECONDS, _DIRECT_OVER_ROOM, _SNR = (0.15, 0.8), (0, 15), (3, 20)
# In nepers, the size of the first cosine in a random colour.
_MICROPHONE_COLOUR, _BABBLE_COLOUR, _NOISE_COLOUR = 0.6, 0.5, 0.3
_HISS_SLOPES, _RUMBLE_SLOPES = (-0.4, 0.8), (0.8, 2.5)
_ORDERS = np.arange(1, 9)


@dataclass(frozen=True, eq=False)
class Degrader:
    """Makes copies of speech at one `rate`, with the (frames, filters) powers of some `babble`."""

    rate: int
    babble: Floats

    @classmethod
    def of(cls, rate: int, speech: Sequence[Floats], rng: np.random.Generator) -> "Degrader":
        """With babble made of some (time, filters) powers, too mixed to make anyone out."""
        talkers = (rng.choice(len(speech), NOISE_FRAMES // 20) for _ in range(_TALKERS))
        shape = NOISE_FRAMES, speech[0].shape[1]
        streams = [np.resize(np.vstack([speech[i] for i in own]), shape) for own in talkers]
        return cls(rate, np.sum(streams, axis=0))

    def degraded(self, powers: Floats, rng: np.random.Generator, *, hissing: bool) -> Floats:
        """A random copy of (time, filters) powers, in a broad hiss or else a rumble or babble."""
        result, position = powers.copy(), np.linspace(0, 1, powers.shape[1])
        if rng.random() < _CHANCE_OF_ROOM:
            decay = 10 ** (-6 * FRAME_SHIFT / rng.uniform(*_DECAY_SECONDS))
            gain = (1 - decay) * 10 ** (-rng.uniform(*_DIRECT_OVER_ROOM) / 10)
            _add_echoes(powers, self._stretch(self._flicker, len(powers), rng), decay, gain, result)
        if rng.random() < _CHANCE_OF_MICROPHONE:
            result *= self._colour(_MICROPHONE_COLOUR, rng)
        if rng.random() < _CHANCE_OF_NOISE:
            if not hissing and rng.random() < _SHARE_OF_BABBLE:
                source, colour = self.babble, self._colour(_BABBLE_COLOUR, rng)
            else:
                slope = (1 + 20 * position) ** -rng.uniform(
                    *_HISS_SLOPES if hissing else _RUMBLE_SLOPES
                )
                source, colour = (
                    self._flicker,
                    self._colour(_NOISE_COLOUR, rng) * slope * self._widths,
                )
            noise = self._stretch(source, len(powers), rng)
            levels = result.sum(axis=0) / self._widths, noise.sum(axis=0) * colour / self._widths
            gain = levels[0].sum() / (levels[1].sum() + 1e-20) * 10 ** (-rng.uniform(*_SNR) / 10)
            result += noise * (gain * colour).astype(np.float32)
        return result

    def _stretch(self, source: Floats, length: int, rng: np.random.Generator) -> Floats:
        return source[rng.integers(NOISE_FRAMES - length + 1) :][:length]

    def _colour(self, size: float, rng: np.random.Generator) -> Floats:
        return np.exp(size * rng.standard_normal(len(_ORDERS)) @ self._cosines).astype(np.float32)

    @cached_property
    def _cosines(self) -> Floats:
        position = np.linspace(0, 1, self.babble.shape[1])
        return np.cos(np.pi * np.outer(_ORDERS, position)) / _ORDERS[:, None] ** 0.7

    @cached_property
    def _white(self) -> Floats:
        length = round((NOISE_FRAMES + 5) * FRAME_SHIFT * self.rate)
        samples = np.random.default_rng(0).standard_normal(length, np.float32)
        return filter_powers(Ragged.of([samples]), self.rate).values[:NOISE_FRAMES] + 1e-3

    @cached_property
    def _widths(self) -> Floats:
        """The mean power of white noise in each filter."""
        return self._white.mean(axis=0)

    @cached_property
    def _flicker(self) -> Floats:
        """How the power of any steady noise swings about a mean of 1."""
        return self._white / self._widths


def degraded_waveform(waveform: Floats, rng: np.random.Generator) -> Floats:
    """For models of the samples themselves: another tilt, and white noise."""
    tilted = waveform + rng.uniform(-0.5, 0.5) * np.append(0, waveform[:-1])
    level = tilted.std() * 10 ** (-rng.uniform(_SNR[0], 2 * _SNR[1]) / 20)
    return (tilted + level * rng.standard_normal(len(tilted))).astype(np.float32)


@kernel
def _add_echoes(powers: Floats, flicker: Floats, decay: float, gain: float, result: Floats) -> None:
    """Add to `result` the fading power of all earlier frames."""
    tail = np.zeros(powers.shape[1])
    for t in range(len(powers)):
        for band in range(len(tail)):
            result[t, band] += gain * tail[band] * flicker[t, band]
            tail[band] = decay * tail[band] + powers[t, band]
