import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import welch
from sounds import RATE, glide

from latens.core.ragged import Ragged
from latens.features.perturbation import perturb
from latens.features.settings import FeatureSettings

SETTINGS = FeatureSettings("MFCC", RATE)
CHORD = (glide((500,), 1) + glide((2500,), 1)).astype(np.float32)


def copies_of(*waveforms, seed=0):
    return list(perturb(Ragged.of(waveforms), SETTINGS, np.random.default_rng(seed)))


@pytest.fixture(scope="module")
def copies():
    """Copies of a second of two tones, followed by a second of silence."""
    return copies_of(*[np.pad(CHORD, (0, RATE))] * 60)


def decibels(samples):
    return 10 * np.log10(np.mean(samples**2))


def test_pitch_rises_as_the_length_falls(copies):
    speeds = np.array([2 * RATE / len(copy) for copy in copies])
    assert 0.75 < speeds.min() < 0.98 < 1.02 < speeds.max() < 1.3
    for copy in copies:
        spectrum = np.abs(np.fft.rfft(copy))
        # A change of speed leaves the number of cycles in the whole recording as it was.
        assert spectrum[:3000].argmax() == pytest.approx(1000, abs=1)
        assert spectrum[3000:].argmax() + 3000 == pytest.approx(5000, abs=1)


def test_the_colour_varies_and_favours_no_frequency(copies):
    powers = [np.abs(np.fft.rfft(copy)) ** 2 for copy in copies]
    balance = [10 * np.log10(p[980:1020].sum() / p[4980:5020].sum()) for p in powers]
    assert 1 < np.std(balance) < 12
    assert abs(np.mean(balance)) < np.std(balance) / 2


def test_noise_of_many_levels_and_colours_stays_below_the_sound(copies):
    ratios = [decibels(copy[1000:5000]) - decibels(copy[-4000:]) for copy in copies]
    assert 3 < min(ratios) < max(ratios) - 10 < 80
    spectra = [welch(copy[-4000:], nperseg=32)[1] for copy in copies]
    assert np.std([10 * np.log10(spectrum[2] / spectrum[12]) for spectrum in spectra]) > 2


def test_nothing_leaks_between_recordings_and_noise_follows_the_level():
    loud, silence = np.ones(333, np.float32), np.zeros(50, np.float32)
    _, between, _, single = copies_of(loud, silence, loud, loud[:1])
    assert not between.any()
    assert len(single) in (1, 2)
    assert_allclose(copies_of(CHORD / 64)[0] * 64, copies_of(CHORD)[0], atol=1e-6)


def test_the_seed_decides_the_copy():
    assert_array_equal(copies_of(CHORD), copies_of(CHORD))
    assert not np.array_equal(copies_of(CHORD), copies_of(CHORD, seed=1))
