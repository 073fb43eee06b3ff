"""Read a recording, or a segment of it, and check what was read."""

import math
import os
from dataclasses import dataclass

import numpy as np

from latens.core.errors import FileError
from latens.formats.audio.channels import mix_to_mono
from latens.formats.audio.detection import open_stream
from latens.formats.audio.pcm import RawFormat
from latens.formats.audio.source import AudioFile, Samples, Stream, UnreadableError, damaged

MAX_HOURS = 12
MAX_SAMPLES = 1_000_000_000  # over all channels
MAX_CHANNELS = 1024
MAX_SAMPLE_RATE = 10_000_000
# Times in lists are rounded, so a segment may end this long after its recording.
_OVERSHOOT_SECONDS = 0.1
_NO_SAMPLES = "has no samples. Record it again or remove it."


@dataclass(frozen=True)
class Audio:
    """A mono recording.

    Attributes
    ----------
    samples : ndarray of float32, shape (n,)
        Finite values, nominally in [-1, 1].
    sample_rate : int
        Samples per second.
    """

    samples: Samples
    sample_rate: int


def read_audio(
    path: str | os.PathLike[str],
    *,
    start: float | None = None,
    end: float | None = None,
    raw: RawFormat | None = None,
) -> Audio:
    """Read a recording as mono samples. The format is told from the content, not the name.

    Parameters
    ----------
    path : path-like
        A local file.
    start, end : float, optional
        The segment to read, in seconds. By default, from the beginning and to the end.
    raw : RawFormat, optional
        How to read the file if it has no recognisable header.

    Raises
    ------
    FileError
        If the file or the segment cannot be used, with the cause and the remedy.
    """
    try:
        file = AudioFile(path)
    except (OSError, ValueError) as error:
        raise FileError(path, _why_not_opened(path, error)) from error
    try:
        stream = open_stream(file, raw)
        frames = _read_frames(stream, start or 0.0, end)
        if not stream.always_finite and not np.isfinite(frames).all():
            raise UnreadableError("has NaN or infinite samples. Repair it or export it again.")
        return Audio(mix_to_mono(frames), stream.sample_rate)
    except UnreadableError as error:
        raise FileError(path, str(error)) from error.__cause__
    except OSError as error:
        raise FileError(path, f"cannot be read ({error.strerror}). Check its drive.") from error
    except MemoryError as error:
        raise FileError(path, "does not fit in memory. Read it in segments.") from error
    finally:
        file.close()


def _why_not_opened(path: str | os.PathLike[str], error: Exception) -> str:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return "no such file. Check the path."
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
        return "is a folder, not a recording. Give an audio file."
    if isinstance(error, PermissionError):
        return "no permission to read it. Change its permissions."
    reason = getattr(error, "strerror", None) or error
    return f"cannot be opened ({reason}). Give the path of an audio file on disk."


def _read_frames(stream: Stream, start: float, end: float | None) -> Samples:
    """The segment as (frames, channels)."""
    rate = stream.sample_rate
    if not (0 < rate <= MAX_SAMPLE_RATE and 0 < stream.n_channels <= MAX_CHANNELS):
        raise damaged(f"its header gives {stream.n_channels} channels at {rate} Hz")
    if not 0 <= start < (math.inf if end is None else end):
        raise _bad_segment(start, end, "must start at 0 s or later, and before it ends")
    limit = min(MAX_HOURS * 3600 * rate, MAX_SAMPLES // stream.n_channels)
    # Float arithmetic lets infinity stand for an end that is not given or not known.
    length = math.inf if stream.n_frames is None else stream.n_frames
    first = round(min(start * rate, 2**62))
    last = math.inf if end is None else round(min(end * rate, 2**62))
    if length <= 0:
        raise UnreadableError(_NO_SAMPLES)
    _require_inside(start, end, length, rate)
    count = min(last, length) - first
    likely_length = length if stream.seconds is None else stream.seconds * rate
    if limit < min(last, likely_length) - first and likely_length < math.inf:
        raise _too_long()
    if count == 0:
        raise _bad_segment(start, end, "is shorter than one sample")

    frames = _gather(stream, first, int(min(count, limit + 1)))
    if len(frames) > limit:
        raise _too_long()
    if len(frames) < count:
        if stream.n_frames is not None:
            raise damaged(f"part of its {length / rate:.2f} s of audio is missing")
        if len(frames) == 0 and first > 0:
            raise _bad_segment(start, end, "starts after the end of the recording")
        if len(frames) == 0:
            raise UnreadableError(_NO_SAMPLES)
        _require_inside(start, end, first + len(frames), rate)
    return frames


def _gather(stream: Stream, first: int, count: int) -> Samples:
    """Up to `count` frames. Memory follows what is decoded, not what a header claims."""
    blocks = []
    for block in stream.blocks(first, count):
        if len(block):
            blocks.append(block[:count])
            count -= len(block)
        if count <= 0:
            break
    if len(blocks) == 1:
        return blocks[0]
    return np.concatenate(blocks or [np.empty((0, stream.n_channels), np.float32)])


def _require_inside(start: float, end: float | None, n_frames: float, rate: int) -> None:
    seconds = n_frames / rate
    if start >= seconds or (end is not None and end > seconds + _OVERSHOOT_SECONDS):
        raise _bad_segment(start, end, f"lies outside the recording, which lasts {seconds:.3f} s")


def _bad_segment(start: float, end: float | None, fault: str) -> UnreadableError:
    span = f"from {start:g} s" if end is None else f"from {start:g} to {end:g} s"
    return UnreadableError(f"the segment {span} {fault}. Correct the times, which are in seconds.")


def _too_long() -> UnreadableError:
    return UnreadableError(
        f"is too long to read at once: the limit is {MAX_HOURS} hours, or {MAX_SAMPLES:,} samples "
        "over all channels. Split it, or give segments with start and end times."
    )
