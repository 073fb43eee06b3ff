"""Decoding with FFmpeg, through PyAV: M4A, WebM and others that libsndfile refuses."""

import io
import math
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import av
import numpy as np

from latens.formats.audio.stream import Samples, Stream, UnreadableError, damaged

# None of these is a playlist, and with no protocol FFmpeg cannot open another file or an address.
_OPTIONS = {"format_whitelist": "mov,matroska,aac,amr,asf,wv,ogg,wav", "protocol_whitelist": "none"}
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless told otherwise.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_LEAD_IN_SECONDS = 1  # for a lossy decoder to settle before a segment
_SLACK_SECONDS = 0.25  # for the encoder's delay and padding


def open_ffmpeg(path: str, stack: ExitStack) -> Stream | None:
    """Open the first audio track, or give None if FFmpeg refuses the file."""
    file = stack.enter_context(io.FileIO(path))
    file.name = ""  # FFmpeg would guess from the suffix.
    try:
        container = av.open(file, "r", container_options=_OPTIONS, **_LENIENT_TAGS)
    except (av.FFmpegError, OSError):
        return None
    stack.callback(container.close)
    if not container.streams.audio or container.streams.audio[0].codec_context is None:
        raise UnreadableError("has no audio track that can be decoded. Export it again with sound.")
    track = container.streams.audio[0]
    rate, n_channels = track.codec_context.sample_rate, track.codec_context.layout.nb_channels
    # The other containers estimate their lengths, or round their time stamps.
    tick = track.time_base if "m4a" in container.format.name else None

    def decoded(first: int) -> Iterator[Samples]:
        origin, position = track.start_time or 0, 0
        if tick and first > _LEAD_IN_SECONDS * rate:
            container.seek(origin + int((first / rate - _LEAD_IN_SECONDS) / tick), stream=track)
            position = -1
        to_floats = av.AudioResampler("flt")
        for frame in container.decode(track):
            if (frame.sample_rate, frame.layout.nb_channels) != (rate, n_channels):
                raise UnreadableError("changes its rate or channels part-way. Convert it to WAV.")
            if tick and position < 0:
                position = round(((frame.pts or 0) - origin) * tick * rate)
            for floats in to_floats.resample(frame):
                block = np.asarray(floats.to_ndarray(), np.float32).reshape(-1, n_channels)
                yield block[max(first - position, 0) :]
                position += len(block)

    def blocks(first: int, _last: int) -> Iterator[Samples]:
        try:
            yield from decoded(first)
        except av.FFmpegError as error:
            raise damaged("its audio breaks off") from error

    n_frames = round(track.duration * tick * rate) if tick and track.duration else math.inf
    return Stream(rate, n_channels, n_frames, blocks, _SLACK_SECONDS * rate)
