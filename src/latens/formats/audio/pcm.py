"""Uncompressed samples, whether bare or behind a WAV or SPHERE header."""

import functools
import io
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real

import numpy as np

from latens.core.errors import InputError
from latens.formats.audio.source import AudioFile, Samples, Stream, UnreadableError, damaged

_ORDERS = {"le": "<", "be": ">"}
_WIDE_TYPES = {"s16": "i2", "s24": "i4", "s32": "i4", "f32": "f4", "f64": "f8"}
_DTYPES = {
    name + order: np.dtype(mark + code)
    for name, code in _WIDE_TYPES.items()
    for order, mark in _ORDERS.items()
} | {"s8": np.dtype("i1"), "u8": np.dtype("u1"), "ulaw": np.dtype("u1"), "alaw": np.dtype("u1")}
_BLOCK_BYTES = 1 << 22

RAW_ENCODINGS = tuple(_DTYPES)


@dataclass(frozen=True)
class RawFormat:
    """How to read audio that has no header.

    Attributes
    ----------
    sample_rate : int
        Samples per second of each channel.
    encoding : str
        ``s16``, ``s24`` or ``s32`` (signed integers) or ``f32`` or ``f64`` (floats), followed by
        the byte order ``le`` or ``be``; or one of ``s8``, ``u8``, ``ulaw`` and ``alaw``.
    channels : int
        The number of interleaved channels.
    """

    sample_rate: int
    encoding: str = "s16le"
    channels: int = 1

    def __post_init__(self) -> None:
        for name in ("sample_rate", "channels"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and float(value).is_integer() and float(value) > 0):
                raise InputError(f"raw {name} must be a positive whole number, not {value!r}")
            object.__setattr__(self, name, int(float(value)))
        if self.encoding not in RAW_ENCODINGS:
            choices = ", ".join(RAW_ENCODINGS)
            raise InputError(f"unknown raw encoding {self.encoding!r}. Choose from {choices}.")


def open_raw(file: AudioFile, raw: RawFormat) -> Stream:
    """Take the whole file as samples."""
    if file.size % (sample_bytes(raw.encoding) * raw.channels):
        raise UnreadableError(
            f"has no audio header, and its {file.size:,} bytes are not a whole number of "
            f"{raw.channels}-channel {raw.encoding} samples. Check the raw format, and that the "
            "file is complete."
        )
    return open_pcm(file, 0, file.size, raw.encoding, raw.sample_rate, raw.channels)


def open_pcm(
    file: AudioFile, offset: int, n_bytes: int, encoding: str, sample_rate: int, n_channels: int
) -> Stream:
    """Take `n_bytes` from `offset` as interleaved samples."""
    if n_channels < 1:
        raise damaged("its header gives no channels")
    require_bytes(file, offset, n_bytes)
    frame_bytes = sample_bytes(encoding) * n_channels

    def blocks(first: int, count: int) -> Iterator[Samples]:
        step = (_BLOCK_BYTES // frame_bytes + 1) * frame_bytes
        stop = offset + (first + count) * frame_bytes
        for position in range(offset + first * frame_bytes, stop, step):
            data = file.read(position, min(step, stop - position))
            yield decode(data, encoding).reshape(-1, n_channels)

    is_integer = _DTYPES[encoding].kind != "f"
    return Stream(sample_rate, n_channels, n_bytes // frame_bytes, blocks, always_finite=is_integer)


def require_bytes(file: AudioFile, offset: int, n_bytes: int) -> None:
    """Refuse a file that ends before the audio that its header promises."""
    if offset + n_bytes > file.size:
        present = max(file.size - offset, 0)
        raise damaged(f"its header promises {n_bytes:,} bytes of audio, but {present:,} follow")


def sample_bytes(encoding: str) -> int:
    """The size of one sample in the file."""
    return 3 if encoding.startswith("s24") else _DTYPES[encoding].itemsize


def decode(data: bytes, encoding: str) -> Samples:
    """Turn bytes into a flat array on which full scale is 1."""
    dtype = _DTYPES[encoding]
    if dtype.kind == "u":
        return _byte_values(encoding)[np.frombuffer(data, dtype)]
    if encoding.startswith("s24"):
        padding = (1, 0) if encoding == "s24le" else (0, 1)
        data = np.pad(np.frombuffer(data, np.uint8).reshape(-1, 3), ((0, 0), padding)).tobytes()
    if dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):  # read_audio reports such samples
            return np.frombuffer(data, dtype).astype(np.float32)
    scale = 2.0 ** (1 - 8 * dtype.itemsize)
    return np.multiply(np.frombuffer(data, dtype), scale, dtype=np.float32)


@functools.cache
def _byte_values(encoding: str) -> Samples:
    """The sample that each of the 256 bytes stands for."""
    import soundfile

    subtype = "PCM_U8" if encoding == "u8" else encoding.upper()
    every_byte = io.BytesIO(bytes(range(256)))
    layout = {"format": "RAW", "subtype": subtype, "samplerate": 8000, "channels": 1}
    return soundfile.read(every_byte, dtype="float32", **layout)[0]
