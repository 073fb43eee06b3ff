"""NIST SPHERE files, plain or compressed with shorten."""

import re

from latens.formats.audio.pcm import RAW_ENCODINGS, open_pcm, sample_bytes
from latens.formats.audio.source import AudioFile, Stream, UnreadableError, damaged

_FIELD = re.compile(r"^(\w+) +-\w+ +(\S+)", re.MULTILINE)
_COMPANDED = {"ulaw": "ulaw", "mu-law": "ulaw", "alaw": "alaw"}


def open_sphere(file: AudioFile) -> Stream:
    """Open a file that starts with ``NIST_1A``."""
    try:
        offset = int(file.head[8:16])
        fields = dict(_FIELD.findall(file.head[:offset].decode("latin-1")))
        sample_rate = round(float(fields["sample_rate"]))
        n_channels = int(fields.get("channel_count", 1))
        n_frames = int(fields["sample_count"]) if "sample_count" in fields else None
        width = int(fields.get("sample_n_bytes", 2))
    except (KeyError, ValueError, OverflowError) as error:
        raise damaged("its SPHERE header is incomplete") from error
    if not 0 < offset <= file.size:
        raise damaged("its SPHERE header is incomplete")

    coding = fields.get("sample_coding", "pcm")
    if "embedded-shorten" in coding:
        from latens.formats.audio.shorten import decode_shorten  # loads Numba

        return Stream(
            sample_rate,
            n_channels,
            n_frames,
            lambda first, _: decode_shorten(file.read(offset, file.size), n_channels, first),
        )
    byte_format = fields.get("sample_byte_format", "01")
    order = "" if width == 1 else "le" if byte_format.startswith("0") else "be"
    encoding = f"s{8 * width}{order}" if coding == "pcm" else _COMPANDED.get(coding, "")
    if encoding not in RAW_ENCODINGS or not byte_format.isdigit():
        raise UnreadableError(
            f"has a SPHERE coding that latens does not read ({coding}, {width} bytes in the "
            f"order {byte_format}). Convert it to WAV."
        )
    frame_bytes = n_channels * sample_bytes(encoding)
    n_bytes = file.size - offset if n_frames is None else n_frames * frame_bytes
    return open_pcm(file, offset, n_bytes, encoding, sample_rate, n_channels)
