import json
import subprocess
import sys

import numpy as np
import pytest
import sounds
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import latens
from latens.core.errors import InputError
from latens.features.embedding import FOLLOWED_DELAYS, Embedding
from latens.features.kind import FeatureKind
from latens.features.pairs import BIN, measure_pairs
from latens.formats.audio import Audio
from latens.speech import listening, storage
from latens.speech.recipe import Parts

ALL = "MFCC+CD+LE+CE"
RATES = 8000, 11_025, 16_000, 48_000


def invariants(waveform, rate=16_000, **settings):
    front_end = latens.FrontEnd(ALL, rate, **{"frame_length": 0.025} | settings)
    return front_end.fit_transform(waveform)[:, -3:]


def noise(length, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, length).astype(np.float32)


def tone(rate, frequencies=(313,)):
    return 0.2 * np.sin(2 * np.pi * np.outer(np.arange(rate // 4) / rate, frequencies)).sum(axis=1)


def brute_force(frame, embedding, radii):
    """The counts and the divergence, from whole matrices of distances."""
    _, _, dimension, delay, window = embedding
    points = np.arange(len(frame) - (dimension - 1 + FOLLOWED_DELAYS) * delay)
    is_apart = np.abs(points[:, None] - points) > window

    def distances(dimension, later=0):
        vectors = frame.astype(int)[points[:, None] + delay * (later + np.arange(dimension))]
        return np.abs(vectors[:, None] - vectors).max(axis=2)

    counts = [
        [(own[np.triu(is_apart)] < radius).sum() for radius in radii]
        for own in (distances(dimension), distances(dimension + 1))
    ]
    nearest = np.where(is_apart, (distances(dimension) // BIN).clip(max=127), 128).argmin(axis=1)
    followed = [distances(dimension, k)[points, nearest] for k in range(FOLLOWED_DELAYS + 1)]
    return np.array(counts), np.log(np.maximum(followed, BIN)).mean(axis=1)


def check_pairs(frames, embedding):
    radii = np.array([8, 128, 200, 1016])
    for frame, counts, divergence in zip(
        frames, *measure_pairs(frames, embedding, radii), strict=True
    ):
        expected = brute_force(frame, embedding, radii)
        assert_array_equal(counts, expected[0])
        assert_allclose(divergence, expected[1], rtol=1e-12)


@given(
    st.integers(2, 7), st.integers(1, 4), st.integers(0, 9), st.integers(0, 30),
    st.sampled_from([1, 100, 600, 16_000]), st.integers(1, 18),
)  # fmt: skip
def test_pairs_equal_brute_force(dimension, delay, window, spare, size, count):
    length = (dimension - 1 + FOLLOWED_DELAYS) * delay + 2 * window + 2 + spare
    frames = np.random.default_rng(spare).integers(-size, size + 1, (count, length), np.int16)
    check_pairs(frames, Embedding(1, length, dimension, delay, window))


def test_the_longest_frames_overflow_nothing():
    frames = np.int16([np.zeros(512), 2560 * noise(512), 16_000 * np.sign(noise(512))])
    check_pairs(frames, Embedding(1, 512, 2, 1, 0))


def test_values_follow_their_definitions():
    waveform = np.convolve(noise(420), np.ones(21) / 5, "valid").astype(np.float32)
    frame = waveform.astype(float)
    radii = np.array([128, 192, 256, 384])
    counts, divergence = brute_force(
        np.rint(256 * (frame - frame.mean()) / frame.std()), Embedding(1, 400, 5, 8, 20), radii
    )
    dimension = np.polyfit(np.log(radii), np.log(counts[0] + 1), 1)[0]
    exponent = np.polyfit(range(5), divergence, 1)[0]
    entropy = np.log((counts[0] + 1) / (counts[1] + 1)).mean()
    assert_allclose(invariants(waveform), [[dimension, exponent, entropy]], rtol=1e-6)


@pytest.mark.parametrize("rate", RATES)
def test_a_sine_is_a_curve_and_noise_fills_the_space(rate):
    assert_allclose(invariants(tone(rate), rate).mean(axis=0), [1, 0, 0], atol=0.12)
    # Two Gaussian samples lie within r of each other with the chance erf(r / 2).
    radii, logs = np.log([0.5, 0.75, 1, 1.5]), np.log([0.2763, 0.4041, 0.5205, 0.7112])
    dimension, exponent, entropy = invariants(noise(rate), rate).mean(axis=0)
    expected = 5 * np.polyfit(radii, logs, 1)[0], -logs.mean()
    assert_allclose([dimension, entropy], expected, rtol=0.05)
    assert exponent > 0.2


def test_one_sound_has_much_the_same_values_at_any_rate():
    at_each = [invariants(tone(rate, (190, 570, 1140)), rate).mean(axis=0) for rate in RATES]
    assert_allclose(at_each, [at_each[2]] * len(RATES), rtol=0.2, atol=0.05)


@pytest.mark.parametrize("components", [0, 4])
def test_odd_frames_are_finite(components):
    click = np.eye(1, 900, 450)[0]
    for waveform in (click, np.sign(tone(16_000)), noise(1), noise(2), noise(399), 1e-42 * click):
        assert np.isfinite(invariants(waveform, svd_components=components)).all()
    for level in (0, 0.1, -1):
        assert not invariants(np.full(900, level, float), svd_components=components).any()


def test_the_level_and_an_offset_do_not_matter():
    waveform = tone(16_000, (210, 577)) + noise(4000) / 4
    assert_array_equal(invariants(waveform / 1024), invariants(waveform))
    assert_allclose(invariants(0.3 * waveform + 0.1), invariants(waveform), atol=2e-3)


def test_smoothing_brings_a_noisy_sine_back():
    waveform = tone(16_000) + noise(4000)
    assert invariants(waveform)[:, 0].min() > 3
    assert_allclose(invariants(waveform, svd_components=2)[:, 0], 1.3, atol=0.4)


@pytest.mark.parametrize("components", [0, 4])
def test_batches_do_not_matter(components):
    waveforms = [noise(length, length) for length in (7, 1000, 24_000, 400, 3000)]
    front_end = latens.FrontEnd(ALL, 16_000, svd_components=components).fit(waveforms)
    for waveform, frames in zip(waveforms, front_end.transform(waveforms), strict=True):
        assert_array_equal(frames[:, -3:], front_end.transform(waveform)[:, -3:])


def test_the_pieces_of_a_long_recording_do_not_matter(monkeypatch):
    monkeypatch.setattr(listening, "_PIECE_FRAMES", 50)
    monkeypatch.setattr(listening, "_MARGIN_FRAMES", 10)
    waveform = noise(24_000)
    front_end = latens.FrontEnd("MFCC+CE_D_A", 8000).fit(waveform)
    heard = listening.hear([Audio(one, 8000) for one in np.split(waveform, 8)], front_end.settings_)
    assert_array_equal(heard.frames[:, -3:], front_end.transform(waveform)[:, -3:])


def test_invariants_end_the_statics_and_each_derivative():
    waveform = noise(4000)
    front_end = latens.FrontEnd("MFCC_0_D_Z+CD+LE_D_A+CE_D", 16_000)
    frames = front_end.fit_transform(waveform)
    assert front_end.settings_.widths == [16, 15, 1]
    assert frames.shape[1] == front_end.settings_.n_features
    assert frames.dtype == np.float32
    plain = latens.FrontEnd("MFCC_0_D_Z", 16_000).fit_transform(waveform)
    assert_array_equal(frames[:, np.r_[:13, 16:29]], plain)
    assert_array_equal(frames[:, 13:16], invariants(waveform))
    for source, derivative in ((14, 29), (15, 30), (29, 31)):
        slopes = np.correlate(np.pad(frames[:, source], 2, "edge"), np.arange(-2, 3) / 10)
        assert_allclose(frames[:, derivative], slopes, atol=1e-6)


def test_any_order_and_case_is_the_same_kind():
    kind = FeatureKind.parse("mfcc_d_0 + ce_a_D+Cd")
    assert kind == FeatureKind.parse(str(kind))
    assert str(kind) == "MFCC_0_D+CD+CE_D_A"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "CD+LE"}, "not a feature kind"),
        ({"kind": "MFCC_CD"}, r"\+CD \+LE \+CE"),
        ({"kind": "MFCC+K2"}, "'K2', which is not an invariant"),
        ({"kind": "MFCC+"}, "not an invariant"),
        ({"kind": "MFCC+CD_Z"}, "only _D and _A"),
        ({"kind": "MFCC_D+CD_A"}, "without deltas"),
        ({"kind": "MFCC+CD+CD_D"}, "CD twice"),
        ({"embedding_dimension": 1}, "embedding_dimension is 1"),
        ({"embedding_delay": 5}, "cannot hold"),
        ({"embedding_delay": float("nan")}, "cannot hold"),
        ({"embedding_dimension": 50}, "cannot hold"),
        ({"theiler_window": -1}, "cannot hold"),
        ({"frame_length": 0.0005}, "cannot hold"),
        ({"svd_components": 33}, "from 0 to 32"),
    ],
)
def test_mistakes_are_explained(settings, message):
    with pytest.raises(InputError, match=message):
        latens.FrontEnd(**{"kind": ALL, "sample_rate": 16_000} | settings).fit(noise(800))


@pytest.mark.parametrize(("rate", "length"), [(250_000, 0.001), (100, 0.32), (48_000, 1.0)])
def test_the_embedding_follows_the_frame(rate, length):
    found = invariants(noise(round(3 * rate * length)), rate, frame_length=length)
    assert (found.mean(axis=0) > [2, 0.1, 0.3]).all()


@pytest.mark.parametrize("family", ["hmm", "gmm", "ldm", "segment"])
def test_a_model_keeps_its_invariants(family, whistles, tmp_path):
    model = latens.Recognizer.train(
        whistles, family=family, kind="mfcc_0_d+ce_d+cd", embedding_dimension=4, perturb=False
    )
    model.save(tmp_path / "model")
    loaded = latens.load(tmp_path / "model")
    assert loaded.front_end == model.front_end
    assert loaded.front_end.kind == "MFCC_0_D+CD+CE_D"
    waveform = sounds.whistle("hill", np.random.default_rng(1))
    assert loaded.recognize(waveform, sounds.RATE) == model.recognize(waveform, sounds.RATE)
    assert loaded.recognize(waveform, sounds.RATE).text == "hill"


def test_other_kinds_save_and_import_nothing_of_them(whistle_model):
    model = latens.load(whistle_model)
    record = storage.to_record(Parts._make(getattr(model, name) for name in Parts._fields))
    assert "embedding" not in json.dumps(record.metadata)
    script = (
        f"import sys, latens; latens.load({str(whistle_model)!r}).recognize([0.0, 0.1] * 900, 8000)"
        "; print('latens.features.pairs' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
