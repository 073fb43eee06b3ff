"""What libsndfile leaves out of NIST SPHERE: the stated length, and shorten compression."""

import math
import re
from pathlib import Path

from latens.formats.audio.stream import Stream, damaged

_HEADER_BYTES = 1024
_NUMBER_FIELD = re.compile(rb"(\w+) +-[ir] +(\d+)")


def stated_frames(path: str) -> float:
    """The length that the header promises, or infinity."""
    return _numbers(path).get(b"sample_count", math.inf)


def open_shorten(path: str) -> Stream:
    """Open a SPHERE file whose samples are compressed with shorten."""
    from latens.formats.audio.shorten import MAGIC, decode_shorten  # loads Numba

    numbers = _numbers(path)
    rate, n_channels = numbers.get(b"sample_rate"), numbers.get(b"channel_count", 1)
    if not (rate and n_channels):
        raise damaged("its SPHERE header is incomplete")
    data = MAGIC + Path(path).read_bytes().partition(MAGIC)[2]
    n_frames = numbers.get(b"sample_count", math.inf)
    return Stream(rate, n_channels, n_frames, lambda at, _: decode_shorten(data, n_channels, at))


def _numbers(path: str) -> dict[bytes, int]:
    with Path(path).open("rb") as file:
        return {name: int(value) for name, value in _NUMBER_FIELD.findall(file.read(_HEADER_BYTES))}
