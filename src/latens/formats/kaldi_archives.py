"""Kaldi's archives of matrices, and the lists that point into them. No command is ever run."""

import re
import struct
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from latens.core.arrays import Floats
from latens.core.errors import InputError
from latens.formats.matrices import DamageError, check_shape, opened, take
from latens.formats.output import atomic_write

_BINARY = b"\0B"
_LONGEST_KEY, _LONGEST_LINE = 4096, 2**18
_PLAIN = {b"FM": "<f4", b"DM": "<f8"}
_EVEN_STEPS = {b"CM2": "<u2", b"CM3": "u1"}
# The bytes of the form CM that stand for a column's least value, its quartiles and its greatest.
_KNOTS = 0, 64, 192, 255
_NOT_A_MATRIX = "does not hold a Kaldi matrix there. Give an archive of features, and its own list."


def read_matrix(path: Path, offset: int) -> Floats:
    """The (time, features) float32 matrix at a byte `offset`."""
    with opened(path) as file:
        file.seek(min(offset, 2**62))
        return _matrix(file)


def read_archive(path: str | PathLike[str]) -> Iterator[tuple[str, Floats]]:
    """Each key and its (time, features) float32 matrix: text, binary or compressed."""
    return ((key, matrix) for key, _, matrix in scan_archive(Path(path)))


def scan_archive(path: Path) -> Iterator[tuple[str, int, Floats]]:
    """As `read_archive`, with each matrix's offset after its key."""
    with opened(path) as file:
        while key := _token(file):
            yield key.decode(errors="replace"), file.tell(), _matrix(file)


def archive_entry(key: str, frames: ArrayLike) -> tuple[bytes, bytes]:
    """The bytes of a key and of its binary matrix."""
    values = np.asarray(frames, "<f4")
    if values.ndim != 2 or key.split() != [key]:
        raise InputError(f"{key!r} cannot be archived. Give a key with no space, and a matrix.")
    header = _BINARY + b"FM " + struct.pack("<bibi", 4, len(values), 4, values.shape[1])
    return f"{key} ".encode(errors="replace"), header + values.tobytes()


def write_archive(path: str | PathLike[str], matrices: Mapping[str, ArrayLike]) -> dict[str, int]:
    """Write a binary archive, and give each key's offset in it."""
    content, offsets = bytearray(), {}
    for key, frames in matrices.items():
        name, matrix = archive_entry(key, frames)
        offsets[key] = len(content) + len(name)
        content += name + matrix
    atomic_write(path, bytes(content), durable=False)
    return offsets


def _token(file: BinaryIO) -> bytes:
    """The next word and the one blank after it, or nothing at the end."""
    start, ahead = file.tell(), file.read(_LONGEST_KEY)
    if not ahead.strip():
        return b""
    if not (found := re.match(rb"\s*([^\0-\x20]+)[ \t]", ahead)):
        raise DamageError(_NOT_A_MATRIX)
    file.seek(start + found.end())
    return found[1]


def _matrix(file: BinaryIO) -> Floats:
    start = file.tell()
    with np.errstate(all="ignore"):
        if file.read(2) == _BINARY:
            return _binary(file, _token(file)).astype(np.float32, order="C")
        file.seek(start)
        return _text(file)


def _binary(file: BinaryIO, form: bytes) -> Floats:
    def values(dtype: str, *shape: int) -> Floats:
        size = np.dtype(dtype).itemsize * shape[0] * shape[1]
        return np.frombuffer(take(file, size), dtype).reshape(shape)

    if form in _PLAIN:
        _, n_frames, _, width = struct.unpack("<bibi", take(file, 10))
        check_shape(n_frames, width)
        return values(_PLAIN[form], n_frames, width)
    if form != b"CM" and form not in _EVEN_STEPS:
        raise DamageError(_NOT_A_MATRIX)
    least, span, n_frames, width = struct.unpack("<ffii", take(file, 16))
    check_shape(n_frames, width)
    if dtype := _EVEN_STEPS.get(form):
        step = np.float32(span / np.iinfo(dtype).max)
        return np.float32(least) + step * values(dtype, n_frames, width)
    quantiles = least + span / 65535 * values("<u2", width, 4)
    columns = zip(values("u1", width, n_frames), quantiles, strict=True)
    return np.array([np.interp(codes, _KNOTS, own).astype(np.float32) for codes, own in columns]).T


def _text(file: BinaryIO) -> Floats:
    line = file.readline(_LONGEST_LINE).lstrip()
    if not line.startswith(b"["):
        raise DamageError(_NOT_A_MATRIX)
    rows, line = [], line[1:] + b" "
    while line:
        numbers, closed, _ = line.partition(b"]")
        if words := numbers.split():
            rows.append(np.array(words).astype(np.float32))
            check_shape(len(rows), len(words))
        if closed:
            check_shape(len(rows), 1)
            if len({*map(len, rows)}) == 1:
                return np.stack(rows)
            break
        line = file.readline(_LONGEST_LINE)
    raise DamageError("has a matrix with uneven rows or no closing bracket. Make it again.")
