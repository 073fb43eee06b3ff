"""Decoding with FFmpeg, through PyAV: M4A, WebM and whatever else libsndfile refuses."""

import io
import itertools
from collections.abc import Iterator

import av
from av.audio.stream import AudioStream
from av.container import InputContainer

from latens.formats.audio.source import AudioFile, Samples, Stream, UnreadableError, damaged

# A lossy decoder needs the audio just before a segment to settle.
_LEAD_IN_SECONDS = 1.0
# How far a stated duration may be off, because of the encoder's delay and padding.
_SLACK_SECONDS = 0.25
# The others estimate their durations and positions from the bit rate, or restart their clocks.
_TIMED_DEMUXERS = ("mov", "matroska", "caf", "wv")
_SEEKING_DEMUXERS = (*_TIMED_DEMUXERS, "mp3")


def open_ffmpeg(file: AudioFile, demuxer: str) -> Stream:
    """Open the first audio track.

    FFmpeg gets an open file, one demuxer and no protocols, so nothing in the file can make it
    open another file or an address.
    """
    try:
        container = av.open(
            io.FileIO(file.rewound(), closefd=False),
            "r",
            format=demuxer,
            container_options={"format_whitelist": demuxer, "protocol_whitelist": "none"},
            metadata_errors="ignore",
        )
    except (av.FFmpegError, OSError) as error:
        raise damaged("its header or index cannot be read") from error
    file.on_close(container.close)
    if not container.streams.audio:
        raise UnreadableError("has no audio track. Remove it, or export it again with sound.")
    track = container.streams.audio[0]
    if track.codec_context is None:
        raise UnreadableError("is in an audio encoding that FFmpeg lacks. Convert it to WAV.")
    sample_rate, n_channels = track.sample_rate, track.channels
    seconds = _stated_seconds(container, track) if demuxer in _TIMED_DEMUXERS else None

    def blocks(first: int, count: int) -> Iterator[Samples]:
        lead_in = first / sample_rate - _LEAD_IN_SECONDS if demuxer in _SEEKING_DEMUXERS else 0
        reached = 0
        try:
            for position, block in _decode(container, track, lead_in):
                reached = position + len(block)
                yield block[max(first - position, 0) :]
        except av.FFmpegError as error:
            raise damaged(f"decoding fails after {reached / sample_rate:.2f} s") from error
        if seconds is not None and 0 < reached < (seconds - _SLACK_SECONDS) * sample_rate:
            raise damaged(f"it ends after {reached / sample_rate:.2f} of {seconds:.2f} s")

    return Stream(sample_rate, n_channels, None, blocks, seconds)


def _stated_seconds(container: InputContainer, track: AudioStream) -> float | None:
    if track.duration and track.time_base:
        return float(track.duration * track.time_base)
    if container.duration and len(container.streams) == 1:
        return (container.duration - (container.start_time or 0)) / av.time_base
    return None


def _decode(
    container: InputContainer, track: AudioStream, lead_in: float
) -> Iterator[tuple[int, Samples]]:
    """Yield (frames, channels) blocks with their positions, from `lead_in` seconds or earlier."""
    sample_rate, n_channels = track.sample_rate, track.channels
    frames = _frames(container, track)
    opening = next(frames, None)
    if opening is None:
        return
    position = 0
    if lead_in > 0 and track.time_base and opening.time is not None:
        origin = opening.time
        container.seek(min(int((origin + lead_in) / track.time_base), 1 << 48), stream=track)
        frames = _frames(container, track)
        if (opening := next(frames, None)) is None:
            return
        if opening.time is None:
            raise damaged("its audio has no time stamps")
        position = round((opening.time - origin) * sample_rate)
    to_floats = av.AudioResampler(format="flt")
    for frame in itertools.chain([opening], frames):
        if (frame.sample_rate, frame.layout.nb_channels) != (sample_rate, n_channels):
            raise UnreadableError("changes its rate or channels part-way. Convert it to WAV.")
        for converted in to_floats.resample(frame):
            yield position, converted.to_ndarray().reshape(-1, n_channels)  # type: ignore[misc]
            position += converted.samples


def _frames(container: InputContainer, track: AudioStream) -> Iterator[av.AudioFrame]:
    for packet in container.demux(track):
        # A streamed WAV ends with a short packet, and other WAV files were measured beforehand.
        if packet.is_corrupt and container.format.name != "wav":
            raise damaged("a packet of its audio is incomplete")
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            is_tag = container.format.name == "mp3" and bytes(packet).startswith((b"ID3", b"TAG"))
            if not is_tag:
                raise
