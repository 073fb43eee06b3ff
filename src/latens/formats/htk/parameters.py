"""HTK parameter files: a header of 12 bytes, and then frames."""

import struct
from os import PathLike
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from latens.core.arrays import Floats
from latens.core.errors import FileError, InputError
from latens.formats.htk.kinds import BASE_BITS, BASES, FLAGS, kind_code, kind_name
from latens.formats.matrices import MAX_WIDTH, DamageError, bytes_left, check_shape, opened, take
from latens.formats.output import atomic_write

TICKS = 10_000_000  # HTK's units of time in a second

_HEADER, _HEADER_BYTES = "iihH", 12
_MODULUS = 36897
_SCALE_ROWS = 4  # The two float32 vectors of a compressed file count as int16 frames.
_NOT_FRAMES = "WAVEFORM", "IREFC", "DISCRETE"


class Parameters(NamedTuple):
    """The (time, features) float32 `frames` of a file, their `kind`, and their `shift` in s."""

    frames: Floats
    kind: str
    shift: float


class _Header(NamedTuple):
    order: str
    n_rows: int
    period: int
    row_bytes: int
    code: int


def read_parameters(path: str | PathLike[str], rows: slice = slice(None)) -> Parameters:
    """Read a file in either byte order, or some `rows` of it. Reading all verifies any checksum."""
    with opened(Path(path)) as file:
        order, n_rows, period, row_bytes, code = _read_header(file)
        if (base := BASES[code & BASE_BITS]) in _NOT_FRAMES or code & FLAGS["V"]:
            base = kind_name(code)
            raise DamageError(f"is of the kind {base}, which is not supported. Give real features.")
        is_packed = bool(code & FLAGS["C"])
        dtype = np.dtype(order + ("i2" if is_packed else "f4"))
        n_frames, width = n_rows - _SCALE_ROWS * is_packed, row_bytes // dtype.itemsize
        if row_bytes % dtype.itemsize:
            raise DamageError(f"has frames of {row_bytes} bytes, which is damage. Make it again.")
        first, stop, _ = rows.indices(n_frames) if n_frames > 0 else (0, 0, 1)
        if n_frames > 0 and max(rows.stop or 0, (rows.start or 0) + 1) > n_frames:
            raise DamageError(f"has only {n_frames} frames. Correct the segment.")
        check_shape(stop - first, width)
        scales = take(file, _SCALE_ROWS * row_bytes * is_packed)
        file.seek(first * row_bytes, 1)
        body = take(file, (stop - first) * row_bytes)
        is_checked = code & FLAGS["K"] and stop - first == n_frames
        if is_checked and _checksum(scales + body, order) != take(file, 2):
            raise DamageError("fails its checksum. Copy or make it again.")
    frames = np.frombuffer(body, dtype).reshape(-1, width).astype(np.float32)
    if is_packed:
        scale, offset = np.frombuffer(scales, order + "f4").reshape(2, width)
        with np.errstate(all="ignore"):
            frames = (frames + offset) / scale
    return Parameters(frames, kind_name(code), period / TICKS)


def stored_kind(path: Path) -> str | None:
    """The kind in a file's header, or None if it is not an HTK file."""
    try:
        with opened(path) as file:
            return kind_name(_read_header(file).code)
    except FileError:
        return None


def write_parameters(
    path: str | PathLike[str],
    frames: ArrayLike,
    kind: str = "USER",
    shift: float = 0.01,
    *,
    big_endian: bool = True,
) -> None:
    """Write (time, features) frames. _C in the `kind` compresses them, and _K adds a checksum."""
    values, code, order = np.asarray(frames, np.float32), kind_code(kind), "<>"[big_endian]
    if code is None or BASES[code & BASE_BITS] in _NOT_FRAMES or code & FLAGS["V"]:
        raise InputError(f"{kind!r} is not an HTK kind of features. Give one such as USER.")
    if values.ndim != 2 or not values.size or values.shape[1] > MAX_WIDTH:
        raise InputError(f"The frames have shape {values.shape}. Give (time, 1 to {MAX_WIDTH}).")
    if not (np.isfinite(values).all() and 1 <= shift * TICKS < 2**31):
        raise InputError("Give finite frames, and their shift in seconds.")
    body = (
        _compressed(values, order) if code & FLAGS["C"] else values.astype(order + "f4").tobytes()
    )
    row_bytes = values.shape[1] * (2 if code & FLAGS["C"] else 4)
    sizes = len(body) // row_bytes, round(shift * TICKS), row_bytes
    ending = _checksum(body, order) if code & FLAGS["K"] else b""
    atomic_write(path, struct.pack(order + _HEADER, *sizes, code) + body + ending, durable=False)


def _read_header(file: BinaryIO) -> _Header:
    """Nothing marks the byte order, so it is the one in which the sizes add up."""
    head = file.read(_HEADER_BYTES).ljust(_HEADER_BYTES, b"\0")
    for order in "><":
        header = _Header(order, *struct.unpack(order + _HEADER, head))
        size = header.n_rows * header.row_bytes + 2 * bool(header.code & FLAGS["K"])
        is_sound = min(header.period, header.row_bytes) > 0 and header.code & BASE_BITS < len(BASES)
        if is_sound and size == bytes_left(file):
            return header
    raise DamageError(
        "is not an HTK parameter file, or is not of the size that its header says. "
        "Copy or make it again."
    )


def _compressed(values: Floats, order: str) -> bytes:
    high, low = values.max(axis=0).astype(float), values.min(axis=0).astype(float)
    # Below this range a float32 offset would be coarser than a step.
    span = np.maximum(high - low, 1e-2 * np.abs(high + low) + 1e-30)
    scale = (2 * 32767 / span).astype(np.float32)
    offset = (scale * (high + low) / 2).astype(np.float32)
    steps = np.rint(values * scale.astype(float) - offset).clip(-32767, 32767)
    scales = np.stack([scale, offset]).astype(order + "f4")
    return scales.tobytes() + steps.astype(order + "i2").tobytes()


def _checksum(body: bytes, order: str) -> bytes:
    """The remainder of the number whose 16-bit digits the body holds."""
    digits = np.frombuffer(body, order + "u2").astype(">u2").tobytes()
    return struct.pack(order + "H", int.from_bytes(digits) % _MODULUS)
