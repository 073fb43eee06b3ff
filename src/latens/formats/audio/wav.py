"""WAV files.

The header is read here because libsndfile takes a truncated file for a short one and a streamed
one for an empty one, and because it costs several times more than the samples of a short file.
"""

import re
import struct

from latens.formats.audio import libraries
from latens.formats.audio.pcm import open_pcm, require_bytes, sample_bytes
from latens.formats.audio.source import AudioFile, Stream, damaged, is_placeholder

_RIFF_HEADER_BYTES = 12
_CHUNK = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")
_EXTENSIBLE = 0xFFFE
_ENCODINGS = {  # by format tag and bytes per sample
    (1, 1): "u8",
    (1, 2): "s16le",
    (1, 3): "s24le",
    (1, 4): "s32le",
    (3, 4): "f32le",
    (3, 8): "f64le",
    (6, 1): "alaw",
    (7, 1): "ulaw",
}
_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_HARMLESS_TAIL_BYTES = 512


def open_wav(file: AudioFile) -> Stream:
    """Open a little-endian RIFF WAVE file."""
    description, offset, n_bytes = _find_audio(file)
    if _was_streamed(file, offset, n_bytes):
        n_bytes = file.size - offset
    elif file.size - offset - n_bytes > _HARMLESS_TAIL_BYTES:
        _require_only_metadata(file, offset + n_bytes)
    tag, n_channels, sample_rate, _, frame_bytes, bits = _FORMAT.unpack_from(description)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(description[24:26], "little")
    encoding = _ENCODINGS.get((tag, (bits + 7) // 8))
    if encoding and frame_bytes == n_channels * sample_bytes(encoding):
        return open_pcm(file, offset, n_bytes, encoding, sample_rate, n_channels)
    require_bytes(file, offset, n_bytes)
    return libraries.open_with_either(file, "WAV", "wav")


def _find_audio(file: AudioFile) -> tuple[bytes, int, int]:
    """The format chunk's content, and the data chunk's offset and stated length."""
    description = b""
    position = _RIFF_HEADER_BYTES
    while position + _CHUNK.size <= file.size:
        name, length = _CHUNK.unpack(file.read(position, _CHUNK.size))
        position += _CHUNK.size
        if name == b"fmt ":
            description = file.read(position, min(length, 40))
        elif name == b"data" and len(description) >= _FORMAT.size:
            return description, position, length
        elif name == bytes(4):
            break
        position += length
        # Chunks of odd length should be padded with a zero, but some programs leave it out.
        if length % 2 and not file.read(position, 1).isalpha():
            position += 1
    raise damaged("its WAV header is incomplete")


def _was_streamed(file: AudioFile, offset: int, n_bytes: int) -> bool:
    """Whether the writer could not go back to fill in the length."""
    if n_bytes == 0:
        return not _starts_chunk(file, offset)
    return offset + n_bytes > file.size and is_placeholder(n_bytes)


def _starts_chunk(file: AudioFile, position: int) -> bool:
    header = file.read(position, _CHUNK.size)
    length = int.from_bytes(header[4:], "little")
    return bool(_CHUNK_NAME.match(header)) and position + _CHUNK.size + length <= file.size


def _require_only_metadata(file: AudioFile, position: int) -> None:
    """Refuse audio past the stated end: a recorder died, or files were joined byte by byte."""
    tail = file.read(position, 1 << 20)
    content = tail.lstrip(b"\0")
    position += len(tail) - len(content)
    is_metadata = content.startswith(_TAGS) or _starts_chunk(file, position)
    if content and (not is_metadata or content.startswith(b"RIFF")):
        raise damaged(f"{file.size - position:,} bytes follow the end that its header states")
