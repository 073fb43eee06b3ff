"""Tell a file's format from its content, and open it with the right decoder."""

import re
import struct

from latens.formats.audio import libraries
from latens.formats.audio.mpeg import open_mpeg, skip_id3
from latens.formats.audio.pcm import RawFormat, open_pcm, open_raw
from latens.formats.audio.source import AudioFile, Stream, UnreadableError, damaged
from latens.formats.audio.sphere import open_sphere
from latens.formats.audio.wav import open_wav

# The libraries' own detection would take some raw audio for MP3, and a text file for a playlist.
# Each row: how the file starts, the format's name, FFmpeg's demuxer, and the way to open it.
_SIGNATURES = (
    (rb"fLaC", "FLAC", "flac", libraries.open_with_either),
    (rb"(RIFX|RF64|BW64|RIFF)....WAVE", "WAV", "wav", libraries.open_with_either),
    (rb"riff\x2e\x91\xcf\x11", "Wave64", "w64", libraries.open_with_either),
    (rb"FORM....AIF[FC]", "AIFF", "aiff", libraries.open_with_either),
    (rb"\.snd\0|dns\.", "AU", "au", libraries.open_with_either),
    (rb"caff\0\x01", "CAF", "caf", libraries.open_with_either),
    (rb"Creative Voice File", "VOC", "voc", libraries.open_with_either),
    (rb"....(ftyp|moov|mdat|wide)", "M4A or MP4", "mov", libraries.open_with_ffmpeg),
    (rb"\x1a\x45\xdf\xa3", "WebM or Matroska", "matroska", libraries.open_with_ffmpeg),
    (rb"#!AMR", "AMR", "amr", libraries.open_with_ffmpeg),
    (rb"wvpk", "WavPack", "wv", libraries.open_with_ffmpeg),
)
_HTK_HEADER = struct.Struct(">IIHH")  # samples, period in 100 ns, bytes per sample, kind
_ASF_HEADER = bytes.fromhex("3026b2758e66cf11")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf11")
_OGG_HEADER_BYTES = 27
_OGG_MAX_PAGE_BYTES = 65307
_OGG_SERIAL = slice(14, 18)


def open_stream(file: AudioFile, raw: RawFormat | None) -> Stream:
    """Open the audio in a file. `raw` is used only if the file has no known header."""
    head = file.head
    if head.startswith(b"RIFF") and head[8:12] == b"WAVE":
        return open_wav(file)
    if head.startswith(b"NIST_1A"):
        return open_sphere(file)
    if head.startswith(b"OggS"):
        return _open_ogg(file)
    if head.startswith(_ASF_HEADER):
        return _open_wma(file)
    if not head:
        raise UnreadableError("is empty (0 bytes). Copy or record it again, or remove it.")
    offset = skip_id3(file, 0)
    opening = file.read(offset, 32)
    for pattern, name, demuxer, opener in _SIGNATURES:
        if re.match(pattern, opening, re.DOTALL):
            return opener(file, name, demuxer)
    stream = open_mpeg(file, offset) or _open_htk(file)
    if stream is not None:
        return stream
    if offset > 0:
        raise damaged("no audio follows its ID3 tag")
    if raw is not None:
        return open_raw(file, raw)
    raise UnreadableError(
        "is not audio in a format that latens knows. If it is headerless (raw) audio, give its "
        "sample rate with --raw-rate, or raw=RawFormat(...) in Python; otherwise convert it to WAV."
    )


def _open_htk(file: AudioFile) -> Stream | None:
    """An HTK waveform has no signature, but its header must agree with the file's size."""
    if file.size <= _HTK_HEADER.size:
        return None
    n_samples, period, width, kind = _HTK_HEADER.unpack_from(file.head)
    if (width, kind) != (2, 0) or period == 0 or _HTK_HEADER.size + 2 * n_samples != file.size:
        return None
    return open_pcm(file, _HTK_HEADER.size, 2 * n_samples, "s16be", round(1e7 / period), 1)


def _open_wma(file: AudioFile) -> Stream:
    """Check the size that the header states, since FFmpeg reads a cut file as a short one."""
    properties = file.head.partition(_ASF_FILE_PROPERTIES)[2]
    size = int.from_bytes(properties[32:40], "little")
    if size > file.size:
        raise damaged(f"it has {file.size:,} of its {size:,} bytes")
    return libraries.open_with_ffmpeg(file, "WMA", "asf")


def _open_ogg(file: AudioFile) -> Stream:
    """Check the last page first: an Ogg file states no length, so a cut one seems only short."""
    tail = file.read(max(file.size - _OGG_MAX_PAGE_BYTES, 0), _OGG_MAX_PAGE_BYTES)
    page = tail[tail.rfind(b"OggS\0") :]
    body = _OGG_HEADER_BYTES + int.from_bytes(page[_OGG_HEADER_BYTES - 1 : _OGG_HEADER_BYTES])
    if len(page) < body + sum(page[_OGG_HEADER_BYTES:body]):
        raise damaged("it ends in the middle of an Ogg page")
    if page[_OGG_SERIAL] != file.head[_OGG_SERIAL]:  # libsndfile would stop after the first part
        return libraries.open_with_ffmpeg(file, "multi-part Ogg", "ogg")
    return libraries.open_with_either(file, "Ogg", "ogg")
