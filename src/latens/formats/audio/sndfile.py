"""Decoding with libsndfile: WAV, FLAC, Ogg, MP3, plain SPHERE, raw audio and more."""

import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import soundfile

from latens.formats.audio.raw import SUBTYPES, RawFormat
from latens.formats.audio.sphere import stated_frames
from latens.formats.audio.stream import Samples, Stream, UnreadableError, damaged

# Without O_NONBLOCK, opening a named pipe would wait for a writer.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_BLOCK_SAMPLES = 1 << 22
_UNKNOWN_FRAMES = 1 << 62
_MAX_TAG_BYTES = 512
# libsndfile shortens a length that overruns the file, and tells only its log.
_DATA_LENGTH = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")
_FILE_LENGTH = re.compile(r"(?:RIFF|FORM) : (\d+) \(should be (\d+)\)")
_FULL_LOG = 2000
# Programs that write to a pipe state a length of 0, or one from here up.
_STREAMED_BYTES = 0x7F000000
_ZERO_LENGTH = re.compile(rb"data\0\0\0\0(?!LIST|id3 |ID3 )")


class _Sound(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Stop soundfile from seeking around each read, which is slow and upsets MP3 decoding."""
        return False


def open_sndfile(path: str, stack: ExitStack) -> Stream | None:
    """Open a file by its content, or give None if libsndfile refuses it."""
    try:
        # A descriptor hides the suffix, from which the format is guessed. libsndfile closes it.
        sound = stack.enter_context(_Sound(os.open(path, _OPEN_FLAGS)))
        if sound.frames == 0 and sound.format in ("WAV", "WAVEX"):
            mended = _ZERO_LENGTH.sub(b"data\xff\xff\xff\xff", Path(path).read_bytes(), count=1)
            sound = stack.enter_context(_Sound(io.BytesIO(mended)))
    except soundfile.SoundFileError:
        return None
    # These two are rare, and their signatures so short that raw audio often matches them.
    if (kind := sound.format) == "MPC2K" or (kind == "MP3" and sound.subtype == "MPEG_LAYER_I"):
        return None
    if "should be" in (log := sound.extra_info):
        # Writers often get the overall length wrong, so it counts only if tags fill the log.
        lengths = _DATA_LENGTH if len(log) < _FULL_LOG else _FILE_LENGTH
        for stated, present in lengths.findall(log):
            if int(present) + 1 < int(stated) < _STREAMED_BYTES:
                raise damaged(f"its header promises {stated} bytes, but {present} follow")
    if kind == "NIST" and sound.frames < stated_frames(path) < math.inf:
        raise damaged("it ends before its audio does")
    return _stream(sound, path)


def open_raw(path: str, raw: RawFormat, stack: ExitStack) -> Stream:
    """Take the whole file as samples."""
    endian = "BIG" if raw.encoding.endswith("be") else "LITTLE"
    layout = (raw.sample_rate, raw.channels, SUBTYPES[raw.encoding], endian, "RAW")
    return _stream(stack.enter_context(_Sound(os.open(path, _OPEN_FLAGS), "r", *layout)), path)


def _stream(sound: _Sound, path: str) -> Stream:
    is_sized, is_mp3 = sound.frames < _UNKNOWN_FRAMES, sound.format == "MP3"

    def blocks(first: int, last: int) -> Iterator[Samples]:
        position = 0
        if first and is_sized and soundfile.SoundFile.seekable(sound):
            # An MP3 frame draws on those before it.
            position = sound.seek(max(first - sound.samplerate, 0) if is_mp3 else first)
        while position < last:
            count = min(last - position, _BLOCK_SAMPLES // sound.channels)
            block = sound.read(count, "float32", always_2d=True)
            if len(block) == 0:
                break
            yield block[max(first - position, 0) :]
            position += len(block)
        if is_mp3 and position < last:  # libsndfile stops at its estimate of the length.
            unread = Path(path).stat().st_size - os.lseek(sound.name, 0, os.SEEK_CUR)
            if unread > _MAX_TAG_BYTES:
                raise UnreadableError("can be decoded only in part as MP3. Convert it to WAV.")

    n_frames = sound.frames if is_sized else math.inf
    # The length of an MP3 without an index is estimated from the size of the file.
    slack = 0.1 * sound.samplerate + 0.02 * n_frames if is_mp3 and is_sized else 0
    return Stream(sound.samplerate, sound.channels, n_frames, blocks, slack)
