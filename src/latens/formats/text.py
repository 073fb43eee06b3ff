"""Text files, in whatever encoding they were saved."""

import codecs
import re
from pathlib import Path

from latens.core.errors import FileError

MAX_BYTES = 256 * 2**20

# Unicode, and the code pages that Windows saves in.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5"),
)
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# "@" to "~" can be the second byte of a Chinese or Japanese character.
_NON_ASCII_WORD = re.compile(rb"(?<![@-\xff])[@-~]*[\x80-\xff][@-\xff]*")
# chardet has no priors. On a few words it scores "seńal" as high as "señal", and Chinese as Korean.
# Turkish, which differs from Western European in a few letters only, must not lose by this.
_WEIGHTS = {"cp1252": 3, "cp1254": 3, "cp949": 1 / 3}
# A reading must score this many times its rival, plus a margin that chance does not reach.
_LEAD, _MARGIN = 1.5, 0.02


def read_bytes(path: Path) -> bytes:
    """The content of a file of at most `MAX_BYTES`."""
    try:
        with path.open("rb") as file:
            if path.stat().st_size <= MAX_BYTES:
                data = file.read(MAX_BYTES + 1)  # A pipe has no size to check beforehand.
                if len(data) <= MAX_BYTES:
                    return data
    except OSError as error:
        raise FileError(path, f"cannot be opened ({error.strerror}). Check the path") from error
    raise FileError(path, f"is over the limit of {MAX_BYTES >> 20} MB. Split it into smaller files")


def decode(data: bytes, path: Path) -> str:
    """The text that `data`, the content of `path`, holds, with line feeds as its line ends."""
    try:
        text = data.decode(_encoding(data, path))
    except UnicodeError as error:
        raise FileError(path, "is not text in a known encoding. Save it as UTF-8") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """The text of a file, with line feeds as its line ends."""
    return decode(read_bytes(path), path)


def _encoding(data: bytes, path: Path) -> str:
    """The encoding that chardet ranks first, unless another reading is nearly as likely."""
    import chardet

    sample = _telling_part(data)
    candidates = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=MAX_BYTES,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
    )
    readings = []
    for candidate in candidates:
        encoding = candidate["encoding"] or "utf-8"
        score = _WEIGHTS.get(encoding, 1) * candidate["confidence"]
        readings.append((score, encoding, sample.decode(encoding, "replace")))
    (score, encoding, text), *others = sorted(readings, reverse=True)
    for rival_score, rival_encoding, rival_text in others:
        if rival_text != text and score < _LEAD * rival_score + _MARGIN:
            pairs = zip(text.split(" "), rival_text.split(" "), strict=False)
            word, rival = next((pair for pair in pairs if pair[0] != pair[1]), (text, rival_text))
            raise FileError(
                path,
                f"does not show its encoding: the same word reads {word[:30]!r} in {encoding} and "
                f'{rival[:30]!r} in {rival_encoding}. Save it as UTF-8 (in Excel, "CSV UTF-8")',
            )
    return encoding


def _telling_part(data: bytes) -> bytes:
    """Each word outside ASCII, once: the paths in a list would outvote its few labels."""
    if b"\0" in data or data.startswith(_BYTE_ORDER_MARKS):
        return data
    words = () if data.isascii() else dict.fromkeys(_NON_ASCII_WORD.findall(data))
    return b"".join(b" %b " % word for word in words)
