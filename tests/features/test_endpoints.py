import numpy as np
import pytest
from sounds import RATE, glide, in_a_room

from latens.core.ragged import Ragged
from latens.features.endpoints import find_sounds
from latens.features.extraction import analyse
from latens.features.presets import choose_settings


def seconds_found(*waveforms):
    waveforms = [waveform.astype(np.float32) for waveform in waveforms]
    settings = choose_settings(waveforms, RATE, "robust", frame_length=0.025)
    sounds = find_sounds(analyse(Ragged.of(waveforms), settings).levels)
    return np.array([(sound.start, sound.stop) for sound in sounds]) / 100


def test_clicks_a_muted_start_and_a_loud_hum_are_left_out():
    rng = np.random.default_rng(0)
    plain = in_a_room(glide((600, 1800), 0.4), rng, before=1.0, after=1.5)
    clicked, muted = plain.copy(), plain.copy()
    for start in (1000, len(plain) - 2000):
        clicked[start : start + 80] += 0.3 * rng.standard_normal(80)
    muted[:2000] = 0
    humming = plain + np.sin(2 * np.pi * 150 * np.arange(len(plain)) / RATE)
    found = seconds_found(plain, clicked, muted, humming)
    assert found == pytest.approx(np.tile([1.0, 1.4], (4, 1)), abs=0.05)


def test_equal_bursts_are_one_sound_however_far_apart():
    beep, pause = glide((1000, 1000), 0.1), np.zeros(RATE // 2)
    beeps = in_a_room(np.concatenate([beep, pause, beep]), np.random.default_rng(0), 0.5, 0.5)
    assert seconds_found(beeps)[0] == pytest.approx([0.5, 1.2], abs=0.05)


def test_a_recording_with_no_contrast_is_all_sound():
    assert find_sounds(Ragged.of([np.zeros((1, 3)), np.ones((7, 3))])) == [slice(0, 1), slice(0, 7)]
