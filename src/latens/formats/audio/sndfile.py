"""Decoding with libsndfile: FLAC, Ogg, MP3, AIFF and other sound-file formats."""

import os
import re
from collections.abc import Iterator

import soundfile

from latens.formats.audio.source import AudioFile, Samples, Stream, damaged, is_placeholder

_BLOCK_SAMPLES = 1 << 20
_UNKNOWN_LENGTH = 1 << 62
# libsndfile shortens a length that overruns the file, and tells only its log.
_CORRECTED_LENGTH = re.compile(
    r"^ *(?:SSND|data|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)


class _Reader(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Stop soundfile from seeking around each read, which upsets the MP3 and FLAC decoders."""
        return False


def open_sndfile(file: AudioFile, *, seek: bool) -> Stream | None:
    """Open the file, or give None if libsndfile refuses it.

    Without `seek`, a segment is reached by decoding all that comes before it.
    """
    try:
        # Given a descriptor, neither library sees a file extension. libsndfile closes this copy.
        reader = _Reader(os.dup(file.rewound()))
    except soundfile.SoundFileError:
        return None
    file.on_close(reader.close)
    _require_whole(reader.extra_info)
    if reader.frames == 0:
        return None
    n_frames = reader.frames if reader.frames < _UNKNOWN_LENGTH else None
    can_seek = seek and n_frames is not None and soundfile.SoundFile.seekable(reader)

    def blocks(first: int, count: int) -> Iterator[Samples]:
        step = _BLOCK_SAMPLES // reader.channels
        try:
            position = reader.seek(first) if first and can_seek else 0
            while position < first + count:
                wanted = min(step, first + count - position)
                block = reader.read(wanted, dtype="float32", always_2d=True)
                if reader.format == "OGG" and "reports a hole" in reader.extra_info:
                    raise damaged("an Ogg page is missing or corrupt")
                if len(block) == 0:
                    break
                yield block[max(first - position, 0) :]
                position += len(block)
        except soundfile.SoundFileError as error:
            raise damaged(f"its {reader.format} audio breaks off") from error

    return Stream(reader.samplerate, reader.channels, n_frames, blocks)


def _require_whole(log: str) -> None:
    for stated, present in _CORRECTED_LENGTH.findall(log):
        if int(stated) > int(present) + 1 and not is_placeholder(int(stated)):
            raise damaged(f"its header promises {int(stated):,} bytes, but {int(present):,} follow")
    if "Seems to be a truncated file" in log:
        raise damaged("it ends before its audio does")
