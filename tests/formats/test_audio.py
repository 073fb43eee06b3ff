import io
import os
import struct
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from latens.core.errors import FileError, InputError
from latens.formats.audio import AUDIO_SUFFIXES, RAW_ENCODINGS, RawFormat, read_audio, reading

RATE = 16000
TIME = np.arange(4 * RATE) / RATE
# A sweep never repeats, so audio from the wrong place cannot pass for the right audio.
SWEEP = np.round(12000 * np.sin(2 * np.pi * (200 + 100 * TIME) * TIME)).astype(np.int16)
SIGNAL = SWEEP / np.float32(32768)


def by_sndfile(format="WAV", subtype=None, samples=SWEEP, **options):
    file = io.BytesIO()
    if subtype in ("FLOAT", "DOUBLE") and samples is SWEEP:
        samples = SIGNAL
    soundfile.write(file, samples, RATE, subtype, format=format, **options)
    return file.getvalue()


def by_ffmpeg(format, codec, rate=RATE, **options):
    file = io.BytesIO()
    with av.open(file, "w", format=format, options=options) as container:
        track = container.add_stream(codec, rate=rate, layout="mono")
        if codec == "wavpack":
            track.codec_context.format = "s16p"
        if codec == "wmav2":
            track.codec_context.bit_rate = 32000
        frame = av.AudioFrame.from_ndarray(SWEEP[None], format="s16", layout="mono")
        frame.sample_rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
        container.mux(track.encode(frame) + track.encode(None))
    return file.getvalue()


LOSSLESS = {
    "wav": by_sndfile,
    "wav-24": lambda: by_sndfile("WAV", "PCM_24"),
    "wav-float": lambda: by_sndfile("WAV", "FLOAT"),
    "wav-extensible": lambda: by_sndfile("WAVEX", "PCM_32"),
    "wav-big-endian": lambda: by_sndfile(endian="BIG"),
    "rf64": lambda: by_sndfile("RF64"),
    "w64": lambda: by_sndfile("W64"),
    "aiff": lambda: by_sndfile("AIFF"),
    "au": lambda: by_sndfile("AU"),
    "caf": lambda: by_sndfile("CAF"),
    "flac": lambda: by_sndfile("FLAC"),
    "sphere": lambda: by_sndfile("NIST"),
    "sphere-24-big-endian": lambda: by_sndfile("NIST", "PCM_24", endian="BIG"),
    "alac": lambda: by_ffmpeg("ipod", "alac"),
}
LOSSY = {
    "wav-8": lambda: by_sndfile("WAV", "PCM_U8"),
    "wav-ulaw": lambda: by_sndfile("WAV", "ULAW"),
    "wav-adpcm": lambda: by_sndfile("WAV", "IMA_ADPCM"),
    "wav-gsm": lambda: by_sndfile("WAV", "GSM610"),
    "vorbis": lambda: by_sndfile("OGG", "VORBIS"),
    "opus": lambda: by_sndfile("OGG", "OPUS"),
    "mp3": lambda: by_sndfile("MP3"),
    "mp3-with-id3": lambda: by_ffmpeg("mp3", "libmp3lame"),
    "m4a": lambda: by_ffmpeg("ipod", "aac"),
}
OTHERS = {
    "aac": lambda: by_ffmpeg("adts", "aac"),
    "webm": lambda: by_ffmpeg("webm", "libopus", 48000),
    "m4a-44k": lambda: by_ffmpeg("mp4", "aac", 44100),
    "m4a-fragmented": lambda: by_ffmpeg("mp4", "aac", movflags="empty_moov", frag_size="4000"),
    "mp3-unindexed": lambda: by_ffmpeg("mp3", "libmp3lame", 44100, write_xing="0"),
    "wavpack": lambda: by_ffmpeg("wv", "wavpack"),
    "wma": lambda: by_ffmpeg("asf", "wmav2"),
    "mp2": lambda: by_ffmpeg("mp2", "mp2", 48000),
}
FORMATS = LOSSLESS | LOSSY | OTHERS


@pytest.fixture
def read(tmp_path):
    """Read bytes as a file with a misleading name."""

    def read(data, name="take.raw", **options):
        (tmp_path / name).write_bytes(data)
        return read_audio(tmp_path / name, **options)

    return read


@pytest.fixture
def without_av(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)


def relative_error(samples, expected):
    return np.linalg.norm(samples - expected) / np.linalg.norm(expected)


def with_lengths(wav, length):
    at = wav.index(b"data") + 4
    field = struct.pack("<I", length)
    return wav[:4] + field + wav[8:at] + field + wav[at + 4 :]


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_formats_are_exact_and_ignore_a_raw_format(read, name):
    audio = read(LOSSLESS[name](), raw=RawFormat(8000))
    assert audio.sample_rate == RATE
    np.testing.assert_array_equal(audio.samples, SIGNAL, strict=True)
    assert audio.samples.flags.writeable
    assert audio.samples.flags.c_contiguous


@pytest.mark.parametrize("name", LOSSY)
def test_lossy_formats_are_close_and_in_time(read, name):
    audio = read(LOSSY[name](), name="take.wav")
    assert audio.sample_rate == RATE
    assert 0 <= len(audio.samples) - len(SIGNAL) < 1024
    # Some versions of PyAV leave the encoder's delay out of the MP3 files that they write.
    delay = len(audio.samples) - len(SIGNAL) if name == "mp3-with-id3" else 0
    assert relative_error(audio.samples[delay : delay + len(SIGNAL)], SIGNAL) < 0.2


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("start", "end"), [(None, 0.5), (0.25, 1), (2.5, 3.25), (3, None)])
def test_a_segment_is_a_slice_of_the_whole(read, name, start, end):
    data = FORMATS[name]()
    whole, part = read(data), read(data, start=start, end=end)
    rate = whole.sample_rate
    assert len(whole.samples) / rate == pytest.approx(4, abs=0.15)
    expected = whole.samples[round((start or 0) * rate) : end and round(end * rate)]
    assert len(part.samples) == len(expected)
    assert relative_error(part.samples, expected) <= (0 if name in LOSSLESS else 0.02)


@pytest.mark.parametrize("name", [*LOSSLESS, "wav-adpcm", "wav-gsm", "mp3", "m4a"])
@pytest.mark.parametrize("kept", [0.001, 0.51, 0.8])
def test_truncation_is_refused(read, name, kept):
    data = FORMATS[name]()
    with pytest.raises(FileError, match=r"damaged|no samples"):
        read(data[: int(kept * len(data))])


@pytest.mark.parametrize("n_tags", [0, 200])
def test_a_wav_that_lacks_one_sample_is_refused(read, n_tags):
    data = by_sndfile()
    body = data[8:36] + n_tags * b"JUNK\4\0\0\0none" + data[36:]
    data = b"RIFF" + struct.pack("<I", len(body)) + body
    np.testing.assert_array_equal(read(data).samples, SIGNAL)
    with pytest.raises(FileError, match="truncated"):
        read(data[:-2])


@pytest.mark.parametrize("name", ["flac", "m4a", "aac"])
@pytest.mark.parametrize("end", [None, 3])
def test_a_hole_in_compressed_audio_is_refused(read, name, end):
    data = FORMATS[name]()
    at = len(data) * 3 // 5
    with pytest.raises(FileError, match="truncated or damaged"):
        read(data[:at] + bytes(1000) + data[at + 1000 :], end=end)


def test_an_m4a_with_its_index_first_is_checked_against_it(read, tmp_path):
    with (
        av.open(tmp_path / "a.m4a", "w", options={"movflags": "faststart"}) as container,
        av.open(io.BytesIO(FORMATS["m4a"]())) as original,
    ):
        track = container.add_stream("aac", rate=RATE, layout="mono")
        for frame in [*original.decode(audio=0), None]:
            container.mux(track.encode(frame))
    data = (tmp_path / "a.m4a").read_bytes()
    with av.open(io.BytesIO(data)) as container:
        packet_boundary = list(container.demux())[30].pos
    with pytest.raises(FileError, match=r"truncated or damaged: (part of its 4|its audio breaks)"):
        read(data[:packet_boundary])


def test_an_mp3_is_not_cut_to_a_wrong_length(read):
    noise = np.random.default_rng(0).integers(-9000, 9000, RATE, dtype=np.int16)
    data = by_sndfile("MP3", samples=np.concatenate([noise, np.tile(SWEEP // 100, 4)]))
    joined, variable_rate_without_index = 2 * data, data[data.index(data[:2], 4) :]
    for data in (joined, variable_rate_without_index):
        with pytest.raises(FileError, match=r"only in part|is missing"):
            read(data)


def test_tags_after_an_mp3_are_ignored(read):
    data = FORMATS["mp3"]()
    np.testing.assert_array_equal(read(data + b"TAG" + bytes(125)).samples, read(data).samples)


def test_flac_of_unknown_length(read):
    data = bytearray(FORMATS["flac"]())
    data[22:26] = bytes(4)
    np.testing.assert_array_equal(read(data).samples, SIGNAL)
    np.testing.assert_array_equal(read(data, start=1, end=2).samples, SIGNAL[RATE : 2 * RATE])


def test_amr(read):
    audio = read(b"#!AMR\n" + 50 * (b"\x3c" + bytes(31)))  # frames of 20 ms at 12.2 kbit/s
    assert (audio.sample_rate, len(audio.samples)) == (8000, 8000)


def test_stereo_m4a_with_opposed_channels(read):
    file = io.BytesIO()
    with av.open(file, "w", format="ipod") as container:
        track = container.add_stream("aac", rate=RATE, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.stack([SIGNAL, -SIGNAL]), "fltp", "stereo")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux(track.encode(frame) + track.encode(None))
    assert relative_error(read(file.getvalue()).samples[: len(SIGNAL)], SIGNAL) < 0.2


def test_htk_waveform(read):
    audio = read(by_sndfile("HTK"))
    assert audio.sample_rate == RATE
    np.testing.assert_array_equal(audio.samples, SIGNAL)


@pytest.mark.parametrize("name", ["wav", "wav-float", "wav-extensible", "wav-adpcm"])
@pytest.mark.parametrize("length", [0, 0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000])
def test_streamed_wav(read, name, length):
    data = FORMATS[name]()
    np.testing.assert_array_equal(read(with_lengths(data, length)).samples, read(data).samples)


def test_wav_metadata_is_not_audio(read):
    trailer = b"LIST" + struct.pack("<I", 2000) + b"x" * 2000
    np.testing.assert_array_equal(read(by_sndfile() + trailer).samples, SIGNAL)
    with pytest.raises(FileError, match="no samples"):
        read(by_sndfile(samples=SWEEP[:0]) + trailer)


@pytest.mark.parametrize("encoding", RAW_ENCODINGS)
def test_raw_encodings_match_libsndfile(read, encoding):
    name = encoding.removesuffix("le").removesuffix("be")
    subtypes = {"s16": "PCM_16", "s24": "PCM_24", "s32": "PCM_32", "f32": "FLOAT", "f64": "DOUBLE"}
    subtype = subtypes.get(name, name.upper() if "law" in name else f"PCM_{name.upper()}")
    endian = "BIG" if encoding.endswith("be") else "LITTLE"
    data = by_sndfile("RAW", subtype, endian=endian)
    layout = {"format": "RAW", "subtype": subtype, "endian": endian, "channels": 1}
    expected, _ = soundfile.read(io.BytesIO(data), dtype="float32", samplerate=RATE, **layout)
    np.testing.assert_array_equal(read(data, raw=RawFormat(RATE, encoding)).samples, expected)


@pytest.mark.parametrize("opening", [b"\xff\xff\x10\0", b"\xff\xfb\x90\0", b"\xff\xf1P@", b"\1\4"])
def test_raw_audio_that_starts_like_another_format(read, opening):
    data = opening + SWEEP.astype("<i2").tobytes()
    audio = read(data, raw=RawFormat(8000))
    assert audio.sample_rate == 8000
    np.testing.assert_array_equal(audio.samples[len(opening) // 2 :], SIGNAL)
    with pytest.raises(FileError, match=r"--raw-rate.*raw=RawFormat\("):
        read(data)


@pytest.mark.parametrize("arguments", [(0,), (8000.5,), ("8000",), (8000, "s16"), (8000, "u8", 0)])
def test_a_bad_raw_format_is_refused(arguments):
    with pytest.raises(InputError):
        RawFormat(*arguments)


@pytest.mark.parametrize(
    ("gains", "expected"),
    [((1, 1), 1), ((1, -1), 1), ((1, 0), 1), ((0, 1), 1), ((1, -0.5), 0.75), ((0, 1, -1, 0), 1)],
)
def test_channels_neither_cancel_nor_dilute(read, gains, expected):
    frames = np.outer(SIGNAL, gains)
    audio = read(by_sndfile("WAV", "FLOAT", frames))
    np.testing.assert_allclose(audio.samples, expected * SIGNAL, atol=1e-7)


def test_unrelated_channels_are_averaged(read):
    frames = np.column_stack([SIGNAL, SIGNAL[::-1]])
    audio = read(by_sndfile("WAV", "FLOAT", frames))
    np.testing.assert_allclose(audio.samples, frames.mean(axis=1), atol=1e-7)


def test_a_shared_offset_does_not_hide_opposed_channels(read):
    audio = read(by_sndfile("WAV", "FLOAT", 0.5 + np.outer(SIGNAL, [0.1, -0.1])))
    np.testing.assert_allclose(audio.samples, 0.1 * SIGNAL, atol=1e-6)


def test_stereo_silence(read):
    assert not read(by_sndfile(samples=np.zeros((100, 2)))).samples.any()


@pytest.mark.parametrize("format", ["WAV", "AIFF"])
@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e300])
def test_samples_must_be_finite(read, format, value):
    with pytest.raises(FileError, match="NaN or infinite"):
        read(by_sndfile(format, "DOUBLE", np.array([0, value, 0])))


@pytest.mark.parametrize("name", ["wav", "flac", "mp3", "m4a"])
@pytest.mark.parametrize(
    ("start", "end"),
    [
        (5, 6),
        (5, None),
        (3, 4.5),
        (-1, 1),
        (2, 1),
        (1, 1),
        (1, 1.000001),
        (np.nan, 1),
        (1e30, None),
    ],
)
def test_a_bad_segment_is_refused(read, name, start, end):
    with pytest.raises(FileError, match="the segment from"):
        read(FORMATS[name](), start=start, end=end)


def test_an_end_time_may_be_rounded_up(read):
    np.testing.assert_array_equal(read(by_sndfile(), start=3, end=4.05).samples, SIGNAL[-RATE:])


def test_only_segments_of_an_overlong_recording_are_read(read):
    data, raw = bytes(2 * 13 * 3600), RawFormat(sample_rate=1)
    with pytest.raises(FileError, match="limit is 12 hours"):
        read(data, raw=raw)
    assert len(read(data, raw=raw, start=45000, end=45010).samples) == 10


@pytest.mark.parametrize("name", ["flac", "m4a", "aac", "mp3"])
def test_the_limit_holds_for_compressed_audio(read, monkeypatch, name):
    monkeypatch.setattr(reading, "MAX_SAMPLES", RATE)
    with pytest.raises(FileError, match="too long"):
        read(FORMATS[name]())


def test_a_recording_of_many_blocks(read):
    samples = np.tile(SWEEP, 40)
    for format in ("WAV", "AIFF"):
        audio = read(by_sndfile(format, samples=samples), start=1)
        np.testing.assert_array_equal(audio.samples * 32768, samples[RATE:])


def test_paths_that_are_not_recordings(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "folder.wav").mkdir()
    causes = {"gone.wav": "no such file", "empty.wav": "0 bytes", "folder.wav": "is a folder"}
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.wav")
        causes["pipe.wav"] = "pipe"
    for name, cause in causes.items():
        with pytest.raises(FileError, match=cause) as caught:
            read_audio(tmp_path / name, raw=RawFormat(RATE))
        assert caught.value.path == str(tmp_path / name)


def test_no_permission(tmp_path):
    path = tmp_path / "private.wav"
    path.touch(0o000)
    if os.access(path, os.R_OK):
        pytest.skip("this user can read any file")
    with pytest.raises(FileError, match="Permission denied"):
        read_audio(path)


@pytest.mark.parametrize("format", ["WAV", "NIST", "AIFF", "AU"])
def test_a_header_without_samples(read, format):
    with pytest.raises(FileError, match="no samples"):
        read(by_sndfile(format, samples=SWEEP[:0]))


@pytest.mark.parametrize(
    "text",
    [
        b"ffconcat version 1.0\nfile other.m4a\n",
        b"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nother.m4a\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(read, tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    Path("other.m4a").write_bytes(FORMATS["m4a"]())
    with pytest.raises(FileError, match="is not audio"):
        read(text, name="list.m3u8")


@pytest.mark.usefixtures("without_av")
def test_without_the_extra(read):
    with pytest.raises(FileError, match=r"M4A.*`av` extra.*pip install av"):
        read(FORMATS["m4a"]())
    with pytest.raises(FileError, match="pip install av"):
        read(FORMATS["m4a"](), raw=RawFormat(RATE))
    segment = read(FORMATS["mp3"](), start=2, end=3)
    assert relative_error(segment.samples, SIGNAL[2 * RATE : 3 * RATE]) < 0.2


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_header_gives_audio_or_a_file_error(tmp_path, name):
    random = np.random.default_rng(0)
    original, path = FORMATS[name](), tmp_path / "take"
    for _ in range(15):
        data = bytearray(original)
        data[random.integers(100)] = random.choice([0, 255, random.integers(256)])
        path.write_bytes(data)
        try:
            samples = read_audio(path, end=0.5).samples
        except FileError:
            continue
        assert len(samples) > 0
        assert np.isfinite(samples).all()


def test_a_plain_wav_loads_neither_ffmpeg_nor_numba(tmp_path):
    (tmp_path / "a.wav").write_bytes(by_sndfile())
    script = (
        "import sys; from latens.formats.audio import read_audio; read_audio(sys.argv[1]);"
        "sys.exit('av' in sys.modules or 'numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "a.wav"]).returncode == 0


def test_every_encoding_of_one_sentence(shared):
    folder = shared / "data/formats/encodings"
    original, _ = soundfile.read(folder / "pcm16.wav", dtype="float32")
    paths = [path for path in folder.iterdir() if path.suffix in AUDIO_SUFFIXES]
    assert len(paths) == 16
    for path in paths:
        audio = read_audio(path, raw=RawFormat(RATE, "s16be" if "_be" in path.name else "s16le"))
        if path.suffix == ".raw":
            expected, rate = original, RATE
        else:
            frames, rate = soundfile.read(path, dtype="float32", always_2d=True)
            expected = frames.mean(axis=1)
        assert audio.sample_rate == rate
        np.testing.assert_allclose(audio.samples, expected, atol=1e-6, err_msg=path.name)
