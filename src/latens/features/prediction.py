"""Linear prediction: of the waveform for LPC, and of an auditory spectrum for PLP."""

import numpy as np

from latens.core.arrays import Floats
from latens.features.filterbank import filter_corners
from latens.features.framing import Framing, windowed_blocks
from latens.features.settings import FeatureSettings

_LOUDNESS_EXPONENT = 0.33

# A frame that is predicted this well, such as a pure tone, has only rounding left to fit.
_LOWEST_RELATIVE_ERROR = 1e-12


def autocorrelations(framing: Framing, settings: FeatureSettings, energies: Floats) -> Floats:
    """The (frames, order + 1) autocorrelations. Fills in the frames' `energies`."""
    length = settings.frame_samples
    result = np.zeros((len(framing.starts), settings.lpc_order + 1))
    for span, block in windowed_blocks(framing, settings, energies):
        frames = block[:, :length].astype(np.float64)
        for lag in range(min(settings.lpc_order + 1, length)):
            result[span, lag] = np.vecdot(frames[:, lag:], frames[:, : length - lag])
    return result


def auditory_autocorrelations(powers: Floats, settings: FeatureSettings) -> Floats:
    """The (frames, order + 1) autocorrelations of (frames, filters) powers, as the ear has them."""
    # The curve of equal loudness is stretched along with the mel scale.
    squares = (filter_corners(settings)[1:-1] * 700 / settings.mel_corner) ** 2
    sensitivity = (squares / (squares + 1.6e5)) ** 2 * (squares + 1.44e6) / (squares + 9.61e6)
    loudness = (powers * sensitivity.astype(powers.dtype)) ** _LOUDNESS_EXPONENT
    with_edges = np.pad(np.eye(settings.n_filters), ((0, 0), (1, 1)), mode="edge")
    return loudness @ np.fft.irfft(with_edges)[:, : settings.lpc_order + 1]


def levinson(correlations: Floats) -> tuple[Floats, Floats]:
    """The (frames, order) coefficients of 1 + a1/z + ..., and the (frames,) prediction errors.

    A silent frame has zeros for both.
    """
    lags = np.ascontiguousarray(correlations.T)
    coefficients = np.zeros((len(lags) - 1, lags.shape[1]))
    error = lags[0].copy()
    for order in range(len(coefficients)):
        known = coefficients[:order]
        residual = lags[order + 1] + np.einsum("it,it->t", known, lags[order:0:-1])
        usable = error > _LOWEST_RELATIVE_ERROR * lags[0]
        reflection = np.divide(-residual, error, out=np.zeros_like(error), where=usable)
        known += reflection * known[::-1]
        coefficients[order] = reflection
        error *= 1 - reflection**2
    return coefficients.T, error


def predictor_cepstra(coefficients: Floats, count: int) -> Floats:
    """The (frames, count) cepstra of all-pole filters with (frames, order) `coefficients`."""
    predictor = np.zeros((count, len(coefficients)))
    predictor[: coefficients.shape[1]] = coefficients.T[:count]
    cepstra = np.zeros_like(predictor)
    for n in range(count):
        ramp = np.arange(1, n + 1) / (n + 1)
        cepstra[n] = -predictor[n] - ramp @ (cepstra[:n] * predictor[:n][::-1])
    return cepstra.T
