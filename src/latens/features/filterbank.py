"""The mel filter bank, and the cosine transform from its outputs to cepstra."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from latens.core.arrays import Floats, Ints
from latens.core.errors import InputError
from latens.core.jit import kernel
from latens.features.framing import Framing, windowed_blocks
from latens.features.settings import FeatureSettings

# Above this, rounding the sample period to 100 ns as HTK does would misplace the filters.
_HIGHEST_HTK_RATE = 48_000


def filter_corners(settings: FeatureSettings) -> Floats:
    """The (filters + 2,) corners of the triangles in Hz: an edge, the centres, the other edge."""
    low, high = settings.band
    if settings.high_frequency is None:
        high = _layout_rate(settings) / 2
    corner = settings.mel_corner
    return np.geomspace(low + corner, high + corner, settings.n_filters + 2) - corner


@lru_cache(maxsize=32)
def mel_filters(settings: FeatureSettings) -> Floats:
    """(FFT bins, filters) triangles of height 1, linear in mel, over the bins that HTK uses."""
    size, corner = settings.fft_size, settings.mel_corner
    bin_width = _layout_rate(settings) / size
    corners = filter_corners(settings)
    mels = np.log1p(corners / corner)
    bin_mels = np.log1p(np.arange(size // 2 + 1) * bin_width / corner)
    filters = np.maximum(0, 1 - np.abs(bin_mels[:, None] - mels[1:-1]) / (mels[1] - mels[0]))
    filters[: int(corners[0] / bin_width + 1.5)] = 0
    filters[min(int(corners[-1] / bin_width + 0.5), size // 2) :] = 0
    if not filters.any():
        raise InputError(
            f"The band {corners[0]:g}-{corners[-1]:g} Hz falls between the frequencies that frames "
            f"of {settings.frame_length:g} s resolve. Widen the band or lengthen the frames."
        )
    return filters.astype(np.float32)


def filter_outputs(framing: Framing, settings: FeatureSettings, energies: Floats) -> Floats:
    """The (frames, filters) sums of magnitude or power. Fills in the frames' `energies`."""
    # Only the scaled transform stays in single precision, so the filters undo its scale.
    scale = float(settings.fft_size) ** (2 if settings.filters_power else 1)
    filters = mel_filters(settings) * np.float32(scale)
    outputs = np.empty((len(framing.starts), settings.n_filters), np.float32)
    for span, frames in windowed_blocks(framing, settings, energies):
        transform = np.fft.rfft(frames, norm="forward")
        spectrum = np.empty(transform.shape, np.float32)
        _measure(transform.ravel(), bool(settings.filters_power), spectrum.ravel())
        np.matmul(spectrum, filters, out=outputs[span])
    return outputs


def cosine_basis(n_filters: int, orders: Ints) -> Floats:
    """The (filters, orders) matrix of HTK's cosine transform."""
    angles = np.pi * np.outer(np.arange(n_filters) + 0.5, orders) / n_filters
    return np.sqrt(2 / n_filters) * np.cos(angles)


def _layout_rate(settings: FeatureSettings) -> float:
    rate = settings.sample_rate
    return 1e7 / int(1e7 / rate) if rate <= _HIGHEST_HTK_RATE else rate


@kernel
def _measure(transform: NDArray[np.complexfloating], as_power: bool, spectrum: Floats) -> None:
    """Overwrite `spectrum` with powers or magnitudes, in a third of the time that `abs` takes."""
    for k in range(len(spectrum)):
        power = transform[k].real ** 2 + transform[k].imag ** 2
        spectrum[k] = power if as_power else np.sqrt(power)
