"""The description of audio that has no header."""

from dataclasses import dataclass
from numbers import Real

from latens.core.errors import InputError

_WIDE = {"s16": "PCM_16", "s24": "PCM_24", "s32": "PCM_32", "f32": "FLOAT", "f64": "DOUBLE"}
SUBTYPES = {name + order: subtype for name, subtype in _WIDE.items() for order in ("le", "be")}
SUBTYPES |= {"s8": "PCM_S8", "u8": "PCM_U8", "ulaw": "ULAW", "alaw": "ALAW"}
RAW_ENCODINGS = tuple(SUBTYPES)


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
