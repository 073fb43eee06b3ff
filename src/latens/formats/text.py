"""Text files, in whatever encoding they were saved."""

import re
from pathlib import Path

from latens.core.errors import FileError

MAX_BYTES = 256 * 2**20

# Unicode, and the code pages that Windows saves in.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5"),
)
# A list is mostly ASCII paths, which would outvote its few Arabic or Cyrillic labels.
_ASCII_WORDS = re.compile(rb"(?<![^\s,;])[\s!-~]*(?:[\s,;]|\Z)(?!\0)")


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
    import chardet

    found = chardet.detect(
        _ASCII_WORDS.sub(b"", data),
        max_bytes=MAX_BYTES,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
    )
    try:
        text = data.decode(found["encoding"] or "utf-8")
    except UnicodeError as error:
        raise FileError(path, "is not text in a known encoding. Save it as UTF-8") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """The text of a file, with line feeds as its line ends."""
    return decode(read_bytes(path), path)
