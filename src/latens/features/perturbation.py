"""Copies of recordings as another voice, microphone and room might have given them."""

import numpy as np

from latens.core.arrays import Floats, Ints
from latens.core.jit import kernel
from latens.core.ragged import Ragged, offsets_of
from latens.features.settings import FeatureSettings

_LARGEST_LOG_SPEED = 0.1
_SNR_RANGE = (15.0, 60.0)  # dB below the loudest frame

# A colour is a random sum of cosines on the mel scale. These are the sizes of the first, in nepers.
_MICROPHONE_COLOUR = 0.4
_NOISE_COLOUR = 0.7
_COLOUR_ORDERS = np.arange(1, 7)

# One filter both colours and interpolates. It has these taps at each position between samples.
_TAPS = 32
_PHASES = 64
_FREQUENCIES = (np.arange(64) + 0.5) / 128  # in cycles per sample

_SPARE_NOISE = 2**15


def perturb(waveforms: Ragged, settings: FeatureSettings, rng: np.random.Generator) -> Ragged:
    """Give each waveform a random speed and colour, and add noise of another colour."""
    count = len(waveforms)
    # A change of speed stands for another vocal tract. Other sounds may be named by their pitch.
    largest = _LARGEST_LOG_SPEED if settings.suits_speech else 0.0
    speeds = np.exp(rng.uniform(-largest, largest, count))
    lengths = np.ceil(waveforms.lengths / speeds).astype(np.int64)
    copies = Ragged(np.zeros(lengths.sum(), np.float32), offsets_of(lengths))
    mels = np.log1p(_FREQUENCIES * settings.sample_rate / settings.mel_corner)
    position = mels / mels[-1]

    margin = np.zeros(_TAPS, np.float32)
    source = np.concatenate([margin, *(part for one in waveforms for part in (one, margin))])
    firsts = waveforms.offsets[:-1] + _TAPS * np.arange(count) + _TAPS // 2 + 1
    # Where the front end keeps the tilt, the colour is part of the label.
    colours = _colours(position, _MICROPHONE_COLOUR * (settings.tilt_removal > 0), count, rng)
    _add_filtered(source, firsts, speeds, _filters(colours), copies.offsets, copies.values)

    peaks = _peak_levels(copies, settings.frame_samples)
    colours = _colours(position, _NOISE_COLOUR, count, rng)
    colours /= np.sqrt((colours**2).mean(axis=1, keepdims=True))
    colours *= (peaks * 10 ** (-rng.uniform(*_SNR_RANGE, count) / 20))[:, None]
    white = rng.standard_normal(lengths.max() + _TAPS + _SPARE_NOISE, dtype=np.float32)
    firsts = rng.integers(_SPARE_NOISE, size=count)
    _add_filtered(white, firsts, np.ones(count), _filters(colours), copies.offsets, copies.values)
    return copies


def _peak_levels(waveforms: Ragged, frame_samples: int) -> Floats:
    """The root mean square of each waveform's loudest frame."""
    cuts = np.union1d(waveforms.offsets[:-1], np.arange(0, len(waveforms.values), frame_samples))
    energies = np.add.reduceat(waveforms.values**2, cuts)
    peaks = np.maximum.reduceat(energies, np.searchsorted(cuts, waveforms.offsets[:-1]))
    return np.sqrt(peaks / frame_samples)


def _colours(position: Floats, size: float, count: int, rng: np.random.Generator) -> Floats:
    """Random (count, frequencies) gains that vary smoothly with `position`, from 0 to 1."""
    weights = rng.standard_normal((count, len(_COLOUR_ORDERS))) * size / _COLOUR_ORDERS**0.7
    return np.exp(weights @ np.cos(np.pi * np.outer(_COLOUR_ORDERS, position)))


def _impulse_basis() -> Floats:
    delays = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.arange(_PHASES)[:, None] / _PHASES
    window = np.cos(np.pi * delays / _TAPS) ** 2
    waves = np.cos(2 * np.pi * _FREQUENCIES[:, None, None] * delays) * window / len(_FREQUENCIES)
    return waves.reshape(len(_FREQUENCIES), -1).astype(np.float32)


_IMPULSE_BASIS = _impulse_basis()


def _filters(gains: Floats) -> Floats:
    """The (count, phases, taps) filters that have (count, frequencies) `gains`."""
    return (gains.astype(np.float32) @ _IMPULSE_BASIS).reshape(-1, _PHASES, _TAPS)


@kernel
def _add_filtered(
    source: Floats, firsts: Ints, speeds: Floats, filters: Floats, offsets: Ints, output: Floats
) -> None:
    """Add to each sequence of `output` the source from its first sample on, read at its speed."""
    for sequence in range(len(firsts)):
        bank, target = filters[sequence], output[offsets[sequence] : offsets[sequence + 1]]
        for n in range(len(target)):
            position = np.uint64(n * speeds[sequence] * _PHASES)
            first = np.uint64(firsts[sequence]) + position // np.uint64(_PHASES)
            phase = position % np.uint64(_PHASES)
            total = np.float32(0)
            for tap in range(np.uint64(filters.shape[2])):
                total += bank[phase, tap] * source[first + tap]
            target[n] += total
