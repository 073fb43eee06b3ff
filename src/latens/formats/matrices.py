"""Limits and checks that every file of feature frames shares."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from latens.core.errors import FileError

MAX_WIDTH = 8191  # The widest that an HTK header can state.
MAX_VALUES = 2**29


class DamageError(Exception):
    """What is wrong with the file that `opened` has open, and the remedy."""


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A regular file, any trouble with which becomes a `FileError`."""
    try:
        path.stat()
        if not path.is_file():
            raise DamageError("is a folder, pipe or device. Give a file of features.")
        with path.open("rb") as file:
            yield file
    except DamageError as error:
        raise FileError(path, str(error)) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise FileError(path, f"cannot be read ({reason}). Check the path and file.") from error


def bytes_left(file: BinaryIO) -> int:
    """From the present position to the end."""
    return os.fstat(file.fileno()).st_size - file.tell()


def take(file: BinaryIO, count: int) -> bytes:
    """So many bytes. Nothing is allocated for a size that the file does not have."""
    if not 0 <= count <= bytes_left(file):
        raise DamageError("is shorter than its header says. Copy or make it again.")
    return file.read(count)


def check_shape(n_frames: int, width: int) -> None:
    """Refuse a size that a header claims, before anything is read."""
    if n_frames < 1 or width < 1:
        raise DamageError("has no frames. Make it again, or leave it out.")
    if width > MAX_WIDTH or n_frames * width > MAX_VALUES:
        raise DamageError(
            f"claims {n_frames:,} frames of {width:,} features. The limits are {MAX_WIDTH:,} "
            f"features and {MAX_VALUES:,} values. Put time on the first axis, or split it."
        )
