"""What the decoders share: the open file, the stream that they offer, and their complaints."""

import os
import stat
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Samples: TypeAlias = NDArray[np.float32]

# One read takes in a whole short recording.
_HEAD_BYTES = 1 << 17
# Without O_NONBLOCK, opening a named pipe would wait for a writer.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
# Writers round these down a little. The first is for the AIFF files of SoX.
_PLACEHOLDERS = (0x7F000008, 1 << 31, 1 << 32)


class UnreadableError(Exception):
    """A cause and a remedy, to which `read_audio` adds the path."""


def damaged(detail: str) -> UnreadableError:
    """The complaint about a file that has lost part of its content."""
    return UnreadableError(f"is truncated or damaged: {detail}. Copy or export it again.")


class Stream(NamedTuple):
    """A recording whose header has been read. A frame is one sample of every channel.

    Attributes
    ----------
    sample_rate : int
        Frames per second.
    n_channels : int
        Samples per frame.
    n_frames : int or None
        The length that the file promises, if it states one.
    blocks : callable
        ``blocks(first, count)`` gives (frames, channels) arrays that run on from frame `first`.
        They may go past `count` frames, and stop short of it only where the audio ends.
    seconds : float, optional
        The rough duration, where `n_frames` is not known.
    always_finite : bool
        Whether the encoding rules out NaN and infinity, which saves looking for them.
    """

    sample_rate: int
    n_channels: int
    n_frames: int | None
    blocks: Callable[[int, int], Iterable[Samples]]
    seconds: float | None = None
    always_finite: bool = False


class AudioFile:
    """An open file, read with as few system calls as possible: each one hands over the GIL."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.descriptor = os.open(path, _OPEN_FLAGS)
        self._cleanups: list[Callable[[], object]] = []
        try:
            status = os.fstat(self.descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise OSError("not a regular file")
            self.size = status.st_size
            self.head = os.read(self.descriptor, min(self.size, _HEAD_BYTES))
        except BaseException:
            self.close()
            raise

    def read(self, offset: int, count: int) -> bytes:
        """Up to `count` bytes from `offset`."""
        stop = min(offset + count, self.size)
        if stop <= len(self.head) or stop <= offset:
            return self.head[offset:stop]
        with open(self.descriptor, "rb", closefd=False) as file:
            file.seek(offset)
            return file.read(stop - offset)

    def rewound(self) -> int:
        """The descriptor, at the start of the file, for a decoding library."""
        os.lseek(self.descriptor, 0, os.SEEK_SET)
        return self.descriptor

    def on_close(self, cleanup: Callable[[], object]) -> None:
        """Have a decoder closed along with the file."""
        self._cleanups.append(cleanup)

    def close(self) -> None:
        """Close the decoders, then the file."""
        try:
            for cleanup in reversed(self._cleanups):
                cleanup()
        finally:
            os.close(self.descriptor)


def is_placeholder(length: int) -> bool:
    """Whether a length field holds the "as long as possible" of a program writing to a pipe."""
    return any(0 <= limit - length <= 1 << 16 for limit in _PLACEHOLDERS) or length >= 1 << 62
