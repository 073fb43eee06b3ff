import io
import re

import av
import numpy as np
import pytest
import soundfile

from latens.core.errors import FileError
from latens.formats.audio import read_audio
from latens.formats.audio.shorten import decode_shorten

DIFF0, DIFF1, DIFF2, DIFF3, QUIT, BLOCK_SIZE, BIT_SHIFT, LPC, ZERO = range(9)
BLOCK = 16


def unsigned(value, n_low_bits):
    low = format(value | 1 << n_low_bits, "b")[-n_low_bits:] if n_low_bits else ""
    return "0" * (value >> n_low_bits) + "1" + low


def signed(values, n_low_bits):
    return "".join(unsigned(2 * v if v >= 0 else -2 * v - 1, n_low_bits + 1) for v in values)


def setting(value):
    return unsigned(value.bit_length(), 2) + unsigned(value, value.bit_length())


def sphere(version, sample_type, commands, n_frames):
    bits = "".join(map(setting, [sample_type, 1, BLOCK, 2, 4, 0])) + commands + unsigned(QUIT, 2)
    bits += "0" * (-len(bits) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i {n_frames}\nsample_rate -i 8000\n"
        "sample_n_bytes -i 2\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    return (
        header.encode().ljust(1024)
        + b"ajkg"
        + bytes([version])
        + int(bits, 2).to_bytes(len(bits) // 8)
    )


def random_pcm_stream(seed, version):
    """Every predictor with random errors. Each round starts afresh, to stay within 16 bits."""
    random, commands = np.random.default_rng(seed), ""
    for shift in (0, 1, 0):
        commands += unsigned(BIT_SHIFT, 2) + unsigned(shift, 2)
        for command in (DIFF0, DIFF1, LPC, DIFF0, ZERO, DIFF3, DIFF0, DIFF2, DIFF0):
            commands += unsigned(command, 2)
            if command == ZERO:
                continue
            commands += unsigned(2, 3)
            if command == LPC:
                commands += unsigned(2, 2) + signed([25, -9], 5)
            centre = random.integers(-40, 40) if command == DIFF0 else 0
            commands += signed((centre + random.integers(-4, 5, BLOCK)).tolist(), 2)
    commands += unsigned(BLOCK_SIZE, 2) + setting(5) + unsigned(ZERO, 2)
    return sphere(version, 5, commands, 27 * BLOCK + 5)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_every_command_agrees_with_ffmpeg(tmp_path, seed, version):
    data = random_pcm_stream(seed, version)
    with av.open(io.BytesIO(data), format="nistsphere") as container:
        expected = np.hstack([frame.to_ndarray()[0] for frame in container.decode()]) / 32768
    (tmp_path / "a").write_bytes(data)
    np.testing.assert_array_equal(read_audio(tmp_path / "a").samples, expected)
    segment = read_audio(tmp_path / "a", start=0.005, end=0.03)
    np.testing.assert_array_equal(segment.samples, expected[40:240])


@pytest.mark.parametrize(
    ("sample_type", "shift", "expected"),
    [(0, 0, [-16, -8, 0, 8]), (8, 0, [-8, 0, 0, 8]), (8, 1, [-16, 0, 0, 16])],
)
def test_mu_law_ranks_around_zero(tmp_path, sample_type, shift, expected):
    commands = unsigned(BIT_SHIFT, 2) + unsigned(shift, 2) + unsigned(BLOCK_SIZE, 2) + setting(4)
    commands += unsigned(DIFF0, 2) + unsigned(2, 3) + signed([-2, -1, 0, 1], 2)
    (tmp_path / "a").write_bytes(sphere(2, sample_type, commands, 4))
    np.testing.assert_array_equal(read_audio(tmp_path / "a").samples * 32768, expected)


def test_truncation_is_refused_wherever_audio_is_lost(tmp_path):
    data = random_pcm_stream(0, 2)
    for size in range(1020, len(data) - 5, 7):
        (tmp_path / "a").write_bytes(data[:size])
        with pytest.raises(FileError, match="truncated or damaged"):
            read_audio(tmp_path / "a")


@pytest.mark.parametrize("name", ["1pcle_shn", "1pcbe_shn", "2pcle_shn"])
def test_real_pcm_is_exact_and_opposed_channels_survive(shared, name):
    folder = shared / "data/formats/sphere"
    expected, rate = soundfile.read(folder / "123_1pcle_shn.reference.flac", dtype="float32")
    audio = read_audio(folder / f"123_{name}.sph")
    assert audio.sample_rate == rate
    np.testing.assert_array_equal(audio.samples, expected)


@pytest.mark.parametrize("n_channels", [1, 2])
def test_real_mu_law_matches_its_checksum(shared, n_channels):
    data = (shared / f"data/formats/sphere/123_{n_channels}ulaw_shn.sph").read_bytes()
    frames = np.concatenate(list(decode_shorten(data[1024:], n_channels, 0)))
    codes = io.BytesIO()
    soundfile.write(codes, (frames * 32768).astype(np.int16), 20000, "ULAW", format="RAW")
    # Coding again turns each -0 (0x7F) into +0 (0xFF), which leaves seven bits to compare.
    assert sum(codes.getvalue()) % 128 == int(re.search(rb"checksum -i (\d+)", data)[1]) % 128


@pytest.mark.parametrize("name", ["1ulaw_shn", "2ulaw_shn", "2alaw"])
def test_real_companded_audio_is_close_to_the_original(shared, name):
    folder = shared / "data/formats/sphere"
    expected, _ = soundfile.read(folder / "123_1pcle_shn.reference.flac")
    np.testing.assert_allclose(read_audio(folder / f"123_{name}.sph").samples, expected, atol=3e-3)


def test_real_plain_sphere(shared):
    path = shared / "data/formats/sphere/chan3.sph"
    np.testing.assert_array_equal(read_audio(path).samples, soundfile.read(path)[0])
