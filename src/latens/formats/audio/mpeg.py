"""MP3 and bare AAC, which are chains of frames with no file header.

The chain is followed here before any decoder sees it. That tells these formats from raw samples
that happen to start alike, and finds damage that libsndfile would skip with a remark on stderr.
"""

import functools
from collections.abc import Callable, Iterator
from typing import TypeAlias

from latens.formats.audio import libraries
from latens.formats.audio.source import AudioFile, Samples, Stream, damaged

# Gives the length in bytes of the frame with this header, or 0 if it is not a header.
FrameLength: TypeAlias = Callable[[bytes], int]

_HEADER_BYTES = 6
_CONVINCING_FRAMES = 4
_WINDOW_BYTES = 1 << 20
_MPEG1 = 3
_LAYER2, _LAYER3 = 2, 1
_SAMPLE_RATES = {
    _MPEG1: (44100, 48000, 32000),
    2: (22050, 24000, 16000),
    0: (11025, 12000, 8000),
}
_KILOBITS = {
    (_MPEG1, _LAYER2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (_MPEG1, _LAYER3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
}
_LOW_RATE_KILOBITS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)


def skip_id3(file: AudioFile, offset: int) -> int:
    """The offset after any ID3v2 tags at `offset` and the zeros that pad them."""
    while (header := file.read(offset, 10))[:4] in (b"ID3\2", b"ID3\3", b"ID3\4"):
        length = sum(byte << 7 * place for place, byte in enumerate(reversed(header[6:])))
        has_footer = int.from_bytes(header[5:6]) & 0x10
        offset += length + (20 if has_footer else 10)
        following = file.read(offset, 1 << 16)
        offset += len(following) - len(following.lstrip(b"\0"))
    return offset


def open_mpeg(file: AudioFile, offset: int) -> Stream | None:
    """Open the chain of frames at `offset`, or give None if there is none."""
    opening = file.read(offset, 1 << 16)
    if _starts_chain(opening, 0, _aac_length):
        lengths = _follow_chain(file, offset, _aac_length)
        stream = libraries.open_with_ffmpeg(file, "AAC", "aac")
        samples_per_frame = 1024
    elif _starts_chain(opening, 0, _mp3_length):
        lengths = _follow_chain(file, offset, _mp3_length)
        stream = _open_mp3(file, lengths, _stated_frames(opening))
        samples_per_frame = _mp3_samples(opening[1])
    else:
        return None
    # The chain is known to be whole, whereas a decoder's length may be an estimate.
    seconds = len(lengths) * samples_per_frame / max(stream.sample_rate, 1)
    return stream._replace(n_frames=None, seconds=seconds)


def _open_mp3(file: AudioFile, lengths: list[int], stated: int | None) -> Stream:
    if stated is not None and stated > len(lengths):
        raise damaged(f"it has {len(lengths):,} of its {stated:,} MP3 frames")
    # libsndfile stops at the stated length or, failing that, at a guess from the first frame.
    stops_early = max(lengths) - min(lengths) > 1 if stated is None else stated < len(lengths) - 2
    if stops_early:
        return libraries.open_with_ffmpeg(file, "joined or unindexed MP3", "mp3")
    stream = libraries.open_with_either(file, "MP3", "mp3", seek=False)

    def blocks(first: int, count: int) -> Iterator[Samples]:
        # libsndfile cannot seek in an MP3 without printing errors.
        if first > 0 and libraries.has_ffmpeg():
            yield from libraries.open_with_ffmpeg(file, "MP3", "mp3").blocks(first, count)
        else:
            yield from stream.blocks(first, count)

    return stream._replace(blocks=blocks)


def _follow_chain(file: AudioFile, offset: int, frame_length: FrameLength) -> list[int]:
    """The lengths of all frames. Tags may lie between or after them, but nothing else."""
    lengths = []
    while offset < file.size:
        window, position = file.read(offset, _WINDOW_BYTES), 0
        while length := frame_length(window[position : position + _HEADER_BYTES]):
            lengths.append(length)
            position += length
        if position == 0:
            position = 128 if window.startswith(b"TAG") else skip_id3(file, offset) - offset
        if position == 0:
            if _holds_chain(window, frame_length):
                raise damaged(f"its audio has a gap at byte {offset:,}")
            break
        offset += position
    if offset > file.size:
        raise damaged("it ends in the middle of a frame")
    return lengths


def _holds_chain(data: bytes, frame_length: FrameLength) -> bool:
    position = data.find(0xFF)
    while position >= 0 and not _starts_chain(data, position, frame_length):
        position = data.find(0xFF, position + 1)
    return position >= 0


def _starts_chain(data: bytes, position: int, frame_length: FrameLength) -> bool:
    """Whether several frames of one version and layer follow each other from `position`."""
    opening = data[position : position + 2]
    for index in range(_CONVINCING_FRAMES):
        header = data[position : position + _HEADER_BYTES]
        length = frame_length(header)
        # The last bit of the second byte only says whether the frame has a checksum.
        if length == 0 or header[1] | 1 != opening[1] | 1:
            return index > 1 and position == len(data)
        position += length
    return True


def _stated_frames(frame: bytes) -> int | None:
    """The count in the Xing or Info index that an encoder may put in the first frame."""
    for name in (b"Xing", b"Info"):
        start = frame.find(name, 4, 44)
        if start >= 0 and frame[start + 7] & 1:
            return int.from_bytes(frame[start + 8 : start + 12]) or None
    return None


def _mp3_length(header: bytes) -> int:
    if len(header) < _HEADER_BYTES or header[0] != 0xFF:
        return 0
    return _mp3_length_of(header[1], header[2])


@functools.cache
def _mp3_length_of(second: int, third: int) -> int:
    version, layer = (second >> 3) & 3, (second >> 1) & 3
    bit_rate_index, rate_index, padding = third >> 4, (third >> 2) & 3, (third >> 1) & 1
    is_header = second >= 0xE0 and version in _SAMPLE_RATES and layer in (_LAYER2, _LAYER3)
    if not is_header or bit_rate_index in (0, 15) or rate_index == 3:
        return 0
    bit_rate = 1000 * _KILOBITS.get((version, layer), _LOW_RATE_KILOBITS)[bit_rate_index - 1]
    return _mp3_samples(second) * bit_rate // (8 * _SAMPLE_RATES[version][rate_index]) + padding


def _mp3_samples(second: int) -> int:
    version, layer = (second >> 3) & 3, (second >> 1) & 3
    return 576 if layer == _LAYER3 and version != _MPEG1 else 1152


def _aac_length(header: bytes) -> int:
    if len(header) < _HEADER_BYTES or header[0] != 0xFF or header[1] & 0xF6 != 0xF0:
        return 0
    rate_index, length = (header[2] >> 2) & 15, (int.from_bytes(header[3:6]) >> 5) & 0x1FFF
    return length if rate_index <= 12 and length > _HEADER_BYTES else 0
