"""Choose a decoding library, and import it only when a file needs it."""

from importlib.util import find_spec

from latens.formats.audio.source import AudioFile, Stream, UnreadableError

_INSTALL = 'run `pip install av`, or `pip install ".[av]"` in a clone of latens'


def has_ffmpeg() -> bool:
    """Whether the `av` extra is installed."""
    return find_spec("av") is not None


def open_with_ffmpeg(file: AudioFile, name: str, demuxer: str) -> Stream:
    """Open a file, of the format that users call `name`, with one of FFmpeg's demuxers."""
    if not has_ffmpeg():
        raise UnreadableError(f"is {name} audio, which needs the `av` extra: {_INSTALL}.")
    from latens.formats.audio.ffmpeg import open_ffmpeg

    return open_ffmpeg(file, demuxer)


def open_with_either(file: AudioFile, name: str, demuxer: str, *, seek: bool = True) -> Stream:
    """Open a file with libsndfile or, if that refuses, with FFmpeg."""
    from latens.formats.audio.sndfile import open_sndfile

    stream = open_sndfile(file, seek=seek)
    if stream is not None:
        return stream
    if not has_ffmpeg():
        raise UnreadableError(
            f"is {name} audio that is either damaged or in an encoding that needs the `av` "
            f"extra. Export it again, or {_INSTALL}."
        )
    return open_with_ffmpeg(file, name, demuxer)
