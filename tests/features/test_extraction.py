"""Features against HTK's recipe, followed frame by frame in double precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.fft import dct
from scipy.linalg import solve_toeplitz
from sounds import babble, glide

from latens import FrontEnd
from latens.core.ragged import Ragged
from latens.features.extraction import analyse
from latens.features.settings import FeatureSettings

KINDS = ["MFCC_0_E_D_A_Z", "FBANK_E_D", "PLP_0_D_A", "LPC_E", "LPCEPSTRA_D_Z"]


def mel(hertz):
    return 1127 * np.log(1 + hertz / 700)


def mel_outputs(frame, rate, n_filters, exponent):
    """What each filter sums, and the filters' centres in Hz."""
    size, rate = 2 ** int(np.ceil(np.log2(len(frame)))), 1e7 / int(1e7 / rate)
    bins = np.arange(1, size // 2)
    spectrum = np.abs(np.fft.fft(frame, size))[bins] ** exponent
    points = np.linspace(0, mel(rate / 2), n_filters + 2)
    outputs = [
        np.interp(mel(bins * rate / size), points[k : k + 3], [0, 1, 0]) @ spectrum
        for k in range(n_filters)
    ]
    return np.maximum(outputs, 1), 700 * np.expm1(points[1:-1] / 1127)


def all_pole(correlations, order):
    """The predictor, the cepstra of its spectrum, and the prediction error."""
    predictor = -solve_toeplitz(correlations[:order], correlations[1 : order + 1])
    cepstra = -2 * np.fft.irfft(np.log(np.abs(np.fft.rfft([1, *predictor], 2**15))))
    return predictor, cepstra, correlations[0] + predictor @ correlations[1 : order + 1]


def static_columns(raw, base, rate, sizes):
    frame = (raw - 0.97 * np.r_[raw[0], raw[:-1]]) * np.hamming(len(raw))
    orders = np.arange(1, sizes.n_cepstra + 1)
    lifter = 1 + 11 * np.sin(np.pi * orders / 22)
    if base.startswith("LPC"):
        predictor, cepstra, _ = all_pole(np.correlate(frame, frame, "full")[len(raw) - 1 :], 12)
        return predictor if base == "LPC" else cepstra[orders] * lifter
    outputs, centres = mel_outputs(frame, rate, sizes.n_filters, 2 if base == "PLP" else 1)
    if base == "FBANK":
        return np.log(outputs)
    if base == "MFCC":
        cepstra = dct(np.log(outputs), norm="ortho")
        return [*cepstra[orders] * lifter, cepstra[0] * np.sqrt(2)]
    squares = centres**2
    outputs *= (squares / (squares + 1.6e5)) ** 2 * (squares + 1.44e6) / (squares + 9.61e6)
    _, cepstra, error = all_pole(np.fft.irfft(np.pad(outputs**0.33, 1, "edge")), sizes.lpc_order)
    return [*cepstra[orders] * lifter, np.log(error)]


def slopes(columns):
    x = np.pad(columns, ((2, 2), (0, 0)), "edge")
    return (x[3:-1] - x[1:-3] + 2 * (x[4:] - x[:-4])) / 10


def recipe(waveform, kind, rate, sizes):
    base, *qualifiers = kind.split("_")
    samples, length, shift = waveform.astype(float) * 32768, rate // 40, rate // 100
    frames = [samples[n : n + length] for n in range(0, len(samples) - length + 1, shift)]
    parts = [np.array([static_columns(frame, base, rate, sizes) for frame in frames])]
    if "Z" in qualifiers:
        parts[0] -= parts[0].mean(axis=0)
    if "E" in qualifiers:
        energy = np.log(np.sum(np.square(frames), axis=1))
        energy = 1 - 0.1 * (energy.max() - np.maximum(energy, energy.max() - 5 * np.log(10)))
        parts[0] = np.column_stack([parts[0], energy])
    for _ in {"D", "A"}.intersection(qualifiers):
        parts.append(slopes(parts[-1]))
    return np.hstack(parts)


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
@pytest.mark.parametrize("kind", KINDS)
def test_the_recipe_at_any_rate(kind, rate):
    waveform = babble(rate, 0.3)
    front_end = FrontEnd(kind, rate).fit(waveform)
    frames, settings = front_end.transform(waveform), front_end.settings_
    expected = recipe(waveform, kind, rate, settings)
    assert frames.dtype == np.float32
    assert frames.shape == expected.shape == (28, settings.n_features)
    assert_allclose(frames, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("normalisation", ["none", "recording", "causal"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_equals_its_recordings_one_by_one(kind, normalisation):
    settings = FeatureSettings(kind, 8000, normalisation=normalisation, remove_dc=True)
    source = babble(8000, 4)  # More frames than one block holds.
    waveforms = [source[9000:][:n] for n in (2500, 1, 199, 200, 279, 280)]
    waveforms += [source, np.zeros(500, np.float32), source[::-7] / 100]
    together = analyse(Ragged.of(waveforms), settings).frames
    assert together.lengths.tolist()[:6] == [29, 1, 1, 1, 1, 2]
    for frames, waveform in zip(together, waveforms, strict=True):
        assert_allclose(frames, analyse(Ragged.of([waveform]), settings).frames.values, atol=2e-4)


@pytest.mark.parametrize("preset", ["htk", "robust"])
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_waveforms_give_finite_features(kind, preset):
    tone = np.sin(np.arange(2000))
    awkward = [np.zeros(900), np.ones(900), np.eye(900)[400], np.ones(1), np.sign(tone), tone]
    awkward += [1e-30 * tone, 1e6 * tone, glide((1000,))]
    front_end = FrontEnd(kind, 8000, preset=preset)
    for waveform in awkward:
        assert np.isfinite(front_end.fit_transform(waveform)).all()
