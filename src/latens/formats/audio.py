"""Read a recording, or a segment of it, as mono samples."""

import os
from dataclasses import dataclass

import numpy as np
import soundfile
from numpy.typing import NDArray

from latens.core.errors import FileError

AUDIO_SUFFIXES = frozenset({".wav", ".flac", ".ogg", ".mp3", ".sph", ".m4a", ".raw"})


@dataclass(frozen=True)
class RawFormat:
    """How to read audio that has no header."""

    sample_rate: int
    encoding: str = "s16le"
    channels: int = 1


@dataclass(frozen=True)
class Audio:
    """A mono recording."""

    samples: NDArray[np.float32]
    sample_rate: int


def read_audio(
    path: str | os.PathLike[str],
    *,
    start: float | None = None,
    end: float | None = None,
    raw: RawFormat | None = None,
) -> Audio:
    """Read a recording, or the part from `start` to `end` seconds."""
    try:
        frames, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except (soundfile.SoundFileError, TypeError) as error:
        raise FileError(path, f"cannot be read as audio ({error})") from error
    first, last = round((start or 0) * rate), None if end is None else round(end * rate)
    return Audio(frames[first:last].mean(axis=1), rate)
